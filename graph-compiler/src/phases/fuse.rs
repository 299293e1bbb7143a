//! Loop fusion: calls into passes.
//!
//! ```text
//! axpy(x, y); stencil(y, z); scale(z, w)    =>    pass [axpy(x, y)]; pass [stencil(y, z), scale(z, w)]
//! ```
//!
//! A call joins a pass of its own extent if it shares data with that pass only element by element, and follows no
//! later stage. Stages are numbered as they are made and only ever follow lower numbers, so fusing makes no cycle.

use super::setting::Setting;
use super::unroll;
use super::uses::Uses;
use crate::Site;
use crate::cost::{self, Load};
use crate::graph::{Action, Call, Extent, Reference, Vertex, Work};
use crate::hash::{HashMap, HashSet};
use crate::plan::{Pass, Slots, Stage, StageKind, Step, Task};

/// Where the plan does not fuse, each vertex becomes a stage.
pub(super) fn stages(block: Vec<Vertex>, slots: &Slots, setting: &Setting) -> Vec<Stage> {
    if !setting.options.fuses {
        let stage = |Vertex { site, after, action, enabled }| Stage {
            site,
            after,
            kind: kind(action, slots, setting),
            enabled,
        };
        return block.into_iter().map(stage).collect();
    }
    let mut fuser = Fuser {
        slots,
        setting,
        stages: Vec::new(),
        placed: Vec::new(),
        passes: HashMap::default(),
        contents: HashMap::default(),
        floor: 0,
    };
    reordered(block, slots).into_iter().for_each(|vertex| fuser.add(vertex));
    fuser.stages
}

/// Moves each assignment up to the last vertex that it follows, so that it parts no calls that could share a pass. A call
/// that streams large rows moves up to an earlier one that streams the same, if it can, since those gain most by sharing.
fn reordered(block: Vec<Vertex>, slots: &Slots) -> Vec<Vertex> {
    let (mut places, mut streams) = (Vec::new(), HashMap::default());
    for (at, vertex) in block.iter().enumerate() {
        let earliest = vertex.after.iter().map(|&earlier| places[earlier]).max().unwrap_or(0);
        places.push(match &vertex.action {
            Action::Assign(_) => earliest,
            Action::Call(call) if let Some(rows) = cost::large_rows(call, slots) => {
                let place = streams.get(rows).copied().filter(|&place| place >= earliest).unwrap_or(at + 1);
                streams.insert(rows, place);
                place
            }
            _ => at + 1,
        });
    }
    let mut vertices: Vec<_> = block.into_iter().enumerate().collect();
    vertices.sort_by_key(|(at, _)| places[*at]);
    let mut renumbered = vec![0; vertices.len()];
    vertices.iter().enumerate().for_each(|(new, (old, _))| renumbered[*old] = new);
    let renumber = |(_, vertex): (usize, Vertex)| Vertex {
        after: vertex.after.iter().map(|&old| renumbered[old]).collect(),
        ..vertex
    };
    vertices.into_iter().map(renumber).collect()
}

fn kind(action: Action, slots: &Slots, setting: &Setting) -> StageKind {
    match action {
        Action::Call(call) => StageKind::Step(Step::Pass(Pass::new(vec![call]))),
        Action::Assign(assign) => StageKind::Step(Step::Assign(assign)),
        Action::Message(message) => StageKind::Step(Step::Message(message)),
        Action::Branch { selector, arms } => {
            StageKind::Branch { selector, arms: arms.into_iter().map(|arm| stages(arm, slots, setting)).collect() }
        }
        Action::Loop { enter, again, body, count } => {
            let counter = count.map(|it| it.counter).filter(|_| unroll::is_possible(&body, setting));
            StageKind::Loop { enter, again, body: stages(body, slots, setting), is_brief: false, counter }
        }
        Action::Alloc(slot) => StageKind::Task(Task::Alloc(slot)),
        Action::Free(slot) => StageKind::Task(Task::Free(slot)),
        Action::Empty => StageKind::Task(Task::Empty),
        Action::Effect(effect) => StageKind::Task(Task::Effect(effect)),
    }
}

struct Fuser<'a> {
    slots: &'a Slots,
    setting: &'a Setting,
    stages: Vec<Stage>,
    /// What has become of each vertex so far.
    placed: Vec<Placed>,
    /// The passes that calls can join, by extent.
    passes: HashMap<Extent, Vec<usize>>,
    /// What each of those holds so far, by its stage.
    contents: HashMap<usize, (Load, Uses)>,
    /// A temporary starts no earlier than this stage, so that it can take the space of a large one that was freed.
    floor: usize,
}

enum Placed {
    /// The vertex is done when these stages are.
    After(Vec<usize>),
    Alloc(Vec<usize>),
    /// A temporary's zeros, which wait for its first use so as to share that pass.
    Zeros(Call, Vec<usize>),
}

impl Fuser<'_> {
    fn add(&mut self, vertex: Vertex) {
        if let ([earlier], Action::Call(call)) = (&vertex.after[..], &vertex.action)
            && let Placed::Alloc(after) = &self.placed[*earlier]
        {
            let after = after.clone();
            return self.placed.push(if vertex.enabled {
                Placed::Zeros(call.clone(), after)
            } else {
                Placed::After(after)
            });
        }
        let (mut after, mut calls, mut zeroed) = (Vec::new(), Vec::new(), Vec::new());
        for &earlier in &vertex.after {
            match std::mem::replace(&mut self.placed[earlier], Placed::After(Vec::new())) {
                Placed::Zeros(zeros, before) if self.can_start_with(&zeros, &vertex) => {
                    after.extend(before);
                    calls.push(zeros);
                    zeroed.push(earlier);
                }
                Placed::Zeros(zeros, before) => {
                    let stage = self.place(vec![zeros], before, self.floor);
                    self.placed[earlier] = Placed::After(vec![stage]);
                    after.push(stage);
                }
                Placed::After(stages) | Placed::Alloc(stages) => {
                    after.extend(&stages);
                    self.placed[earlier] = Placed::After(stages);
                }
            }
        }
        after.sort_unstable();
        after.dedup();
        let placed = match vertex.action {
            Action::Alloc(_) => Placed::Alloc(after),
            Action::Call(call) if vertex.enabled => {
                calls.push(call);
                let stage = self.place(calls, after, if zeroed.is_empty() { 0 } else { self.floor });
                zeroed.into_iter().for_each(|earlier| self.placed[earlier] = Placed::After(vec![stage]));
                Placed::After(vec![stage])
            }
            Action::Free(slot) => {
                if self.slots.info(slot).bytes() >= cost::FRESH_ARENA_BYTES {
                    self.floor = self.stages.len();
                }
                self.join(vertex.site, after)
            }
            Action::Empty => self.join(vertex.site, after),
            _ if !vertex.enabled => self.join(vertex.site, after),
            action => Placed::After(vec![self.push(vertex.site, after, kind(action, self.slots, self.setting))]),
        };
        self.placed.push(placed);
    }

    fn can_start_with(&self, zeros: &Call, vertex: &Vertex) -> bool {
        matches!(&vertex.action, Action::Call(call) if vertex.enabled && self.can_share(call) && call.extent == zeros.extent && Uses::of(std::slice::from_ref(zeros)).allows(call))
    }

    fn join(&mut self, site: Site, mut after: Vec<usize>) -> Placed {
        let implied: HashSet<_> = after.iter().flat_map(|&stage| &self.stages[stage].after).collect();
        after.retain(|stage| !implied.contains(stage));
        Placed::After(if after.len() > cost::WIDEST_JOIN {
            vec![self.push(site, after, StageKind::Task(Task::Empty))]
        } else {
            after
        })
    }

    fn push(&mut self, site: Site, after: Vec<usize>, kind: StageKind) -> usize {
        self.stages.push(Stage::new(site, after, kind));
        self.stages.len() - 1
    }

    /// Puts `calls` into a pass that can take them, or into a new one.
    fn place(&mut self, calls: Vec<Call>, after: Vec<usize>, floor: usize) -> usize {
        let last = &calls[calls.len() - 1];
        let (site, extent) = (last.site, last.extent.clone());
        if !self.can_share(last) {
            return self.push(site, after, StageKind::Step(Step::Pass(Pass::new(calls))));
        }
        let (earliest, more) = (after.iter().copied().max().unwrap_or(0).max(floor), Load::of(&calls));
        let passes = self.passes.get(&extent).map_or(&[][..], Vec::as_slice);
        let candidates = &passes[passes.partition_point(|&stage| stage < earliest)..];
        let tried = candidates.iter().take(cost::CANDIDATE_PASSES).chain(candidates.last());
        let Some(&at) = tried.into_iter().find(|&&stage| self.accepts(stage, &calls, &more)) else {
            self.passes.entry(extent).or_default().push(self.stages.len());
            self.contents.insert(self.stages.len(), (more, Uses::of(&calls)));
            return self.push(site, after, StageKind::Step(Step::Pass(Pass::new(calls))));
        };
        let (load, uses) = self.contents.get_mut(&at).expect("a pass that calls can join has contents");
        load.add(more);
        calls.iter().for_each(|call| uses.add(call));
        let stage = &mut self.stages[at];
        let new: Vec<_> =
            after.into_iter().filter(|earlier| *earlier != at && !stage.after.contains(earlier)).collect();
        stage.after.extend(new);
        if let StageKind::Step(Step::Pass(pass)) = &mut stage.kind {
            pass.calls.extend(calls);
        }
        at
    }

    fn can_share(&self, call: &Call) -> bool {
        call.shape.is_none()
            && call.tile.is_none()
            && !cost::is_transfer(call, self.slots)
            && !self.setting.apart.contains(&call.site)
    }

    /// Whether each of `calls` has the team of `pass`, or can run in the first thread of that.
    fn suits_team(&self, pass: &Pass, calls: &[Call]) -> bool {
        let last = &calls[calls.len() - 1];
        if last.team() > 1 {
            return last.team() == pass.team() && Pass::new(vec![last.clone()]).block_size() == pass.block_size();
        }
        // The team's first thread runs the call, with its element's values and with what all threads may read.
        // Its terms of a reduction then have only identities between them, and make the same tree. A large pass would need
        // another shape for that.
        let can_reduce = pass.threads() <= cost::SMALL_THREADS;
        let is_plain = |Reference { footprint, writes, .. }: &Reference| {
            footprint.is_by_value() || footprint.is_shared() && !writes || footprint.is_reduction() && can_reduce
        };
        pass.team() == 1
            || last.work != Work::Swap
                && last.references().all(is_plain)
                && cost::worth_riding(pass, calls, self.setting.options.abilities)
    }

    fn accepts(&self, stage: usize, calls: &[Call], more: &Load) -> bool {
        let StageKind::Step(Step::Pass(pass)) = &self.stages[stage].kind else { return false };
        let (load, uses) = &self.contents[&stage];
        self.suits_team(pass, calls)
            && load.has_room_for(calls, more, self.slots)
            && calls.iter().all(|call| uses.allows(call))
            && cost::worth_reducing(pass, calls, self.slots, self.setting.options.abilities)
    }
}

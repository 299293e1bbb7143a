//! Fusing calls into passes.
//!
//! A call joins a pass of its own extent if it shares data with that pass only element by element, and follows no
//! later stage. Stages are numbered as they are made and only ever follow lower numbers, so fusing makes no cycle.

use std::collections::{HashMap, HashSet};

use super::cost::Load;
use super::program::{Pass, Step};
use super::uses::Uses;
use super::{Slots, Task, cost};
use crate::Abilities;
use crate::checked::{Action, Call, Extent, Node, Operand, Work};
use crate::site::Site;
use crate::term::Term;

/// How many passes after its last dependency a call tries.
const CANDIDATES: usize = 4;
/// A join of more stages than this stays a stage, so that edges do not multiply.
const WIDEST_JOIN: usize = 8;

pub(super) struct Stage {
    pub site: Site,
    pub after: Vec<usize>,
    pub body: Body,
    pub enabled: bool,
}

pub(super) enum Body {
    /// One that holds no other steps.
    Step(Step),
    Branch {
        selector: Term,
        arms: Vec<Vec<Stage>>,
    },
    Loop {
        enter: Term,
        again: Term,
        body: Vec<Stage>,
    },
    Task(Task),
}

pub(super) fn stages(block: Vec<Node>, slots: &Slots, abilities: Abilities, fuse: bool) -> Vec<Stage> {
    if !fuse {
        let stage = |node: Node| Stage {
            site: node.site,
            after: node.after,
            body: body(node.action, slots, abilities, false),
            enabled: node.enabled,
        };
        return block.into_iter().map(stage).collect();
    }
    let mut fuser = Fuser {
        slots,
        abilities,
        stages: Vec::new(),
        placed: Vec::new(),
        passes: HashMap::new(),
        contents: HashMap::new(),
        floor: 0,
    };
    assignments_first(block).into_iter().for_each(|node| fuser.add(node));
    fuser.stages
}

/// Moves each assignment up to the last node that it follows, so that it parts no calls that could share a pass.
fn assignments_first(block: Vec<Node>) -> Vec<Node> {
    let mut places = Vec::new();
    for (at, node) in block.iter().enumerate() {
        let earliest = node.after.iter().map(|&earlier| places[earlier]).max().unwrap_or(0);
        places.push(if matches!(node.action, Action::Assign(_)) { earliest } else { at + 1 });
    }
    let mut nodes: Vec<_> = block.into_iter().enumerate().collect();
    nodes.sort_by_key(|(at, _)| places[*at]);
    let mut renumbered = vec![0; nodes.len()];
    nodes.iter().enumerate().for_each(|(new, (old, _))| renumbered[*old] = new);
    let renumber =
        |(_, node): (usize, Node)| Node { after: node.after.iter().map(|&old| renumbered[old]).collect(), ..node };
    nodes.into_iter().map(renumber).collect()
}

fn body(action: Action, slots: &Slots, abilities: Abilities, fuse: bool) -> Body {
    match action {
        Action::Call(call) => Body::Step(Step::Pass(Pass::new(vec![call]))),
        Action::Assign(assign) => Body::Step(Step::Assign(assign)),
        Action::Branch { selector, arms } => {
            Body::Branch { selector, arms: arms.into_iter().map(|arm| stages(arm, slots, abilities, fuse)).collect() }
        }
        Action::Loop { enter, again, body } => Body::Loop { enter, again, body: stages(body, slots, abilities, fuse) },
        Action::Alloc(slot) => Body::Task(Task::Alloc(slot)),
        Action::Free(slot) => Body::Task(Task::Free(slot)),
        Action::Empty => Body::Task(Task::Empty),
        Action::Effect(effect) => Body::Task(Task::Effect(effect)),
    }
}

struct Fuser<'a> {
    slots: &'a Slots,
    abilities: Abilities,
    stages: Vec<Stage>,
    /// What has become of each node so far.
    placed: Vec<Placed>,
    /// The passes that calls can join, by extent.
    passes: HashMap<Extent, Vec<usize>>,
    /// What each of those holds so far, by its stage.
    contents: HashMap<usize, (Load, Uses)>,
    /// A temporary starts no earlier than this stage, so that it can take the space of a large one that was freed.
    floor: usize,
}

enum Placed {
    /// The node is done when these stages are.
    After(Vec<usize>),
    Alloc(Vec<usize>),
    /// A temporary's zeros, which wait for its first use so as to share that pass.
    Zeros(Call, Vec<usize>),
}

impl Fuser<'_> {
    fn add(&mut self, node: Node) {
        if let ([earlier], Action::Call(call)) = (&node.after[..], &node.action)
            && let Placed::Alloc(after) = &self.placed[*earlier]
        {
            let after = after.clone();
            return self.placed.push(if node.enabled {
                Placed::Zeros(call.clone(), after)
            } else {
                Placed::After(after)
            });
        }
        let (mut after, mut calls, mut zeroed) = (Vec::new(), Vec::new(), Vec::new());
        for &earlier in &node.after {
            match std::mem::replace(&mut self.placed[earlier], Placed::After(Vec::new())) {
                Placed::Zeros(zeros, before) if self.can_start_with(&zeros, &node) => {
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
        let placed = match node.action {
            Action::Alloc(_) => Placed::Alloc(after),
            Action::Call(call) if node.enabled => {
                calls.push(call);
                let stage = self.place(calls, after, if zeroed.is_empty() { 0 } else { self.floor });
                zeroed.into_iter().for_each(|earlier| self.placed[earlier] = Placed::After(vec![stage]));
                Placed::After(vec![stage])
            }
            Action::Free(slot) => {
                if self.slots.info(slot).bytes() >= super::arena::FRESH_BYTES {
                    self.floor = self.stages.len();
                }
                self.join(node.site, after)
            }
            Action::Empty => self.join(node.site, after),
            _ if !node.enabled => self.join(node.site, after),
            action => Placed::After(vec![self.push(node.site, after, body(action, self.slots, self.abilities, true))]),
        };
        self.placed.push(placed);
    }

    fn can_start_with(&self, zeros: &Call, node: &Node) -> bool {
        matches!(&node.action, Action::Call(call) if node.enabled && self.can_share(call) && call.extent == zeros.extent && Uses::of(std::slice::from_ref(zeros)).allows(call))
    }

    fn join(&mut self, site: Site, mut after: Vec<usize>) -> Placed {
        let implied: HashSet<_> = after.iter().flat_map(|&stage| &self.stages[stage].after).collect();
        after.retain(|stage| !implied.contains(stage));
        Placed::After(if after.len() > WIDEST_JOIN {
            vec![self.push(site, after, Body::Task(Task::Empty))]
        } else {
            after
        })
    }

    fn push(&mut self, site: Site, after: Vec<usize>, body: Body) -> usize {
        self.stages.push(Stage { site, after, body, enabled: true });
        self.stages.len() - 1
    }

    /// Puts `calls` into a pass that can take them, or into a new one.
    fn place(&mut self, calls: Vec<Call>, after: Vec<usize>, floor: usize) -> usize {
        let last = &calls[calls.len() - 1];
        let (site, extent) = (last.site, last.extent.clone());
        if !self.can_share(last) {
            return self.push(site, after, Body::Step(Step::Pass(Pass::new(calls))));
        }
        let (earliest, more) = (after.iter().copied().max().unwrap_or(0).max(floor), Load::of(&calls));
        let passes = self.passes.get(&extent).map_or(&[][..], Vec::as_slice);
        let candidates = &passes[passes.partition_point(|&stage| stage < earliest)..];
        let tried = candidates.iter().take(CANDIDATES).chain(candidates.last());
        let Some(&at) = tried.into_iter().find(|&&stage| self.accepts(stage, &calls, &more)) else {
            self.passes.entry(extent).or_default().push(self.stages.len());
            self.contents.insert(self.stages.len(), (more, Uses::of(&calls)));
            return self.push(site, after, Body::Step(Step::Pass(Pass::new(calls))));
        };
        let (load, uses) = self.contents.get_mut(&at).expect("a pass that calls can join has contents");
        load.add(more);
        calls.iter().for_each(|call| uses.add(call));
        let stage = &mut self.stages[at];
        let new: Vec<_> =
            after.into_iter().filter(|earlier| *earlier != at && !stage.after.contains(earlier)).collect();
        stage.after.extend(new);
        if let Body::Step(Step::Pass(pass)) = &mut stage.body {
            pass.calls.extend(calls);
        }
        at
    }

    fn can_share(&self, call: &Call) -> bool {
        call.shape.is_none() && !is_transfer(call, self.slots)
    }

    /// Whether each of `calls` has the team of `pass`, or can run in the first thread of that.
    fn suits_team(&self, pass: &Pass, calls: &[Call]) -> bool {
        let last = &calls[calls.len() - 1];
        if last.team() > 1 {
            return last.team() == pass.team() && Pass::new(vec![last.clone()]).block_size() == pass.block_size();
        }
        let is_plain = |operand: &Operand| {
            !matches!(operand, Operand::Row { .. } | Operand::Slice { writes: true, .. } | Operand::Reduce(_))
        };
        pass.team() == 1
            || last.work != Work::Swap
                && last.operands.iter().all(is_plain)
                && cost::worth_riding(pass, calls, self.abilities)
    }

    fn accepts(&self, stage: usize, calls: &[Call], more: &Load) -> bool {
        let Body::Step(Step::Pass(pass)) = &self.stages[stage].body else { return false };
        let (load, uses) = &self.contents[&stage];
        self.suits_team(pass, calls)
            && load.has_room_for(calls, more, self.slots)
            && calls.iter().all(|call| uses.allows(call))
    }
}

/// Whether `call` moves so much to or from the host that a copy engine should do it.
pub(super) fn is_transfer(call: &Call, slots: &Slots) -> bool {
    matches!(call.work, Work::Copy)
        && (call.operands.iter().filter_map(Operand::access)).any(|access| {
            call.extent.capacity * slots.size(access.resource) > cost::LARGEST_DIRECT_TRANSFER
                && slots.is_pinned(access.resource)
        })
}

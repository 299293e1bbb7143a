//! Placing barriers: one wherever data crosses threads or a reduction's result is needed, and as late as can be, so
//! that one serves many. A `send` also has one between it and the passes before it.
//!
//! ```text
//! pass [dot(x, x, a)]; pass [dot(y, y, b)]; c = a + b    =>    both passes; barrier; c = a + b
//! ```
//!
//! No element has its owner yet. This counts on [shaping](super::shape) to give an element the same owner in all passes
//! of one capacity, and the verifier checks that it has.

use crate::cost::PENDING_REDUCTIONS;
use crate::graph::{Access, Call, Reference};
use crate::hash::{HashMap, HashSet};
use crate::plan::{DraftBarrier, DraftStep, Ends, Home, Pass, Slots, Step, any, walk};
use crate::term::{Slot, Term};

/// Which thread makes an access.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Who {
    Any,
    First,
    /// The owner of the element. Passes of one capacity in one kernel give each element the same owner.
    Owner {
        capacity: u64,
        start: u64,
        width: u64,
    },
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Touch {
    access: Access,
    who: Who,
    ends: Option<Ends>,
}

impl Touch {
    fn conflicts_with(&self, other: &Self) -> bool {
        self.access.conflicts_with(&other.access)
            && (self.who != other.who || self.who == Who::Any)
            && !Ends::adjoin(&self.ends, &other.ends)
    }
}

/// What has happened since the last barrier.
#[derive(Clone, Default)]
struct Pending {
    touches: HashSet<Touch>,
    reductions: Vec<Slot>,
    /// Whether some thread may still be in a pass.
    is_working: bool,
}

impl Pending {
    fn conflicts_with(&self, touches: &[Touch]) -> bool {
        touches.iter().any(|touch| {
            self.reductions.contains(&touch.access.resource) || self.touches.iter().any(|it| it.conflicts_with(touch))
        })
    }

    /// Forgets the ends that `step` may move.
    fn pass_by(&mut self, step: &DraftStep) {
        let moved = Vec::from_iter(self.touches.extract_if(|it| it.ends.as_ref().is_some_and(|it| !it.outlast(step))));
        self.touches.extend(moved.into_iter().map(|it| Touch { ends: None, ..it }));
    }

    fn barrier(&mut self, slots: &Slots) -> DraftBarrier {
        let is_published = |Touch { access, .. }: &Touch| access.writes && slots.home(access.resource) != Home::Shared;
        DraftBarrier { publishes: std::mem::take(self).touches.iter().any(is_published) }
    }
}

pub(super) fn insert(steps: &mut Vec<DraftStep>, slots: &Slots) {
    let mut placer = Placer { slots, aliases: HashMap::default(), crossing: HashSet::default() };
    walk(steps, &mut |step| {
        if let Step::Rename([a, b]) = step {
            placer.aliases.insert(*b, *a);
        }
    });
    let mut by_slot = HashMap::<Slot, (HashSet<Who>, bool)>::default();
    for touch in
        placer.all_touches(steps).into_iter().filter(|touch| slots.home(touch.access.resource) != Home::Uniform)
    {
        let (users, written) = by_slot.entry(touch.access.resource).or_default();
        users.insert(touch.who);
        *written |= touch.access.writes;
    }
    by_slot.retain(|_, (users, written)| *written && (users.len() > 1 || users.contains(&Who::Any)));
    placer.crossing = by_slot.into_keys().collect();
    placer.place(steps, &mut Pending::default(), &[]);
}

struct Placer<'a> {
    slots: &'a Slots,
    /// Buffers that exchange names count as one.
    aliases: HashMap<Slot, Slot>,
    /// The slots that one thread writes and another may touch.
    crossing: HashSet<Slot>,
}

impl Placer<'_> {
    /// Adds barriers to `steps`, so that no reduction is left waiting and the `last` touches can follow.
    fn place(&self, steps: &mut Vec<DraftStep>, pending: &mut Pending, last: &[Touch]) {
        for mut step in std::mem::take(steps) {
            // What a loop needs from before it is settled outside, so that its iterations do not pay for it.
            let own = self.touches(&step);
            let needs = if matches!(step, Step::Loop { .. }) {
                self.all_touches(std::slice::from_ref(&step))
            } else {
                own.clone()
            };
            let must_land = !pending.reductions.is_empty()
                && (!step.blocks().is_empty() || pending.reductions.len() >= PENDING_REDUCTIONS);
            let is_loop = matches!(step, Step::Loop { .. });
            let sends = step.sends() || is_loop && any(std::slice::from_ref(&step), Step::sends);
            if must_land || sends && pending.is_working || pending.conflicts_with(&needs) {
                steps.push(Step::Barrier(pending.barrier(self.slots)));
            }
            self.note(own.iter(), pending);
            pending.pass_by(&step);
            pending.is_working |= step.pass().is_some_and(Pass::is_tiled);
            match &mut step {
                Step::Pass(pass) => pending.reductions.extend(pass.reductions().map(|(_, _, slot)| slot)),
                Step::Branch { arms, .. } => {
                    let before = pending.clone();
                    for arm in arms {
                        let mut inside = before.clone();
                        self.place(arm, &mut inside, &[]);
                        pending.touches.extend(inside.touches);
                        pending.is_working |= inside.is_working;
                    }
                }
                Step::Loop { body, .. } => {
                    let mut inside = Pending::default();
                    self.note(own.iter(), &mut inside);
                    self.place(body, &mut inside, &own);
                    self.note(own.iter(), &mut inside);
                    self.carry(body, &mut inside.clone());
                    // What came before stays pending, since the loop may make no iteration.
                    pending.is_working |= inside.is_working;
                    pending.touches.extend(inside.touches);
                }
                _ => {}
            }
            if !step.blocks().is_empty() {
                pending.pass_by(&step);
            }
            steps.push(step);
        }
        if !pending.reductions.is_empty() || pending.conflicts_with(last) {
            steps.push(Step::Barrier(pending.barrier(self.slots)));
        }
    }

    /// Adds the barriers that `steps` need for what is `carried` over from the loop's last iteration.
    fn carry(&self, steps: &mut Vec<DraftStep>, carried: &mut Pending) {
        for mut step in std::mem::take(steps) {
            if let Step::Barrier(barrier) = &mut step {
                barrier.publishes |= carried.barrier(self.slots).publishes;
            } else if !carried.touches.is_empty()
                && carried.conflicts_with(&self.all_touches(std::slice::from_ref(&step)))
            {
                steps.push(Step::Barrier(carried.barrier(self.slots)));
            }
            steps.push(step);
        }
    }

    fn note<'a>(&self, touches: impl Iterator<Item = &'a Touch>, pending: &mut Pending) {
        pending.touches.extend(touches.filter(|touch| self.crossing.contains(&touch.access.resource)).cloned());
    }

    fn all_touches(&self, steps: &[DraftStep]) -> Vec<Touch> {
        let mut touches = Vec::new();
        walk(steps, &mut |step| touches.extend(self.touches(step).into_iter().map(|it| Touch { ends: None, ..it })));
        touches
    }

    /// Those of the step itself.
    fn touches(&self, step: &DraftStep) -> Vec<Touch> {
        let who = match step {
            Step::Assign(assign) if self.slots.home(assign.slot) != Home::Uniform => Who::First,
            Step::Decide { .. } => Who::First,
            _ => Who::Any,
        };
        let mut accesses = Vec::new();
        step.terms().into_iter().for_each(|term: &Term| term.accesses(&mut accesses));
        let mut touches: Vec<_> = accesses.into_iter().map(|access| self.touch(access, who)).collect();
        match step {
            Step::Assign(assign) => {
                touches.push(Touch { ends: Ends::of_target(assign, self.slots), ..self.touch(assign.target(), who) })
            }
            Step::Message(message) => touches.extend(message.operands().map(|it| self.touch(it, Who::Any))),
            Step::Pass(pass) => {
                touches.extend(pass.calls.iter().flat_map(Call::references).map(|it| Touch {
                    ends: Ends::of_operand(it, self.slots),
                    ..self.touch(it.access(), owner(pass, it))
                }));
            }
            _ => {}
        }
        touches
    }

    fn touch(&self, access: Access, who: Who) -> Touch {
        let slot = self.aliases.get(&access.resource).copied().unwrap_or(access.resource);
        Touch { access: Access { resource: slot, ..access }, who, ends: None }
    }
}

fn owner(pass: &Pass, Reference { view, footprint, .. }: &Reference) -> Who {
    match view.start.unchecked().as_word().zip(footprint.stride()) {
        Some((start, width)) if footprint.is_exclusive() && pass.team() == 1 && pass.is_tiled() => {
            Who::Owner { capacity: pass.extent().capacity, start, width }
        }
        _ => Who::Any,
    }
}

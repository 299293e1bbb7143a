//! One kernel: steps that all of its threads take together.
//!
//! Control flow is the same in every thread, because each thread repeats the scalar arithmetic. In a pass, element `i`
//! goes to lane `i` mod [`LANES`]. A reduction adds up each lane in order, then combines neighbouring lanes in pairs,
//! the pairs in pairs, and so on. Threads, warps and blocks all own aligned runs of lanes, so every shape computes
//! the same tree.

mod hold;
mod postpone;
mod rename;
mod roll;
mod scalars;
mod shadow;
mod shape;
mod share;
mod sync;
pub(crate) mod tally;

use graph_device::abi::Role;

pub(crate) use hold::renamed;

use super::{Condition, Slots, cost};
use crate::Abilities;
use crate::checked::{Access, Assign, Call, Extent, Operand, Work};
use crate::site::Site;
use crate::term::{Slot, Term};

/// The number of lanes, which fixes the order of every reduction.
pub(crate) const LANES: u64 = 1 << 18;
pub(crate) const WARP: u64 = 32;

pub(crate) struct Program {
    pub steps: Vec<Step>,
    pub scope: Scope,
    pub blocks: u64,
    pub threads: u64,
    /// Whether its one edge in is programmatic, so that it has to wait for its predecessor itself.
    pub starts_early: bool,
    /// Whether a successor may start before it ends.
    pub releases_early: bool,
}

/// What a [`Step::Sync`] means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// There is one block.
    Block,
    /// The blocks run together and wait for each other.
    Grid,
    /// The blocks may run one after another. Only the last waits and goes on, and it has only scalar work left.
    LastBlock,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Step {
    Pass(Pass),
    /// Done by every thread if the target is [uniform](super::Home::Uniform), and otherwise by the first.
    Assign(Assign),
    Sync(Sync),
    Branch {
        site: Site,
        selector: Term,
        arms: Vec<Vec<Step>>,
    },
    Loop {
        site: Site,
        enter: Term,
        again: Term,
        body: Vec<Step>,
        /// How many passes it makes, if that is known.
        passes: Option<u64>,
    },
    /// Exchanges the addresses of two buffers.
    Rename([Slot; 2]),
    /// Sets conditions from a `u32`. It `repeats` at the end of a loop's body, where a launch can be cancelled.
    Decide {
        site: Site,
        selector: Term,
        decisions: Vec<Decision>,
        repeats: bool,
    },
}

/// A barrier, at which the reductions since the last one land in their scalars.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Sync {
    /// Whether other threads will read what was written before it.
    pub publishes: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Decision {
    pub condition: Condition,
    /// The condition is whether the selector equals this, or else the selector itself.
    pub when: Option<u32>,
}

/// Calls of one extent, which each element goes through in order.
#[derive(Clone, PartialEq)]
pub(crate) struct Pass {
    pub calls: Vec<Call>,
    /// `None` if the pass has one element, made of uniform scalars, and every thread repeats it.
    pub tiling: Option<Tiling>,
}

/// Which thread takes which lanes: block `b` has `groups` runs of `threads * width`, and thread `t` has `width`
/// neighbouring lanes in each. After all blocks' lanes the elements go round again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tiling {
    pub width: u64,
    pub groups: u64,
    /// How many rounds a thread loads before it computes.
    pub depth: u64,
    /// Whether a block has those rounds next to each other, which is better for the cache but leaves the lanes.
    pub is_packed: bool,
}

impl Pass {
    pub fn new(calls: Vec<Call>) -> Self {
        Self { calls, tiling: Some(Tiling { width: 1, groups: 1, depth: 1, is_packed: false }) }
    }

    pub fn extent(&self) -> &Extent {
        &self.calls[0].extent
    }

    /// The number of threads that share an element.
    pub fn team(&self) -> u64 {
        self.calls[0].team()
    }

    /// The most threads that it can keep busy.
    pub fn threads(&self) -> u64 {
        self.extent().capacity * self.team()
    }

    /// The size that its team needs a block to have. Warps need one only to bound their shared memory.
    pub fn block_size(&self) -> Option<u64> {
        let Work::Kernel(kernel) = self.calls[0].work else { return None };
        match kernel.parameters.first()?.role {
            Role::Block { threads } => Some(threads as u64),
            _ => (self.team_memory() > 0).then_some(256),
        }
    }

    /// The shared memory that each of its teams has.
    pub fn team_memory(&self) -> u64 {
        let Work::Kernel(kernel) = self.calls[0].work else { return 0 };
        kernel.parameters.iter().filter(|it| matches!(it.role, Role::Shared)).map(|it| it.size as u64).sum()
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.calls.iter().flat_map(|call| &call.operands)
    }

    /// Each reduction's call, parameter and target.
    pub fn reductions(&self) -> impl Iterator<Item = (&Call, usize, Slot)> {
        self.calls.iter().flat_map(|call| {
            call.operands.iter().enumerate().filter_map(move |(at, operand)| match operand {
                Operand::Reduce(slot) => Some((call, at, *slot)),
                _ => None,
            })
        })
    }
}

impl Program {
    pub(super) fn unfinished(steps: Vec<Step>) -> Self {
        Self { steps, scope: Scope::Block, blocks: 1, threads: 1, starts_early: false, releases_early: false }
    }

    /// The call of an `unsafe` kernel, which is then the only step, and whose shape replaces the program's.
    pub fn shaped(&self) -> Option<&Call> {
        match &self.steps[..] {
            [Step::Pass(pass)] => pass.calls.first().filter(|call| call.shape.is_some()),
            _ => None,
        }
    }

    /// The number of lanes that all the blocks cover in one round.
    pub fn stride(&self, tiling: Tiling) -> u64 {
        self.blocks * tiling.groups * self.threads * tiling.width
    }

    /// Whether each thread takes all of its elements of `pass` at once, so that one register always means one element.
    pub fn takes_at_once(&self, pass: &Pass, tiling: Tiling) -> bool {
        pass.team() == 1 && tiling.groups == 1 && pass.threads() <= self.stride(tiling) * tiling.depth
    }

    /// Whether each block's partial results are few enough for one warp to combine.
    pub(super) fn is_practical(&self) -> bool {
        passes(&self.steps).iter().all(|pass| {
            pass.reductions().next().is_none() || pass.tiling.is_none_or(|tiling| tiling.groups * self.threads <= 8192)
        })
    }
}

/// Gives `steps` their barriers, their shape and their places on the chip. Only these steps use a `private` slot.
pub(super) fn finish(
    mut steps: Vec<Step>,
    slots: &mut Slots,
    abilities: Abilities,
    private: &dyn Fn(Slot) -> bool,
) -> Program {
    let unfinished = Program::unfinished(steps);
    if unfinished.shaped().is_some() {
        return unfinished;
    }
    steps = unfinished.steps;
    let known = slots.0.len();
    let temporaries: Vec<_> = accesses(&steps).iter().map(|access| access.resource).collect();
    let temporaries: std::collections::HashSet<_> =
        temporaries.into_iter().filter(|&slot| slots.home(slot) == super::Home::Nowhere && private(slot)).collect();
    let private = &|slot: Slot| slot.0 >= known || temporaries.contains(&slot);

    postpone::passes(&mut steps, slots);
    roll::repeats(&mut steps, slots);
    let one_block = cost::fits_one_block(&steps, slots);
    scalars::promote(&mut steps, slots, private);
    shadow::buffers(&mut steps, slots);
    if one_block {
        share::buffers(&mut steps, slots, abilities, private);
    }
    rename::swaps(&mut steps, slots, private);
    hold::within_passes(&mut steps, slots, private);
    sync::insert(&mut steps, slots);
    let mut program = shape::choose(steps, one_block, slots, abilities);
    hold::across_passes(&mut program, slots, private);
    program
}

/// Calls `visit` on each step, before the steps inside it.
pub(crate) fn walk<'a>(steps: &'a [Step], visit: &mut impl FnMut(&'a Step)) {
    for step in steps {
        visit(step);
        step.blocks().iter().for_each(|block| walk(block, visit));
    }
}

fn walk_mut(steps: &mut [Step], visit: &mut impl FnMut(&mut Step)) {
    for step in steps {
        visit(step);
        step.blocks_mut().iter_mut().for_each(|block| walk_mut(block, visit));
    }
}

/// Replaces each step that holds no others with what `expand` makes of it.
fn expand(steps: &mut Vec<Step>, into: &mut impl FnMut(Step, &mut Vec<Step>)) {
    for mut step in std::mem::take(steps) {
        step.blocks_mut().iter_mut().for_each(|block| expand(block, into));
        into(step, steps);
    }
}

pub(crate) fn passes(steps: &[Step]) -> Vec<&Pass> {
    let mut passes = Vec::new();
    walk(steps, &mut |step| {
        if let Step::Pass(pass) = step {
            passes.push(pass);
        }
    });
    passes
}

pub(crate) fn has_loop(steps: &[Step]) -> bool {
    let mut found = false;
    walk(steps, &mut |step| found |= matches!(step, Step::Loop { .. }));
    found
}

pub(crate) fn accesses(steps: &[Step]) -> Vec<Access> {
    let mut accesses = Vec::new();
    walk(steps, &mut |step| step.accesses(&mut accesses));
    accesses
}

fn rename_all(steps: &mut [Step], to: &impl Fn(Slot) -> Slot) {
    walk_mut(steps, &mut |step| match step {
        Step::Pass(pass) => pass.calls.iter_mut().for_each(|call| call.rename(to)),
        Step::Assign(assign) => assign.rename(to),
        Step::Branch { selector, .. } | Step::Decide { selector, .. } => selector.rename(to),
        Step::Loop { enter, again, .. } => [enter, again].into_iter().for_each(|term| term.rename(to)),
        Step::Rename(pair) => *pair = pair.map(to),
        Step::Sync(_) => {}
    });
}

/// A call that copies one fixed view to another.
fn copy(site: Site, from: crate::checked::View, to: crate::checked::View) -> Call {
    let len = from.capacity();
    Call::fixed(
        site,
        Work::Copy,
        len,
        [Operand::Element { view: from, writes: false }, Operand::Element { view: to, writes: true }],
    )
}

impl Step {
    pub fn blocks(&self) -> &[Vec<Step>] {
        match self {
            Self::Branch { arms, .. } => arms,
            Self::Loop { body, .. } => std::slice::from_ref(body),
            _ => &[],
        }
    }

    fn blocks_mut(&mut self) -> &mut [Vec<Step>] {
        match self {
            Self::Branch { arms, .. } => arms,
            Self::Loop { body, .. } => std::slice::from_mut(body),
            _ => &mut [],
        }
    }

    /// A statement that it comes from.
    pub fn site(&self) -> Option<Site> {
        match self {
            Self::Pass(pass) => Some(pass.calls[0].site),
            Self::Assign(Assign { site, .. })
            | Self::Branch { site, .. }
            | Self::Loop { site, .. }
            | Self::Decide { site, .. } => Some(*site),
            Self::Sync(_) | Self::Rename(_) => None,
        }
    }

    /// Its terms, without those of the steps inside it.
    pub fn terms(&self) -> Vec<&Term> {
        match self {
            Self::Pass(pass) => pass.calls.iter().flat_map(Call::terms).collect(),
            Self::Assign(assign) => vec![&assign.index, &assign.value],
            Self::Branch { selector, .. } | Self::Decide { selector, .. } => vec![selector],
            Self::Loop { enter, again, .. } => vec![enter, again],
            Self::Sync(_) | Self::Rename(_) => Vec::new(),
        }
    }

    /// What it touches, without the steps inside it.
    fn accesses(&self, into: &mut Vec<Access>) {
        self.terms().into_iter().for_each(|term| term.accesses(into));
        match self {
            Self::Pass(pass) => into.extend(pass.operands().filter_map(Operand::access)),
            Self::Assign(assign) => into.push(assign.target()),
            _ => {}
        }
    }
}

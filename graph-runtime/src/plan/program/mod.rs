//! One kernel: steps that all of its threads take together.
//!
//! Control flow is the same in every thread, because each thread repeats the scalar arithmetic. In a pass, element `i`
//! goes to lane `i` mod [`LANES`]. A reduction adds up each lane in order, then combines neighbouring lanes in pairs,
//! the pairs in pairs, and so on. Threads, warps and blocks all own aligned runs of lanes, so every shape computes
//! the same tree.

mod hold;
mod pass;
mod postpone;
mod rename;
mod roll;
mod scalars;
mod shadow;
mod shape;
mod share;
mod step;
mod sync;
mod table;
pub(crate) mod tally;

pub(crate) use hold::renamed;
pub(crate) use pass::{Pass, Tiling};
use step::expand;
pub(crate) use step::{
    Decision, Fetch, Step, Sync, accesses, any, has_loop, passes, rename_all, statements, walk, walk_mut,
};

use super::{Slots, cost};
use crate::Abilities;
use crate::checked::{Call, Operand, View, Work};
use crate::site::Site;
use crate::term::Slot;

/// The number of lanes, which fixes the order of every reduction.
pub(crate) const LANES: u64 = 1 << 18;
pub(crate) const WARP: u64 = 32;
/// Kernels count on every buffer, entry of a table and part of shared memory starting at a multiple of this.
pub(crate) const ALIGNMENT: u64 = 32;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Program {
    pub steps: Vec<Step>,
    pub scope: Scope,
    pub blocks: u64,
    pub threads: u64,
    /// Whether its one edge in is programmatic, so that it has to wait for its predecessor itself.
    pub starts_early: bool,
    /// Whether a successor may start before it ends.
    pub releases_early: bool,
    /// Whether the cache should let go of read-only rows first, since they would not last until they are read again.
    pub evicts_rows: bool,
}

/// What a [`Step::Sync`] means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    /// There is one block.
    Block,
    /// The blocks run together and wait for each other.
    Grid,
    /// The blocks may run one after another. Only the last waits and goes on, and it has only scalar work left.
    LastBlock,
}

impl Program {
    pub(super) fn unfinished(steps: Vec<Step>) -> Self {
        Self {
            steps,
            scope: Scope::Block,
            blocks: 1,
            threads: 1,
            starts_early: false,
            releases_early: false,
            evicts_rows: false,
        }
    }

    /// The call of an `unsafe` kernel, which is then the only step, and whose shape replaces the program's.
    pub fn shaped(&self) -> Option<&Call> {
        match &self.steps[..] {
            [Step::Pass(pass)] => pass.calls.first().filter(|call| call.shape.is_some()),
            _ => None,
        }
    }

    /// The pass that every block repeats.
    pub fn repeated(&self) -> Option<&Pass> {
        self.steps.iter().filter_map(Step::pass).find(|pass| pass.is_in_every_block())
    }

    pub fn repeated_outputs(&self) -> impl Iterator<Item = &View> {
        self.repeated().into_iter().flat_map(Pass::outputs)
    }

    /// The number of lanes that all the blocks cover in one round.
    pub fn stride(&self, tiling: Tiling) -> u64 {
        (if tiling.is_in_every_block { 1 } else { self.blocks }) * tiling.groups * self.threads * tiling.width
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
    let repeated = steps.first().and_then(Step::pass).filter(|pass| pass.is_in_every_block()).cloned();
    steps.drain(..usize::from(repeated.is_some()));
    let known = slots.0.len();
    let temporaries: Vec<_> = accesses(&steps).iter().map(|access| access.resource).collect();
    let temporaries: std::collections::HashSet<_> =
        temporaries.into_iter().filter(|&slot| slots.home(slot) == super::Home::Nowhere && private(slot)).collect();
    let private = &|slot: Slot| slot.0 >= known || temporaries.contains(&slot);

    postpone::passes(&mut steps, slots);
    roll::repeats(&mut steps, slots, private);
    let loads_early = repeated.is_some() || passes(&steps).iter().any(|pass| pass.team() > 1);
    let one_block = cost::fits_one_block(&steps, slots);
    scalars::promote(&mut steps, slots, private, loads_early);
    shadow::buffers(&mut steps, slots);
    if one_block {
        share::buffers(&mut steps, slots, abilities, private);
    }
    rename::swaps(&mut steps, slots, private);
    hold::within_passes(&mut steps, slots, private);
    sync::insert(&mut steps, slots);
    let mut program = shape::choose(steps, repeated, one_block, slots, abilities);
    hold::across_passes(&mut program, slots, private);
    program
}

/// A call that copies one fixed view to another.
fn copy(site: Site, from: View, to: View) -> Call {
    let len = from.capacity();
    Call::fixed(
        site.moving(),
        Work::Copy,
        len,
        [Operand::Element { view: from, writes: false }, Operand::Element { view: to, writes: true }],
    )
}

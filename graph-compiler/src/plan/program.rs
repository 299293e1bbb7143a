//! One kernel of a plan, with every decision about it.

use super::{Method, Part, Pass, Scope, SharedLayout, Step, TiledPass, passes, rename_all, walk_mut};
use crate::Abilities;
use crate::abi::CONTEXT_BYTES;
use crate::graph::{Call, View};
use crate::kernel::Stack;
use crate::term::Slot;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Program {
    pub steps: Vec<Step>,
    pub blocks: u64,
    pub threads: u64,
    /// That of its widest barrier, or of the one that it would have. Under [`Scope::Grid`] it is a cooperative kernel.
    pub scope: Scope,
    /// Whether its one edge in is programmatic, so that it has to wait for its predecessor itself.
    pub starts_early: bool,
    /// Whether a successor may start before it ends; and whether that is only once its own predecessor has ended.
    pub releases_early: bool,
    pub waits_to_release: bool,
    /// Whether the cache should let go of read-only rows first, since they would not last until they are read again.
    pub evicts_rows: bool,
    /// Whether those also pass by the processor's own cache, and come from memory in longer runs.
    pub reads_rows_once: bool,
    /// Whether its threads may take all the registers that they can use, even if a processor then runs only its `resident_blocks`.
    pub takes_registers: bool,
    pub resident_blocks: u64,
    /// Whether its bodies panic by way of one call for each kind of panic, so that it compiles sooner.
    pub shares_panics: bool,
    /// The slots in memory that nothing writes while it runs, in the order of their first use. It loads them past the
    /// cache's coherence.
    pub read_only: Vec<Slot>,
    /// The registers that each thread gives to held elements.
    pub held_registers: u64,
    /// In a cluster, how many bytes each block has of each buffer in shared memory.
    pub chunks: Vec<(Slot, u64)>,
    pub shared: SharedLayout,
    pub stack: Stack,
}

/// Why a GPU cannot run a program.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Misfit {
    #[error("{needed} bytes of shared memory, and this GPU has {most}")]
    SharedMemory { needed: u64, most: u64 },
    #[error("{0} bytes of stack, and a thread can have {most}", most = Stack::MOST_BYTES)]
    Stack(u64),
    #[error("to be cooperative inside a conditional node, which takes a driver for CUDA 12.6, and no MPS")]
    Cooperative,
}

impl Program {
    /// A kernel of one thread, or of its call's own shape, with no other decision made.
    pub fn new(steps: Vec<Step>) -> Self {
        Self {
            steps,
            blocks: 1,
            threads: 1,
            scope: Scope::Block,
            starts_early: false,
            releases_early: false,
            waits_to_release: false,
            evicts_rows: false,
            reads_rows_once: false,
            takes_registers: false,
            resident_blocks: 1,
            shares_panics: false,
            read_only: Vec::new(),
            held_registers: 0,
            chunks: Vec::new(),
            shared: SharedLayout::default(),
            stack: Stack::default(),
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
        self.steps.iter().filter_map(Step::pass).map(|it| &it.pass).find(|pass| pass.is_in_every_block())
    }

    /// The first pass that it deals out to its blocks, unless control flow, a barrier or a renaming comes before.
    pub fn first_pass(&self) -> Option<&TiledPass> {
        let is_straight =
            |step: &&Step| step.blocks().is_empty() && !matches!(step, Step::Barrier(_) | Step::Rename(_));
        let straight = self.steps.iter().take_while(is_straight);
        straight.filter_map(Step::pass).find(|pass| !pass.is_in_every_block())
    }

    pub fn repeated_outputs(&self) -> impl Iterator<Item = &View> {
        self.repeated().into_iter().flat_map(Pass::outputs)
    }

    /// How each block gets its copy of `view`, if it has one.
    pub fn fetching(&self, view: &View) -> Option<Method> {
        let fetches = self.steps.iter().flat_map(Step::fetches);
        fetches.filter(|it| it.view == *view && it.copy.is_some()).map(|it| it.method).next()
    }

    /// How many of its blocks a processor has to have registers for, unless the driver is to choose.
    pub fn least_blocks(&self) -> Option<u64> {
        let of_tiles = passes(&self.steps).into_iter().filter_map(|pass| Some(pass.tile()?.geometry.blocks)).min();
        if self.takes_registers { Some(self.resident_blocks) } else { of_tiles }
    }

    pub fn chunk(&self, slot: Slot) -> Option<u64> {
        self.chunks.iter().find(|it| it.0 == slot).map(|it| it.1)
    }

    /// The number of lanes that one round of `pass` covers.
    pub fn stride(&self, pass: &TiledPass) -> u64 {
        (if pass.is_in_every_block() { 1 } else { self.blocks }) * pass.tiling.groups * self.threads * pass.tiling.width
    }

    /// Whether each thread takes all of its elements of `pass` at once, so that one register always means one element.
    pub fn takes_at_once(&self, pass: &TiledPass) -> bool {
        pass.team() == 1 && pass.tiling.groups == 1 && pass.threads() <= self.stride(pass) * pass.tiling.depth
    }

    /// The shared memory that a block has for the parts of its layout.
    pub fn shared_limit(abilities: Abilities) -> u64 {
        u64::from(abilities.shared_memory) - CONTEXT_BYTES
    }

    /// Why a GPU cannot run it, if it cannot. It `is_nested` if it is in the body of a conditional node.
    pub fn misfit(&self, abilities: Abilities, is_nested: bool) -> Option<Misfit> {
        let (needed, most) = (self.shared.bytes, Self::shared_limit(abilities));
        match () {
            _ if needed > most => Some(Misfit::SharedMemory { needed, most }),
            _ if self.stack.bytes > Stack::MOST_BYTES => Some(Misfit::Stack(self.stack.bytes)),
            _ if is_nested && self.scope == Scope::Grid && !abilities.has_cooperative_bodies() => {
                Some(Misfit::Cooperative)
            }
            _ => None,
        }
    }

    /// Replaces each slot that it names. `to` meets them in the order of the steps first.
    pub fn rename(&mut self, to: &impl Fn(Slot) -> Slot) {
        rename_all(&mut self.steps, to);
        walk_mut(&mut self.steps, &mut |step| {
            if let Step::Barrier(barrier) = step {
                barrier.landings.iter_mut().for_each(|(_, target)| *target = to(*target));
            }
        });
        self.chunks.iter_mut().for_each(|(slot, _)| *slot = to(*slot));
        self.read_only.iter_mut().for_each(|slot| *slot = to(*slot));
        for (part, _) in &mut self.shared.parts {
            if let Part::Buffer { slot, .. } = part {
                *slot = to(*slot);
            }
        }
    }
}

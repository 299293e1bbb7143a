//! Passes and barriers once their kernel has its shape.
//!
//! In a pass, element `i` goes to lane `i` mod [`LANES`](crate::abi::LANES). A reduction adds up each lane in order, then
//! combines neighbouring lanes in pairs, the pairs in pairs, and so on. Threads, warps and blocks all own aligned runs
//! of lanes, so every shape computes the same tree.

use std::borrow::{Borrow, BorrowMut};
use std::ops::Deref;

use super::{Part, Pass};
use crate::Site;
use crate::abi::WARP;
use crate::kernel::Update;
use crate::kernel::{Early, Extreme, KernelInfo, Reducer};
use crate::term::Slot;

/// A pass with the owner of each element, and with how its bodies are written. It dereferences to the [`Pass`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TiledPass {
    pub pass: Pass,
    /// It means nothing if every thread repeats the pass.
    pub tiling: Tiling,
    /// Set if its bodies are if-converted: for each call, whether the loop around it remembers its route.
    pub routes: Option<Vec<bool>>,
    /// The positions of the calls whose loops take several iterations at a time.
    pub batched: Vec<usize>,
    /// The positions of the calls that load again what an earlier one has loaded, since keeping that would spill it.
    pub reloading: Vec<usize>,
    /// Set if the first loads of its first call are made a round ahead.
    pub ahead: Option<Early>,
    /// The positions of the calls that make their first loads only once, and keep them for every iteration of a loop.
    pub kept: Vec<(usize, Early)>,
    pub tallies: Vec<Tally>,
    /// In the order of its operands.
    pub reductions: Vec<Reduction>,
}

/// Which thread takes which lanes: block `b` has `groups` runs of `threads * width`, and thread `t` has `width`
/// neighbouring lanes in each. After all blocks' lanes the elements go round again, in the next *round*.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    pub width: u64,
    pub groups: u64,
    /// How many rounds a thread loads before it computes.
    pub depth: u64,
    /// Whether a block takes those rounds from one run of neighbouring elements. That is better for the cache. But an
    /// element then goes to another thread than its lane's, so only a pass with no ordered reduction can do it.
    pub is_packed: bool,
    /// How many neighbouring elements each block has in all, if that is fewer than its threads could take. It is a power of two
    /// unless the pass is packed.
    pub share: Option<u64>,
    /// Whether the last round goes first.
    pub is_reversed: bool,
    /// Whether the last block has the first lanes. Blocks start in order, so a pass of one round can go backwards only so.
    pub is_mirrored: bool,
    /// The block that has the first lanes. Block `b` has those that `b ^ first_block` otherwise would.
    pub first_block: u64,
}

/// A short slice of atomic integers that a call only adds to, or only raises. Each block updates counts of its own, and
/// hands them on at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tally {
    /// The positions of the call in its pass, and of the operand in that.
    pub call: usize,
    pub parameter: usize,
    pub counts: Part,
    pub update: Update,
}

/// A reduction, from its pass to the barrier at which it lands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub site: Site,
    pub kernel: &'static KernelInfo,
    pub parameter: usize,
    /// The size of its value in bytes.
    pub size: u64,
    /// Its position among the reductions of its barrier.
    pub number: usize,
    /// How many partial results each block has: one for each warp and group.
    pub parts: u64,
    /// Whether those have two places, which reductions use in turn. One barrier then serves each.
    pub is_double_buffered: bool,
    /// Whether each thread of the first warp combines all of those by itself, with no shuffles.
    pub is_combined_alone: bool,
    /// Set if a warp does it in one instruction.
    pub extreme: Option<Extreme>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Barrier {
    pub scope: Scope,
    /// Whether other threads will read what was written before it, other than to the writer's own shared memory.
    pub publishes: bool,
    /// The reductions since the last barrier, each with the uniform scalar that gets its result.
    pub landings: Vec<(Reduction, Slot)>,
    /// Whether every thread combines the block's partial results for itself. If not, the first warp does, and the block
    /// waits once more for the totals.
    pub combines_everywhere: bool,
    /// How many blocks each waiting thread hears from. If just one, its warp then combines their results by shuffles.
    pub heard_by_each: u64,
}

/// Who waits at a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// The one block that there is, or that is left.
    Block,
    /// All blocks, which are few and can reach each other's shared memory.
    Cluster,
    /// All blocks, which run together.
    Grid,
    /// The blocks may run one after another. Only the last waits and goes on, and it has only scalar work left.
    LastBlock,
}

impl Tiling {
    pub const PLAIN: Self = Self {
        width: 1,
        groups: 1,
        depth: 1,
        is_packed: false,
        share: None,
        is_reversed: false,
        is_mirrored: false,
        first_block: 0,
    };

    /// How many neighbouring lanes a block of this many `threads` has.
    pub fn lanes(self, threads: u64) -> u64 {
        self.share.unwrap_or(self.runs() * threads * self.width)
    }

    /// How many runs of lanes a block has next to each other.
    pub fn runs(self) -> u64 {
        if self.is_packed { self.depth } else { self.groups }
    }
}

impl TiledPass {
    pub fn new(pass: Pass, tiling: Tiling) -> Self {
        Self {
            pass,
            tiling,
            routes: None,
            batched: Vec::new(),
            reloading: Vec::new(),
            ahead: None,
            kept: Vec::new(),
            tallies: Vec::new(),
            reductions: Vec::new(),
        }
    }

    /// The tally in this operand of this call, if it is one.
    pub fn tally(&self, call: usize, parameter: usize) -> Option<&Tally> {
        self.tallies.iter().find(|it| (it.call, it.parameter) == (call, parameter))
    }
}

impl Scope {
    /// Whether several blocks run together, and all of them go on after each barrier.
    pub fn is_resident(self) -> bool {
        matches!(self, Self::Cluster | Self::Grid)
    }
}

impl Barrier {
    /// One at which nothing lands.
    pub fn new(scope: Scope, publishes: bool) -> Self {
        Self { scope, publishes, landings: Vec::new(), combines_everywhere: false, heard_by_each: 1 }
    }

    /// How many totals of each reduction are left for all threads to combine, in a kernel of this many `blocks`.
    pub fn totals(&self, blocks: u64) -> u64 {
        match self.scope {
            Scope::Block => 1,
            _ => blocks.div_ceil(if self.heard_by_each > 1 { self.heard_by_each } else { WARP }),
        }
    }

    /// How many pairs of words each block posts. A word has 4 bytes of a total, and the barrier's number.
    pub fn pairs(&self) -> u64 {
        self.landings.iter().map(|(it, _)| it.size.div_ceil(4)).sum::<u64>().max(1).div_ceil(2)
    }
}

impl Reduction {
    pub fn reducer(&self) -> &'static Reducer {
        self.kernel.reducer(self.parameter)
    }

    pub fn partials(&self) -> Part {
        Part::Partials { number: self.number, bytes: (self.parts * self.size) << u32::from(self.is_double_buffered) }
    }

    /// Where the threads that have heard from the other blocks leave their `count` totals.
    pub fn totals(&self, count: u64) -> Part {
        Part::Totals { number: self.number, bytes: count * self.size }
    }
}

impl Deref for TiledPass {
    type Target = Pass;

    fn deref(&self) -> &Pass {
        &self.pass
    }
}

impl Borrow<Pass> for TiledPass {
    fn borrow(&self) -> &Pass {
        &self.pass
    }
}

impl BorrowMut<Pass> for TiledPass {
    fn borrow_mut(&mut self) -> &mut Pass {
        &mut self.pass
    }
}

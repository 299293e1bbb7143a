//! Passes, and how their elements are spread over a kernel's threads.

use graph_device::abi::Role;
use indexmap::IndexSet;

use crate::checked::{Call, Extent, Operand, View, Work};
use crate::term::Slot;

/// Calls of one extent, which each element goes through in order.
///
/// Its team calls have one size of team, whose first thread runs the other calls.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Pass {
    pub calls: Vec<Call>,
    /// `None` if the pass has one element, made of uniform scalars, and every thread repeats it.
    pub tiling: Option<Tiling>,
    team: u64,
}

/// Which thread takes which lanes: block `b` has `groups` runs of `threads * width`, and thread `t` has `width`
/// neighbouring lanes in each. After all blocks' lanes the elements go round again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    pub width: u64,
    pub groups: u64,
    /// How many rounds a thread loads before it computes.
    pub depth: u64,
    /// Whether a block has those rounds next to each other, which is better for the cache but leaves the lanes.
    pub is_packed: bool,
    /// Whether the last elements go first.
    pub is_reversed: bool,
    /// Whether each block takes all of the elements, as if it were the only one.
    pub is_in_every_block: bool,
    /// The block that has the first lanes. Block `b` has those that `b ^ first_block` otherwise would.
    pub first_block: u64,
}

impl Tiling {
    pub const PLAIN: Self = Self {
        width: 1,
        groups: 1,
        depth: 1,
        is_packed: false,
        is_reversed: false,
        is_in_every_block: false,
        first_block: 0,
    };

    /// How many runs of lanes a block has next to each other.
    pub fn runs(self) -> u64 {
        if self.is_packed { self.depth } else { self.groups }
    }
}

impl Pass {
    pub fn new(calls: Vec<Call>) -> Self {
        Self::tiled(calls, Some(Tiling::PLAIN))
    }

    pub fn tiled(calls: Vec<Call>, tiling: Option<Tiling>) -> Self {
        Self { team: calls.iter().map(Call::team).max().unwrap_or(1), calls, tiling }
    }

    pub fn extent(&self) -> &Extent {
        &self.calls[0].extent
    }

    /// The number of threads that share an element.
    pub fn team(&self) -> u64 {
        self.team
    }

    /// The most threads that it can keep busy.
    pub fn threads(&self) -> u64 {
        self.extent().capacity * self.team
    }

    /// The size that its team needs a block to have. Warps need one only to bound their shared memory.
    pub fn block_size(&self) -> Option<u64> {
        let block =
            self.parameters().find_map(|it| if let Role::Block { threads } = it.role { Some(threads) } else { None });
        block.map(|threads| threads as u64).or((self.team_memory() > 0).then_some(256))
    }

    /// The shared memory that each of its teams has.
    pub fn team_memory(&self) -> u64 {
        self.parameters().filter(|it| matches!(it.role, Role::Shared)).map(|it| it.size as u64).sum()
    }

    /// Those of its team calls.
    fn parameters(&self) -> impl Iterator<Item = &graph_device::abi::Parameter> {
        let calls = if self.team > 1 { &self.calls[..] } else { &[] };
        calls.iter().flat_map(|call| if let Work::Kernel(kernel) = call.work { kernel.parameters } else { &[] })
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.calls.iter().flat_map(|call| &call.operands)
    }

    /// The views that it writes.
    pub fn outputs(&self) -> IndexSet<&View> {
        self.operands().filter_map(Operand::view).filter(|it| it.1).map(|it| it.0).collect()
    }

    pub fn writes_as_row(&self, output: &View) -> bool {
        self.operands().any(|it| matches!(it, Operand::Row { view, writes: true, .. } if view == output))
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

    /// Whether a reduction has to keep to the lanes.
    pub fn is_ordered(&self) -> bool {
        self.reductions().any(|(call, parameter, _)| call.reducer(parameter).exact.is_none())
    }

    /// Whether each element reads a row, as of a matrix.
    pub fn streams_rows(&self) -> bool {
        self.operands().any(|operand| matches!(operand, Operand::Row { writes: false, .. }))
    }

    /// Whether it takes plain warps through rows.
    pub fn has_warp_rows(&self) -> bool {
        self.team == super::WARP && self.streams_rows() && self.block_size().is_none()
    }

    pub fn prints(&self) -> bool {
        self.calls.iter().filter_map(crate::image::of_call).any(|body| body.is_ok_and(|body| body.prints()))
    }

    pub fn is_in_every_block(&self) -> bool {
        self.tiling.is_some_and(|tiling| tiling.is_in_every_block)
    }
}

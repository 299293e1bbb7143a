//! Passes: calls of one extent, which each element goes through in order.

use crate::Site;
use crate::abi::WARP;
use crate::graph::tile::Tile;
use crate::graph::{Call, Extent, Operand, Reference, Supplied, View};
use crate::hash::IndexSet;
use crate::kernel::{Algebra, Reducer};
use crate::term::Slot;

/// The block of a pass whose warps have shared memory. Its size bounds how much they take.
const WARPS_BLOCK: u64 = 256;

/// Its team calls have one size of team, whose first thread runs the other calls.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pass {
    pub calls: Vec<Call>,
    pub replication: Replication,
    team: u64,
}

/// How often each element of a pass is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Replication {
    Once,
    /// Each block takes all of the elements, as if it were the only one, and keeps the results in its shared memory.
    EveryBlock,
    /// There is one element, made of uniform scalars, and every thread computes it.
    EveryThread,
}

impl Pass {
    pub fn new(calls: Vec<Call>) -> Self {
        Self::replicated(calls, Replication::Once)
    }

    pub fn replicated(calls: Vec<Call>, replication: Replication) -> Self {
        Self { team: calls.iter().map(Call::team).max().unwrap_or(1), calls, replication }
    }

    pub fn site(&self) -> Site {
        self.calls[0].site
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

    /// Its tile, which is then its only call.
    pub fn tile(&self) -> Option<&Tile> {
        self.calls.first()?.tile.as_deref()
    }

    /// Whether it is one of resident tiles, which have a cooperative kernel to themselves.
    pub fn has_mail(&self) -> bool {
        self.tile().is_some_and(|tile| tile.mail.is_some())
    }

    /// Whether its elements are dealt out to threads.
    pub fn is_tiled(&self) -> bool {
        self.replication != Replication::EveryThread
    }

    pub fn is_in_every_block(&self) -> bool {
        self.replication == Replication::EveryBlock
    }

    /// Those of its team calls.
    fn supplied(&self) -> impl Iterator<Item = Supplied> {
        let calls = if self.team > 1 { &self.calls[..] } else { &[] };
        calls.iter().flat_map(|call| &call.operands).filter_map(Operand::supplied)
    }

    /// The size that its team needs a block to have.
    pub fn block_size(&self) -> Option<u64> {
        let size = |supplied| match supplied {
            Supplied::Block(_) => Some(self.team),
            Supplied::TeamMemory(_) => Some(WARPS_BLOCK),
            Supplied::Index | Supplied::Warp | Supplied::LaunchMemory => None,
        };
        // A team is a kernel's first parameter.
        self.supplied().find_map(size)
    }

    /// The `Shared` memory that each of its teams has.
    pub fn team_memory(&self) -> u64 {
        self.supplied().map(|it| if let Supplied::TeamMemory(bytes) = it { bytes } else { 0 }).sum()
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.calls.iter().flat_map(|call| &call.operands)
    }

    /// See [`Operand::data`].
    pub fn data(&self) -> impl Iterator<Item = &Reference> {
        self.calls.iter().flat_map(Call::data)
    }

    pub fn references_mut(&mut self) -> impl Iterator<Item = &mut Reference> {
        self.calls.iter_mut().flat_map(|call| &mut call.operands).filter_map(Operand::reference_mut)
    }

    /// The views that it writes.
    pub fn outputs(&self) -> IndexSet<&View> {
        self.data().filter(|it| it.writes).map(|it| &it.view).collect()
    }

    /// Whether a body writes `output` through an address, and so may leave some of it as it was.
    pub fn writes_by_address(&self, output: &View) -> bool {
        self.data().any(|it| it.writes && it.footprint.is_by_address() && it.view == *output)
    }

    /// Each reduction's call, reducer and target.
    pub fn reductions(&self) -> impl Iterator<Item = (&Call, &'static Reducer, Slot)> {
        self.calls.iter().flat_map(|call| {
            call.operands.iter().enumerate().filter_map(move |(parameter, operand)| {
                let target = operand.reference().filter(|it| it.footprint.is_reduction())?.view.slot;
                let (kernel, parameter) = call.reduction(parameter);
                Some((call, kernel.reducer(parameter), target))
            })
        })
    }

    pub fn reduces(&self) -> bool {
        self.reductions().next().is_some()
    }

    /// Whether a reduction has to keep to the lanes.
    pub fn is_ordered(&self) -> bool {
        self.reductions().any(|(_, reducer, _)| reducer.algebra == Algebra::Ordered)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Reference> {
        self.data().filter(|it| it.is_rows())
    }

    pub fn streams_rows(&self) -> bool {
        self.rows().next().is_some()
    }

    /// Whether it takes plain warps through rows.
    pub fn has_warp_rows(&self) -> bool {
        self.team == WARP && self.streams_rows() && self.block_size().is_none()
    }

    pub fn prints(&self) -> bool {
        self.calls.iter().filter_map(Call::kernel).any(|kernel| kernel.body.prints())
    }
}

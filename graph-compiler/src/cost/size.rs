//! How much of a pass or a kernel some work takes up, and how many bytes it moves.

use super::figures::*;
use crate::Site;
use crate::graph::{Call, Reference, Supplied, Usage, View};
use crate::hash::HashSet;
use crate::plan::{DraftStep, Reason, Slots, Step};
use crate::term::Slot;

/// How much of a kernel some steps take up.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub(super) instructions: usize,
    reductions: usize,
    /// The block size that its `Block` teams need.
    threads: Option<u64>,
    /// The shared memory of its teams.
    memory: u64,
}

impl Size {
    pub const CONTROL: Self = Self { instructions: STEP_INSTRUCTIONS, reductions: 0, threads: None, memory: 0 };

    pub fn of(step: &DraftStep) -> Self {
        let mut size = match step {
            Step::Pass(pass) => Self {
                instructions: STEP_INSTRUCTIONS
                    + instructions(&pass.calls)
                    + VIEW_INSTRUCTIONS * views(&pass.calls).len(),
                reductions: pass.reductions().count(),
                threads: pass.block_size(),
                memory: pass.team_memory() * pass.block_size().map_or(0, |threads| threads / pass.team()),
            },
            _ => Self::CONTROL,
        };
        size.instructions +=
            step.terms().into_iter().flat_map(|term| term.device_functions()).map(|it| it.body.length).sum::<usize>();
        size
    }

    pub fn is_quick_to_compile(self) -> bool {
        self.instructions <= MERGED_INSTRUCTIONS
    }

    /// Both together, if one kernel can hold them. `other` is that of the statement at `site`.
    pub fn plus(self, other: Self, site: Site) -> Result<Self, Reason> {
        let (instructions, memory) = (self.instructions + other.instructions, self.memory + other.memory);
        let reductions = self.reductions + other.reductions;
        match self.threads.zip(other.threads) {
            Some((mine, theirs)) if mine != theirs => Err(Reason::Block(site)),
            _ if instructions > KERNEL_INSTRUCTIONS || reductions > KERNEL_REDUCTIONS => Err(Reason::Code(site)),
            _ if memory > KERNEL_TEAM_MEMORY => Err(Reason::Memory(site)),
            _ => Ok(Self { instructions, reductions, threads: self.threads.or(other.threads), memory }),
        }
    }
}

/// The length of the calls' bodies.
pub fn instructions<'a>(calls: impl IntoIterator<Item = &'a Call>) -> usize {
    let length =
        |call: &Call| call.body().map_or(call.tile.as_deref().map_or(1, super::tile::instructions), |body| body.length);
    calls.into_iter().map(length).sum()
}

/// Whether the last of `calls` has a team go through a slice or a row as an earlier one does, and its threads have no room to
/// keep their parts of that in between.
pub fn loads_again(calls: &[Call], slots: &Slots) -> bool {
    fn of_team(call: &Call) -> impl Iterator<Item = &Reference> {
        call.data().filter(|it| call.team() > 1 && it.footprint.is_by_address())
    }
    let bytes = |it: &Reference| it.footprint.stride().unwrap_or(it.view.capacity()) * slots.size(it.view.slot);
    calls.split_last().is_some_and(|(last, earlier)| {
        of_team(last)
            .filter(|it| bytes(it) > KEPT_BYTES * last.team())
            .any(|again| earlier.iter().flat_map(of_team).any(|it| it.view == again.view))
    })
}

/// The view whose rows `call` streams, if that takes longer than a node does.
pub fn large_rows<'c>(call: &'c Call, slots: &Slots) -> Option<&'c View> {
    let mut rows = call.data().filter(|it| it.is_rows()).map(|it| &it.view);
    rows.find(|view| slots.bytes(view) as f64 > UNRELATED_BYTES)
}

fn views(calls: &[Call]) -> HashSet<(Slot, u64)> {
    calls.iter().flat_map(Call::data).map(|it| (it.view.slot, it.view.reach.start)).collect()
}

/// How much of a pass some calls take up.
pub struct Load {
    calls: usize,
    instructions: usize,
    reductions: usize,
    views: HashSet<(Slot, u64)>,
}

impl Load {
    pub fn of(calls: &[Call]) -> Self {
        let reductions = calls.iter().flat_map(Call::references).filter(|it| it.footprint.is_reduction());
        Self {
            calls: calls.len(),
            instructions: instructions(calls),
            reductions: reductions.count(),
            views: views(calls),
        }
    }

    pub fn add(&mut self, more: Self) {
        self.calls += more.calls;
        self.instructions += more.instructions;
        self.reductions += more.reductions;
        self.views.extend(more.views);
    }

    /// Whether the pass should take on `calls`, which it could, and whose load is `more`.
    pub fn has_room_for(&self, calls: &[Call], more: &Self, slots: &Slots) -> bool {
        // Unrelated calls that fill the GPU gain nothing from sharing a pass, and hold on to more memory at once.
        // Nor does a team that works through its own shared memory.
        let stages =
            |call: &Call| call.operands.iter().any(|it| matches!(it.supplied(), Some(Supplied::TeamMemory(_))));
        let is_related = !self.views.is_disjoint(&more.views) && !calls.iter().any(stages);
        let pays = is_related || bytes(calls, slots) < UNRELATED_BYTES;
        let is_large = calls[0].team() == 1 && calls[0].extent.capacity > LARGE_PASS_ELEMENTS;
        let most = if is_large { LARGE_PASS_INSTRUCTIONS } else { PASS_INSTRUCTIONS };
        pays && self.calls + more.calls <= PASS_CALLS
            && self.views.union(&more.views).count() <= PASS_VIEWS.max(self.views.len())
            && self.reductions + more.reductions <= PASS_REDUCTIONS
            && self.instructions + more.instructions <= most
    }
}

/// The bytes that calls of one extent move.
pub(super) fn bytes(calls: &[Call], slots: &Slots) -> f64 {
    bytes_of(calls, slots, |_| true)
}

/// The same for the references that `count`.
pub(super) fn bytes_of(calls: &[Call], slots: &Slots, counts: impl Fn(&Reference) -> bool) -> f64 {
    let moved = |(call, Reference { view, footprint, writes }): (&Call, &Reference)| {
        let (elements, size) = (call.extent.capacity, slots.size(view.slot));
        let most = match footprint.stride() {
            Some(stride) => elements.saturating_mul(stride).saturating_mul(size),
            None if let Some(cells) = footprint.cells().filter(|it| it.usage != Usage::Anywhere) => {
                elements.saturating_mul(size * cells.axes.last().map_or(1, |it| it.step.min(2)))
            }
            None if footprint.is_exclusive() => u64::MAX,
            None => (elements * call.team()).saturating_mul(SLICE_BYTES_PER_THREAD),
        };
        (view.slot, view.reach.start, *writes, most.min(view.capacity() * size))
    };
    let references = calls.iter().flat_map(|call| call.data().map(move |reference| (call, reference)));
    references
        .filter(|it| counts(it.1))
        .map(moved)
        .collect::<HashSet<_>>()
        .iter()
        .map(|moved| u128::from(moved.3))
        .sum::<u128>() as f64
}

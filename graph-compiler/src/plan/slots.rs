//! Where each slot's values are.

use std::sync::Arc;

use crate::graph::{Call, Origin, Reference, SlotInfo, View, Work};
use crate::term::Slot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    /// In a user's buffer, scalar or param.
    Bound,
    /// A temporary that has no place yet. In a finished plan, no node stores it.
    Nowhere,
    /// A temporary, at this offset in the executable's memory unless a [`Task::Alloc`](super::Task) gives it CUDA's.
    Arena(u64),
    /// One value, of which every thread of a kernel keeps and updates its own copy.
    Uniform,
    /// In registers for a whole kernel, each element in those of its own thread.
    Held,
    /// In registers for the length of a pass.
    Passing,
    /// In the shared memory of a kernel of one block, or dealt out over that of a cluster.
    Shared,
    /// In whichever buffer a table gives for this iteration of a loop.
    Picked,
}

impl Home {
    /// Whether no other thread can see a thread's values.
    pub fn is_in_registers(self) -> bool {
        matches!(self, Self::Uniform | Self::Held | Self::Passing)
    }
}

/// The graph's slots, then those that planning has added.
///
/// A clone shares the former, so a kernel can be planned on trial, and its slots dropped with it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Slots {
    given: Arc<Vec<(SlotInfo, Home)>>,
    added: Vec<(SlotInfo, Home)>,
}

impl FromIterator<(SlotInfo, Home)> for Slots {
    fn from_iter<I: IntoIterator<Item = (SlotInfo, Home)>>(slots: I) -> Self {
        Self { given: Arc::new(slots.into_iter().collect()), added: Vec::new() }
    }
}

impl Slots {
    pub fn of(slots: &[SlotInfo]) -> Self {
        slots
            .iter()
            .map(|&info| (info, if info.origin == Origin::Temporary { Home::Nowhere } else { Home::Bound }))
            .collect()
    }

    fn entry(&self, slot: Slot) -> &(SlotInfo, Home) {
        self.given.get(slot.0).unwrap_or_else(|| &self.added[slot.0 - self.given.len()])
    }

    /// Each slot, in the order of their numbers.
    pub fn iter(&self) -> impl Iterator<Item = (Slot, SlotInfo, Home)> {
        self.given.iter().chain(&self.added).enumerate().map(|(number, &(info, home))| (Slot(number), info, home))
    }

    /// The number that the next slot will have.
    pub fn end(&self) -> Slot {
        Slot(self.given.len() + self.added.len())
    }

    pub fn info(&self, slot: Slot) -> SlotInfo {
        self.entry(slot).0
    }

    pub fn home(&self, slot: Slot) -> Home {
        self.entry(slot).1
    }

    /// The size of one value, in bytes.
    pub fn size(&self, slot: Slot) -> u64 {
        self.entry(slot).0.ty.size() as u64
    }

    /// The most bytes that `view` can have.
    pub fn bytes(&self, view: &View) -> u64 {
        view.capacity() * self.size(view.slot)
    }

    pub fn is_pinned(&self, slot: Slot) -> bool {
        self.entry(slot).0.origin == Origin::Pinned
    }

    /// Whether `view` is known now to cover all of its slot.
    pub fn is_whole(&self, view: &View) -> bool {
        view.as_fixed() == Some(0..self.info(view.slot).len)
    }

    pub fn whole(&self, slot: Slot) -> View {
        View::fixed(slot, 0..self.info(slot).len)
    }

    /// The two buffers, the lower slot first, if `call` swaps all of both on the device.
    pub fn whole_swap(&self, call: &Call) -> Option<[Slot; 2]> {
        let is_whole = |it: &&Reference| it.footprint.is_by_value() && self.is_whole(&it.view);
        let whole = |at: usize| call.operands[at].reference().filter(is_whole).map(|it| it.view.slot);
        let Work::Swap = call.work else { return None };
        let [a, b] = [whole(0)?, whole(1)?];
        (a != b && !self.is_pinned(a) && !self.is_pinned(b)).then_some([a.min(b), a.max(b)])
    }

    /// Adds a temporary.
    pub(crate) fn add(&mut self, info: SlotInfo, home: Home) -> Slot {
        self.push(SlotInfo { origin: Origin::Temporary, ..info }, home)
    }

    pub(crate) fn push(&mut self, info: SlotInfo, home: Home) -> Slot {
        self.added.push((info, home));
        Slot(self.end().0 - 1)
    }

    pub(crate) fn set_home(&mut self, slot: Slot, home: Home) {
        match slot.0.checked_sub(self.given.len()) {
            Some(at) => self.added[at].1 = home,
            None => Arc::make_mut(&mut self.given)[slot.0].1 = home,
        }
    }
}

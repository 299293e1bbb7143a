//! Code for [fetches](Fetch): copies into shared memory that run in the background, and hints to the cache.

use super::Emitter;
use super::code::{Reg, When, emit};
use super::memory::{Part, Place};
use crate::checked::View;
use crate::plan::program::Fetch;

/// The views that a kernel has in shared memory.
#[derive(Default)]
pub(super) struct Staged<'a> {
    /// Where each would start, if the block had all of it.
    places: Vec<(&'a View, Place)>,
    is_under_way: bool,
}

impl Staged<'_> {
    pub fn place(&self, view: &View) -> Option<Place> {
        self.places.iter().find(|staged| staged.0 == view).map(|staged| staged.1)
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn fetch(&mut self, fetches: &'a [Fetch]) {
        let (copies, hints): (Vec<_>, Vec<_>) = fetches.iter().partition(|fetch| fetch.into_shared);
        copies.into_iter().for_each(|fetch| self.stage(fetch));
        if !hints.is_empty() {
            let (others, done) = (self.code.test("ne.u32", self.thread, self.program.threads - 1), self.code.label());
            emit!(self, "@{others} bra {done}");
            hints.into_iter().for_each(|fetch| self.hint(fetch));
            self.code.mark(done);
        }
    }

    fn stage(&mut self, fetch: &'a Fetch) {
        let (slots, threads) = (&self.plan.slots, self.program.threads);
        let (bytes, total) = (fetch.bytes(slots), fetch.view.capacity() * slots.size(fetch.view.slot));
        let copy = self.shared_part(Part::Staged(self.staged.places.len()), bytes);
        let skipped =
            self.code.compute(8, "mul.wide.u32", format_args!("{}, {}", self.block, fetch.each_block.unwrap_or(0)));
        let (first, total) = (self.stored_view(&fetch.view), self.code.compute(8, "mov.b64", total));
        let left = self.code.compute(8, "sub.s64", format_args!("{total}, {skipped}"));
        let left = self.code.compute(8, "min.s64", format_args!("{left}, {bytes}"));
        let left = self.code.resize(left, 32);

        let own = self.code.compute(4, "mul.lo.u32", format_args!("{}, {}", self.thread, Fetch::UNIT));
        let from = self.advance(first, skipped, 1);
        let [from, to] = [from, copy].map(|place| {
            let place = self.advance(place, own, 1);
            self.flatten(place)
        });
        let left = self.code.compute(4, "sub.s32", format_args!("{left}, {own}"));
        for offset in (0..bytes).step_by((threads * Fetch::UNIT) as usize) {
            let has_more = self.code.test("gt.s32", left, offset);
            // The last unit of a view can end past its buffer.
            let size = match (fetch.view.capacity() * slots.size(fetch.view.slot)).is_multiple_of(Fetch::UNIT) {
                true => String::new(),
                false => {
                    let rest = self.code.compute(4, "sub.s32", format_args!("{left}, {offset}"));
                    format!(", {}", self.code.compute(4, "min.s32", format_args!("{rest}, {}", Fetch::UNIT)))
                }
            };
            emit!(
                self,
                "@{has_more} cp.async.cg.shared.global [{to}+{offset}], [{from}+{offset}], {}{size}",
                Fetch::UNIT
            );
        }
        let address = self.code.compute(8, "sub.s64", format_args!("{}, {skipped}", copy.address));
        self.staged.places.push((&fetch.view, Place { address, alignment: Fetch::UNIT, ..copy }));
        self.staged.is_under_way = true;
    }

    /// One thread of the block asks for its part, or for an even share of what all blocks need.
    fn hint(&mut self, Fetch { view, each_block, .. }: &Fetch) {
        let (size, blocks) = (self.plan.slots.size(view.slot), self.program.blocks);
        let len = self.number(&view.len.without_checks());
        let len = self.code.compute(8, "min.u64", format_args!("{len}, {}", view.capacity()));
        let total = self.code.compute(8, "mul.lo.u64", format_args!("{len}, {size}"));
        let each = match each_block {
            Some(bytes) => self.code.compute(8, "mov.b64", bytes),
            None => {
                let total = self.code.resize(total, 32);
                let share = self.code.compute(4, "div.u32", format_args!("{total}, {blocks}"));
                let share = self.code.add(share, 1);
                self.code.resize(share, 64)
            }
        };
        let first = self.stored_view(&View::fixed(view.slot, view.reach.clone()));
        let (first, block) = (self.flatten(first), self.code.resize(self.block, 64));
        let [start, end] = [0, 1].map(|more| {
            let blocks = self.code.add(block, more);
            let offset = self.code.compute(8, "mul.lo.u64", format_args!("{blocks}, {each}"));
            let offset = self.code.compute(8, "min.u64", format_args!("{offset}, {total}"));
            let address = self.code.compute(8, "add.u64", format_args!("{first}, {offset}"));
            self.code.compute(8, "and.b64", format_args!("{address}, -{}", Fetch::UNIT))
        });
        let bytes = self.code.compute(8, "sub.u64", format_args!("{end}, {start}"));
        let bytes = self.code.resize(bytes, 32);
        let has_some = self.code.test("ne.u32", bytes, 0);
        emit!(self, "@{has_some} cp.async.bulk.prefetch.L2.global [{start}], {bytes}");
    }

    pub(super) fn await_fetches(&mut self) {
        if std::mem::take(&mut self.staged.is_under_way) {
            emit!(self, "cp.async.wait_all");
            self.block_barrier();
        }
    }

    /// The last block stores what every block has computed for itself.
    pub(super) fn store_repeated_outputs(&mut self) {
        let program = self.program;
        for view in program.repeated_outputs().collect::<indexmap::IndexSet<_>>() {
            self.heed_failure(true);
            let (others, done) = (self.code.test("ne.u32", self.block, program.blocks - 1), self.code.label());
            emit!(self, "@{others} bra {done}");
            let (size, copy, stored) = (self.plan.slots.size(view.slot), self.view(view), self.stored_view(view));
            let len = self.code.compute(4, "mov.b32", view.capacity());
            self.share_out(len, |this, at: Reg| {
                let (from, to) = (this.advance(copy, at, size), this.advance(stored, at, size));
                let value = this.load(from, size);
                this.store(to, &value, size, When(None));
            });
            self.code.mark(done);
        }
    }
}

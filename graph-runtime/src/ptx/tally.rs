//! Code for [tallies](crate::plan::program::tally): each block counts in shared memory, and adds its counts at the end.

use super::Emitter;
use super::code::{When, emit};
use super::memory::{Part, Place};
use crate::checked::View;
use crate::plan::program::{Pass, tally};

/// No tally takes a kernel's shared memory past this, so that its teams still have room on every GPU.
const MOST_SHARED: u64 = 32 << 10;

pub(super) struct Tally<'a> {
    view: &'a View,
    counts: Place,
}

impl<'a> Emitter<'a> {
    /// Clears the block's own counts for each tally of `pass` that is worth it.
    pub(super) fn start_tallies(&mut self, pass: &'a Pass) -> Vec<Tally<'a>> {
        let (mut tallies, blocks) = (Vec::new(), self.program.blocks);
        for view in tally::views(pass, blocks, self.slots) {
            let size = self.slots.size(view.slot);
            let bytes = view.capacity() * size;
            let part = Part::Tally(tallies.len(), size, bytes);
            if self.shared.has(&part) || self.shared.size + bytes <= MOST_SHARED {
                let counts = self.shared_part(part, bytes);
                let len = self.code.compute(4, "mov.b32", bytes / size);
                self.share_out(len, |this, at| {
                    let (place, zero) = (this.advance(counts, at, size), this.code.literal(&vec![0; size as usize]));
                    this.store(place, &zero, size, When(None));
                });
                tallies.push(Tally { view, counts });
            }
        }
        if !tallies.is_empty() {
            self.block_barrier();
        }
        tallies
    }

    pub(super) fn finish_tallies(&mut self, tallies: &[Tally]) {
        if !tallies.is_empty() {
            self.block_barrier();
        }
        for &Tally { view, counts } in tallies {
            let (size, totals) = (self.slots.size(view.slot), self.view(view));
            let len = self.length(&view.len, view.reach.end);
            let len = self.code.resize(len, 32);
            self.share_out(len, |this, at| {
                let (place, total) = (this.advance(counts, at, size), this.advance(totals, at, size));
                let (count, total, bits) = (this.load(place, size)[0], this.flatten(total), 8 * size);
                let counted = this.code.test(format_args!("ne.u{bits}"), count, 0);
                emit!(this, "@{counted} red.global.add.u{bits} [{total}], {count}");
            });
        }
    }
}

/// Where a body is to count in place of `view`, if that is one of the `tallies`.
pub(super) fn counts(tallies: &[Tally], view: &View) -> Option<Place> {
    tallies.iter().find(|tally| std::ptr::eq(tally.view, view)).map(|tally| tally.counts)
}

//! Code for [fetches](Fetch): copies into shared memory that run in the background, and hints to the cache.

use super::Emitter;
use super::code::{Reg, Value, When, emit, word};
use super::memory::{Part, Place};
use crate::checked::View;
use crate::plan::program::{Fetch, Pass};

/// The most bytes that a block asks the cache for at a time.
const LONGEST_HINT: u64 = 32 << 10;

/// The views that a kernel has in shared memory.
#[derive(Default)]
pub(super) struct Staged<'a> {
    /// Where each would start, if the block had all of it.
    places: Vec<(&'a View, Place)>,
    is_under_way: bool,
    has_columns_under_way: bool,
}

/// This block's part of a fetch.
struct Transfer {
    from: Place,
    to: Place,
    bytes: Reg,
    is_streamed: bool,
}

impl Staged<'_> {
    pub fn place(&self, view: &View) -> Option<Place> {
        self.places.iter().find(|staged| staged.0 == view).map(|staged| staged.1)
    }
}

impl<'a> Emitter<'a> {
    /// `is_early` says that the kernel has not waited for its predecessor yet.
    pub(super) fn fetch(&mut self, fetches: &'a [Fetch], is_early: bool) {
        let (mut bulk, mut hints, mut stores) = (Vec::new(), Vec::new(), Vec::new());
        for fetch in fetches {
            let slots = self.slots;
            match fetch.into_shared.then(|| self.stage(fetch)) {
                None => hints.push(fetch),
                Some(transfer) if self.program.repeated_outputs().any(|view| *view == fetch.view) => {
                    self.keep_columns(transfer, fetch)
                }
                // The loads of a kernel that is running would queue up behind those of threads, but not behind these.
                Some(transfer) if is_early => bulk.push(transfer),
                Some(transfer) => stores.extend(self.load_by_threads(transfer, fetch.bytes(slots))),
            }
        }
        self.staged.is_under_way |= !bulk.is_empty() || !stores.is_empty();
        for (place, words, present) in stores {
            self.transfer("st", place, &words, 4, present);
        }
        let (others, done) = (self.code.test("ne.u32", self.thread, self.program.threads - 1), self.code.label());
        emit!(self, "@{others} bra {done}");
        hints.into_iter().for_each(|fetch| self.hint(fetch));
        if !bulk.is_empty() {
            self.copy_in_bulk(&bulk);
        }
        self.code.mark(done);
    }

    /// Gives `fetch` its place in shared memory.
    fn stage(&mut self, fetch: &'a Fetch) -> Transfer {
        let slots = self.slots;
        let (most, total) = (fetch.bytes(slots), fetch.view.capacity() * slots.size(fetch.view.slot));
        let to = self.shared_part(Part::Staged(self.staged.places.len()), most);
        let each = fetch.each_block.unwrap_or(0);
        let skipped = self.code.compute(8, "mul.wide.u32", format_args!("{}, {each}", self.block));
        let left = self.code.compute(8, "sub.s64", format_args!("{total}, {skipped}"));
        let left = self.code.compute(8, "min.s64", format_args!("{left}, {most}"));
        let left = self.code.compute(8, "max.s64", format_args!("{left}, 0"));

        let address = self.code.compute(8, "sub.s64", format_args!("{}, {skipped}", to.address));
        self.staged.places.push((&fetch.view, Place { address, alignment: Fetch::UNIT, ..to }));

        let first = self.stored_view(&fetch.view);
        let from = self.advance(first, skipped, 1);
        Transfer {
            from: Place { alignment: Fetch::UNIT, ..from },
            to,
            bytes: self.code.resize(left, 32),
            is_streamed: fetch.each_block.is_some() && self.program.evicts_rows,
        }
    }

    /// Loads this thread's units, and returns where each is to be stored.
    fn load_by_threads(&mut self, Transfer { from, to, bytes, .. }: Transfer, most: u64) -> Vec<(Place, Value, When)> {
        let [from, to] = [from, to].map(|place| self.advance(place, self.thread, Fetch::UNIT));
        let left = self.code.compute(4, "mad.lo.s32", format_args!("{}, -{}, {bytes}", self.thread, Fetch::UNIT));
        let offsets = (0..most).step_by((self.program.threads * Fetch::UNIT) as usize);
        let load = |offset| {
            let present = When(Some(self.code.test("gt.s32", left, offset)));
            let words: Value = (0..4).map(|_| self.code.compute(4, "mov.b32", 0)).collect();
            self.transfer("ld", from.plus(offset), &words, 4, present);
            (to.plus(offset), words, present)
        };
        offsets.map(load).collect()
    }

    /// A body need not write all of a row. So each thread of the team fetches the columns that it owns, and waits for
    /// them only before it stores.
    fn keep_columns(&mut self, Transfer { from, to, .. }: Transfer, fetch: &Fetch) {
        let Some(pass) = self.program.repeated().filter(|pass| pass.writes_as_row(&fetch.view)) else { return };
        let (size, len, team) = (self.slots.size(fetch.view.slot), fetch.view.capacity(), pass.team());
        let [from, to] = [from, to].map(|place| {
            let place = self.advance(place, self.thread, size);
            self.flatten(place)
        });
        for first in (0..len).step_by(team as usize) {
            let (owns, offset) = (self.code.test("lt.u32", self.thread, team.min(len - first)), first * size);
            emit!(self, "@{owns} cp.async.ca.shared.global [{to}+{offset}], [{from}+{offset}], {size}");
        }
        self.staged.has_columns_under_way = true;
    }

    /// Waits for the old values of this thread's columns, if it has asked for them.
    pub(super) fn await_columns(&mut self) {
        if self.staged.has_columns_under_way {
            emit!(self, "cp.async.wait_all");
        }
    }

    /// One thread starts the copies and waits for them.
    fn copy_in_bulk(&mut self, copies: &[Transfer]) {
        let arrivals = self.shared_part(Part::Arrivals, 8);
        let arrivals = self.flatten(arrivals);
        emit!(self, "mbarrier.init.shared.b64 [{arrivals}], 1");
        emit!(self, "fence.proxy.async.shared::cta");
        let policy = self.code.reg(8);
        emit!(self, "createpolicy.fractional.L2::evict_first.b64 {policy}, 1.0");
        for &Transfer { from, to, bytes, is_streamed } in copies {
            let [from, to] = [from, to].map(|place| self.flatten(place));
            let has_some = self.code.test("ne.u32", bytes, 0);
            emit!(self, "mbarrier.expect_tx.shared.b64 [{arrivals}], {bytes}");
            let copy = "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes";
            if is_streamed {
                emit!(self, "@{has_some} {copy}.L2::cache_hint [{to}], [{from}], {bytes}, [{arrivals}], {policy}");
            } else {
                emit!(self, "@{has_some} {copy} [{to}], [{from}], {bytes}, [{arrivals}]");
            }
        }
        emit!(self, "mbarrier.arrive.shared.b64 _, [{arrivals}]");
        let (again, has_arrived) = (self.code.label(), self.code.predicate());
        self.code.mark(again);
        emit!(self, "mbarrier.try_wait.parity.shared.b64 {has_arrived}, [{arrivals}], 0");
        emit!(self, "@!{has_arrived} bra {again}");
    }

    /// One thread of the block asks for its part, or for an even share of what all blocks need.
    fn hint(&mut self, Fetch { view, each_block, .. }: &Fetch) {
        let (size, blocks) = (self.slots.size(view.slot), self.program.blocks);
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
        let bytes = self.code.compute(4, "min.u32", format_args!("{bytes}, {LONGEST_HINT}"));
        let has_some = self.code.test("ne.u32", bytes, 0);
        emit!(self, "@{has_some} cp.async.bulk.prefetch.L2.global [{start}], {bytes}");
    }

    pub(super) fn await_fetches(&mut self) {
        if std::mem::take(&mut self.staged.is_under_way) {
            self.block_barrier();
        }
    }

    /// Each block stores a share of what all of them have computed in `pass`.
    pub(super) fn store_outputs(&mut self, pass: &Pass) {
        self.await_columns();
        self.staged.has_columns_under_way = false;
        self.block_barrier();
        self.heed_failure(true);
        for view in pass.outputs() {
            let (size, copy, stored) = (self.slots.size(view.slot), self.view(view), self.stored_view(view));
            let (each, threads) = (view.capacity().div_ceil(self.program.blocks), self.program.threads);
            for skip in (0..each).step_by(threads as usize) {
                let own = self.code.add(self.thread, skip);
                let at = self.code.compute(4, "mad.lo.u32", format_args!("{}, {each}, {own}", self.block));
                let stores = self.code.test("lt.u32", own, each);
                emit!(self, "setp.lt.and.u32 {stores}, {at}, {}, {stores}", view.capacity());
                let (from, to, value) =
                    (self.advance(copy, at, size), self.advance(stored, at, size), self.code.value(size));
                self.transfer("ld", from, &value, word(size), When(Some(stores)));
                self.store(to, &value, size, When(Some(stores)));
            }
        }
    }
}

//! Barriers, and the reductions that land at them.
//!
//! Each warp leaves its part of a reduction in shared memory. At the barrier the first warp combines those, and
//! blocks then exchange their results through scratch memory, in 8-byte words that carry 4 bytes of value and the
//! barrier's number. Reading the right number from every block *is* the barrier, so a reduction costs nothing extra.
//! Odd and even barriers use different words, since a block can be one barrier ahead of another.

use std::collections::HashMap;

use graph_device::abi::Kernel;

use super::code::{Reg, Value, When, emit, word};
use super::memory::{Part, Place};
use super::{Argument, Emitter};
use crate::Result;
use crate::checked::{Call, Work};
use crate::plan::program::{Scope, Sync};
use crate::term::Slot;

const WARP: u64 = 32;
/// Scratch memory starts with each block's count of barriers, or with the count of blocks that have arrived.
const COUNTERS: u64 = 1024;
/// Two tagged words, which one access moves.
const PAIR: u64 = 16;

pub(super) struct State<'a> {
    /// Whether only one block is running.
    pub alone: bool,
    pub scratch_size: u64,
    /// The number of the last barrier across the grid. It carries on from one launch to the next.
    number: Option<Reg>,
    pending: Vec<Reduction<'a>>,
}

impl State<'_> {
    pub fn new(alone: bool) -> Self {
        Self { alone, scratch_size: 0, number: None, pending: Vec::new() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Reduction<'a> {
    call: &'a Call,
    kernel: &'static Kernel,
    parameter: usize,
    target: Slot,
    size: u64,
    /// Its position among the pending reductions.
    number: usize,
    /// How many parts each block has: one for each warp and group.
    parts: u64,
}

impl<'a> Emitter<'a> {
    pub(super) fn start_barriers(&mut self) {
        if self.program.scope == Scope::Grid {
            let counter = self.counter();
            self.sync.number = Some(self.code.compute(4, "ld.global.b32", format_args!("[{counter}]")));
        }
    }

    pub(super) fn end_barriers(&mut self) {
        if let Some(number) = self.sync.number {
            self.heed_failure(true);
            let (counter, first) = (self.counter(), self.code.test("eq.u32", self.thread, 0));
            emit!(self, "@{first} st.global.b32 [{counter}], {number}");
        }
    }

    fn counter(&mut self) -> Reg {
        let scratch = self.argument(Argument::Scratch);
        self.code.compute(8, "mad.wide.u32", format_args!("{}, 4, {scratch}", self.block))
    }

    /// Notes a reduction that the next barrier lands.
    pub(super) fn start_reduction(
        &mut self,
        (call, parameter, target): (&'a Call, usize, Slot),
        groups: u64,
    ) -> Reduction<'a> {
        let Work::Kernel(kernel) = call.work else { unreachable!("only kernels reduce") };
        let (size, number, parts) =
            (self.plan.slots.size(target), self.sync.pending.len(), groups * self.program.threads / WARP);
        self.sync.pending.push(Reduction { call, kernel, parameter, target, size, number, parts });
        self.sync.pending[number]
    }

    pub(super) fn identity(&mut self, reduction: Reduction) -> Value {
        let mut identity = crate::cpu::Aligned::zeros(reduction.size as usize);
        // SAFETY: there is room for one aligned value.
        unsafe { (reduction.call.reducer(reduction.parameter).clear)(identity.as_mut_ptr(), 1) };
        self.code.literal(&identity)
    }

    /// Combines this thread's `lanes` of one `group`, then the warp's, and leaves the result for the barrier.
    pub(super) fn leave_part(&mut self, reduction: Reduction, lanes: Vec<Value>, group: Reg) -> Result<()> {
        let own = self.fold(reduction, lanes)?;
        let total = self.fold_warp(reduction, own, WARP)?;
        let warp = self.warp();
        let part = self.code.compute(4, "mad.lo.u32", format_args!("{group}, {}, {warp}", self.program.threads / WARP));
        let place = self.parts(reduction);
        self.store_from_warp(place, part, &total, reduction.size);
        Ok(())
    }

    pub(super) fn sync(&mut self, sync: Sync) -> Result<()> {
        let pending = std::mem::take(&mut self.sync.pending);
        self.block_barrier();
        if self.sync.alone && pending.is_empty() {
            return Ok(());
        }
        let blocks = if self.sync.alone { 1 } else { self.program.blocks };
        let number = match self.sync.number {
            Some(number) => {
                emit!(self, "add.u32 {number}, {number}, 1");
                number
            }
            None => self.code.compute(4, "mov.b32", 0),
        };
        let is_last = self.code.test("ne.u32", 0, 0);
        self.in_first_warps(1, |this| {
            let totals = pending.iter().map(|&it| this.fold_block(it)).collect::<Result<Vec<_>>>()?;
            if blocks == 1 {
                this.leave_totals(&pending, &totals);
            } else {
                this.post(&pending, &totals, number, sync, is_last);
            }
            Ok(())
        })?;
        if blocks > 1 {
            if self.program.scope == Scope::LastBlock {
                let goes_on = self.code.predicate();
                emit!(self, "bar.red.or.pred {goes_on}, 0, {is_last}");
                emit!(self, "@!{goes_on} exit");
                self.sync.alone = true;
            }
            self.in_first_warps(blocks.div_ceil(WARP), |this| this.collect(&pending, number, sync))?;
        }
        self.block_barrier();
        for reduction in pending {
            let place = self.totals(reduction);
            let parts = (0..blocks.div_ceil(WARP))
                .map(|at| self.load(place.plus(at * reduction.size), reduction.size))
                .collect();
            let (total, target) = (self.fold(reduction, parts)?, self.uniform(reduction.target));
            self.code.copy(&target, &total);
        }
        Ok(())
    }

    /// Waits for the block, and exits if any of its threads has.
    pub(super) fn block_barrier(&mut self) {
        if !self.writer.can_fail || crate::plan::program::knob("K_PLAINBAR", 0) == 1 {
            return emit!(self, "bar.sync 0");
        }
        let always = self.code.test("eq.u32", 0, 0);
        let present = self.code.compute(4, "bar.red.popc.u32", format_args!("0, {always}"));
        let incomplete = self.code.test("ne.u32", present, self.program.threads);
        emit!(self, "@{incomplete} exit");
    }

    /// Sends this block's `totals`, which its first thread has, to the others.
    fn post(&mut self, pending: &[Reduction], totals: &[Value], number: Reg, sync: Sync, is_last: Reg) {
        let (first, done) = (self.code.test("eq.u32", self.thread, 0), self.code.label());
        emit!(self, "@!{first} bra {done}");
        let mut payload: Vec<_> =
            pending.iter().zip(totals).flat_map(|(it, total)| self.code.pack(total, word(it.size))).collect();
        payload.resize(payload.len().max(1).next_multiple_of(2), number);
        let words = self.words(self.block, number, payload.len());
        let resident = self.program.scope == Scope::Grid;
        if resident && sync.publishes {
            emit!(self, "fence.acq_rel.gpu");
        }
        for (pair, address) in payload.chunks(2).zip(words) {
            let [a, b] =
                [pair[0], pair[1]].map(|value| self.code.compute(8, "mov.b64", format_args!("{{{value}, {number}}}")));
            emit!(self, "st.relaxed.gpu.global.v2.b64 {address}, {{{a}, {b}}}");
        }
        if !resident {
            let (scratch, last) = (self.argument(Argument::Scratch), self.program.blocks - 1);
            let arrived = self.code.compute(4, "atom.acq_rel.gpu.global.inc.u32", format_args!("[{scratch}], {last}"));
            emit!(self, "setp.eq.u32 {is_last}, {arrived}, {last}");
        }
        self.code.mark(done);
    }

    /// Each thread waits for the words of one block, and each warp combines its threads' values.
    fn collect(&mut self, pending: &[Reduction], number: Reg, sync: Sync) -> Result<()> {
        let values: Vec<_> = pending.iter().map(|&reduction| self.identity(reduction)).collect();
        let count = pending.iter().map(|it| it.size.div_ceil(4) as usize).sum::<usize>().max(1).next_multiple_of(2);
        let words = self.words(self.thread, number, count);
        let [retry, arrived, done] = [(); 3].map(|()| self.code.label());
        let idle = self.code.test("ge.u32", self.thread, self.program.blocks);
        emit!(self, "@{idle} bra {done}");
        let tries = self.code.compute(4, "mov.b32", 0);
        self.code.mark(retry);
        let (mut payload, complete) = (Vec::new(), self.code.test("eq.u32", 0, 0));
        let resident = self.program.scope == Scope::Grid;
        for (at, address) in words.iter().enumerate() {
            let order = if resident && sync.publishes && at + 1 == words.len() { "acquire" } else { "relaxed" };
            let pair = [self.code.reg(8), self.code.reg(8)];
            emit!(self, "ld.{order}.gpu.global.v2.b64 {{{}, {}}}, {address}", pair[0], pair[1]);
            for halves in self.code.pack(&pair, 8).chunks(2) {
                payload.push(halves[0]);
                emit!(self, "setp.eq.and.u32 {complete}, {}, {number}, {complete}", halves[1]);
            }
        }
        if resident {
            emit!(self, "@{complete} bra {arrived}");
            if self.writer.can_fail {
                emit!(self, "add.u32 {tries}, {tries}, 1");
                let patient = self.code.test("lt.u32", tries, 64);
                emit!(self, "@{patient} bra {retry}");
                self.exit_on_failure();
            }
            emit!(self, "bra {retry}");
        }
        self.code.mark(arrived);
        let mut rest = &payload[..];
        for (reduction, value) in pending.iter().zip(&values) {
            self.code.unpack(value, word(reduction.size), rest, When(None));
            rest = &rest[reduction.size.div_ceil(4) as usize..];
        }
        self.code.mark(done);
        let blocks = self.program.blocks.min(WARP);
        let totals = pending
            .iter()
            .zip(values)
            .map(|(&it, value)| self.fold_warp(it, value, blocks))
            .collect::<Result<Vec<_>>>()?;
        self.leave_totals(pending, &totals);
        Ok(())
    }

    /// The addresses of the pairs that hold `count` words of `block` at barrier `number`.
    fn words(&mut self, block: Reg, number: Reg, count: usize) -> Vec<String> {
        let (scratch, blocks) = (self.argument(Argument::Scratch), self.program.blocks);
        let parity = self.code.compute(4, "and.b32", format_args!("{number}, 1"));
        let entry = self.code.compute(4, "mad.lo.u32", format_args!("{parity}, {blocks}, {block}"));
        let address = self.code.compute(8, "mad.wide.u32", format_args!("{entry}, {PAIR}, {scratch}"));
        let offset = |pair: u64| COUNTERS + pair * 2 * blocks * PAIR;
        self.sync.scratch_size = self.sync.scratch_size.max(offset(count as u64 / 2));
        (0..count as u64 / 2).map(|pair| format!("[{address}+{}]", offset(pair))).collect()
    }

    fn in_first_warps(&mut self, warps: u64, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (idle, done) = (self.code.test("ge.u32", self.thread, warps * WARP), self.code.label());
        emit!(self, "@{idle} bra {done}");
        work(self)?;
        self.code.mark(done);
        Ok(())
    }

    /// The first warp combines the block's parts, into its first thread.
    fn fold_block(&mut self, reduction: Reduction) -> Result<Value> {
        let (each, lanes) = (reduction.parts.div_ceil(WARP), reduction.parts.min(WARP));
        let lane = self.code.compute(4, "and.b32", format_args!("{}, {}", self.thread, lanes - 1));
        let parts = self.parts(reduction);
        let place = self.advance(parts, lane, each * reduction.size);
        let own = (0..each).map(|at| self.load(place.plus(at * reduction.size), reduction.size)).collect();
        let own = self.fold(reduction, own)?;
        self.fold_warp(reduction, own, lanes)
    }

    /// Combines the values of the warp's first `lanes`, into its first thread.
    fn fold_warp(&mut self, reduction: Reduction, mut value: Value, lanes: u64) -> Result<Value> {
        for level in 0..lanes.ilog2() {
            let packed = self.code.pack(&value, word(reduction.size));
            let shuffle =
                |own| self.code.compute(4, "shfl.sync.bfly.b32", format_args!("{own}, {}, 31, -1", 1 << level));
            let packed: Vec<_> = packed.into_iter().map(shuffle).collect();
            let other = self.code.value(reduction.size);
            self.code.unpack(&other, word(reduction.size), &packed, When(None));
            value = self.fold(reduction, vec![value, other])?;
        }
        Ok(value)
    }

    /// Combines a power of two of values: neighbours in pairs, then the pairs in pairs.
    fn fold(&mut self, reduction: Reduction, mut values: Vec<Value>) -> Result<Value> {
        let combiner = crate::image::body(reduction.kernel, Some(reduction.parameter))?;
        self.site = Some(reduction.call.site);
        while values.len() > 1 {
            let combine = |pair: &[Value]| {
                let result = self.code.value(reduction.size);
                self.code.copy(&result, &pair[0]);
                self.paste(combiner, &HashMap::from([(0, result.clone().into()), (1, pair[1].clone().into())]));
                result
            };
            values = values.chunks(2).map(combine).collect();
        }
        Ok(values.swap_remove(0))
    }

    fn leave_totals(&mut self, pending: &[Reduction], totals: &[Value]) {
        for (&reduction, total) in pending.iter().zip(totals) {
            let (place, warp) = (self.totals(reduction), self.warp());
            self.store_from_warp(place, warp, total, reduction.size);
        }
    }

    /// The warp's first thread stores `value` at position `index`.
    fn store_from_warp(&mut self, first: Place, index: Reg, value: &[Reg], size: u64) {
        let lane = self.code.compute(4, "and.b32", format_args!("{}, 31", self.thread));
        let (leads, place) = (self.code.test("eq.u32", lane, 0), self.advance(first, index, size));
        self.store(place, value, size, When(Some(leads)));
    }

    pub(super) fn warp(&mut self) -> Reg {
        self.code.compute(4, "shr.u32", format_args!("{}, 5", self.thread))
    }

    fn parts(&mut self, reduction: Reduction) -> Place {
        let bytes = reduction.parts * reduction.size;
        self.shared_part(Part::Partials(reduction.number, bytes), bytes)
    }

    fn totals(&mut self, reduction: Reduction) -> Place {
        let bytes = self.program.blocks.div_ceil(WARP) * reduction.size;
        self.shared_part(Part::Totals(reduction.number, bytes), bytes)
    }
}

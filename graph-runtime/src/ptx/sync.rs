//! Barriers, and the reductions that land at them.
//!
//! Each warp leaves its part of a reduction in shared memory. At the barrier the first warp combines those, and
//! blocks then exchange their results through scratch memory, in 8-byte words that carry 4 bytes of value and the
//! barrier's number. Reading the right number from every block *is* the barrier, so a reduction costs nothing extra.
//! Odd and even barriers use different words, since a block can be one barrier ahead of another. Where only the last
//! block goes on, the others post their words and exit, and it clears them for the next launch.

use super::code::{Reg, Value, When, emit, word};
use super::reduce::Reduction;
use super::{Argument, Emitter};
use crate::Result;
use crate::plan::program::{Scope, Sync, WARP};

/// Scratch memory starts with each block's count of barriers.
const COUNTERS: u64 = 1024;
/// Two tagged words, which one access moves.
const PAIR: u64 = 16;
const LINE: u64 = 128;
const PAUSE_CYCLES: u64 = 350;

pub(super) struct State<'a> {
    /// Whether only one block is running.
    pub alone: bool,
    pub scratch_size: u64,
    /// The number of the last barrier across the grid. It carries on from one launch to the next.
    number: Option<Reg>,
    /// In one block, which of two places the warps' parts go to, so that one barrier serves a reduction.
    pub side: Option<Reg>,
    pub pending: Vec<Reduction<'a>>,
}

impl State<'_> {
    pub fn new(alone: bool) -> Self {
        Self { alone, scratch_size: 0, number: None, side: None, pending: Vec::new() }
    }
}

impl Emitter<'_> {
    pub(super) fn start_barriers(&mut self) {
        self.sync.side = self.sync.alone.then(|| self.code.compute(4, "mov.b32", 0));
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

    pub(super) fn sync(&mut self, sync: Sync) -> Result<()> {
        let pending = std::mem::take(&mut self.sync.pending);
        self.block_barrier();
        let totals = match self.sync.alone {
            true if pending.iter().all(|&it| self.is_quick(it)) => {
                pending.iter().map(|&it| self.fold_everywhere(it)).collect()
            }
            true => {
                self.in_first_warps(1, |this| {
                    this.fold_blocks(&pending).map(|totals| this.leave_totals(&pending, &totals))
                })?;
                self.read_totals(&pending, 1)
            }
            false => {
                self.exchange(&pending, sync)?;
                self.read_totals(&pending, self.program.blocks.div_ceil(WARP))
            }
        };
        for (reduction, total) in pending.iter().zip(totals?) {
            let target = self.uniform(reduction.target);
            self.code.copy(&target, &total);
        }
        if let Some(side) = self.sync.side.filter(|_| !pending.is_empty()) {
            emit!(self, "xor.b32 {side}, {side}, 1");
        }
        Ok(())
    }

    /// Meets the other blocks, and leaves their totals in shared memory.
    fn exchange(&mut self, pending: &[Reduction], sync: Sync) -> Result<()> {
        let number = self.sync.number.unwrap_or_else(|| self.code.compute(4, "mov.b32", 0));
        emit!(self, "add.u32 {number}, {number}, 1");
        self.in_first_warps(1, |this| {
            this.fold_blocks(pending).map(|totals| this.post(pending, &totals, number, sync))
        })?;
        if self.program.scope == Scope::LastBlock {
            let leaves = self.code.test("ne.u32", self.block, self.program.blocks - 1);
            emit!(self, "@{leaves} exit");
            self.sync.alone = true;
        }
        if self.program.blocks > WARP {
            emit!(self, "bar.sync 0");
        }
        self.in_first_warps(self.program.blocks.div_ceil(WARP), |this| this.collect(pending, number, sync))
    }

    /// Lets the other blocks' words arrive. A read that comes too early slows down the write that it is waiting for.
    fn pause(&mut self) {
        let (start, again) = (self.code.compute(4, "mov.u32", "%clock"), self.code.label());
        self.code.mark(again);
        let now = self.code.compute(4, "mov.u32", "%clock");
        let waited = self.code.compute(4, "sub.u32", format_args!("{now}, {start}"));
        let early = self.code.test("lt.u32", waited, PAUSE_CYCLES);
        emit!(self, "@{early} bra {again}");
    }

    /// Waits for the block, and exits if any of its threads has.
    pub(super) fn block_barrier(&mut self) {
        if !self.writer.can_fail {
            return emit!(self, "bar.sync 0");
        }
        let always = self.code.test("eq.u32", 0, 0);
        let present = self.code.compute(4, "bar.red.popc.u32", format_args!("0, {always}"));
        let incomplete = self.code.test("ne.u32", present, self.program.threads);
        emit!(self, "@{incomplete} exit");
    }

    /// Sends this block's `totals`, which its first thread has, to the others.
    fn post(&mut self, pending: &[Reduction], totals: &[Value], number: Reg, sync: Sync) {
        let (first, done) = (self.code.test("eq.u32", self.thread, 0), self.code.label());
        emit!(self, "@!{first} bra {done}");
        let mut payload: Vec<_> =
            pending.iter().zip(totals).flat_map(|(it, total)| self.code.pack(total, word(it.size))).collect();
        payload.resize(payload.len().max(1).next_multiple_of(2), number);
        let words = self.words(self.block, number, payload.len());
        for (at, (pair, address)) in payload.chunks(2).zip(words).enumerate().rev() {
            let order = if sync.publishes && at + 1 == payload.len() / 2 { "release" } else { "relaxed" };
            let [a, b] =
                [pair[0], pair[1]].map(|value| self.code.compute(8, "mov.b64", format_args!("{{{value}, {number}}}")));
            emit!(self, "st.{order}.gpu.global.v2.b64 {address}, {{{a}, {b}}}");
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
        let resident = self.program.scope == Scope::Grid;
        if resident && self.program.blocks > 8 {
            self.pause();
        }
        let tries = self.code.compute(4, "mov.b32", 0);
        self.code.mark(retry);
        let (mut payload, complete) = (Vec::new(), self.code.test("eq.u32", 0, 0));
        for (at, address) in words.iter().enumerate() {
            let order = if sync.publishes && at + 1 == words.len() { "acquire" } else { "relaxed" };
            let pair = [self.code.reg(8), self.code.reg(8)];
            emit!(self, "ld.{order}.gpu.global.v2.b64 {{{}, {}}}, {address}", pair[0], pair[1]);
            for halves in self.code.pack(&pair, 8).chunks(2) {
                payload.push(halves[0]);
                emit!(self, "setp.eq.and.u32 {complete}, {}, {number}, {complete}", halves[1]);
            }
        }
        emit!(self, "@{complete} bra {arrived}");
        if self.writer.can_fail {
            emit!(self, "add.u32 {tries}, {tries}, 1");
            let patient = self.code.test("lt.u32", tries, 64);
            emit!(self, "@{patient} bra {retry}");
            self.exit_on_failure();
        }
        emit!(self, "bra {retry}");
        self.code.mark(arrived);
        for address in words.iter().filter(|_| !resident) {
            emit!(self, "st.relaxed.gpu.global.v2.b64 {address}, {{0, 0}}");
        }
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
        // Where blocks wait on them, each block's words have a cache line of their own.
        let line = if self.program.scope == Scope::Grid { LINE } else { 2 * PAIR };
        let address = self.code.compute(8, "mad.wide.u32", format_args!("{entry}, {line}, {scratch}"));
        let offset = |pair: u64| COUNTERS + pair * PAIR / line * 2 * blocks * line + pair * PAIR % line;
        let pairs = 0..count as u64 / 2;
        self.sync.scratch_size = self.sync.scratch_size.max(offset(pairs.end - 1) + 2 * blocks * line);
        pairs.map(|pair| format!("[{address}+{}]", offset(pair))).collect()
    }

    fn in_first_warps(&mut self, warps: u64, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (idle, done) = (self.code.test("ge.u32", self.thread, warps * WARP), self.code.label());
        emit!(self, "@{idle} bra {done}");
        work(self)?;
        self.code.mark(done);
        Ok(())
    }
}

//! Barriers, and the reductions that land at them.
//!
//! Each warp leaves its part of a reduction in shared memory. At the barrier the first warp combines those, and
//! blocks then exchange their results through scratch memory, in 8-byte words that carry 4 bytes of value and the
//! barrier's number. Reading the right number from every block *is* the barrier, so a reduction costs nothing extra.
//! Odd and even barriers use different words, since a block can be one barrier ahead of another. Where only the last
//! block goes on, the others post their words and exit, and it clears them for the next launch.
//!
//! In a cluster, each block writes its words into the shared memory of all. Such a barrier is *light* unless it publishes:
//! its fences order shared memory alone, so it neither waits for other stores nor empties the processor's cache.

use ptx_ir::Comparison::{Ge, Lt, Ne};
use ptx_ir::{Guard, Modifier, Opcode, Operand, Operation, Reg, Space, Special, Type, op};

use super::arguments::Argument;
use super::cluster;
use super::code::{Code, Value};
use super::context::Context;
use super::failure::exit_on_failure;
use super::place::Place;
use super::reduce::Reducing;
use crate::abi::{WARP, word};
use crate::plan::{Barrier, Part, Reduction, Scope, Step, any};

/// Scratch memory starts with each block's count of barriers.
const COUNTERS: u64 = 1024;
/// Two tagged words, which one access moves.
const PAIR: u64 = 16;
/// The bytes that a pair has to itself in scratch memory: one sector of the cache.
const ENTRY: u64 = 32;
/// How long a block lets one pair of the others' words arrive, or several, if there are more than a few blocks. A read
/// that comes too early slows down the write that it is waiting for.
const PAUSE_CYCLES: [u64; 2] = [350, 850];
const FEW_BLOCKS: u64 = 8;
/// How often a block reads in vain before it also looks whether the launch has failed.
pub(super) const PATIENCE: u64 = 64;
const CLUSTER_PATIENCE: u64 = 1024;

pub(super) struct Barriers {
    /// Whether only one block is running.
    pub is_alone: bool,
    /// The number of the last barrier across the grid. It carries on from one launch to the next.
    number: Option<Reg>,
    /// In one block, which of two places the warps' parts go to, so that one barrier serves a reduction.
    side: Option<Reg>,
}

impl Barriers {
    pub fn new(scope: Scope) -> Self {
        Self { is_alone: scope == Scope::Block, number: None, side: None }
    }

    pub fn start(&mut self, cx: &mut Context) {
        self.side = self.is_alone.then(|| cx.code.copy(Type::B32, 0));
        if cx.program.scope == Scope::Grid {
            let counter = counter(&mut cx.code);
            self.number = Some(cx.code.compute(op!(ld.relaxed.cta.global.b32), counter));
        } else if cx.program.scope == Scope::Cluster {
            self.number = Some(cx.code.copy(Type::B32, 0));
        }
    }

    pub fn end(&self, cx: &mut Context) {
        if cx.program.scope == Scope::Cluster {
            cluster::end(&mut cx.code);
        } else if let Some(number) = self.number {
            cx.watch.settle(&mut cx.code);
            let (counter, first) = (counter(&mut cx.code), cx.code.is_first(false));
            cx.code.emit_if(first, op!(st.relaxed.cta.global.b32), (counter, number));
        }
    }

    pub fn reducing(&self, plan: Reduction) -> Reducing {
        Reducing { plan, side: self.side.filter(|_| plan.is_double_buffered) }
    }

    pub fn barrier(&mut self, cx: &mut Context, barrier: &Barrier) {
        let pending: Vec<_> = barrier.landings.iter().map(|&(reduction, _)| self.reducing(reduction)).collect();
        cx.watch.block_barrier(&mut cx.code);
        let totals: Vec<_> = if barrier.combines_everywhere {
            pending.iter().map(|it| it.fold_everywhere(cx)).collect()
        } else {
            match barrier.scope {
                Scope::Block => in_first_warps(cx, 1, |cx| {
                    let totals: Vec<_> = pending.iter().map(|it| it.fold_block(cx)).collect();
                    pending.iter().zip(totals).for_each(|(it, total)| it.leave_total(cx, &total, 1));
                }),
                Scope::Cluster | Scope::Grid | Scope::LastBlock => self.exchange(cx, &pending, barrier),
            }
            // The warps that were to leave the totals exit if another block has failed, or if combining panics. The rest
            // may then run on to the next barrier with stale totals, which does no harm unless the host can receive them.
            match any(&cx.program.steps, |step| matches!(step, Step::Assign(it) if it.sends)) {
                true => cx.watch.block_barrier(&mut cx.code),
                false => cx.code.emit(op!(bar.sync), 0),
            }
            pending.iter().map(|it| it.read_totals(cx, barrier.totals(cx.code.blocks))).collect()
        };
        for (&(_, target), total) in barrier.landings.iter().zip(totals) {
            let target = cx.storage.uniform(&mut cx.code, target);
            cx.code.assign_all(&target, &total);
        }
        if let Some(side) = self.side.filter(|_| !pending.is_empty()) {
            cx.code.emit(op!(xor.b32), (side, side, 1));
        }
    }

    /// Meets the other blocks, and leaves their totals in shared memory.
    fn exchange(&mut self, cx: &mut Context, pending: &[Reducing], barrier: &Barrier) {
        let number = self.number.unwrap_or_else(|| cx.code.copy(Type::B32, 0));
        cx.code.emit(op!(add.u32), (number, number, 1));
        let (blocks, block, is_resident) = (cx.code.blocks, cx.code.block, barrier.scope.is_resident());
        let mail = (barrier.scope == Scope::Cluster).then(|| cx.storage.part(&mut cx.code, Part::mail(cx.program)));
        let (pairs, publishes) = (barrier.pairs(), barrier.publishes);
        let (each, totals) = (barrier.heard_by_each, barrier.totals(blocks));
        let exchange = Exchange { pending, number, pairs, blocks, each, totals, is_resident, publishes, mail };
        cx.scratch_bytes = cx.scratch_bytes.max(if mail.is_some() { 0 } else { exchange.scratch_bytes() });
        in_first_warps(cx, 1, |cx| exchange.post(cx));
        if !is_resident {
            let leaves = cx.code.test(block, Ne, blocks - 1);
            cx.code.emit_if(leaves, op!(exit), ());
            self.is_alone = true;
        }
        if blocks > WARP {
            cx.code.emit(op!(bar.sync), 0);
        }
        in_first_warps(cx, blocks.div_ceil(WARP), |cx| exchange.collect(cx));
    }
}

/// The one barrier of a cooperative kernel that has none among its steps.
pub(super) fn meet(cx: &mut Context) {
    let mut barriers = Barriers::new(Scope::Grid);
    barriers.start(cx);
    barriers.barrier(cx, &Barrier::new(Scope::Grid, true));
    barriers.end(cx);
}

/// Its accesses are relaxed ones, since a launch may pass no barrier between them.
fn counter(code: &mut Code) -> Operand {
    let (scratch, block) = (code.argument(Argument::Scratch), code.block);
    Operand::address(code.compute(op!(mad.wide.u32), (block, 4, scratch)), 0)
}

fn in_first_warps(cx: &mut Context, warps: u64, work: impl FnOnce(&mut Context)) {
    let thread = cx.code.thread;
    let is_idle = cx.code.test(thread, Ge, warps * WARP);
    let done = cx.code.skip_if(is_idle);
    work(cx);
    cx.code.mark(done);
}

/// One barrier across blocks.
struct Exchange<'a> {
    pending: &'a [Reducing],
    number: Reg,
    /// How many pairs of words each block posts.
    pairs: u64,
    blocks: u64,
    /// How many of those each waiting thread hears from, and how many totals that leaves.
    each: u64,
    totals: u64,
    /// Whether all blocks wait and go on, and not only the last.
    is_resident: bool,
    publishes: bool,
    /// Where the words are in each block of a cluster. Otherwise they are in scratch memory.
    mail: Option<Place>,
}

impl Exchange<'_> {
    /// Each pair has an array of its own, with an entry for each block. All blocks read every line, and the cache serves
    /// those reads one at a time, so a warp's load had better take few lines, and no other load the same ones.
    fn offset(&self, pair: u64) -> u64 {
        COUNTERS + pair * 2 * self.blocks * ENTRY
    }

    fn scratch_bytes(&self) -> u64 {
        self.offset(self.pairs)
    }

    fn is_light(&self) -> bool {
        self.mail.is_some() && !self.publishes
    }

    /// The address of each pair of `block`, with the load or store that moves it. In a cluster, the address is in the
    /// `receiver`, or else in this block.
    fn pairs(&self, code: &mut Code, block: Reg, receiver: Option<Reg>, opcode: Opcode) -> Vec<(Operand, Operation)> {
        let parity = code.compute(op!(and.b32), (self.number, 1));
        let entry = code.compute(op!(mad.lo.u32), (parity, self.blocks, block));
        let strong = if opcode == Opcode::Ld { Modifier::Acquire } else { Modifier::Release };
        let ordering = |pair| if self.publishes && pair + 1 == self.pairs { strong } else { Modifier::Relaxed };
        let Some(mail) = self.mail else {
            let scratch = code.argument(Argument::Scratch);
            let first = code.compute(op!(mad.wide.u32), (entry, ENTRY, scratch));
            let access = |pair| op!({ opcode }.{ ordering(pair) }.gpu.global.v2.b64);
            return (0..self.pairs).map(|pair| (Operand::address(first, self.offset(pair)), access(pair))).collect();
        };
        let own = mail.advance(code, entry, PAIR).register(code);
        let own = code.resize(own, 32);
        let (first, space) = match receiver {
            Some(receiver) => (code.compute(op!(mapa.shared_cluster.u32), (own, receiver)), Space::SharedCluster),
            None => (own, Space::Shared),
        };
        let access = |pair| op!({ opcode }.{ ordering(pair) }.cluster.{ space }.v2.b64);
        (0..self.pairs).map(|pair| (Operand::address(first, pair * 2 * self.blocks * PAIR), access(pair))).collect()
    }

    /// The first warp combines this block's parts, and sends the totals to the others. In a cluster, each has a thread of
    /// that warp to itself.
    fn post(&self, cx: &mut Context) {
        let totals: Vec<_> = self.pending.iter().map(|it| it.fold_block(cx)).collect();
        let (code, is_cluster) = (&mut cx.code, self.mail.is_some());
        let mut payload: Vec<_> =
            self.pending.iter().zip(&totals).flat_map(|(it, total)| code.pack(total, word(it.plan.size))).collect();
        for value in payload.iter_mut().filter(|_| is_cluster && !self.pending.iter().all(Reducing::folds_into_warp)) {
            *value = code.compute(op!(shfl.sync.idx.b32), (*value, 0, 31, -1));
        }
        payload.resize(2 * self.pairs as usize, self.number);
        let (thread, block) = (code.thread, code.block);
        let is_idle = code.test(thread, Ge, if is_cluster { self.blocks } else { 1 });
        let done = code.skip_if(is_idle);
        if self.is_light() {
            code.emit(op!(fence.release.own_shared.cluster), ());
        }
        for (values, (address, store)) in payload.chunks(2).zip(self.pairs(code, block, Some(thread), Opcode::St)).rev()
        {
            let words = tagged(code, values, self.number);
            code.emit(store, (address, words));
        }
        code.mark(done);
    }

    /// Each thread waits for the words of its blocks. Then it combines their values, or each warp does those of its threads.
    fn collect(&self, cx: &mut Context) {
        let (code, can_fail) = (&mut cx.code, cx.watch.can_fail());
        let (values, thread): (Vec<Value>, _) =
            (self.pending.iter().map(|it| it.identity(code)).collect(), code.thread);
        let pairs_of = |at: u64| {
            let block = if self.each > 1 { code.compute(op!(mad.lo.u32), (thread, self.each, at)) } else { thread };
            self.pairs(code, block, None, Opcode::Ld)
        };
        let pairs = Vec::from_iter((0..self.each).flat_map(pairs_of));
        let is_idle = code.test(thread, Ge, self.blocks / self.each);
        let done = code.skip_if(is_idle);
        if self.is_resident && self.blocks > FEW_BLOCKS && self.mail.is_none() {
            pause(code, self.pairs > 1);
        }
        let (mut payload, patience) = (Vec::new(), if self.mail.is_some() { CLUSTER_PATIENCE } else { PATIENCE });
        retry(code, can_fail.then_some(patience), |code, is_complete| {
            for (address, load) in &pairs {
                let pair = [(); 2].map(|()| code.register(Type::B64));
                code.emit(load.clone(), (Operand::vector(pair), address.clone()));
                payload.extend(untagged(code, &pair, self.number, is_complete, None));
            }
        });
        if self.is_light() {
            code.emit(op!(fence.acquire.cluster_shared.cluster), ());
        }
        for (address, _) in pairs.into_iter().filter(|_| !self.is_resident) {
            code.emit(op!(st.relaxed.gpu.global.v2.b64), (address, Operand::vector([0, 0])));
        }
        let mut start = 0;
        for (reduction, own) in self.pending.iter().zip(&values) {
            let size = reduction.plan.size;
            let heard = |words: &[Reg]| {
                let value = cx.code.value(size);
                cx.code.unpack(&value, word(size), &words[start..], None);
                value
            };
            let heard = payload.chunks(2 * self.pairs as usize).map(heard).collect();
            let total = reduction.fold(cx, heard);
            match self.each {
                1 => cx.code.assign_all(own, &total),
                _ => reduction.leave_own_total(cx, &total, self.totals),
            }
            start += size.div_ceil(4) as usize;
        }
        cx.code.mark(done);
        if self.each > 1 {
            return;
        }
        // Threads that hear from no block have the identity.
        let lanes = self.blocks.next_power_of_two().min(WARP);
        let totals: Vec<_> =
            self.pending.iter().zip(values).map(|(it, value)| it.fold_warp(cx, value, lanes)).collect();
        self.pending.iter().zip(totals).for_each(|(it, total)| it.leave_total(cx, &total, self.totals));
    }
}

/// A word of 8 bytes for each of `values`, with the `number` that tells its reader that it is new.
pub(super) fn tagged(code: &mut Code, values: &[Reg], number: Reg) -> Operand {
    let words = values.iter().map(|&value| code.compute(op!(mov.b64), Operand::vector([value, number])));
    Operand::vector(Vec::from_iter(words))
}

/// The values of such `words`. `when` they are wanted, one with another `number` clears `is_complete`.
pub(super) fn untagged(code: &mut Code, words: &[Reg], number: Reg, is_complete: Reg, when: Option<Guard>) -> Vec<Reg> {
    let halves = code.pack(words, 8);
    for &tag in halves.iter().skip(1).step_by(2) {
        code.emit_when(when, op!(setp.eq.and.u32), (is_complete, tag, number, is_complete));
    }
    halves.into_iter().step_by(2).collect()
}

/// Repeats `attempt` until it leaves its predicate true. After `patience` tries, the thread exits if the launch
/// has failed. One that cannot fail needs none.
pub(super) fn retry(code: &mut Code, patience: Option<u64>, attempt: impl FnOnce(&mut Code, Reg)) {
    let (tries, again) = (code.copy(Type::B32, 0), code.label());
    code.mark(again);
    let is_complete = code.copy(Type::Pred, 1);
    attempt(code, is_complete);
    let arrived = code.skip_if(is_complete);
    if let Some(patience) = patience {
        code.emit(op!(add.u32), (tries, tries, 1));
        let is_patient = code.test(tries, Lt, patience);
        code.jump_if(is_patient, again);
        exit_on_failure(code);
    }
    code.jump(again);
    code.mark(arrived);
}

/// Lets one pair of words arrive, or several.
pub(super) fn pause(code: &mut Code, is_for_several: bool) {
    let (start, again) = (code.copy(Type::U32, Special::Clock), code.label());
    code.mark(again);
    let now = code.copy(Type::U32, Special::Clock);
    let waited = code.compute(op!(sub.u32), (now, start));
    let is_early = code.test(waited, Lt, PAUSE_CYCLES[usize::from(is_for_several)]);
    code.jump_if(is_early, again);
}

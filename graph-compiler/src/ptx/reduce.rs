//! Reductions within a block: each thread's lanes, then each warp's threads, then the block's warps.

use ptx_ir::Comparison::Eq;
use ptx_ir::{Modifier, Reg, Type, op};
use smallvec::smallvec;

use super::code::{Code, Value};
use super::context::Context;
use super::inline::Invocation;
use super::place::Place;
use crate::abi::{WARP, word};
use crate::kernel::Extreme;
use crate::plan::Reduction;

/// The NaN that `combine` gives. It is also a key above that of infinity.
const NAN: u32 = ptx_ir::rewrite::CANONICAL_NAN;

/// The code of one reduction.
#[derive(Clone, Copy)]
pub(super) struct Reducing {
    pub plan: Reduction,
    /// The register that says which of two places the parts go to, if they have two.
    pub side: Option<Reg>,
}

/// `redux` finds a minimum or a maximum of 32-bit numbers among their *keys*: integers that are ordered as the numbers
/// are, and of which that of a NaN wins.
#[derive(Clone, Copy)]
struct Keys(Extreme);

impl Keys {
    fn key(self, code: &mut Code, value: Reg) -> Reg {
        let key = self.flip(code, value);
        if self.0.encoding.is_float() {
            let is_nan = code.compute(op!(setp.nan.f32), (value, value));
            code.emit_if(is_nan, op!(mov.b32), (key, if self.0.is_least { 1 << 31 } else { NAN }));
        }
        key
    }

    /// Flipping the magnitude of a negative float orders floats as signed integers, and undoes itself.
    fn flip(self, code: &mut Code, value: Reg) -> Reg {
        if !self.0.encoding.is_float() {
            return value;
        }
        let sign = code.compute(op!(shr.s32), (value, 31));
        let mask = code.compute(op!(shr.u32), (sign, 1));
        code.compute(op!(xor.b32), (value, mask))
    }

    fn best_key(self, code: &mut Code, key: Reg) -> Reg {
        let ty = if self.0.encoding == Type::U32 { Type::U32 } else { Type::S32 };
        code.compute(op!(redux.sync.{if self.0.is_least { Modifier::Min } else { Modifier::Max }}.{ty}), (key, -1))
    }

    fn best_value(self, code: &mut Code, key: Reg) -> Value {
        let best = self.best_key(code, key);
        let value = self.flip(code, best);
        if self.0.encoding.is_float() && self.0.is_least {
            let is_nan = code.test(best, Eq, 1_u32 << 31);
            code.emit_if(is_nan, op!(mov.b32), (value, NAN));
        }
        smallvec![value]
    }
}

impl Reducing {
    pub fn identity(&self, code: &mut Code) -> Value {
        code.literal(&self.plan.reducer().identity)
    }

    /// Set if the parts are left as keys, which the next warp to take them needs anyway.
    fn keyed(&self) -> Option<Keys> {
        self.plan.extreme.map(Keys).filter(|_| self.plan.parts <= WARP)
    }

    /// Combines this thread's `lanes` of one `group`, then the warp's, and leaves the result for the barrier.
    pub fn leave_part(&self, cx: &mut Context, lanes: Vec<Value>, group: Reg) {
        let own = self.fold(cx, lanes);
        let total = match self.keyed() {
            Some(keys) => {
                let key = keys.key(&mut cx.code, own[0]);
                smallvec![keys.best_key(&mut cx.code, key)]
            }
            None => self.fold_warp(cx, own, WARP),
        };
        let (warp, warps) = (warp(&mut cx.code), cx.code.threads / WARP);
        let (part, first) = (cx.code.compute(op!(mad.lo.u32), (group, warps, warp)), self.parts(cx));
        self.store_from_warp(&mut cx.code, first, part, &total);
    }

    /// What a warp does in place of that if its block `is_idle`, in a pass of one group.
    pub fn leave_nothing(&self, cx: &mut Context, is_idle: Reg) {
        let (done, mut nothing) = (cx.code.skip_if(!is_idle), self.identity(&mut cx.code));
        nothing[0] = self.keyed().map_or(nothing[0], |keys| keys.key(&mut cx.code, nothing[0]));
        let (part, first) = (warp(&mut cx.code), self.parts(cx));
        self.store_from_warp(&mut cx.code, first, part, &nothing);
        cx.code.mark(done);
    }

    /// The block's total, in every thread.
    pub fn fold_everywhere(&self, cx: &mut Context) -> Value {
        if self.plan.extreme.is_some() {
            return self.fold_block(cx);
        }
        let first = self.parts(cx);
        self.fold_from(cx, first, self.plan.parts)
    }

    /// Whether [`fold_block`](Self::fold_block) gives the total to all of the warp.
    pub fn folds_into_warp(&self) -> bool {
        self.plan.is_combined_alone || self.plan.extreme.is_some()
    }

    /// A warp combines the block's parts, into its first thread.
    pub fn fold_block(&self, cx: &mut Context) -> Value {
        if self.plan.is_combined_alone {
            return self.fold_everywhere(cx);
        }
        let (each, lanes, thread) = (self.plan.parts.div_ceil(WARP), self.plan.parts.min(WARP), cx.code.thread);
        let lane = cx.code.compute(op!(and.b32), (thread, lanes - 1));
        let first = self.parts(cx).advance(&mut cx.code, lane, each * self.plan.size);
        let own = self.fold_from(cx, first, each);
        match self.keyed() {
            Some(keys) => keys.best_value(&mut cx.code, own[0]),
            None => self.fold_warp(cx, own, lanes),
        }
    }

    /// Combines the values of the warp's first `lanes`, a power of two, into its first thread. The others repeat those or have none.
    pub fn fold_warp(&self, cx: &mut Context, mut value: Value, lanes: u64) -> Value {
        assert!(lanes.is_power_of_two(), "a butterfly of {lanes} lanes would leave some out");
        if let Some(keys) = self.plan.extreme.map(Keys) {
            let key = keys.key(&mut cx.code, value[0]);
            return keys.best_value(&mut cx.code, key);
        }
        for level in 0..lanes.ilog2() {
            let code = &mut cx.code;
            let packed = code.pack(&value, word(self.plan.size));
            let packed: Vec<_> = packed
                .into_iter()
                .map(|own| code.compute(op!(shfl.sync.bfly.b32), (own, 1 << level, 31, -1)))
                .collect();
            let other = code.value(self.plan.size);
            code.unpack(&other, word(self.plan.size), &packed, None);
            value = self.fold(cx, vec![value, other]);
        }
        value
    }

    /// Each warp that comes here leaves the `total` of its first thread for the whole block, as one of `count`.
    pub fn leave_total(&self, cx: &mut Context, total: &[Reg], count: u64) {
        let (first, warp) = (self.totals(cx, count), warp(&mut cx.code));
        self.store_from_warp(&mut cx.code, first, warp, total);
    }

    /// The same for each thread that comes here.
    pub fn leave_own_total(&self, cx: &mut Context, total: &[Reg], count: u64) {
        let (first, thread) = (self.totals(cx, count), cx.code.thread);
        first.advance(&mut cx.code, thread, self.plan.size).store(&mut cx.code, total, self.plan.size, None);
    }

    /// Combines those totals, in every thread.
    pub fn read_totals(&self, cx: &mut Context, count: u64) -> Value {
        let first = self.totals(cx, count);
        self.fold_from(cx, first, count)
    }

    fn fold_from(&self, cx: &mut Context, first: Place, count: u64) -> Value {
        let values = (0..count).map(|at| first.plus(at * self.plan.size).load(&mut cx.code, self.plan.size)).collect();
        self.fold(cx, values)
    }

    /// Combines neighbours in pairs, then the pairs in pairs. A last one with no partner stays as it is.
    pub fn fold(&self, cx: &mut Context, mut values: Vec<Value>) -> Value {
        while values.len() > 1 {
            let combine = |pair: &[Value]| {
                let result = cx.code.duplicate(&pair[0]);
                for other in &pair[1..] {
                    let (combiner, values) = (self.plan.reducer().combiner.clone(), [result.clone(), other.clone()]);
                    cx.inliner.run(&mut cx.code, &Invocation::of_values(combiner, self.plan.site, values), None);
                }
                result
            };
            values = values.chunks(2).map(combine).collect();
        }
        values.swap_remove(0)
    }

    /// The warp's first thread stores `value` at position `index`.
    fn store_from_warp(&self, code: &mut Code, first: Place, index: Reg, value: &[Reg]) {
        let thread = code.thread;
        let lane = code.compute(op!(and.b32), (thread, WARP - 1));
        let leads = code.test(lane, Eq, 0);
        first.advance(code, index, self.plan.size).store(code, value, self.plan.size, Some(leads.into()));
    }

    fn parts(&self, cx: &mut Context) -> Place {
        let first = cx.storage.part(&mut cx.code, self.plan.partials());
        self.side.map_or(first, |side| first.advance(&mut cx.code, side, self.plan.parts * self.plan.size))
    }

    fn totals(&self, cx: &mut Context, count: u64) -> Place {
        cx.storage.part(&mut cx.code, self.plan.totals(count))
    }
}

fn warp(code: &mut Code) -> Reg {
    let thread = code.thread;
    code.compute(op!(shr.u32), (thread, WARP.ilog2()))
}

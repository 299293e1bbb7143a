//! Reductions within a block: each thread's lanes, then each warp's threads, then the block's warps.

use std::sync::Arc;

use graph_device::abi::{Encoding, Exact};
use ptx_ir::Comparison::Eq;
use ptx_ir::{Modifier, Reg, Type, op};
use smallvec::smallvec;

use super::code::{Code, Value, word};
use super::context::Context;
use super::inline::Invocation;
use super::place::Place;
use super::storage::Part;
use crate::Result;
use crate::aligned::Aligned;
use crate::checked::{Call, Work};
use crate::image::KernelBody;
use crate::plan::program::WARP;
use crate::site::Site;
use crate::term::Slot;

/// Every thread combines up to this many parts by itself.
const FEW_PARTS: u64 = 8;

/// The NaN that `combine` gives. It is also a key above that of infinity.
const NAN: u32 = 0x7FC0_0000;

/// A reduction between its pass and the barrier at which it lands.
#[derive(Clone)]
pub(super) struct Reduction {
    pub target: Slot,
    pub size: u64,
    site: Site,
    combiner: Arc<KernelBody>,
    identity: Aligned,
    /// Set if a warp can do it in one instruction.
    extreme: Option<Extreme>,
    /// Its position among the reductions of its barrier.
    number: usize,
    /// How many parts each block has: one for each warp and group.
    parts: u64,
    /// The register that says which of two places the parts go to, if there are two.
    side: Option<Reg>,
}

/// A minimum or a maximum of 32-bit numbers, which `redux` finds among their *keys*: integers that are ordered as the
/// numbers are, and of which that of a NaN wins.
#[derive(Clone, Copy)]
struct Extreme {
    direction: Modifier,
    encoding: Encoding,
}

impl Extreme {
    fn key(self, code: &mut Code, value: Reg) -> Reg {
        let key = self.flip(code, value);
        if let Encoding::Float = self.encoding {
            let is_nan = code.compute(op!(setp.nan.f32), (value, value));
            code.emit_if(is_nan, op!(mov.b32), (key, if self.direction == Modifier::Min { 1 << 31 } else { NAN }));
        }
        key
    }

    /// Flipping the magnitude of a negative float orders floats as signed integers, and undoes itself.
    fn flip(self, code: &mut Code, value: Reg) -> Reg {
        let Encoding::Float = self.encoding else { return value };
        let sign = code.compute(op!(shr.s32), (value, 31));
        let mask = code.compute(op!(shr.u32), (sign, 1));
        code.compute(op!(xor.b32), (value, mask))
    }

    fn best_key(self, code: &mut Code, key: Reg) -> Reg {
        let ty = if let Encoding::Unsigned = self.encoding { Type::U32 } else { Type::S32 };
        code.compute(op!(redux.sync.{self.direction}.{ty}), (key, -1))
    }

    fn best_value(self, code: &mut Code, key: Reg) -> Value {
        let best = self.best_key(code, key);
        let value = self.flip(code, best);
        if let (Encoding::Float, Modifier::Min) = (self.encoding, self.direction) {
            let is_nan = code.test(best, Eq, 1_u32 << 31);
            code.emit_if(is_nan, op!(mov.b32), (value, NAN));
        }
        smallvec![value]
    }
}

impl Reduction {
    pub fn new(
        cx: &Context,
        (call, parameter, target): (&Call, usize, Slot),
        groups: u64,
        number: usize,
        side: Option<Reg>,
    ) -> Result<Self> {
        let Work::Kernel(kernel) = call.work else { unreachable!("only kernels reduce") };
        let (size, reducer) = (cx.storage.slots.size(target), call.reducer(parameter));
        let mut identity = Aligned::zeros(size as usize);
        // SAFETY: there is room for one aligned value.
        unsafe { (reducer.clear)(identity.as_mut_ptr(), 1) };
        let extreme = match reducer.exact.filter(|_| size == 4 && cx.abilities.has_warp_reductions()) {
            Some(Exact::Least(encoding)) => Some(Extreme { direction: Modifier::Min, encoding }),
            Some(Exact::Greatest(encoding)) => Some(Extreme { direction: Modifier::Max, encoding }),
            Some(Exact::Sum) | None => None,
        };
        let (combiner, parts) = (crate::image::body(kernel, Some(parameter))?, groups * cx.code.threads / WARP);
        Ok(Self { target, size, site: call.site, combiner, identity, extreme, number, parts, side })
    }

    pub fn identity(&self, code: &mut Code) -> Value {
        code.literal(&self.identity)
    }

    /// Whether every thread can combine the block's parts in less time than a barrier takes.
    pub fn is_quick(&self) -> bool {
        self.parts <= FEW_PARTS || self.extreme.is_some()
    }

    /// Set if the parts are left as keys, which the next warp to take them needs anyway.
    fn keyed(&self) -> Option<Extreme> {
        self.extreme.filter(|_| self.parts <= WARP)
    }

    /// Combines this thread's `lanes` of one `group`, then the warp's, and leaves the result for the barrier.
    pub fn leave_part(&self, cx: &mut Context, lanes: Vec<Value>, group: Reg) {
        let own = self.fold(cx, lanes);
        let total = match self.keyed() {
            Some(extreme) => {
                let key = extreme.key(&mut cx.code, own[0]);
                smallvec![extreme.best_key(&mut cx.code, key)]
            }
            None => self.fold_warp(cx, own, WARP),
        };
        let (warp, warps) = (warp(&mut cx.code), cx.code.threads / WARP);
        let (part, first) = (cx.code.compute(op!(mad.lo.u32), (group, warps, warp)), self.parts(cx));
        self.store_from_warp(&mut cx.code, first, part, &total);
    }

    /// The block's total, in every thread, for a reduction that [is quick](Self::is_quick).
    pub fn fold_everywhere(&self, cx: &mut Context) -> Value {
        if self.extreme.is_some() {
            return self.fold_block(cx);
        }
        let first = self.parts(cx);
        self.fold_from(cx, first, self.parts)
    }

    /// A warp combines the block's parts, into its first thread.
    pub fn fold_block(&self, cx: &mut Context) -> Value {
        let (each, lanes, thread) = (self.parts.div_ceil(WARP), self.parts.min(WARP), cx.code.thread);
        let lane = cx.code.compute(op!(and.b32), (thread, lanes - 1));
        let first = self.parts(cx).advance(&mut cx.code, lane, each * self.size);
        let own = self.fold_from(cx, first, each);
        match self.keyed() {
            Some(extreme) => extreme.best_value(&mut cx.code, own[0]),
            None => self.fold_warp(cx, own, lanes),
        }
    }

    /// Combines the values of the warp's first `lanes`, into its first thread. The others repeat those or have none.
    pub fn fold_warp(&self, cx: &mut Context, mut value: Value, lanes: u64) -> Value {
        if let Some(extreme) = self.extreme {
            let key = extreme.key(&mut cx.code, value[0]);
            return extreme.best_value(&mut cx.code, key);
        }
        for level in 0..lanes.ilog2() {
            let code = &mut cx.code;
            let packed = code.pack(&value, word(self.size));
            let packed: Vec<_> = packed
                .into_iter()
                .map(|own| code.compute(op!(shfl.sync.bfly.b32), (own, 1 << level, 31, -1)))
                .collect();
            let other = code.value(self.size);
            code.unpack(&other, word(self.size), &packed, None);
            value = self.fold(cx, vec![value, other]);
        }
        value
    }

    /// Each warp that comes here leaves the `total` of its first thread for the whole block.
    pub fn leave_total(&self, cx: &mut Context, total: &[Reg]) {
        let (first, warp) = (self.totals(cx), warp(&mut cx.code));
        self.store_from_warp(&mut cx.code, first, warp, total);
    }

    /// Combines the totals that the first `warps` have left, in every thread.
    pub fn read_totals(&self, cx: &mut Context, warps: u64) -> Value {
        let first = self.totals(cx);
        self.fold_from(cx, first, warps)
    }

    fn fold_from(&self, cx: &mut Context, first: Place, count: u64) -> Value {
        let values = (0..count).map(|at| first.plus(at * self.size).load(&mut cx.code, self.size)).collect();
        self.fold(cx, values)
    }

    /// Combines a power of two of values: neighbours in pairs, then the pairs in pairs.
    fn fold(&self, cx: &mut Context, mut values: Vec<Value>) -> Value {
        while values.len() > 1 {
            let combine = |pair: &[Value]| {
                let result = cx.code.duplicate(&pair[0]);
                let invocation =
                    Invocation::of_values(self.combiner.clone(), self.site, [result.clone(), pair[1].clone()]);
                cx.inliner.run(&mut cx.code, &invocation, None);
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
        first.advance(code, index, self.size).store(code, value, self.size, Some(leads.into()));
    }

    fn parts(&self, cx: &mut Context) -> Place {
        let bytes = self.parts * self.size;
        let first =
            cx.storage.part(&mut cx.code, Part::Partials(self.number, bytes), bytes << u32::from(self.side.is_some()));
        self.side.map_or(first, |side| first.advance(&mut cx.code, side, bytes))
    }

    fn totals(&self, cx: &mut Context) -> Place {
        let bytes = cx.code.blocks.div_ceil(WARP) * self.size;
        cx.storage.part(&mut cx.code, Part::Totals(self.number, bytes), bytes)
    }
}

fn warp(code: &mut Code) -> Reg {
    let thread = code.thread;
    code.compute(op!(shr.u32), (thread, WARP.ilog2()))
}

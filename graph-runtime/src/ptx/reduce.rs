//! Reductions within a block: each thread's lanes, then each warp's threads, then the block's warps.

use graph_device::abi::{Encoding, Exact, Kernel};

use super::Emitter;
use super::code::{Reg, Value, When, emit, word};
use super::memory::{Part, Place};
use super::paste::Parameters;
use crate::Result;
use crate::checked::{Call, Work};
use crate::plan::program::WARP;
use crate::term::Slot;

/// Every thread combines up to this many parts by itself.
const FEW_PARTS: u64 = 8;

#[derive(Clone, Copy)]
pub(super) struct Reduction<'a> {
    call: &'a Call,
    kernel: &'static Kernel,
    parameter: usize,
    pub target: Slot,
    pub size: u64,
    /// Its position among the pending reductions.
    number: usize,
    /// How many parts each block has: one for each warp and group.
    parts: u64,
}

impl<'a> Emitter<'a> {
    /// Notes a reduction that the next barrier lands.
    pub(super) fn start_reduction(
        &mut self,
        (call, parameter, target): (&'a Call, usize, Slot),
        groups: u64,
    ) -> Reduction<'a> {
        let Work::Kernel(kernel) = call.work else { unreachable!("only kernels reduce") };
        let (size, number, parts) =
            (self.slots.size(target), self.sync.pending.len(), groups * self.program.threads / WARP);
        self.sync.pending.push(Reduction { call, kernel, parameter, target, size, number, parts });
        self.sync.pending[number]
    }

    pub(super) fn identity(&mut self, reduction: Reduction) -> Value {
        let mut identity = crate::aligned::Aligned::zeros(reduction.size as usize);
        // SAFETY: there is room for one aligned value.
        unsafe { (reduction.call.reducer(reduction.parameter).clear)(identity.as_mut_ptr(), 1) };
        self.code.literal(&identity)
    }

    /// Combines this thread's `lanes` of one `group`, then the warp's, and leaves the result for the barrier.
    pub(super) fn leave_part(&mut self, reduction: Reduction, lanes: Vec<Value>, group: Reg) -> Result<()> {
        let own = self.fold(reduction, lanes)?;
        let total = match self.has_keys(reduction) {
            Some(extreme) => {
                let key = self.key(own[0], extreme);
                [self.best_key(key, extreme)].into_iter().collect()
            }
            None => self.fold_warp(reduction, own, WARP)?,
        };
        let warp = self.warp();
        let part = self.code.compute(4, "mad.lo.u32", format_args!("{group}, {}, {warp}", self.program.threads / WARP));
        let place = self.parts(reduction);
        self.store_from_warp(place, part, &total, reduction.size);
        Ok(())
    }

    /// Whether every thread can combine the block's parts in less time than a barrier takes.
    pub(super) fn is_quick(&self, reduction: Reduction) -> bool {
        reduction.parts <= FEW_PARTS || self.extreme(reduction).is_some()
    }

    /// The block's total, in every thread, for a reduction that [is quick](Self::is_quick).
    pub(super) fn fold_everywhere(&mut self, reduction: Reduction) -> Result<Value> {
        if self.extreme(reduction).is_some() {
            return self.fold_block(reduction);
        }
        let parts = self.parts(reduction);
        self.fold_from(reduction, parts, reduction.parts)
    }

    /// Waits for the totals that the first `warps` leave, and combines them in every thread.
    pub(super) fn read_totals(&mut self, pending: &[Reduction], warps: u64) -> Result<Vec<Value>> {
        emit!(self, "bar.sync 0");
        let total = |&reduction| {
            let totals = self.totals(reduction);
            self.fold_from(reduction, totals, warps)
        };
        pending.iter().map(total).collect()
    }

    fn fold_from(&mut self, reduction: Reduction, first: Place, count: u64) -> Result<Value> {
        let values = (0..count).map(|at| self.load(first.plus(at * reduction.size), reduction.size)).collect();
        self.fold(reduction, values)
    }

    pub(super) fn fold_blocks(&mut self, pending: &[Reduction]) -> Result<Vec<Value>> {
        pending.iter().map(|&reduction| self.fold_block(reduction)).collect()
    }

    /// The instruction's name for a reduction that a warp can do in one, and the encoding of its values.
    fn extreme(&self, reduction: Reduction) -> Option<(&'static str, Encoding)> {
        match reduction.call.reducer(reduction.parameter).exact? {
            _ if reduction.size != 4 || !self.writer.abilities.has_warp_reductions() => None,
            Exact::Least(encoding) => Some(("min", encoding)),
            Exact::Greatest(encoding) => Some(("max", encoding)),
            Exact::Sum => None,
        }
    }

    /// Whether the parts of `reduction` are left as keys, which the next warp to take them needs anyway.
    fn has_keys(&self, reduction: Reduction) -> Option<(&'static str, Encoding)> {
        self.extreme(reduction).filter(|_| reduction.parts <= WARP)
    }

    /// An integer that is ordered as `value` is, and wins if that is NaN.
    fn key(&mut self, value: Reg, (name, encoding): (&str, Encoding)) -> Reg {
        let key = self.flip(value, encoding);
        if let Encoding::Float = encoding {
            let is_nan = self.code.test("nan.f32", value, value);
            emit!(self, "@{is_nan} mov.b32 {key}, {}", if name == "min" { i32::MIN } else { i32::MAX });
        }
        key
    }

    /// Flipping the magnitude of a negative float orders floats as signed integers, and undoes itself.
    fn flip(&mut self, value: Reg, encoding: Encoding) -> Reg {
        let Encoding::Float = encoding else { return value };
        let sign = self.code.compute(4, "shr.s32", format_args!("{value}, 31"));
        let mask = self.code.compute(4, "shr.u32", format_args!("{sign}, 1"));
        self.code.compute(4, "xor.b32", format_args!("{value}, {mask}"))
    }

    fn best_key(&mut self, key: Reg, (name, encoding): (&str, Encoding)) -> Reg {
        let ty = if let Encoding::Unsigned = encoding { "u32" } else { "s32" };
        self.code.compute(4, format_args!("redux.sync.{name}.{ty}"), format_args!("{key}, -1"))
    }

    fn best_value(&mut self, key: Reg, extreme: (&str, Encoding)) -> Value {
        let best = self.best_key(key, extreme);
        [self.flip(best, extreme.1)].into_iter().collect()
    }

    /// The first warp combines the block's parts, into its first thread.
    fn fold_block(&mut self, reduction: Reduction) -> Result<Value> {
        let (each, lanes) = (reduction.parts.div_ceil(WARP), reduction.parts.min(WARP));
        let lane = self.code.compute(4, "and.b32", format_args!("{}, {}", self.thread, lanes - 1));
        let parts = self.parts(reduction);
        let place = self.advance(parts, lane, each * reduction.size);
        let own = self.fold_from(reduction, place, each)?;
        match self.has_keys(reduction) {
            Some(extreme) => Ok(self.best_value(own[0], extreme)),
            None => self.fold_warp(reduction, own, lanes),
        }
    }

    /// Combines the values of the warp's first `lanes`, into its first thread. The others repeat those or have none.
    pub(super) fn fold_warp(&mut self, reduction: Reduction, mut value: Value, lanes: u64) -> Result<Value> {
        if let Some(extreme) = self.extreme(reduction) {
            let key = self.key(value[0], extreme);
            return Ok(self.best_value(key, extreme));
        }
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
                self.paste(&combiner, &Parameters::from([(0, result.clone().into()), (1, pair[1].clone().into())]));
                result
            };
            values = values.chunks(2).map(combine).collect();
        }
        Ok(values.swap_remove(0))
    }

    pub(super) fn leave_totals(&mut self, pending: &[Reduction], totals: &[Value]) {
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

    fn warp(&mut self) -> Reg {
        self.code.compute(4, "shr.u32", format_args!("{}, 5", self.thread))
    }

    fn parts(&mut self, reduction: Reduction) -> Place {
        let bytes = reduction.parts * reduction.size;
        let Some(side) = self.sync.side else {
            return self.shared_part(Part::Partials(reduction.number, bytes), bytes);
        };
        let both = self.shared_part(Part::Partials(reduction.number, bytes), 2 * bytes);
        self.advance(both, side, bytes)
    }

    fn totals(&mut self, reduction: Reduction) -> Place {
        let bytes = self.program.blocks.div_ceil(WARP) * reduction.size;
        self.shared_part(Part::Totals(reduction.number, bytes), bytes)
    }
}

//! Code for [stamps](crate::stamps), which the first thread of each block makes.

use ptx_ir::{Operand, Reg, Special, Type, op};

use super::context::Context;
use super::term::Evaluator;
use crate::abi::{MARK_BITS, WARP};
use crate::plan::{Moment, Stamp};

/// `count` is the register with the number of the block's stamps. A kernel's first stamp is outside its loops, and sets it.
pub(super) fn write(cx: &mut Context, count: &mut Option<Reg>, &Stamp { ref counts, ref log, mark, moment }: &Stamp) {
    if moment == Moment::Completion && cx.code.threads > WARP {
        cx.watch.block_barrier(&mut cx.code);
    }
    let ([counts, entries], code) = ([counts, log].map(|view| Evaluator::new(cx, None).view(view)), &mut cx.code);
    let (time, is_first, block) = (code.copy(Type::U64, Special::Globaltimer), code.is_first(false), code.block);
    let own_count = counts.advance(code, block, 8);
    let count = *count.get_or_insert_with(|| {
        let count = code.copy(Type::B64, 0);
        own_count.transfer(code, ptx_ir::Opcode::Ld, &[count], 8, Some(is_first.into()));
        count
    });
    if moment != Moment::Postponement {
        code.emit(op!(add.u64), (count, count, 1));
        own_count.store(code, &[count], 8, Some(is_first.into()));
    }
    let (number, logs) = (code.compute(op!(sub.u64), (count, 1)), code.is_first(moment == Moment::Start));
    code.emit(op!(setp.lt.and.u64), (logs, number, log.capacity(), logs));
    let word = code.compute(op!(mad.lo.u64), (time, 1_u64 << MARK_BITS, mark));
    let entry = entries.advance(code, number, 8).register(code);
    code.emit_if(logs, op!(red.relaxed.gpu.global.max.u64), (Operand::address(entry, 0), word));
}

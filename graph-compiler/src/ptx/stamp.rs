//! Code for [stamps](crate::stamps), which the first thread of the last block makes.

use ptx_ir::{Reg, Special, Type, op};

use super::context::Context;
use super::term::Evaluator;
use crate::abi::MARK_BITS;
use crate::graph::View;

/// `count` is the register with the number of stamps in the log. A kernel's first stamp is outside its loops, and sets it.
pub(super) fn write(cx: &mut Context, count: &mut Option<Reg>, log: &View, mark: u64) {
    let (first, code) = (Evaluator::new(cx, None).view(log), &mut cx.code);
    let (stamps, block, blocks) = (code.is_first(false), code.block, code.blocks);
    code.emit(op!(setp.eq.and.u32), (stamps, block, blocks - 1, stamps));
    let count = *count.get_or_insert_with(|| {
        let count = code.copy(Type::B64, 0);
        first.transfer(code, ptx_ir::Opcode::Ld, &[count], 8, Some(stamps.into()));
        count
    });
    let time = code.copy(Type::U64, Special::Globaltimer);
    let word = code.compute(op!(mad.lo.u64), (time, 1_u64 << MARK_BITS, mark));
    code.emit(op!(add.u64), (count, count, 1));
    first.store(code, &[count], 8, Some(stamps.into()));
    code.emit(op!(setp.lt.and.u64), (stamps, count, log.capacity(), stamps));
    first.advance(code, count, 8).store(code, &[word], 8, Some(stamps.into()));
}

//! Code for `send`, which writes to a channel's [ring](crate::abi::Ring).

use std::mem::offset_of;

use ptx_ir::Comparison::Lt;
use ptx_ir::{Operand, op};

use super::context::Context;
use super::term::Evaluator;
use crate::abi::{Cursor, Ring, word};
use crate::graph::Assign;

/// One thread must run this.
pub(super) fn write(cx: &mut Context, send: &Assign) {
    let mut terms = Evaluator::new(cx, Some(send.site));
    let (size, value, cursor) =
        (send.value.ty.size() as u64, terms.value(&send.value), terms.element(send.slot, &send.index));
    let (ring, code) = (Ring::of(size as usize), &mut cx.code);
    let fields = [offset_of!(Cursor, sent), offset_of!(Cursor, limit), offset_of!(Cursor, ring)];
    let fields = fields.map(|offset| cursor.plus(offset as u64));
    let [sent, limit, address] = fields.map(|field| field.load(code, 8)[0]);

    // The host always empties the ring in the end, so this cannot hang.
    let look = code.label();
    code.mark(look);
    let fits = code.test(sent, Lt, limit);
    let has_room = code.skip_if(fits);
    code.emit(op!(ld.acquire.sys.global.b64), (limit, Operand::address(address, 0)));
    fields[1].store(code, &[limit], 8, None);
    code.jump(look);
    code.mark(has_room);

    let lap = code.compute(op!(shr.u64), (sent, ring.capacity.ilog2()));
    let lap = code.resize(lap, 32);
    let (tag, position) = (code.add(lap, 1), code.compute(op!(and.b64), (sent, ring.capacity - 1)));
    let entry = code.compute(op!(mad.lo.u64), (position, 8 * ring.words, address));
    for (part, at) in code.pack(&value, word(size)).into_iter().zip(Ring::HEADER..) {
        let tagged = code.compute(op!(mov.b64), Operand::vector([part, tag]));
        code.emit(op!(st.relaxed.sys.global.b64), (Operand::address(entry, 8 * at), tagged));
    }
    let next = code.add(sent, 1);
    fields[0].store(code, &[next], 8, None);
}

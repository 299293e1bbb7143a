//! Code for [tallies](crate::plan::program::tally): each block counts in shared memory, and adds its counts at the end.

use ptx_ir::Comparison::Ne;
use ptx_ir::{Operand, Type, op};

use super::context::Context;
use super::place::Place;
use super::storage::Part;
use super::term::Evaluator;
use crate::checked::View;
use crate::plan::program::{Pass, tally};

/// No tally takes a kernel's shared memory past this, so that its teams still have room on every GPU.
const MOST_SHARED: u64 = 32 << 10;

pub(super) struct Tally<'a> {
    pub view: &'a View,
    pub counts: Place,
}

/// Clears the block's own counts for each tally of `pass` that is worth it.
pub(super) fn start<'a>(cx: &mut Context, pass: &'a Pass) -> Vec<Tally<'a>> {
    let (mut tallies, Context { code, storage, .. }) = (Vec::new(), &mut *cx);
    for view in tally::views(pass, code.blocks, storage.slots) {
        let size = storage.slots.size(view.slot);
        let bytes = view.capacity() * size;
        let part = Part::Tally(tallies.len(), size, bytes);
        if storage.has(&part) || storage.shared_bytes + bytes <= MOST_SHARED {
            let (counts, len) = (storage.part(code, part, bytes), code.copy(Type::B32, view.capacity()));
            code.share_out(len, |code, at| {
                let zero = code.literal(&vec![0; size as usize]);
                counts.advance(code, at, size).store(code, &zero, size, None);
            });
            tallies.push(Tally { view, counts });
        }
    }
    if !tallies.is_empty() {
        cx.watch.block_barrier(&mut cx.code);
    }
    tallies
}

pub(super) fn finish(cx: &mut Context, pass: &Pass, tallies: &[Tally]) {
    if !tallies.is_empty() {
        cx.watch.block_barrier(&mut cx.code);
    }
    for &Tally { view, counts } in tallies {
        let (size, mut terms) = (cx.storage.slots.size(view.slot), Evaluator::new(cx, Some(pass.calls[0].site)));
        let (totals, len) = (terms.view(view), terms.length(&view.len, view.reach.end));
        let len = cx.code.resize(len, 32);
        cx.code.share_out(len, |code, at| {
            let (count, total) =
                (counts.advance(code, at, size).load(code, size)[0], totals.advance(code, at, size).register(code));
            let has_counted = code.test(count, Ne, 0);
            code.emit_if(has_counted, op!(red.global.add.{count.unsigned()}), (Operand::address(total, 0), count));
        });
    }
}

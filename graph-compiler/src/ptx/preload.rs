//! Code for [preloading](crate::plan::Method::Registers): the first loads of a pass's first element, before the kernel waits.

use ptx_ir::Comparison::Lt;
use ptx_ir::op;

use super::call::{Calls, Element};
use super::context::{Context, Preloaded};
use crate::graph::View;
use crate::plan::{Pass, TiledPass};

/// Loads up to `most` bytes of the `settled` views in each thread.
pub(super) fn write(cx: &mut Context, settled: &[&View], most: u64) {
    let whole = cx.program.first_pass().expect("the plan preloads only for a pass");
    let pass = TiledPass::new(Pass::new(vec![whole.calls[0].clone()]), whole.tiling);
    let early = pass.calls[0].early(|it| settled.contains(&&it.view), most).expect("the call allows preloading");
    let (calls, slots) = (Calls::new(cx, &pass), cx.storage.slots);
    let (last, code) = (pass.threads() + cx.program.stride(&pass) * pass.tiling.depth, &mut cx.code);

    let (block, threads) = (code.block, pass.tiling.runs() * code.threads);
    let thread = code.thread;
    let thread = code.resize(thread, 64);
    let position = code.compute(op!(mad.wide.u32), (block, threads, thread));
    let index = code.compute(op!(shr.u64), (position, pass.team().ilog2()));
    let values = calls.streams.keys().map(|view| code.value(slots.size(view.slot))).collect();
    let element = Element { index, last, values, lanes: &[], cells: &[], preloaded: None };
    let is_present = code.test(index, Lt, pass.extent().capacity);
    let always = pass.threads() <= cx.program.blocks * code.threads;
    cx.preloaded = Some(Preloaded { always, ..calls.preload(cx, 0, &element, early, Some(is_present.into())) });
}

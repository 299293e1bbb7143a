//! Code for [fetches](Fetch): copies into shared memory that run in the background, and hints to the cache.

use ptx_ir::Comparison::{Lt, Ne};
use ptx_ir::rewrite::Memory;
use ptx_ir::{Body, Guard, Modifier, Opcode, Operand, Reg, Space, Statement, Type, op};

use super::code::{Code, Value};
use super::context::Context;
use super::place::Place;
use super::preload;
use super::term::Evaluator;
use crate::abi::word;
use crate::graph::View;
use crate::plan::{Fetch, Method, Part, Pass};

/// The most bytes that a block asks the cache for at a time.
const LONGEST_HINT: u64 = 32 << 10;

/// This block's part of a fetch.
struct Transfer {
    from: Place,
    to: Place,
    bytes: Reg,
    is_streamed: bool,
}

/// Returns whether the block needs a barrier before it uses the copies.
pub(super) fn write<'a>(cx: &mut Context<'a>, fetches: &'a [Fetch]) -> bool {
    let (mut bulk, mut hints, mut stores) = (Vec::new(), Vec::new(), Vec::new());
    let in_registers = fetches
        .iter()
        .filter_map(|it| if let Method::Registers(most) = it.method { Some((&it.view, most)) } else { None });
    let (settled, most): (Vec<_>, Vec<_>) = in_registers.unzip();
    if let Some(&most) = most.first() {
        preload::write(cx, &settled, most);
    }
    for fetch in fetches {
        let Some(copy) = fetch.copy else {
            hints.extend((fetch.method == Method::Hint).then_some(fetch));
            continue;
        };
        let transfer = stage(cx, fetch, copy);
        match fetch.method {
            Method::Bulk => bulk.push(transfer),
            Method::Threads => stores.extend(load_by_threads(&mut cx.code, transfer, copy.bytes())),
            Method::Columns => keep_columns(cx, transfer, fetch),
            Method::Reserve | Method::Private | Method::Hint | Method::Registers(_) => {}
        }
    }
    let needs_barrier = !bulk.is_empty() || !stores.is_empty();
    for (place, words, is_present) in stores {
        place.transfer(&mut cx.code, Opcode::St, &words, 4, Some(is_present));
    }
    let (thread, threads) = (cx.code.thread, cx.code.threads);
    let is_other = cx.code.test(thread, Ne, threads - 1);
    let done = cx.code.skip_if(is_other);
    hints.into_iter().for_each(|fetch| hint(cx, fetch));
    if !bulk.is_empty() {
        copy_in_bulk(cx, &bulk);
    }
    cx.code.mark(done);
    needs_barrier
}

/// Where `view` is, even if the block has a copy.
fn stored(cx: &mut Context, view: &View) -> Place {
    Evaluator::new(cx, None).element(view.slot, &view.start)
}

/// Gives `fetch` its place in shared memory.
fn stage<'a>(cx: &mut Context<'a>, fetch: &'a Fetch, copy: Part) -> Transfer {
    let (block, Context { code, storage, .. }) = (cx.code.block, &mut *cx);
    let (most, total) = (copy.bytes(), storage.slots.bytes(&fetch.view));
    let to = storage.part(code, copy);
    let skipped = code.compute(op!(mul.wide.u32), (block, fetch.each_block.unwrap_or(0)));
    let left = code.compute(op!(sub.s64), (total, skipped));
    let left = code.compute(op!(min.s64), (left, most));
    let left = code.compute(op!(max.s64), (left, 0));
    let address = code.compute(op!(sub.s64), (to.address, skipped));
    storage.staged.push((&fetch.view, Place { address, alignment: Fetch::UNIT, ..to }));

    let mut from = Place { alignment: Fetch::UNIT, ..stored(cx, &fetch.view).advance(&mut cx.code, skipped, 1) };
    if cx.program.repeated_outputs().any(|output| *output == fetch.view) {
        from.memory = Memory::Contended;
    }
    Transfer {
        from,
        to,
        bytes: cx.code.resize(left, 32),
        is_streamed: fetch.each_block.is_some() && cx.program.evicts_rows,
    }
}

/// Loads this thread's units, and returns where each is to be stored.
fn load_by_threads(
    code: &mut Code,
    Transfer { from, to, bytes, .. }: Transfer,
    most: u64,
) -> Vec<(Place, Value, Guard)> {
    let (thread, threads) = (code.thread, code.threads);
    let [from, to] = [from, to].map(|place| place.advance(code, thread, Fetch::UNIT));
    let left = code.compute(op!(mad.lo.s32), (thread, Fetch::UNIT.wrapping_neg(), bytes));
    let load = |offset| {
        let is_present = code.compute(op!(setp.gt.s32), (left, offset)).into();
        let words: Value = (0..4).map(|_| code.copy(Type::B32, 0)).collect();
        from.plus(offset).transfer(code, Opcode::Ld, &words, 4, Some(is_present));
        (to.plus(offset), words, is_present)
    };
    (0..most).step_by((threads * Fetch::UNIT) as usize).map(load).collect()
}

fn keep_columns(cx: &mut Context, Transfer { from, to, .. }: Transfer, fetch: &Fetch) {
    let pass = cx.program.repeated().expect("only a repeated pass has outputs in shared memory");
    let (size, len, team) = (cx.storage.slots.size(fetch.view.slot), fetch.view.capacity(), pass.team());
    let (thread, code) = (cx.code.thread, &mut cx.code);
    let ends = [from, to].map(|place| place.advance(code, thread, size).register(code));
    for first in (0..len).step_by(team as usize) {
        let (owners, [from, to]) = (team.min(len - first), ends.map(|it| Operand::address(it, first * size)));
        let owns = (owners < code.threads).then(|| code.test(thread, Lt, owners).into());
        code.emit_when(owns, op!(cp.asynchronous.ca.shared.global), (to, from, size));
    }
}

/// The cache's policy for what is not read again.
fn evict_first(body: &mut Body) -> Reg {
    body.compute(op!(createpolicy.fractional.evict_first.b64), Operand::F64(1_f64.to_bits()))
}

/// Gives that policy to the loads of [`Memory::ReadOnce`] in a whole kernel. A body has no register for it.
pub(super) fn evict_what_is_read_once(kernel: &mut Body) {
    let statements = std::mem::take(&mut kernel.statements);
    let policy = evict_first(kernel);
    for mut statement in statements {
        if let Statement::Instruction(load) = &mut statement
            && load.operation.has(Modifier::NoAllocate)
        {
            load.operation = load.operation.clone().with(Modifier::CacheHint);
            load.operands.push(policy.into());
        }
        kernel.push(statement);
    }
}

/// One thread starts the copies and waits for them.
fn copy_in_bulk(cx: &mut Context, copies: &[Transfer]) {
    let code = &mut cx.code;
    let arrivals = Operand::address(cx.storage.part(code, Part::Arrivals).register(code), 0);
    code.emit(op!(mbarrier.init.shared.b64), (arrivals.clone(), 1));
    code.emit(op!(fence.proxy.asynchronous.shared_cta), ());
    let policy = evict_first(code);
    // For sm_120, a copy to the cluster's memory is a system call, for which the driver keeps gigabytes of stack.
    let space = if cx.abilities.has_ptx_8_6() { Space::SharedCta } else { Space::SharedCluster };
    for &Transfer { from, to, bytes, is_streamed } in copies {
        let [from, to] = [from, to].map(|place| Operand::address(place.register(code), 0));
        let has_some = code.test(bytes, Ne, 0);
        code.emit(op!(mbarrier.expect_tx.shared.b64), (arrivals.clone(), bytes));
        let (copy, operands) =
            (op!(cp.asynchronous.bulk.{space}.global.complete_tx), (to, from, bytes, arrivals.clone()));
        match is_streamed {
            true => code.emit_if(has_some, copy.with(Modifier::CacheHint), (operands, policy)),
            false => code.emit_if(has_some, copy, operands),
        }
    }
    code.emit(op!(mbarrier.arrive.shared.b64), (Operand::Sink, arrivals.clone()));
    let (again, has_arrived) = (code.label(), code.register(Type::Pred));
    code.mark(again);
    code.emit(op!(mbarrier.try_wait.parity.shared.b64), (has_arrived, arrivals, 0));
    code.jump_if(!has_arrived, again);
}

/// One thread of the block asks for its part, or for an even share of what all blocks need.
fn hint(cx: &mut Context, Fetch { view, each_block, .. }: &Fetch) {
    let (size, blocks, block) = (cx.storage.slots.size(view.slot), cx.code.blocks, cx.code.block);
    let len = Evaluator::new(cx, None).number(&view.len.without_checks());
    let first = stored(cx, &View::fixed(view.slot, view.reach.clone())).register(&mut cx.code);
    let code = &mut cx.code;
    let len = code.compute(op!(min.u64), (len, view.capacity()));
    let total = code.compute(op!(mul.lo.u64), (len, size));
    let each = match *each_block {
        Some(bytes) => code.copy(Type::B64, bytes),
        None => {
            let total = code.resize(total, 32);
            let share = code.quotient(total, blocks);
            let share = code.add(share, 1);
            code.resize(share, 64)
        }
    };
    let block = code.resize(block, 64);
    let [start, end] = [0, 1].map(|more| {
        let blocks = code.add(block, more);
        let offset = code.compute(op!(mul.lo.u64), (blocks, each));
        let offset = code.compute(op!(min.u64), (offset, total));
        let address = code.compute(op!(add.u64), (first, offset));
        code.compute(op!(and.b64), (address, Fetch::UNIT.wrapping_neg()))
    });
    let bytes = code.compute(op!(sub.u64), (end, start));
    let bytes = code.resize(bytes, 32);
    let bytes = code.compute(op!(min.u32), (bytes, LONGEST_HINT));
    let has_some = code.test(bytes, Ne, 0);
    code.emit_if(has_some, op!(cp.asynchronous.bulk.prefetch.l2.global), (Operand::address(start, 0), bytes));
}

/// Each block stores a share of what all of them have computed in `pass`.
pub(super) fn store_outputs(cx: &mut Context, pass: &Pass) {
    let outputs = Vec::from_iter(pass.outputs().into_iter().map(|view| (view, cx.program.fetching(view))));
    if outputs.iter().any(|it| it.1 == Some(Method::Columns)) {
        cx.code.emit(op!(cp.asynchronous.wait_all), ());
    }
    cx.watch.block_barrier(&mut cx.code);
    cx.watch.settle(&mut cx.code);
    for (view, method) in outputs.into_iter().filter(|it| it.1 != Some(Method::Private)) {
        let (size, copy, stored) =
            (cx.storage.slots.size(view.slot), Evaluator::new(cx, None).view(view), stored(cx, view));
        let code = &mut cx.code;
        let (each, thread, block) = (view.capacity().div_ceil(code.blocks), code.thread, code.block);
        for skip in (0..each).step_by(code.threads as usize) {
            let own = code.add(thread, skip);
            let at = code.compute(op!(mad.lo.u32), (block, each, own));
            let stores = code.test(own, Lt, each);
            code.emit(op!(setp.lt.and.u32), (stores, at, view.capacity(), stores));
            let (from, to, value) = (copy.advance(code, at, size), stored.advance(code, at, size), code.value(size));
            from.transfer(code, Opcode::Ld, &value, word(size), Some(stores.into()));
            // Another block may still be fetching the old values. Either will do, since it overwrites what this one does.
            let memory = if method == Some(Method::Reserve) { to.memory } else { Memory::Contended };
            Place { memory, ..to }.store(code, &value, size, Some(stores.into()));
        }
    }
}

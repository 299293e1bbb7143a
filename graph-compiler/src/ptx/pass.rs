//! Code for a pass: the loops that take a thread through its groups and [rounds](super::round).

use ptx_ir::Comparison::{Ge, Lt};
use ptx_ir::{Opcode, Reg, Special, Type, op};

use super::arguments::Argument;
use super::barrier::Barriers;
use super::call::{Calls, Element};
use super::code::{Code, Value};
use super::context::Context;
use super::round::Rounds;
use super::term::Evaluator;
use super::{fetch, inline, tally};
use crate::abi::COORDINATES;
use crate::plan::TiledPass;
use crate::term::{self, Term};

pub(super) fn write(cx: &mut Context, barriers: &Barriers, pass: &TiledPass) {
    let is_one_round = pass.is_tiled() && pass.tiling.groups == 1 && pass.threads() <= cx.program.stride(pass);
    if !is_one_round || pass.extent().len.as_word().is_none() {
        cx.finish_fetching();
    }
    // Bounds that come at run time take a while to check, and a block that can have no element has better things to do.
    let busy = pass.threads().div_ceil(pass.tiling.lanes(cx.code.threads)).max(1);
    let is_for_all = !pass.is_tiled() || pass.is_in_every_block() || pass.tiling.groups > 1 || !pass.tallies.is_empty();
    let done = (!is_for_all && pass.extent().len.as_word().is_none() && busy < cx.code.blocks).then(|| {
        let block = block_of(&mut cx.code, pass);
        let is_idle = cx.code.test(block, Ge, busy);
        for &reduction in &pass.reductions {
            barriers.reducing(reduction).leave_nothing(cx, is_idle);
        }
        cx.code.skip_if(is_idle)
    });
    write_for_block(cx, barriers, pass);
    done.inspect(|&done| cx.code.mark(done));
}

fn write_for_block(cx: &mut Context, barriers: &Barriers, pass: &TiledPass) {
    tally::start(cx, pass);
    let (calls, tiling) = (Calls::new(cx, pass), pass.tiling);
    if !pass.is_tiled() {
        let values = calls.streams.keys().map(|view| cx.storage.uniform(&mut cx.code, view.slot)).collect();
        let index = cx.code.copy(Type::B32, 0);
        let cells = calls.gather(&mut cx.code, index, None);
        return calls.run(cx, &Element { index, last: 0, values, lanes: &[], cells: &cells, preloaded: None });
    }
    let step = cx.program.stride(pass) * tiling.depth;
    let extent = Evaluator::new(cx, Some(pass.site())).length(&pass.extent().len, pass.threads() + step);
    let (reductions, code): (Vec<_>, _) =
        (pass.reductions.iter().map(|&it| barriers.reducing(it)).collect(), &mut cx.code);
    let (ty, threads) = (extent.unsigned(), code.threads);
    let [block, thread] = [block_of(code, pass), code.thread].map(|number| code.resize(number, ty.bits()));
    let (start, extent) = match tiling.share {
        None => (code.compute(op!(mad.lo.{ty}), (block, tiling.runs() * threads, thread)), extent),
        Some(share) => {
            // As an argument, it leaves the text the same for other lengths.
            let share = code.own_argument(Argument::Value(Term::integer(term::Type::U32, share)))[0];
            let share = code.resize(share, ty.bits());
            let (busy, end) =
                (code.quotient(share, tiling.width), code.compute(op!(mad.lo.{ty}), (block, share, share)));
            (code.compute(op!(mad.lo.{ty}), (block, busy, thread)), code.compute(op!(min.{ty}), (end, extent)))
        }
    };

    let (group, next_group) = (code.copy(Type::B32, 0), code.label());
    code.mark(next_group);
    let lanes: Vec<Vec<_>> =
        (0..tiling.width).map(|_| reductions.iter().map(|it| it.identity(code)).collect()).collect();
    let wide_group = code.resize(group, ty.bits());
    let position = code.compute(op!(mad.lo.{ty}), (wide_group, threads, start));
    let first = match pass.team() {
        1 => code.compute(op!(mul.lo.{ty}), (position, tiling.width)),
        team => code.compute(op!(shr.{ty}), (position, team.ilog2())),
    };
    let rounds = Rounds { pass, calls: &calls, first, extent, lanes: &lanes };
    match pass.threads() > step {
        true => repeat(cx, &rounds, step / pass.team()),
        false => rounds.write(cx),
    }
    for (number, reduction) in reductions.iter().enumerate() {
        reduction.leave_part(cx, lanes.iter().map(|lane| lane[number].clone()).collect(), group);
    }
    if tiling.groups > 1 {
        cx.code.emit(op!(add.u32), (group, group, 1));
        let has_more = cx.code.test(group, Lt, tiling.groups);
        cx.code.jump_if(has_more, next_group);
    }

    tally::finish(cx, pass);
    if calls.has_partial_team {
        inline::rejoin(&mut cx.code);
    }
    if pass.is_in_every_block() {
        fetch::store_outputs(cx, pass);
    }
}

/// Runs `rounds` for every `stride`th element from its first.
fn repeat(cx: &mut Context, rounds: &Rounds, stride: u64) {
    let (&Rounds { first: index, extent, pass, .. }, code) = (rounds, &mut cx.code);
    let (ty, is_reversed) = (extent.unsigned(), pass.tiling.is_reversed);
    if is_reversed {
        let count = code.quotient(extent, stride);
        code.emit(op!(mad.lo.{ty}), (index, count, stride, index));
        let is_past = code.test(index, Ge, extent);
        // Below the first round the index wraps around, which is past the extent too.
        code.emit_if(is_past, op!(sub.{ty}), (index, index, stride));
    }
    let next = code.label();
    code.mark(next);
    let is_past = code.test(index, Ge, extent);
    let done = code.skip_if(is_past);
    rounds.write(cx);
    cx.code.emit(op!({if is_reversed { Opcode::Sub } else { Opcode::Add }}.{ty}), (index, index, stride));
    cx.code.jump(next);
    cx.code.mark(done);
}

/// The number under which this block takes its elements.
fn block_of(code: &mut Code, pass: &TiledPass) -> Reg {
    let (block, blocks) = (code.block, code.blocks);
    match pass.tiling.first_block {
        _ if pass.is_in_every_block() => code.copy(Type::B32, 0),
        _ if pass.tiling.is_mirrored => code.compute(op!(sub.u32), (blocks - 1, block)),
        0 => block,
        first => code.compute(op!(xor.b32), (block, first)),
    }
}

/// The whole of an `unsafe` kernel.
pub(super) fn write_shaped(cx: &mut Context, pass: &TiledPass) {
    use Special::*;
    let mut calls = Calls::new(cx, pass);
    let specials = [TidX, TidY, TidZ, CtaidX, CtaidY, CtaidZ, NtidX, NtidY, NtidZ, NctaidX, NctaidY, NctaidZ];
    let coordinates: Value = specials.into_iter().map(|special| cx.code.compute(op!(cvt.u64.u32), special)).collect();
    calls.extras.insert(COORDINATES, coordinates.into());
    calls.run(
        cx,
        &Element { index: cx.code.thread, last: 0, values: Vec::new(), lanes: &[], cells: &[], preloaded: None },
    );
}

//! Code for a pass: the loops that take a thread through its groups and [rounds](super::round).

use graph_device::abi::COORDINATES;
use ptx_ir::Comparison::{Ge, Lt};
use ptx_ir::{Opcode, Reg, Special, Type, op};

use super::barrier::Barriers;
use super::call::{Calls, Element};
use super::code::{Code, Value};
use super::context::Context;
use super::round::Rounds;
use super::term::Evaluator;
use super::{fetch, inline, tally};
use crate::Result;
use crate::plan::program::{Pass, Step, Tiling};

pub(super) fn write(cx: &mut Context, barriers: &mut Barriers, pass: &Pass, is_in_loop: bool) -> Result<()> {
    let tallies = tally::start(cx, pass);
    let calls = Calls::new(cx, pass, &tallies)?;
    let Some(tiling) = pass.tiling else {
        let values = calls.streams.keys().map(|view| cx.storage.uniform(&mut cx.code, view.slot)).collect();
        let index = cx.code.copy(Type::B32, 0);
        calls.run(cx, &Element { index, last: 0, values, lanes: &[] });
        return Ok(());
    };
    let step = cx.program.stride(tiling) * tiling.depth;
    let extent = Evaluator::new(cx, Some(pass.calls[0].site)).length(&pass.extent().len, pass.threads() + step);
    let reductions = pass.reductions().map(|it| barriers.expect(cx, it, tiling.groups)).collect::<Result<Vec<_>>>()?;
    let (is_only_step, code) = (matches!(cx.program.steps[..], [Step::Pass(_)]), &mut cx.code);
    let (ty, threads) = (extent.unsigned(), code.threads);
    let [block, thread] =
        [block_of(code, tiling, is_only_step), code.thread].map(|number| code.resize(number, ty.bits()));
    let start = code.compute(op!(mad.lo.{ty}), (block, tiling.runs() * threads, thread));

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
    let rounds = Rounds { pass, tiling, calls: &calls, first, extent, lanes: &lanes };
    match pass.threads() > step {
        true => repeat(cx, &rounds, step / pass.team(), is_in_loop),
        false => rounds.write(cx, is_in_loop),
    }
    for (number, reduction) in reductions.iter().enumerate() {
        reduction.leave_part(cx, lanes.iter().map(|lane| lane[number].clone()).collect(), group);
    }
    if tiling.groups > 1 {
        cx.code.emit(op!(add.u32), (group, group, 1));
        let has_more = cx.code.test(group, Lt, tiling.groups);
        cx.code.jump_if(has_more, next_group);
    }

    tally::finish(cx, pass, &tallies);
    if calls.has_partial_team {
        inline::rejoin(&mut cx.code);
    }
    if tiling.is_in_every_block {
        fetch::store_outputs(cx, pass);
    }
    Ok(())
}

/// Runs `rounds` for every `stride`th element from its first.
fn repeat(cx: &mut Context, rounds: &Rounds, stride: u64, is_in_loop: bool) {
    let (&Rounds { first: index, extent, tiling, .. }, code) = (rounds, &mut cx.code);
    let ty = extent.unsigned();
    if tiling.is_reversed {
        let count = code.compute(op!(div.{ty}), (extent, stride));
        code.emit(op!(mad.lo.{ty}), (index, count, stride, index));
        let is_past = code.test(index, Ge, extent);
        // Below the first round the index wraps around, which is past the extent too.
        code.emit_if(is_past, op!(sub.{ty}), (index, index, stride));
    }
    let next = code.label();
    code.mark(next);
    let is_past = code.test(index, Ge, extent);
    let done = code.skip_if(is_past);
    rounds.write(cx, is_in_loop);
    cx.code.emit(op!({if tiling.is_reversed { Opcode::Sub } else { Opcode::Add }}.{ty}), (index, index, stride));
    cx.code.jump(next);
    cx.code.mark(done);
}

/// The number under which this block takes its elements.
fn block_of(code: &mut Code, tiling: Tiling, is_only_step: bool) -> Reg {
    let (block, blocks) = (code.block, code.blocks);
    match () {
        _ if tiling.is_in_every_block => code.copy(Type::B32, 0),
        // Blocks start in order, so a pass goes backwards only if they take each other's places. That changes an
        // element's owner, which another step could rely on.
        _ if tiling.is_reversed && is_only_step => code.compute(op!(sub.u32), (blocks - 1, block)),
        _ if tiling.first_block > 0 => code.compute(op!(xor.b32), (block, tiling.first_block)),
        _ => block,
    }
}

/// The whole of an `unsafe` kernel.
pub(super) fn write_shaped(cx: &mut Context, pass: &Pass) -> Result<()> {
    use Special::*;
    let mut calls = Calls::new(cx, pass, &[])?;
    let specials = [TidX, TidY, TidZ, CtaidX, CtaidY, CtaidZ, NtidX, NtidY, NtidZ, NctaidX, NctaidY, NctaidZ];
    let coordinates: Value = specials.into_iter().map(|special| cx.code.compute(op!(cvt.u64.u32), special)).collect();
    calls.extras.insert(COORDINATES, coordinates.into());
    calls.run(cx, &Element { index: cx.code.thread, last: 0, values: Vec::new(), lanes: &[] });
    Ok(())
}

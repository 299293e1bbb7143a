//! Spelling out the instructions on short integers that NVIDIA's assembler compiles wrongly.
//!
//! ```text
//!                                 cvt.s32.s16 %r0, %rs0;
//! neg.s16 %rs1, %rs0;       =>    neg.s32 %r1, %r0;
//!                                 cvt.u16.u32 %rs1, %r1;
//! ```
//!
//! A GPU has only 32-bit registers, and ptxas tracks what is in the upper half of one that holds 16 bits. Version 13.0
//! loses track in the cases below, each of which gave wrong values on an H100. It gets explicit conversions right.
//!
//! | Instruction | Fault |
//! |---|---|
//! | `neg.s16`, `abs.s16`, `sub.s16` from a zero | −32,768 gives +32,768 to a signed comparison or conversion |
//! | `min` and `max` of 16 bits | on sm_90, a test of whether the result equals an operand gets the wrong answer |
//! | `mov.b32 {low, high}` | if the source was extended from 16 bits or fewer, `high` gets the low half |
//! | `ld.param.s8` into 16 bits | an unsigned instruction sees the sign in the upper half too |

use crate::{Body, Instruction, Opcode, Operand, Statement, Type, op};

/// `body` with none of those instructions.
pub fn spell_out_short_integers(body: &Body) -> Body {
    let mut spelled = body.emptied();
    for statement in &body.statements {
        let rules = [in_32_bits, unpack_by_shifting, extend_after_loading];
        if statement.instruction().and_then(|it| rules.iter().find_map(|rule| rule(it, &mut spelled))).is_none() {
            spelled.push(statement.clone());
        }
    }
    spelled
}

fn in_32_bits(Instruction { guard, operation, operands, .. }: &Instruction, body: &mut Body) -> Option<()> {
    let opcode = operation.opcode;
    let ty = [Type::S16, Type::U16].into_iter().find(|&ty| *operation == op!({ opcode }.{ ty }))?;
    let is_affected = match (opcode, operands.get(1)?) {
        (Opcode::Sub, &Operand::Integer(from)) => from as i16 == 0,
        _ => matches!(opcode, Opcode::Neg | Opcode::Abs | Opcode::Sub | Opcode::Min | Opcode::Max),
    };
    is_affected.then_some(())?;
    let extend = |source: &Operand| match *source {
        Operand::Integer(value) if ty.is_signed() => Operand::Integer((value as i16).into()),
        Operand::Integer(value) => Operand::Integer((value as u16).into()),
        _ => body.compute(op!(cvt.{ty.resized(32)}.{ty}), source.clone()).into(),
    };
    let sources: Vec<_> = operands[1..].iter().map(extend).collect();
    let result = body.compute(op!({ opcode }.{ ty.resized(32) }), sources);
    body.emit_when(*guard, op!(cvt.u16.u32), (operands[0].clone(), result));
    Some(())
}

fn unpack_by_shifting(Instruction { guard, operation, operands, .. }: &Instruction, body: &mut Body) -> Option<()> {
    let [Operand::Vector(halves), Operand::Register(source)] = &operands[..] else { return None };
    let [low, high] = &halves[..] else { return None };
    (*operation == op!(mov.b32)).then_some(())?;
    if let Some(low) = low.register() {
        body.emit_when(*guard, op!(cvt.u16.u32), (low, *source));
    }
    if let Some(high) = high.register() {
        let shifted = body.compute(op!(shr.u32), (*source, 16));
        body.emit_when(*guard, op!(cvt.u16.u32), (high, shifted));
    }
    Some(())
}

fn extend_after_loading(load: &Instruction, body: &mut Body) -> Option<()> {
    let target = load.result().filter(|target| load.operation == op!(ld.param.s8) && target.bits() == 16)?;
    body.push(Statement::from(Instruction { operation: op!(ld.param.b8), ..load.clone() }));
    body.emit_when(load.guard, op!(cvt.s16.s8), (target, target));
    Some(())
}

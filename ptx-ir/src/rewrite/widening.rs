//! Widening: 16-bit negations in 32 bits, because NVIDIA's assembler gets one value of them wrong.
//!
//! ```text
//!                                 cvt.s32.s16 %r0, %rs0;
//! neg.s16 %rs1, %rs0;       =>    neg.s32 %r1, %r0;
//!                                 cvt.u16.u32 %rs1, %r1;
//! ```
//!
//! ptxas 13.0 does `neg.s16` and `abs.s16` in a 32-bit register, and takes the result to have its sign extended
//! already. So for −32,768, a signed comparison or conversion that follows sees +32,768. It does the same to a
//! `sub.s16` from anything that it finds to be zero. An explicit truncation is compiled correctly.

use crate::{Body, Instruction, Opcode, Operand, Statement, op};

/// `body` with no 16-bit instruction that the assembler could take for a negation.
///
/// ```
/// let function = ptx_ir::Function::parse(
///     ".func f(.reg .b16 a, .reg .pred p) { @p abs.s16 a, a; sub.s16 a, 0, a; sub.s16 a, 7, a; }",
/// )?;
/// let widened = ptx_ir::rewrite::widen_negations(&function.body).to_string();
/// let wanted = [
///     "cvt.s32.s16 %r0, %rs0;", "abs.s32 %r1, %r0;", "@%p0 cvt.u16.u32 %rs0, %r1;",
///     "cvt.s32.s16 %r2, %rs0;", "sub.s32 %r3, 0, %r2;", "cvt.u16.u32 %rs0, %r3;",
///     "sub.s16 %rs0, 7, %rs0;",
/// ];
/// assert!(widened.lines().map(str::trim).eq(wanted), "{widened}");
/// # Ok::<_, ptx_ir::ParseError>(())
/// ```
pub fn widen_negations(body: &Body) -> Body {
    let mut widened = body.emptied();
    for statement in &body.statements {
        match statement {
            Statement::Instruction(it) if may_negate(it) => {
                let extend = |source: &Operand| match *source {
                    Operand::Integer(value) => Operand::Integer((value as i16).into()),
                    _ => widened.compute(op!(cvt.s32.s16), source.clone()).into(),
                };
                let sources: Vec<_> = it.operands[1..].iter().map(extend).collect();
                let result = widened.compute(op!({ it.opcode() }.s32), sources);
                widened.emit_when(it.guard, op!(cvt.u16.u32), (it.operands[0].clone(), result));
            }
            _ => widened.push(statement.clone()),
        }
    }
    widened
}

fn may_negate(instruction: &Instruction) -> bool {
    let has_16_bits = instruction.operation == op!({ instruction.opcode() }.s16);
    match (instruction.opcode(), instruction.operands.get(1)) {
        (Opcode::Sub, Some(&Operand::Integer(from))) => has_16_bits && from as i16 == 0,
        (Opcode::Neg | Opcode::Abs | Opcode::Sub, Some(_)) => has_16_bits,
        _ => false,
    }
}

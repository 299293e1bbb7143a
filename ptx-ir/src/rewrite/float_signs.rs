//! Naming the changes of a float's sign, which arithmetic then makes for nothing as it reads its operands.
//!
//! ```text
//! xor.b32 %r1, %r0, -2147483648;          neg.f32 %r1, %r0;
//! fma.rn.f32 %r2, %r1, %r0, %r3;    =>    fma.rn.f32 %r2, %r1, %r0, %r3;
//! ```
//!
//! LLVM works on the bits, since `neg` and `abs` need not keep those of a NaN. Arithmetic does not keep them either.

use std::collections::HashSet;

use crate::{Body, Instruction, Opcode, Operand, Reg, Statement, Type, op};

/// `body` with `neg` and `abs` wherever only arithmetic reads the result.
pub fn name_float_signs(body: &Body) -> Body {
    let others = body.instructions().filter(|it| !is_arithmetic(it));
    let (exact, mut named): (HashSet<Reg>, _) = (others.flat_map(Instruction::reads).collect(), body.emptied());
    for statement in &body.statements {
        let change = statement.instruction().filter(|it| it.result().is_some_and(|it| !exact.contains(&it)));
        named.push(change.and_then(as_float).map_or_else(|| statement.clone(), Statement::from));
    }
    named
}

fn is_arithmetic(instruction: &Instruction) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), Add | Sub | Mul | Fma | Div | Min | Max | Least | Greatest | Setp | Sqrt | Rcp | Ex2)
        && matches!(instruction.operation.ty(), Some(Type::F32 | Type::F64))
}

fn as_float(instruction: &Instruction) -> Option<Instruction> {
    let [_, Operand::Register(_), Operand::Integer(mask)] = instruction.operands[..] else { return None };
    let (opcode, ty) = match (instruction.opcode(), instruction.operation.ty()?) {
        (Opcode::Xor, Type::B32) if mask as i32 == i32::MIN => (Opcode::Neg, Type::F32),
        (Opcode::And, Type::B32) if mask as i32 == i32::MAX => (Opcode::Abs, Type::F32),
        (Opcode::Xor, Type::B64) if mask == i64::MIN => (Opcode::Neg, Type::F64),
        (Opcode::And, Type::B64) if mask == i64::MAX => (Opcode::Abs, Type::F64),
        _ => return None,
    };
    let operands = instruction.operands[..2].to_vec();
    Some(Instruction { operation: op!({ opcode }.{ ty }), operands, ..instruction.clone() })
}

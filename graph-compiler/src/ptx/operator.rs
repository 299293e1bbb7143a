//! Code for the operators of scalar expressions, which gives the bits of `term::evaluate`.
//!
//! Operands and results are in registers of their [`arithmetic`] type.

use ptx_ir::{Comparison as Test, Modifier, Opcode, Reg, Type as Ptx, op};

use super::code::{Code, Value, word_type};
use crate::abi::word;
use crate::term::{Binary, Comparison, Type, Unary};

/// The PTX type that `ty` is computed in: at least 32 bits wide.
pub(super) fn arithmetic(ty: Type) -> Ptx {
    let bits = 8 * ty.size().max(4) as u32;
    match ty {
        Type::Float { size: 8 } => Ptx::F64,
        Type::Float { .. } => Ptx::F32,
        _ if ty.is_signed() => Ptx::signed(bits),
        _ => Ptx::unsigned(bits),
    }
}

/// Any but a function or a part.
pub(super) fn unary(code: &mut Code, operator: Unary, from: Type, to: Type, value: Reg) -> Reg {
    let ty = arithmetic(from);
    let operation = match (operator, from) {
        (Unary::Cast, _) => return cast(code, from, to, value),
        (Unary::Not, Type::Bool) => return code.compute(op!(xor.b32), (value, 1)),
        (Unary::Not, _) => op!(not.{value.ty()}),
        (Unary::Negate, _) => op!(neg.{ty}),
        (Unary::Abs, _) => op!(abs.{ty}),
        (Unary::Sqrt, _) => op!(sqrt.rn.{ty}),
        (Unary::Function(_) | Unary::Part(_), _) => unreachable!("these are not one instruction"),
    };
    code.compute(operation, value)
}

fn cast(code: &mut Code, from: Type, to: Type, value: Reg) -> Reg {
    let (source, target) = (arithmetic(from), arithmetic(to));
    let rounding = match (source.is_float(), target.is_float()) {
        (true, true) if target == Ptx::F64 => None,
        (_, true) => Some(Modifier::Rn),
        (true, false) => Some(Modifier::Rzi),
        _ if source.bits() == target.bits() => return value,
        _ => None,
    };
    let mut result = code.compute(op!(cvt.{rounding}.{target}.{source}), value);
    if rounding == Some(Modifier::Rzi) {
        // The instruction saturates at 32 or 64 bits, and does not always make NaN zero.
        if to.size() < 4 {
            let bits = 8 * to.size() as u32 - u32::from(to.is_signed());
            result = code.compute(op!(min.{target}), (result, (1 << bits) - 1));
            result = code.compute(op!(max.{target}), (result, if to.is_signed() { -(1 << bits) } else { 0 }));
        }
        let is_nan = code.compute(op!(setp.nan.{source}), (value, value));
        result = code.compute(op!(selp.{result.ty()}), (0, result, is_nan));
    }
    result
}

/// Any but a function, a check or a join. An integer divisor is not zero.
pub(super) fn binary(code: &mut Code, operator: Binary, of: Type, [left, mut right]: [Reg; 2]) -> Reg {
    let (ty, untyped) = (arithmetic(of), left.ty());
    // An explicit rounding mode keeps the driver from contracting a product and a sum.
    let rounding = ty.is_float().then_some(Modifier::Rn);
    let operation = match operator {
        Binary::Compare(comparison) => {
            let holds = compare(code, comparison, of, [left, right]);
            return code.compute(op!(selp.b32), (1, 0, holds));
        }
        Binary::Divide if !ty.is_float() => return divide(code, Opcode::Div, ty, [left, right]),
        Binary::Remainder if !ty.is_float() => return divide(code, Opcode::Rem, ty, [left, right]),
        Binary::ShiftLeft | Binary::ShiftRight => {
            let amount = code.resize(right, 32);
            right = code.compute(op!(and.b32), (amount, 8 * of.size() - 1));
            if operator == Binary::ShiftLeft { op!(shl.{untyped}) } else { op!(shr.{ty}) }
        }
        Binary::Add => op!(add.{rounding}.{ty}),
        Binary::Subtract => op!(sub.{rounding}.{ty}),
        Binary::Multiply => op!(mul.{rounding.unwrap_or(Modifier::Lo)}.{ty}),
        Binary::Divide | Binary::Remainder => op!(div.rn.{ty}),
        Binary::Min => op!(min.{ty}),
        Binary::Max => op!(max.{ty}),
        Binary::And => op!(and.{untyped}),
        Binary::Or => op!(or.{untyped}),
        Binary::Xor => op!(xor.{untyped}),
        Binary::Function(_) | Binary::Check(..) | Binary::Join => unreachable!("these need their statement"),
    };
    code.compute(operation, (left, right))
}

fn divide(code: &mut Code, opcode: Opcode, ty: Ptx, [left, right]: [Reg; 2]) -> Reg {
    let result = code.compute(op!({opcode}.{ty}), (left, right));
    if ty.is_signed() {
        // PTX leaves the least value over -1 unspecified.
        let negates = code.compute(op!(setp.eq.{ty}), (right, -1));
        code.emit_if(negates, op!(mul.lo.{ty}), (result, left, if opcode == Opcode::Div { -1 } else { 0 }));
    }
    result
}

pub(super) fn compare(code: &mut Code, comparison: Comparison, of: Type, operands: [Reg; 2]) -> Reg {
    let ty = arithmetic(of);
    let test = match comparison {
        Comparison::Equal => Test::Eq,
        Comparison::Unequal if ty.is_float() => Test::Neu,
        Comparison::Unequal => Test::Ne,
        Comparison::Less => Test::Lt,
        Comparison::AtMost => Test::Le,
    };
    code.compute(op!(setp.{test}.{ty}), operands)
}

/// The value of `size` bytes that starts at `offset`, when `values`, each with its size, are laid end to end.
pub(super) fn bytes(code: &mut Code, values: &[(Value, u64)], offset: u64, size: u64) -> Value {
    let (mut sources, mut end) = (Vec::new(), 0);
    for (value, size) in values {
        for &register in value {
            sources.push((register, end..end + word(*size)));
            end += word(*size);
        }
    }
    let width = word(size);
    let gather = |start: u64| {
        let mut gathered = None;
        for (register, held) in sources.iter().filter(|(_, held)| held.start < start + width && start < held.end) {
            if *held == (start..start + width) {
                return *register;
            }
            let (from, to) = (held.start.max(start), held.end.min(start + width));
            let wide = code.resize(*register, 64);
            // Three shifts drop the bytes above the wanted ones, drop those below, and put the rest in place.
            let top = code.compute(op!(shl.b64), (wide, 64 - 8 * (to - held.start)));
            let bottom = code.compute(op!(shr.u64), (top, 64 - 8 * (to - from)));
            let placed = code.compute(op!(shl.b64), (bottom, 8 * (from - start)));
            gathered = Some(gathered.map_or(placed, |earlier: Reg| code.compute(op!(or.b64), (earlier, placed))));
        }
        code.resize(gathered.expect("a part lies within its whole"), word_type(width).bits())
    };
    (offset..offset + size).step_by(width as usize).map(gather).collect()
}

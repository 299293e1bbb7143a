//! What the instructions on floats compute, and the conversions.
//!
//! An approximate instruction gives the nearest value here, which a GPU's need not be.

use std::cmp::Ordering;

use ptx_ir::{Comparison, Modifier, Opcode, Operation, Type};

use super::integer::Integer;
use super::lanewise;
use crate::code::Compute;
use crate::float::{Format, Rounding, double, odd_sum};

pub(super) fn comparison(test: Comparison, ty: Type, flushes: bool) -> Option<Compute> {
    use Comparison::*;
    let format = Format::of(ty).filter(|format| format.bits == ty.bits())?;
    let [less, equal, greater, unordered] = [
        matches!(test, Ne | Lt | Le | Neu | Ltu | Leu | Num),
        matches!(test, Eq | Le | Ge | Equ | Leu | Geu | Num),
        matches!(test, Ne | Gt | Ge | Neu | Gtu | Geu | Num),
        matches!(test, Equ | Neu | Ltu | Leu | Gtu | Geu | Nan),
    ];
    Some(lanewise(move |[a, b, ..]| {
        let [a, b] = [a, b].map(|bits| format.value(format.flush(bits, flushes)));
        u64::from(match a.partial_cmp(&b) {
            Some(Ordering::Less) => less,
            Some(Ordering::Equal) => equal,
            Some(Ordering::Greater) => greater,
            None => unordered,
        })
    }))
}

pub(super) fn arithmetic(operation: &Operation) -> Option<Compute> {
    let (ty, opcode) = (operation.ty()?, operation.opcode);
    let (format, is_plain) = (Format::of(ty)?, operation.modifiers().all(|it| it == Modifier::Rn));
    let single = |bits: u64| f32::from_bits(bits as u32);
    let bits = |value: f32| if value.is_nan() { Format::F32.nan() } else { value.to_bits().into() };
    Some(match (opcode, ty) {
        (Opcode::Copysign, _) => lanewise(move |[a, b, ..]| a & format.sign() | b & format.nan()),
        (Opcode::Testp, _) => class(operation, format)?,
        (_, Type::F64) => return of_doubles(operation),
        (Opcode::Add, Type::F32) if is_plain => lanewise(move |[a, b, ..]| bits(single(a) + single(b))),
        (Opcode::Sub, Type::F32) if is_plain => lanewise(move |[a, b, ..]| bits(single(a) - single(b))),
        (Opcode::Mul, Type::F32) if is_plain => lanewise(move |[a, b, ..]| bits(single(a) * single(b))),
        (Opcode::Fma, Type::F32) if is_plain => {
            lanewise(move |[a, b, c, _]| bits(single(a).mul_add(single(b), single(c))))
        }
        _ => {
            let (exact, rounding) = (exact(operation)?, Rounding::of(operation));
            let (flushes, saturates) = (operation.has(Modifier::Ftz), operation.has(Modifier::Sat));
            let one = move |inputs: [u64; 4]| {
                let [a, b, c, _] = inputs.map(|bits| format.value(format.flush(bits, flushes)));
                let result = saturate(exact([a, b, c], rounding), saturates);
                format.round(
                    if flushes && format.is_tiny(result, rounding) { 0_f64.copysign(result) } else { result },
                    rounding,
                )
            };
            let is_pair = format.bits < ty.bits();
            lanewise(move |inputs| one(inputs) | if is_pair { one(inputs.map(|it| it >> 16)) << 16 } else { 0 })
        }
    })
}

/// An operation on floats narrower than `f64`, with a result that is precise enough to be rounded once more.
fn exact(operation: &Operation) -> Option<fn([f64; 3], Rounding) -> f64> {
    let keeps_nan = operation.has(Modifier::PropagateNan);
    Some(match operation.opcode {
        Opcode::Add => |[a, b, _], rounding| odd_sum(a, b, rounding),
        Opcode::Sub => |[a, b, _], rounding| odd_sum(a, -b, rounding),
        Opcode::Fma | Opcode::Mad => |[a, b, c], rounding| odd_sum(a * b, c, rounding),
        Opcode::Mul => |[a, b, _], _| a * b,
        Opcode::Div => |[a, b, _], _| a / b,
        Opcode::Min if keeps_nan => |[a, b, _], _| if a.is_nan() || b.is_nan() { f64::NAN } else { least(a, b) },
        Opcode::Max if keeps_nan => |[a, b, _], _| if a.is_nan() || b.is_nan() { f64::NAN } else { -least(-a, -b) },
        Opcode::Min => |[a, b, _], _| least(a, b),
        Opcode::Max => |[a, b, _], _| -least(-a, -b),
        Opcode::Neg => |[a, ..], _| -a,
        Opcode::Abs => |[a, ..], _| a.abs(),
        Opcode::Rcp => |[a, ..], _| 1.0 / a,
        Opcode::Sqrt => |[a, ..], _| a.sqrt(),
        Opcode::Rsqrt => |[a, ..], _| 1.0 / a.sqrt(),
        Opcode::Sin => |[a, ..], _| a.sin(),
        Opcode::Cos => |[a, ..], _| a.cos(),
        Opcode::Tanh => |[a, ..], _| a.tanh(),
        Opcode::Ex2 => |[a, ..], _| a.exp2(),
        Opcode::Lg2 => |[a, ..], _| a.log2(),
        _ => return None,
    })
}

/// The lesser, where -0 is less than 0, or the one that is not NaN.
fn least(a: f64, b: f64) -> f64 {
    if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_le() { a } else { b }
}

fn saturate(value: f64, saturates: bool) -> f64 {
    match saturates {
        false => value,
        true if value > 0.0 => value.min(1.0),
        true => 0.0,
    }
}

fn of_doubles(operation: &Operation) -> Option<Compute> {
    let real = f64::from_bits;
    Some(match operation.opcode {
        _ if Rounding::of(operation) != Rounding::Nearest || operation.has(Modifier::Ftz) => return None,
        Opcode::Add => lanewise(move |[a, b, ..]| double(real(a) + real(b), &[b, a])),
        Opcode::Sub => lanewise(move |[a, b, ..]| double(real(a) - real(b), &[b, a])),
        Opcode::Mul => lanewise(move |[a, b, ..]| double(real(a) * real(b), &[b, a])),
        Opcode::Div => lanewise(move |[a, b, ..]| double(real(a) / real(b), &[a, b])),
        Opcode::Fma | Opcode::Mad => {
            lanewise(move |[a, b, c, _]| double(real(a).mul_add(real(b), real(c)), &[b, c, a]))
        }
        Opcode::Min => lanewise(move |[a, b, ..]| double(least(real(a), real(b)), &[b, a])),
        Opcode::Max => lanewise(move |[a, b, ..]| double(-least(-real(a), -real(b)), &[b, a])),
        Opcode::Neg => lanewise(move |[a, ..]| double(-real(a), &[a])),
        Opcode::Abs => lanewise(move |[a, ..]| double(real(a).abs(), &[a])),
        Opcode::Rcp => lanewise(move |[a, ..]| double(1.0 / real(a), &[a])),
        Opcode::Sqrt => lanewise(move |[a, ..]| double(real(a).sqrt(), &[a])),
        Opcode::Rsqrt => lanewise(move |[a, ..]| double(1.0 / real(a).sqrt(), &[a])),
        _ => return None,
    })
}

fn class(operation: &Operation, format: Format) -> Option<Compute> {
    let holds: fn(f64, bool) -> bool = match operation.modifiers().next()? {
        Modifier::Finite => |value, _| value.is_finite(),
        Modifier::Infinite => |value, _| value.is_infinite(),
        Modifier::Number => |value, _| !value.is_nan(),
        Modifier::Notanumber => |value, _| value.is_nan(),
        // PTX counts zero as normal.
        Modifier::Normal => |value, is_subnormal| value.is_finite() && !is_subnormal,
        Modifier::Subnormal => |_, is_subnormal| is_subnormal,
        _ => return None,
    };
    Some(lanewise(move |[a, ..]| holds(format.value(a), format.is_subnormal(a)).into()))
}

pub(super) fn conversion(operation: &Operation) -> Option<Compute> {
    let (to, from, rounding) = (operation.types().next()?, operation.ty()?, Rounding::of(operation));
    let (target, source, saturates) = (Integer::of(to)?, Integer::of(from)?, operation.has(Modifier::Sat));
    let flushes = operation.has(Modifier::Ftz);
    let flush = move |format: Format, bits| format.flush(bits, flushes && format == Format::F32);
    Some(match (Format::of(to), Format::of(from)) {
        (None, None) if saturates => lanewise(move |[a, ..]| target.saturate(source.value(a))),
        (None, None) => lanewise(move |[a, ..]| target.extend(source.extend(a))),
        (None, Some(from)) => {
            let nan = if from == Format::F64 || target.bits == 64 { target.extend(1 << (target.bits - 1)) } else { 0 };
            lanewise(move |[a, ..]| match from.value(flush(from, a)) {
                value if value.is_nan() => nan,
                value => target.saturate(rounding.to_integer(value) as i128),
            })
        }
        (Some(Format::F64), None) if rounding != Rounding::Nearest && source.bits == 64 => return None,
        (Some(to), None) => lanewise(move |[a, ..]| {
            let value = source.value(a);
            let [high, low] = [((value >> 32) as i64 as f64) * (1_u64 << 32) as f64, (value as u32).into()];
            let value = if to == Format::F64 { high + low } else { odd_sum(high, low, Rounding::Nearest) };
            to.round(saturate(value, saturates), rounding)
        }),
        (Some(format), Some(from)) => {
            let integral =
                [Modifier::Rni, Modifier::Rzi, Modifier::Rmi, Modifier::Rpi].iter().any(|&it| operation.has(it));
            let keeps_payload = format == Format::F64 || from == Format::F64;
            let one = move |bits| match saturate(from.value(flush(from, bits)), saturates) {
                value if value.is_nan() && keeps_payload => from.carry_nan(bits, format),
                value if value.is_nan() && (from, format) == (Format::BF16, Format::F32) => (bits & 0xffff) << 16,
                value => {
                    flush(format, format.round(if integral { rounding.to_integer(value) } else { value }, rounding))
                }
            };
            let is_pair = format.bits < to.bits();
            lanewise(move |[a, b, ..]| if is_pair { one(a) << 16 | one(b) } else { one(a) })
        }
    })
}

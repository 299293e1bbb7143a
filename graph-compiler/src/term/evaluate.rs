//! What terms mean. `ptx::term` generates code that gives the same bits.

use std::cmp::Ordering;

use super::{Binary, Bits, Comparison, Form, Slot, Term, Type, Unary};
use crate::{Breach, Rule};

/// Where a term finds its params and its memory.
pub trait Inputs {
    fn param(&self, slot: Slot) -> Bits;
    fn load(&self, slot: Slot, index: u64, size: usize) -> Bits;
}

impl Term {
    pub fn evaluate(&self, inputs: &impl Inputs) -> Result<Bits, Breach> {
        let word = match &*self.form {
            Form::Constant(bits) => return Ok(bits.clone()),
            Form::Param(slot) => return Ok(inputs.param(*slot)),
            Form::Load(slot, index) => return Ok(inputs.load(*slot, index.word(inputs)?, self.ty.size())),
            Form::Select(condition, a, b) => return if condition.word(inputs)? != 0 { a } else { b }.evaluate(inputs),
            Form::Unary(Unary::Part(offset), a) => return Ok(a.evaluate(inputs)?.part(*offset, self.ty.size())),
            Form::Binary(Binary::Join, a, b) => return Ok(a.evaluate(inputs)?.join(&b.evaluate(inputs)?)),
            Form::Unary(operator, a) => unary(*operator, a.ty, self.ty, a.word(inputs)?),
            Form::Binary(operator, a, b) => binary(*operator, a.ty, a.word(inputs)?, b.word(inputs)?)?,
        };
        Ok(Bits::from_word(word, self.ty.size()))
    }

    /// The bits of a number or a `bool`, extended with zeros.
    #[inline]
    pub fn word(&self, inputs: &impl Inputs) -> Result<u64, Breach> {
        self.as_word().map_or_else(|| self.evaluate(inputs).map(|bits| bits.word()), Ok)
    }
}

/// The result's bits above its size are unspecified, here and in [`binary`].
pub(super) fn unary(operator: Unary, from: Type, to: Type, word: u64) -> u64 {
    match (operator, from) {
        (Unary::Cast, _) => cast(from, to, word),
        (Unary::Function(function), _) => function.evaluate(&[word]),
        (Unary::Part(_), _) => unreachable!("a part is taken of bytes, not of a word"),
        (Unary::Not, Type::Bool) => word ^ 1,
        (Unary::Not, _) => !word,
        (Unary::Negate, Type::Float { size }) => word ^ 1 << (8 * size - 1),
        (Unary::Abs, Type::Float { size }) => word & !(1 << (8 * size - 1)),
        (Unary::Negate, _) => word.wrapping_neg(),
        (Unary::Abs, _) => integer(from, word).unsigned_abs() as u64,
        (Unary::Sqrt, _) => from_float(from, float(from, word).sqrt()),
    }
}

pub(super) fn binary(operator: Binary, ty: Type, left: u64, right: u64) -> Result<u64, Breach> {
    let holds = |comparison| {
        let order = match ty {
            Type::Float { .. } => float(ty, left).partial_cmp(&float(ty, right)),
            _ => Some(integer(ty, left).cmp(&integer(ty, right))),
        };
        match comparison {
            Comparison::Equal => order == Some(Ordering::Equal),
            Comparison::Unequal => order != Some(Ordering::Equal),
            Comparison::Less => order == Some(Ordering::Less),
            Comparison::AtMost => order.is_some_and(Ordering::is_le),
        }
    };
    match (operator, ty) {
        (Binary::Function(function), _) => Ok(function.evaluate(&[left, right])),
        (Binary::Compare(comparison), _) => Ok(holds(comparison).into()),
        (Binary::Check(comparison, rule), _) => holds(comparison).then_some(left).ok_or(Breach(rule, [left, right])),
        (_, Type::Float { .. }) => Ok(from_float(ty, float_binary(operator, float(ty, left), float(ty, right)))),
        _ => integer_binary(operator, ty, integer(ty, left), integer(ty, right)).map(|result| result as u64),
    }
}

// An `f64` has over twice the precision of an `f32`, so rounding these results again gives the `f32` operation's.
fn float_binary(operator: Binary, a: f64, b: f64) -> f64 {
    match operator {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::Min | Binary::Max if a.is_nan() => b,
        Binary::Min | Binary::Max if b.is_nan() => a,
        Binary::Min => std::cmp::min_by(a, b, f64::total_cmp),
        Binary::Max => std::cmp::max_by(a, b, f64::total_cmp),
        _ => unreachable!("`Expr` has no {operator:?} for floats"),
    }
}

fn integer_binary(operator: Binary, ty: Type, a: i128, b: i128) -> Result<i128, Breach> {
    let shift = b as u32 % (8 * ty.size() as u32);
    Ok(match operator {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a.wrapping_mul(b),
        Binary::Divide => a.checked_div(b).ok_or(Breach(Rule::Division, [0; 2]))?,
        Binary::Remainder => a.checked_rem(b).ok_or(Breach(Rule::Division, [0; 2]))?,
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << shift,
        Binary::ShiftRight => a >> shift,
        Binary::Function(_) | Binary::Compare(_) | Binary::Check(..) | Binary::Join => {
            unreachable!("these serve all types at once")
        }
    })
}

fn cast(from: Type, to: Type, word: u64) -> u64 {
    match (from, to) {
        (Type::Float { .. }, Type::Float { .. }) => from_float(to, float(from, word)),
        (Type::Float { .. }, _) => {
            let bits = 8 * to.size() as u32 - u32::from(to.is_signed());
            let lowest = if to.is_signed() { -(1 << bits) } else { 0 };
            (float(from, word) as i128).clamp(lowest, (1 << bits) - 1) as u64
        }
        (_, Type::Float { size: 4 }) => (integer(from, word) as f32).to_bits().into(),
        (_, Type::Float { .. }) => (integer(from, word) as f64).to_bits(),
        _ => integer(from, word) as u64,
    }
}

pub(super) fn integer(ty: Type, word: u64) -> i128 {
    let unused = 64 - 8 * ty.size() as u32;
    if ty.is_signed() { ((word << unused) as i64 >> unused).into() } else { (word << unused >> unused).into() }
}

fn float(ty: Type, word: u64) -> f64 {
    if ty.size() == 4 { f32::from_bits(word as u32).into() } else { f64::from_bits(word) }
}

fn from_float(ty: Type, value: f64) -> u64 {
    if ty.size() == 4 { (value as f32).to_bits().into() } else { value.to_bits() }
}

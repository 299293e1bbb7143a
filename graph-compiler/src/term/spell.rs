//! Terms as text, for people.

use super::evaluate::integer;
use super::{Binary, Comparison, Form, Slot, Term, Type, Unary};

/// How much of a term is written out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// Much as its author wrote it. A comparison always has its lesser side first.
    Plain,
    /// With its casts, its checks, the names of its params, and the bytes of any constant.
    Complete,
}

impl Term {
    pub fn spell(&self, spelling: Spelling, name: &dyn Fn(Slot) -> String) -> String {
        let (whole, is_complete) = (|term: &Term| term.spell(spelling, name), spelling == Spelling::Complete);
        let part = |term: &Term| match &*term.form {
            Form::Binary(Binary::Min | Binary::Max | Binary::Function(_), ..) => whole(term),
            Form::Binary(Binary::Check(..), ..) if is_complete => whole(term),
            Form::Unary(Unary::Cast, _) if is_complete => format!("({})", whole(term)),
            Form::Binary(..) | Form::Select(..) => format!("({})", whole(term)),
            _ => whole(term),
        };
        match &*self.form {
            Form::Constant(bits) if is_complete && matches!(self.ty, Type::Opaque { .. }) => {
                match bits.iter().all(|&it| it == 0) {
                    true => "zeros".to_owned(),
                    false => format!("bytes {:02x?}", &bits[..]),
                }
            }
            Form::Constant(_) => self.as_word().map_or("…".to_owned(), |word| literal(self.ty, word)),
            Form::Param(slot) => {
                if is_complete {
                    name(*slot)
                } else {
                    "param".to_owned()
                }
            }
            Form::Load(slot, index) if index.as_word() == Some(0) => name(*slot),
            Form::Load(slot, index) => format!("{}[{}]", name(*slot), whole(index)),
            Form::Unary(Unary::Cast, a) if is_complete => format!("{} as {}", part(a), self.ty),
            Form::Binary(operator @ Binary::Check(..), a, b) if is_complete => {
                format!("checked({} {} {})", part(a), symbol(*operator), part(b))
            }
            Form::Unary(Unary::Cast, a) | Form::Binary(Binary::Check(..), a, _) => part(a),
            Form::Unary(Unary::Part(offset), a) => format!("{}.bytes[{offset}..{}]", part(a), offset + self.ty.size()),
            Form::Unary(Unary::Negate, a) => format!("-{}", part(a)),
            Form::Unary(Unary::Not, a) => format!("!{}", part(a)),
            Form::Unary(Unary::Abs, a) => format!("abs({})", whole(a)),
            Form::Unary(Unary::Function(function), a) => format!("{}({})", function.kernel.name, whole(a)),
            Form::Unary(Unary::Sqrt, a) => format!("sqrt({})", whole(a)),
            Form::Binary(operator @ (Binary::Min | Binary::Max | Binary::Function(_)), a, b) => {
                format!("{}({}, {})", symbol(*operator), whole(a), whole(b))
            }
            Form::Binary(operator, a, b) => format!("{} {} {}", part(a), symbol(*operator), part(b)),
            Form::Select(a, b, c) if self.ty == Type::Bool && c.as_word() == Some(0) => {
                format!("{} && {}", part(a), part(b))
            }
            Form::Select(a, b, c) if self.ty == Type::Bool && b.as_word() == Some(1) => {
                format!("{} || {}", part(a), part(c))
            }
            Form::Select(a, b, c) => format!("if {} {{ {} }} else {{ {} }}", whole(a), whole(b), whole(c)),
        }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Bool => f.write_str("bool"),
            Self::Integer { signed, size } => write!(f, "{}{}", if signed { 'i' } else { 'u' }, 8 * size),
            Self::Float { size } => write!(f, "f{}", 8 * size),
            Self::Opaque { size } => write!(f, "[u8; {size}]"),
        }
    }
}

fn literal(ty: Type, word: u64) -> String {
    match ty {
        Type::Bool => (word != 0).to_string(),
        Type::Integer { .. } => integer(ty, word).to_string(),
        Type::Float { size: 4 } => format!("{:?}", f32::from_bits(word as u32)),
        Type::Float { .. } => format!("{:?}", f64::from_bits(word)),
        Type::Opaque { .. } => "…".to_owned(),
    }
}

fn symbol(operator: Binary) -> &'static str {
    match operator {
        Binary::Add => "+",
        Binary::Subtract => "-",
        Binary::Multiply => "*",
        Binary::Divide => "/",
        Binary::Remainder => "%",
        Binary::Min => "min",
        Binary::Max => "max",
        Binary::Function(function) => function.kernel.name,
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        Binary::Join => "++",
        Binary::ShiftLeft => "<<",
        Binary::ShiftRight => ">>",
        Binary::Compare(comparison) | Binary::Check(comparison, _) => match comparison {
            Comparison::Equal => "==",
            Comparison::Unequal => "!=",
            Comparison::Less => "<",
            Comparison::AtMost => "<=",
        },
    }
}

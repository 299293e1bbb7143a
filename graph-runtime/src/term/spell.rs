//! Terms as text, for people.

use super::evaluate::integer;
use super::{Binary, Comparison, Form, Slot, Term, Type, Unary};

impl Term {
    /// Much as it was written. A comparison always has its lesser side first.
    pub fn spell<'a>(&self, name: &impl Fn(&Slot) -> &'a str) -> String {
        let part = |term: &Term| match &*term.form {
            Form::Binary(Binary::Min | Binary::Max | Binary::Function(_), ..) => term.spell(name),
            Form::Binary(..) | Form::Select(..) => format!("({})", term.spell(name)),
            _ => term.spell(name),
        };
        match &*self.form {
            Form::Constant(_) => self.as_word().map_or("…".to_owned(), |word| literal(self.ty, word)),
            Form::Param(_) => "param".to_owned(),
            Form::Load(slot, index) if index.as_word() == Some(0) => name(slot).to_owned(),
            Form::Load(slot, index) => format!("{}[{}]", name(slot), index.spell(name)),
            Form::Unary(Unary::Cast, a) | Form::Binary(Binary::Check(..), a, _) => part(a),
            Form::Unary(Unary::Negate, a) => format!("-{}", part(a)),
            Form::Unary(Unary::Not, a) => format!("!{}", part(a)),
            Form::Unary(Unary::Abs, a) => format!("abs({})", a.spell(name)),
            Form::Unary(Unary::Function(function), a) => format!("{function:?}({})", a.spell(name)),
            Form::Unary(Unary::Sqrt, a) => format!("sqrt({})", a.spell(name)),
            Form::Binary(operator @ (Binary::Min | Binary::Max | Binary::Function(_)), a, b) => {
                format!("{}({}, {})", symbol(*operator), a.spell(name), b.spell(name))
            }
            Form::Binary(operator, a, b) => format!("{} {} {}", part(a), symbol(*operator), part(b)),
            Form::Select(a, b, c) if self.ty == Type::Bool && c.as_word() == Some(0) => {
                format!("{} && {}", part(a), part(b))
            }
            Form::Select(a, b, c) if self.ty == Type::Bool && b.as_word() == Some(1) => {
                format!("{} || {}", part(a), part(c))
            }
            Form::Select(a, b, c) => {
                format!("if {} {{ {} }} else {{ {} }}", a.spell(name), b.spell(name), c.spell(name))
            }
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
        Binary::Function(function) => function.0.name,
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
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

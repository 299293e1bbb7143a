//! Code for scalar expressions, which gives the bits of `term::evaluate`.

use smallvec::smallvec;

use super::code::{Reg, Value, emit};
use super::{Argument, Emitter};
use crate::Rule;
use crate::plan::Home;
use crate::term::{Binary, Comparison, Form, Function, Term, Type, Unary};

/// The PTX type that `ty` is computed in: at least 32 bits wide.
fn arithmetic(ty: Type) -> String {
    let letter = match ty {
        Type::Float { .. } => 'f',
        _ if ty.is_signed() => 's',
        _ => 'u',
    };
    format!("{letter}{}", 8 * ty.size().max(4))
}

fn width(ty: Type) -> u64 {
    ty.size().max(4) as u64
}

impl Emitter<'_> {
    /// The registers may be those of a uniform scalar, which a later step can change.
    pub(super) fn term(&mut self, term: &Term) -> Value {
        if !term.reads_memory() && !term.can_fail() {
            return self.own_argument(Argument::Value(term.clone()));
        }
        if let Some(value) = self.evaluated.as_ref().and_then(|evaluated| evaluated.get(term)) {
            return value.clone();
        }
        let value = self.evaluate(term);
        self.evaluated.iter_mut().for_each(|evaluated| _ = evaluated.insert(term.clone(), value.clone()));
        value
    }

    fn evaluate(&mut self, term: &Term) -> Value {
        let result = match &*term.form {
            Form::Constant(_) | Form::Param(_) => unreachable!("the host evaluates these"),
            Form::Load(slot, index) if self.slots.home(*slot) == Home::Uniform => {
                if index.can_fail() {
                    self.term(index);
                }
                return self.uniform(*slot);
            }
            Form::Load(slot, index) => {
                let place = self.element(*slot, index);
                return self.load(place, term.ty.size() as u64);
            }
            Form::Select(condition, then, otherwise) => return self.select(condition, [then, otherwise]),
            Form::Unary(operator, operand) => {
                let value = self.number(operand);
                self.unary(*operator, operand.ty, term.ty, value)
            }
            Form::Binary(operator, left, right) => {
                let operands = [self.number(left), self.number(right)];
                self.binary(*operator, left.ty, operands)
            }
        };
        smallvec![self.code.resize(result, 8 * term.ty.size().max(2) as u64)]
    }

    /// A number or a `bool`, extended to its arithmetic type.
    pub(super) fn number(&mut self, term: &Term) -> Reg {
        let (value, ty) = (self.term(term)[0], arithmetic(term.ty));
        match term.ty.size() {
            size @ (1 | 2) => self.code.compute(4, format_args!("cvt.{ty}.{}{}", &ty[..1], 8 * size), value),
            _ => value,
        }
    }

    pub(super) fn predicate(&mut self, term: &Term) -> Reg {
        let value = self.number(term);
        self.code.test("ne.u32", value, 0)
    }

    /// A length or a position that is at most `most`: in 32 bits where that is enough.
    pub(super) fn length(&mut self, term: &Term, most: u64) -> Reg {
        let narrow = most < 1 << 31;
        match term.as_word() {
            Some(len) => {
                self.argument(Argument::Value(Term::integer(if narrow { Type::U32 } else { Type::SIZE }, len)))
            }
            None => {
                let value = self.number(term);
                self.code.resize(value, if narrow { 32 } else { 64 })
            }
        }
    }

    fn select(&mut self, condition: &Term, sides: [&Term; 2]) -> Value {
        let holds = self.predicate(condition);
        let result = self.code.value(sides[0].ty.size() as u64);
        if !sides.iter().any(|side| side.can_fail()) {
            let [then, otherwise] = sides.map(|side| self.term(side));
            for ((result, then), otherwise) in result.iter().zip(then).zip(otherwise) {
                emit!(self, "selp.b{} {result}, {then}, {otherwise}, {holds}", result.bits());
            }
            return result;
        }
        // What one side evaluates is of no use on another path.
        let ([second, end], evaluated) = ([self.code.label(), self.code.label()], self.evaluated.take());
        emit!(self, "@!{holds} bra {second}");
        for (side, next) in sides.into_iter().zip([second, end]) {
            let value = self.term(side);
            self.code.copy(&result, &value);
            emit!(self, "bra {end}");
            self.code.mark(next);
        }
        self.evaluated = evaluated;
        result
    }

    fn unary(&mut self, operator: Unary, from: Type, to: Type, value: Reg) -> Reg {
        let (ty, size) = (arithmetic(from), width(from));
        let operation = match (operator, from) {
            (Unary::Cast, _) => return self.cast(from, to, value),
            (Unary::Function(function), _) => return self.apply(function, &[value]),
            (Unary::Not, Type::Bool) => return self.code.compute(4, "xor.b32", format_args!("{value}, 1")),
            (Unary::Not, _) => format!("not.b{}", 8 * size),
            (Unary::Negate, _) => format!("neg.{ty}"),
            (Unary::Abs, _) => format!("abs.{ty}"),
            (Unary::Sqrt, _) => format!("sqrt.rn.{ty}"),
        };
        self.code.compute(size, operation, value)
    }

    fn apply(&mut self, function: Function, operands: &[Reg]) -> Reg {
        let result = self.code.reg(operands[0].bits() / 8);
        let parameters = operands.iter().chain([&result]).map(|&word| Value::from_elem(word, 1).into());
        self.paste(&crate::image::of_function(function), &parameters.enumerate().collect());
        result
    }

    fn cast(&mut self, from: Type, to: Type, value: Reg) -> Reg {
        let (source, target, size) = (arithmetic(from), arithmetic(to), width(to));
        let rounding = match (from, to) {
            (Type::Float { .. }, Type::Float { size: 8 }) => "",
            (_, Type::Float { .. }) => ".rn",
            (Type::Float { .. }, _) => ".rzi",
            _ if width(from) == size => return value,
            _ => "",
        };
        let mut result = self.code.compute(size, format_args!("cvt{rounding}.{target}.{source}"), value);
        if rounding == ".rzi" {
            // The instruction saturates at 32 or 64 bits, and does not always make NaN zero.
            if to.size() < 4 {
                let bits = 8 * to.size() as u32 - u32::from(to.is_signed());
                result =
                    self.code.compute(4, format_args!("min.{target}"), format_args!("{result}, {}", (1 << bits) - 1));
                let lowest = if to.is_signed() { -(1 << bits) } else { 0 };
                result = self.code.compute(4, format_args!("max.{target}"), format_args!("{result}, {lowest}"));
            }
            let is_nan = self.code.test(format_args!("nan.{source}"), value, value);
            result = self.code.compute(size, format_args!("selp.b{}", 8 * size), format_args!("0, {result}, {is_nan}"));
        }
        result
    }

    fn binary(&mut self, operator: Binary, of: Type, [left, mut right]: [Reg; 2]) -> Reg {
        let (ty, size) = (arithmetic(of), width(of));
        let float = matches!(of, Type::Float { .. });
        let operation = match operator {
            Binary::Compare(comparison) => {
                let holds = self.compare(comparison, of, [left, right]);
                return self.code.compute(4, "selp.b32", format_args!("1, 0, {holds}"));
            }
            Binary::Check(comparison, rule) => {
                let holds = self.compare(comparison, of, [left, right]);
                self.require(holds, rule, Some([left, right]));
                return left;
            }
            Binary::Function(function) => return self.apply(function, &[left, right]),
            Binary::Divide | Binary::Remainder if !float => return self.divide(operator, of, [left, right]),
            Binary::ShiftLeft | Binary::ShiftRight => {
                let amount = self.code.resize(right, 32);
                right = self.code.compute(4, "and.b32", format_args!("{amount}, {}", 8 * of.size() - 1));
                if operator == Binary::ShiftLeft { format!("shl.b{}", 8 * size) } else { format!("shr.{ty}") }
            }
            // An explicit rounding mode keeps the driver from contracting a product and a sum.
            Binary::Add => format!("add{}.{ty}", if float { ".rn" } else { "" }),
            Binary::Subtract => format!("sub{}.{ty}", if float { ".rn" } else { "" }),
            Binary::Multiply => format!("mul{}.{ty}", if float { ".rn" } else { ".lo" }),
            Binary::Divide | Binary::Remainder => format!("div.rn.{ty}"),
            Binary::Min => format!("min.{ty}"),
            Binary::Max => format!("max.{ty}"),
            Binary::And => format!("and.b{}", 8 * size),
            Binary::Or => format!("or.b{}", 8 * size),
            Binary::Xor => format!("xor.b{}", 8 * size),
        };
        self.code.compute(size, operation, format_args!("{left}, {right}"))
    }

    fn divide(&mut self, operator: Binary, of: Type, [left, right]: [Reg; 2]) -> Reg {
        let (ty, size) = (arithmetic(of), width(of));
        let divides = self.code.test(format_args!("ne.{ty}"), right, 0);
        self.require(divides, Rule::Division, None);
        let name = if operator == Binary::Divide { "div" } else { "rem" };
        let result = self.code.compute(size, format_args!("{name}.{ty}"), format_args!("{left}, {right}"));
        if of.is_signed() {
            // PTX leaves the least value over -1 unspecified.
            let negates = self.code.test(format_args!("eq.{ty}"), right, -1);
            emit!(self, "@{negates} mul.lo.{ty} {result}, {left}, {}", if operator == Binary::Divide { -1 } else { 0 });
        }
        result
    }

    fn compare(&mut self, comparison: Comparison, of: Type, [left, right]: [Reg; 2]) -> Reg {
        let name = match comparison {
            Comparison::Equal => "eq",
            Comparison::Unequal if matches!(of, Type::Float { .. }) => "neu",
            Comparison::Unequal => "ne",
            Comparison::Less => "lt",
            Comparison::AtMost => "le",
        };
        self.code.test(format_args!("{name}.{}", arithmetic(of)), left, right)
    }
}

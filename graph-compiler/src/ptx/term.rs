//! Code for scalar expressions, and for the addresses that depend on them.

use ptx_ir::Comparison::Ne;
use ptx_ir::{Reg, op};
use smallvec::smallvec;

use super::arguments::Argument;
use super::code::{Value, word_type};
use super::context::Context;
use super::failure;
use super::inline::Invocation;
use super::operator::{self, arithmetic};
use super::place::{Place, aligned};
use crate::Rule;
use crate::Site;
use crate::abi::{ALIGNMENT, Cause, word};
use crate::graph::View;
use crate::hash::HashMap;
use crate::plan::Home;
use crate::term::{Binary, Comparison, Form, Function, Slot, Term, Type, Unary};

/// Evaluates terms at one point of a kernel, each only once. Nothing may be written or branched around while it lives.
pub(super) struct Evaluator<'c, 'a> {
    pub cx: &'c mut Context<'a>,
    /// The statement that a failure is reported for. The planner's own terms cannot fail, and have none.
    pub site: Option<Site>,
    evaluated: HashMap<Term, Value>,
    /// The terms that have been given their values.
    assumed: Vec<(Term, Value)>,
}

impl<'c, 'a> Evaluator<'c, 'a> {
    pub fn new(cx: &'c mut Context<'a>, site: Option<Site>) -> Self {
        Self { cx, site, evaluated: HashMap::default(), assumed: Vec::new() }
    }

    /// Takes `term` to have this value.
    pub fn assume(&mut self, term: Term, value: Value) {
        self.evaluated.insert(term.clone(), value.clone());
        self.assumed.push((term, value));
    }

    /// The registers may be those of a uniform scalar, which a later step can change.
    pub fn value(&mut self, term: &Term) -> Value {
        if term.is_argument() {
            return self.cx.code.own_argument(Argument::Value(term.clone()));
        }
        self.evaluated.get(term).cloned().unwrap_or_else(|| {
            let value = self.evaluate(term);
            self.evaluated.insert(term.clone(), value.clone());
            value
        })
    }

    /// A number or a `bool`, extended to its arithmetic type.
    pub fn number(&mut self, term: &Term) -> Reg {
        let (value, ty) = (self.value(term)[0], arithmetic(term.ty));
        match term.ty.size() as u32 {
            size @ (1 | 2) => self.cx.code.compute(op!(cvt.{ty}.{ty.resized(8 * size)}), value),
            _ => value,
        }
    }

    pub fn predicate(&mut self, term: &Term) -> Reg {
        let value = self.number(term);
        self.cx.code.test(value, Ne, 0)
    }

    /// A length or a position that is at most `most`: in 32 bits where that is enough.
    pub fn length(&mut self, term: &Term, most: u64) -> Reg {
        let ty = if most < 1 << 31 { Type::U32 } else { Type::SIZE };
        match term.as_word() {
            Some(len) => self.cx.code.argument(Argument::Value(Term::integer(ty, len))),
            None => {
                let value = self.number(term);
                self.cx.code.resize(value, 8 * ty.size() as u32)
            }
        }
    }

    /// Where one element of a slot in memory is.
    pub fn element(&mut self, slot: Slot, index: &Term) -> Place {
        let (start, info) = (self.cx.storage.buffer(&mut self.cx.code, slot), self.cx.storage.slots.info(slot));
        if index.as_word() == Some(0) {
            return start;
        }
        // The text depends on a fixed position only through its alignment.
        let size = info.ty.size() as u64;
        let step = aligned(16, index.alignment().wrapping_mul(size)).max(word(size));
        let index = self.length(index, info.len);
        Place { alignment: aligned(ALIGNMENT, step), ..start.advance(&mut self.cx.code, index, size) }
    }

    /// Where `view` starts: in the block's copy, if it has fetched one.
    pub fn view(&mut self, view: &View) -> Place {
        let staged = self.cx.storage.staged.iter().find(|staged| staged.0 == view).map(|staged| staged.1);
        staged.unwrap_or_else(|| self.element(view.slot, &view.start))
    }

    fn evaluate(&mut self, term: &Term) -> Value {
        let result = match &*term.form {
            Form::Constant(_) | Form::Param(_) => unreachable!("the host evaluates these"),
            Form::Load(slot, index) if self.cx.storage.slots.home(*slot) == Home::Uniform => {
                if index.can_fail() {
                    self.value(index);
                }
                return self.cx.storage.uniform(&mut self.cx.code, *slot);
            }
            Form::Load(slot, index) => {
                return self.element(*slot, index).load(&mut self.cx.code, term.ty.size() as u64);
            }
            Form::Select(condition, then, otherwise) => return self.select(condition, [then, otherwise]),
            Form::Unary(Unary::Part(offset), whole) => return self.bytes(&[whole], *offset as u64, term.ty),
            Form::Binary(Binary::Join, left, right) => return self.bytes(&[left, right], 0, term.ty),
            Form::Unary(operator, operand) => match (*operator, self.number(operand)) {
                (Unary::Function(function), value) => self.apply(function, &[value]),
                (operator, value) => operator::unary(&mut self.cx.code, operator, operand.ty, term.ty, value),
            },
            // The driver would call a function for it.
            Form::Binary(operator @ (Binary::Divide | Binary::Remainder), left, right)
                if let Some(divisor @ 1..) = right.as_word().filter(|_| right.ty == Type::SIZE) =>
            {
                match (operator, self.operand(left)) {
                    (Binary::Divide, dividend) => self.cx.code.quotient(dividend, divisor),
                    (_, dividend) => self.cx.code.remainder(dividend, divisor),
                }
            }
            Form::Binary(Binary::Check(Comparison::AtMost, _), left, right)
                if left.ty == Type::SIZE && (left.as_word() == Some(0) || left == right) =>
            {
                self.number(right);
                self.operand(left)
            }
            Form::Binary(operator, left, right) => {
                let operands = [self.operand(left), self.operand(right)];
                self.binary(*operator, left.ty, operands)
            }
        };
        smallvec![self.cx.code.resize(result, word_type(term.ty.size() as u64).bits())]
    }

    /// A size that is zero stands in the text. Most of the work with it then folds away.
    fn operand(&mut self, term: &Term) -> Reg {
        match term.as_word().filter(|&size| term.ty == Type::SIZE && size == 0) {
            Some(size) => self.cx.code.copy(arithmetic(term.ty), size),
            None => self.number(term),
        }
    }

    fn bytes(&mut self, terms: &[&Term], offset: u64, ty: Type) -> Value {
        let values: Vec<_> = terms.iter().map(|term| (self.value(term), term.ty.size() as u64)).collect();
        operator::bytes(&mut self.cx.code, &values, offset, ty.size() as u64)
    }

    fn binary(&mut self, operator: Binary, of: Type, operands: [Reg; 2]) -> Reg {
        match operator {
            Binary::Function(function) => return self.apply(function, &operands),
            Binary::Check(comparison, rule) => {
                let holds = operator::compare(&mut self.cx.code, comparison, of, operands);
                self.require(holds, rule, Some(operands));
                return operands[0];
            }
            Binary::Divide | Binary::Remainder if !arithmetic(of).is_float() => {
                let divides = self.cx.code.test(operands[1], Ne, 0);
                self.require(divides, Rule::Division, None);
            }
            _ => {}
        }
        operator::binary(&mut self.cx.code, operator, of, operands)
    }

    fn statement(&self) -> Site {
        self.site.expect("a term that can fail belongs to a statement")
    }

    fn require(&mut self, holds: Reg, rule: Rule, compared: Option<[Reg; 2]>) {
        let site = self.statement();
        failure::require(&mut self.cx.code, holds, site, Cause::Broke(rule), compared);
    }

    fn apply(&mut self, function: Function, operands: &[Reg]) -> Reg {
        let result = self.cx.code.register(operands[0].ty());
        let values = operands.iter().chain([&result]).map(|&word| smallvec![word]);
        let invocation = Invocation::of_values(function.kernel.body.clone(), self.statement(), values);
        self.cx.inliner.run(&mut self.cx.code, &invocation, None);
        result
    }

    fn select(&mut self, condition: &Term, sides: [&Term; 2]) -> Value {
        let holds = self.predicate(condition);
        if !sides.iter().any(|side| side.can_fail()) {
            let [then, otherwise] = sides.map(|side| self.value(side));
            let choose =
                |(then, otherwise): (Reg, _)| self.cx.code.compute(op!(selp.{then.ty()}), (then, otherwise, holds));
            return then.into_iter().zip(otherwise).map(choose).collect();
        }
        let code = &mut self.cx.code;
        let (result, second, end) = (code.value(sides[0].ty.size() as u64), code.skip_if(!holds), code.label());
        for (side, next) in sides.into_iter().zip([second, end]) {
            // What one side evaluates is of no use on another path.
            let mut apart = Evaluator::new(self.cx, self.site);
            self.assumed.iter().for_each(|(term, value)| apart.assume(term.clone(), value.clone()));
            let value = apart.value(side);
            self.cx.code.assign_all(&result, &value);
            self.cx.code.jump(end);
            self.cx.code.mark(next);
        }
        result
    }
}

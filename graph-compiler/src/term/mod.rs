//! Scalar expressions, untyped: the one language of conditions, assignments, arguments, extents and bounds.
//!
//! The constructors fold constants, so a term that can be known when the graph is built is a constant.

mod evaluate;
mod function;
mod linear;
mod spell;
mod value;

use std::sync::Arc;

pub use evaluate::Inputs;
pub use function::Function;
pub use spell::Spelling;
pub use value::{Bits, Type};

use crate::Rule;
use crate::kernel::KernelInfo;

/// The number of a buffer, scalar or param in its graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub usize);

/// An expression whose buffers and params are each an `I`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term<I = Slot> {
    pub ty: Type,
    pub form: Arc<Form<I>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Form<I> {
    Constant(Bits),
    Param(I),
    /// An element of a buffer. Checking a graph puts a [`Binary::Check`] around the index.
    Load(I, Term<I>),
    Unary(Unary, Term<I>),
    Binary(Binary, Term<I>, Term<I>),
    /// Only the chosen side is evaluated.
    Select(Term<I>, Term<I>, Term<I>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Not,
    Abs,
    Sqrt,
    Function(Function),
    /// Rust's `as`, to the type of the term.
    Cast,
    /// The bytes of the operand from this offset on, as the type of the term: a field, or an element of an array.
    Part(usize),
}

/// Integer arithmetic wraps, and a shift's amount is taken modulo the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Function(Function),
    Compare(Comparison),
    /// The bytes of the left operand, then those of the right.
    Join,
    /// The left operand, if the comparison holds. Otherwise the rule is broken.
    Check(Comparison, Rule),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
}

impl<I: Clone> Term<I> {
    pub fn new(ty: Type, form: Form<I>) -> Self {
        Self { ty, form: Arc::new(form) }
    }

    pub fn constant(ty: Type, bits: Bits) -> Self {
        Self::new(ty, Form::Constant(bits))
    }

    pub fn integer(ty: Type, value: u64) -> Self {
        Self::constant(ty, Bits::from_word(value, ty.size()))
    }

    pub fn size(value: u64) -> Self {
        Self::integer(Type::SIZE, value)
    }

    pub fn truth(value: bool) -> Self {
        Self::integer(Type::Bool, value.into())
    }

    /// The value of a scalar.
    pub fn scalar(ty: Type, input: I) -> Self {
        Self::new(ty, Form::Load(input, Self::size(0)))
    }

    pub fn unary(self, operator: Unary) -> Self {
        let ty = self.ty;
        self.unary_to(operator, ty)
    }

    pub fn cast(self, ty: Type) -> Self {
        if self.ty == ty { self } else { self.unary_to(Unary::Cast, ty) }
    }

    /// The value of type `ty` that starts `offset` bytes into this one.
    pub fn part(self, offset: usize, ty: Type) -> Self {
        match &*self.form {
            _ if self.ty == ty => self,
            Form::Constant(bits) => Self::constant(ty, bits.part(offset, ty.size())),
            Form::Unary(Unary::Part(outer), whole) => whole.clone().part(outer + offset, ty),
            _ => Self::new(ty, Form::Unary(Unary::Part(offset), self)),
        }
    }

    fn join(self, right: Self) -> Self {
        let ty = Type::Opaque { size: self.ty.size() + right.ty.size() };
        match (&*self.form, &*right.form) {
            (Form::Constant(left), Form::Constant(right)) => Self::constant(ty, left.join(right)),
            _ => Self::new(ty, Form::Binary(Binary::Join, self, right)),
        }
    }

    fn unary_to(self, operator: Unary, ty: Type) -> Self {
        if let Unary::Part(offset) = operator {
            return self.part(offset, ty);
        }
        match self.as_word() {
            Some(word) => Self::integer(ty, evaluate::unary(operator, self.ty, ty, word)),
            None => Self::new(ty, Form::Unary(operator, self)),
        }
    }

    pub fn binary(self, operator: Binary, right: Self) -> Self {
        if operator == Binary::Join {
            return self.join(right);
        }
        let ty = if matches!(operator, Binary::Compare(_)) { Type::Bool } else { self.ty };
        let words = self.as_word().zip(right.as_word());
        match words.and_then(|(left, right)| evaluate::binary(operator, self.ty, left, right).ok()) {
            Some(word) => Self::integer(ty, word),
            None => Self::new(ty, Form::Binary(operator, self, right)),
        }
    }

    pub fn compare(self, comparison: Comparison, right: Self) -> Self {
        self.binary(Binary::Compare(comparison), right)
    }

    pub fn check(self, comparison: Comparison, right: Self, rule: Rule) -> Self {
        self.binary(Binary::Check(comparison, rule), right)
    }

    pub fn select(self, then: Self, otherwise: Self) -> Self {
        match self.as_word() {
            Some(0) => otherwise,
            Some(_) => then,
            None => Self::new(then.ty, Form::Select(self, then, otherwise)),
        }
    }

    pub fn and(self, right: Self) -> Self {
        self.select(right, Self::truth(false))
    }

    /// The bits of a constant of at most 8 bytes.
    pub fn as_word(&self) -> Option<u64> {
        match &*self.form {
            Form::Constant(bits) if bits.len() <= 8 => Some(bits.word()),
            _ => None,
        }
    }

    /// The term that has this one's value when its checks hold.
    pub fn unchecked(&self) -> &Self {
        match &*self.form {
            Form::Binary(Binary::Check(..), value, _) => value.unchecked(),
            _ => self,
        }
    }

    /// The same with none of its checks, other than those of the indices that it loads from.
    pub fn without_checks(&self) -> Self {
        let term = self.unchecked();
        match &*term.form {
            Form::Unary(operator, a) => a.without_checks().unary_to(*operator, term.ty),
            Form::Binary(operator, a, b) => a.without_checks().binary(*operator, b.without_checks()),
            _ => term.clone(),
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.ty, Type::Integer { .. })
    }

    fn operands(&self) -> impl Iterator<Item = &Self> {
        match &*self.form {
            Form::Constant(_) | Form::Param(_) => [None; 3],
            Form::Load(_, a) | Form::Unary(_, a) => [Some(a), None, None],
            Form::Binary(_, a, b) => [Some(a), Some(b), None],
            Form::Select(a, b, c) => [Some(a), Some(b), Some(c)],
        }
        .into_iter()
        .flatten()
    }

    /// Calls `visit` on this term and on every term inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.operands().for_each(|operand| operand.walk(visit));
    }

    /// The function that it applies last.
    pub fn function(&self) -> Option<Function> {
        match *self.form {
            Form::Unary(Unary::Function(function), _) | Form::Binary(Binary::Function(function), ..) => Some(function),
            _ => None,
        }
    }

    /// Whether the host can work it out before a launch, so that a kernel gets it as an argument.
    pub fn is_argument(&self) -> bool {
        !self.reads_memory() && !self.can_fail()
    }

    /// The kernels of the functions that a device has to run for it.
    pub fn device_functions(&self) -> Vec<&'static KernelInfo> {
        let mut kernels = Vec::new();
        self.walk(&mut |part| kernels.extend(part.function().filter(|_| !part.is_argument()).map(|it| it.kernel)));
        kernels
    }

    pub fn depth(&self) -> usize {
        1 + self.operands().map(Self::depth).max().unwrap_or(0)
    }

    pub fn any(&self, test: &impl Fn(&Form<I>) -> bool) -> bool {
        test(&self.form) || self.operands().any(|operand| operand.any(test))
    }

    pub fn reads_memory(&self) -> bool {
        self.any(&|form| matches!(form, Form::Load(..)))
    }

    pub fn reads(&self, input: I) -> bool
    where
        I: PartialEq,
    {
        self.reads_any(|loaded| *loaded == input)
    }

    pub fn reads_any(&self, test: impl Fn(&I) -> bool) -> bool {
        self.any(&|form| matches!(form, Form::Load(loaded, _) if test(loaded)))
    }

    pub fn can_fail(&self) -> bool {
        self.any(&|form| match form {
            Form::Binary(Binary::Check(..), ..) => true,
            Form::Binary(Binary::Divide | Binary::Remainder, _, divisor) => {
                divisor.is_integer() && divisor.as_word().is_none_or(|word| word == 0)
            }
            _ => false,
        })
    }

    /// The same expression over other inputs. `load` remakes each load from its input, its type and its new index.
    pub fn rebuild<J: Clone>(
        &self,
        param: &mut impl FnMut(&I) -> J,
        load: &mut impl FnMut(&I, Type, Term<J>) -> Term<J>,
    ) -> Term<J> {
        match &*self.form {
            Form::Constant(bits) => Term::constant(self.ty, bits.clone()),
            Form::Param(input) => Term::new(self.ty, Form::Param(param(input))),
            Form::Load(input, index) => {
                let index = index.rebuild(param, load);
                load(input, self.ty, index)
            }
            // A cast that changes nothing is there to keep a constant from being folded.
            Form::Unary(Unary::Cast, a) if a.ty == self.ty => {
                Term::new(a.ty, Form::Unary(Unary::Cast, a.rebuild(param, load)))
            }
            Form::Unary(operator, a) => a.rebuild(param, load).unary_to(*operator, self.ty),
            Form::Binary(operator, a, b) => a.rebuild(param, load).binary(*operator, b.rebuild(param, load)),
            Form::Select(a, b, c) => a.rebuild(param, load).select(b.rebuild(param, load), c.rebuild(param, load)),
        }
    }

    /// The same expression with each input renamed.
    pub fn map<J: Clone>(&self, rename: &impl Fn(&I) -> J) -> Term<J> {
        self.rebuild(&mut |input| rename(input), &mut |input, ty, index| {
            Term::new(ty, Form::Load(rename(input), index))
        })
    }
}

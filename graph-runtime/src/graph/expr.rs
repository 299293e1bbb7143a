//! Typed scalar expressions.

use std::marker::PhantomData;
use std::ops;

use graph_device::Value;

use crate::source::Input;
use crate::{Buffer, Param, Rule, Scalar};
use graph_compiler::term::{Binary, Bits, Comparison, Form, Term, Type, Unary};

/// Terms are walked by recursion, and a part that is used twice is walked twice.
const MOST_PARTS: usize = 1000;
const MOST_LEVELS: usize = 300;

/// A scalar expression, which the device evaluates each time that its statement runs.
///
/// Operators mean what they do in Rust, except that integers wrap, a shift's amount is taken modulo the width, and an
/// index out of range or an integer division by zero fails the launch.
#[derive(Clone)]
pub struct Expr<T> {
    pub(crate) term: Term<Input>,
    value: PhantomData<T>,
}

/// What can stand in an expression: a host value, which is fixed when the graph is built, `&Scalar`, `&Param` or
/// an [`Expr`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a scalar expression of type `{T}`")]
pub trait IntoExpr<T> {
    /// The expression.
    fn into_expr(self) -> Expr<T>;
}

#[diagnostic::do_not_recommend]
impl<T: Value> IntoExpr<T> for T {
    fn into_expr(self) -> Expr<T> {
        Expr::new(Term::constant(Type::of::<T>(), Bits::of(&self)))
    }
}

#[diagnostic::do_not_recommend]
impl<T> IntoExpr<T> for Expr<T> {
    fn into_expr(self) -> Expr<T> {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T> IntoExpr<T> for &Expr<T> {
    fn into_expr(self) -> Expr<T> {
        Expr::new(self.term.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<T> IntoExpr<T> for &Scalar<T> {
    fn into_expr(self) -> Expr<T> {
        Expr::new(Term::scalar(self.memory.ty, Input::Memory(self.memory.clone())))
    }
}

#[diagnostic::do_not_recommend]
impl<T> IntoExpr<T> for &Param<T> {
    fn into_expr(self) -> Expr<T> {
        Expr::new(Term::new(self.initial.ty, Form::Param(Input::Param(self.initial.clone()))))
    }
}

macro_rules! class {
    ($(#[$doc:meta])* $name:ident: $parent:ident, $message:literal = $($type:ty)*) => {
        $(#[$doc])*
        #[diagnostic::on_unimplemented(message = $message)]
        pub trait $name: $parent {}
        $(impl $name for $type {})*
    };
}

/// Numbers and `bool`: the types that expressions compare and cast.
#[diagnostic::on_unimplemented(message = "a scalar expression cannot compute with `{Self}`")]
pub trait Primitive: Value + private::Private {}

mod private {
    pub trait Private {}
}

macro_rules! primitives {
    ($($type:ty)*) => { $(impl private::Private for $type {} impl Primitive for $type {})* };
}
primitives!(bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

class! {
    /// The types with arithmetic.
    Numeric: Primitive, "`{Self}` is not a number" = u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64
}
class! {
    /// The types with remainders and shifts, which can index.
    Integer: Numeric, "`{Self}` is not an integer" = u8 u16 u32 u64 usize i8 i16 i32 i64 isize
}
class! {
    /// The types that can be negative.
    Signed: Numeric, "`{Self}` is not a signed number" = i8 i16 i32 i64 isize f32 f64
}
class! {
    /// The types with a square root.
    Real: Signed, "`{Self}` is not `f32` or `f64`" = f32 f64
}
class! {
    /// The types with `!`, `&`, `|` and `^`.
    Bitwise: Primitive, "`{Self}` is not an integer or a `bool`" = bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize
}

impl<T> Expr<T> {
    pub(crate) fn new(term: Term<Input>) -> Self {
        let mut parts = 0;
        term.walk(&mut |part| {
            parts += if let Form::Binary(Binary::Check(_, Rule::Size), ..) = *part.form { MOST_PARTS } else { 1 }
        });
        Self {
            term: if parts > MOST_PARTS || term.depth() > MOST_LEVELS { too_large(term.ty) } else { term },
            value: PhantomData,
        }
    }

    /// For a term that nothing else will be made of.
    pub(super) fn unlimited(term: Term<Input>) -> Self {
        Self { term, value: PhantomData }
    }

    /// `value` as an expression.
    pub fn of(value: impl IntoExpr<T>) -> Self {
        value.into_expr()
    }

    pub(super) fn unary(self, operator: Unary) -> Self {
        Self::new(self.term.unary(operator))
    }

    pub(super) fn binary<R>(self, operator: Binary, right: impl IntoExpr<T>) -> Expr<R> {
        Expr::new(self.term.binary(operator, right.into_expr().term))
    }
}

/// What stands for an expression that is past the limit, and for all that are made of it: checking refuses this.
fn too_large(ty: Type) -> Term<Input> {
    let zero = Term::constant(ty, Bits::zero(ty.size()));
    Term::truth(true).check(Comparison::Equal, Term::truth(false), Rule::Size).select(zero.clone(), zero)
}

/// Any integer expression, as an index or a length. A negative one is out of every range.
pub(crate) fn size<I: Integer>(value: impl IntoExpr<I>) -> Term<Input> {
    value.into_expr().term.cast(Type::SIZE)
}

impl<T: Primitive> Expr<T> {
    /// `self as U`
    pub fn cast<U: Numeric>(self) -> Expr<U> {
        Expr::new(self.term.cast(Type::of::<U>()))
    }

    /// `self == right`
    pub fn eq(self, right: impl IntoExpr<T>) -> Expr<bool> {
        self.binary(Binary::Compare(Comparison::Equal), right)
    }

    /// `self != right`
    pub fn ne(self, right: impl IntoExpr<T>) -> Expr<bool> {
        self.binary(Binary::Compare(Comparison::Unequal), right)
    }

    /// `self < right`
    pub fn lt(self, right: impl IntoExpr<T>) -> Expr<bool> {
        self.binary(Binary::Compare(Comparison::Less), right)
    }

    /// `self <= right`
    pub fn le(self, right: impl IntoExpr<T>) -> Expr<bool> {
        self.binary(Binary::Compare(Comparison::AtMost), right)
    }

    /// `self > right`
    pub fn gt(self, right: impl IntoExpr<T>) -> Expr<bool> {
        right.into_expr().lt(self)
    }

    /// `self >= right`
    pub fn ge(self, right: impl IntoExpr<T>) -> Expr<bool> {
        right.into_expr().le(self)
    }
}

impl<T: Numeric> Expr<T> {
    /// The lesser value. Like Rust's, it ignores a NaN.
    pub fn min(self, right: impl IntoExpr<T>) -> Self {
        self.binary(Binary::Min, right)
    }

    /// The greater value. Like Rust's, it ignores a NaN.
    pub fn max(self, right: impl IntoExpr<T>) -> Self {
        self.binary(Binary::Max, right)
    }
}

impl<T: Signed> Expr<T> {
    /// The absolute value.
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }
}

impl Expr<bool> {
    /// `self && right`
    pub fn and(self, right: impl IntoExpr<bool>) -> Self {
        self.select(right, false)
    }

    /// `self || right`
    pub fn or(self, right: impl IntoExpr<bool>) -> Self {
        self.select(true, right)
    }

    /// `if self { then } else { otherwise }`
    pub fn select<T>(self, then: impl IntoExpr<T>, otherwise: impl IntoExpr<T>) -> Expr<T> {
        Expr::new(self.term.select(then.into_expr().term, otherwise.into_expr().term))
    }
}

impl<T> Buffer<T> {
    /// `self[index]`, as an expression.
    pub fn at<I: Integer>(&self, index: impl IntoExpr<I>) -> Expr<T> {
        Expr::new(Term::new(self.memory.ty, Form::Load(Input::Memory(self.memory.clone()), size(index))))
    }
}

macro_rules! operators {
    ($($class:ident: $trait:ident $method:ident $operator:ident;)*) => {$(
        impl<T: $class, R: IntoExpr<T>> ops::$trait<R> for Expr<T> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.binary(Binary::$operator, right)
            }
        }
    )*};
}

operators! {
    Numeric: Add add Add;
    Numeric: Sub sub Subtract;
    Numeric: Mul mul Multiply;
    Numeric: Div div Divide;
    Integer: Rem rem Remainder;
    Bitwise: BitAnd bitand And;
    Bitwise: BitOr bitor Or;
    Bitwise: BitXor bitxor Xor;
}

impl<T: Integer, I: Integer> ops::Shl<Expr<I>> for Expr<T> {
    type Output = Self;

    fn shl(self, amount: Expr<I>) -> Self {
        self.binary(Binary::ShiftLeft, amount.cast::<T>())
    }
}

impl<T: Integer, I: Integer> ops::Shr<Expr<I>> for Expr<T> {
    type Output = Self;

    fn shr(self, amount: Expr<I>) -> Self {
        self.binary(Binary::ShiftRight, amount.cast::<T>())
    }
}

impl<T: Signed> ops::Neg for Expr<T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Negate)
    }
}

impl<T: Bitwise> ops::Not for Expr<T> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

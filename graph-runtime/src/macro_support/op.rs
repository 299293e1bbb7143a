//! The operators of scalar expressions, with plain signatures.
//!
//! [`Expr`]'s own operators take anything that converts. Here both sides have one type, which rustc infers sooner and
//! reports once.

use crate::graph::{Bitwise, Expr, Integer, Numeric, Primitive, Real, Signed};

macro_rules! operators {
    ($($class:ident: $name:ident($($operand:ident),*) -> $result:ty = $body:expr;)*) => {$(
        pub fn $name<T: $class>($($operand: Expr<T>),*) -> Expr<$result> {
            $body
        }
    )*};
}

operators! {
    Numeric: add(a, b) -> T = a + b;
    Numeric: sub(a, b) -> T = a - b;
    Numeric: mul(a, b) -> T = a * b;
    Numeric: div(a, b) -> T = a / b;
    Numeric: min(a, b) -> T = a.min(b);
    Numeric: max(a, b) -> T = a.max(b);
    Numeric: clamp(a, low, high) -> T = a.clamp(low, high);
    Integer: rem(a, b) -> T = a % b;
    Signed: neg(a) -> T = -a;
    Signed: abs(a) -> T = a.abs();
    Real: sqrt(a) -> T = a.sqrt();
    Real: exp(a) -> T = a.exp();
    Real: ln(a) -> T = a.ln();
    Real: sin(a) -> T = a.sin();
    Real: cos(a) -> T = a.cos();
    Real: tanh(a) -> T = a.tanh();
    Real: floor(a) -> T = a.floor();
    Real: ceil(a) -> T = a.ceil();
    Real: round(a) -> T = a.round();
    Real: powf(a, b) -> T = a.powf(b);
    Real: hypot(a, b) -> T = a.hypot(b);
    Real: is_nan(a) -> bool = a.is_nan();
    Real: is_finite(a) -> bool = a.is_finite();
    Bitwise: not(a) -> T = !a;
    Bitwise: bitand(a, b) -> T = a & b;
    Bitwise: bitor(a, b) -> T = a | b;
    Bitwise: bitxor(a, b) -> T = a ^ b;
    Primitive: eq(a, b) -> bool = a.eq(b);
    Primitive: ne(a, b) -> bool = a.ne(b);
    Primitive: lt(a, b) -> bool = a.lt(b);
    Primitive: le(a, b) -> bool = a.le(b);
    Primitive: gt(a, b) -> bool = a.gt(b);
    Primitive: ge(a, b) -> bool = a.ge(b);
}

pub fn shl<T: Integer, I: Integer>(value: Expr<T>, amount: Expr<I>) -> Expr<T> {
    value << amount
}

pub fn shr<T: Integer, I: Integer>(value: Expr<T>, amount: Expr<I>) -> Expr<T> {
    value >> amount
}

pub fn powi<T: Real>(value: Expr<T>, power: Expr<i32>) -> Expr<T> {
    value.powi(power)
}

//! The functions of expressions of floats, which give the bits that `graph_device::math` gives in a kernel.

use device_kernels::functions;
use graph_device::abi::Instance;

use super::expr::{Expr, IntoExpr, Real};
use crate::term::{Binary, Function, Unary};

/// The instance of a stock function for the type `T`.
macro_rules! function {
    ($name:ident) => {
        Function(if size_of::<T>() == 4 {
            functions::$name::<f32>::kernel()
        } else {
            functions::$name::<f64>::kernel()
        })
    };
}

macro_rules! unary {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> Self {
            self.unary(Unary::Function(function!($name)))
        }
    )*};
}

impl<T: Real> Expr<T> {
    /// The square root.
    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    unary! {
        /// e to this power.
        exp;
        /// The natural logarithm.
        ln;
        /// The sine of an angle in radians.
        sin;
        /// The cosine of an angle in radians.
        cos;
        /// The hyperbolic tangent.
        tanh;
        /// The greatest integer that is not above it.
        floor;
        /// The least integer that is not below it.
        ceil;
        /// The nearest integer, with halves away from zero.
        round;
    }

    /// It to this `power`.
    pub fn powf(self, power: impl IntoExpr<T>) -> Self {
        self.binary(Binary::Function(function!(powf)), power)
    }

    /// It to this whole `power`.
    pub fn powi(self, power: impl IntoExpr<i32>) -> Self {
        Self::new(self.term.binary(Binary::Function(function!(powi)), power.into_expr().term))
    }

    /// Whether it is NaN.
    pub fn is_nan(self) -> Expr<bool> {
        self.clone().ne(self)
    }

    /// Whether it is neither infinite nor NaN.
    pub fn is_finite(self) -> Expr<bool> {
        !(self.clone() - self).is_nan()
    }
}

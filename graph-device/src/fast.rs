//! The GPU's approximate `f32` instructions.
//!
//! These are the exception to "the same bits everywhere": the CPU device uses [`math`](crate::math) in their place.

use core::f32::consts::{LN_2, LOG2_E};

use crate::instruction;

macro_rules! approximate {
    ($($(#[$doc:meta])* $name:ident($($input:ident),*) = $ptx:literal | $host:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name($($input: f32),*) -> f32 {
            instruction!($ptx, reg32 $(, reg32 $input)*; $host)
        }
    )*};
}

approximate! {
    /// About 2 to the power `x`.
    exp2(x) = "ex2.approx.f32" | crate::math::exp2(x);
    /// About the logarithm to base 2.
    log2(x) = "lg2.approx.f32" | crate::math::log2(x);
    /// About the sine. The error grows outside -π to π.
    sin(x) = "sin.approx.f32" | crate::math::sin(x);
    /// About the cosine. The error grows outside -π to π.
    cos(x) = "cos.approx.f32" | crate::math::cos(x);
    /// About the hyperbolic tangent.
    tanh(x) = "tanh.approx.f32" | crate::math::tanh(x);
    /// About the square root.
    sqrt(x) = "sqrt.approx.f32" | crate::math::sqrt(x);
    /// About `1 / sqrt(x)`.
    rsqrt(x) = "rsqrt.approx.f32" | 1.0 / crate::math::sqrt(x);
    /// About `x / y`.
    div(x, y) = "div.full.f32" | x / y;
}

/// About e to the power `x`.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp2(x * LOG2_E)
}

/// About the natural logarithm.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    log2(x) * LN_2
}

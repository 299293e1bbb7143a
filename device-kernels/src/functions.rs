//! The functions of scalar expressions. As kernels, they have one implementation for every device.

use graph_device::prelude::*;

/// Makes two kernels of each function: one on values, and in `each`, one on the elements of buffers.
macro_rules! functions {
    ($($name:ident($($operand:ident: $type:ty),*) = $result:expr;)*) => {
        $(
            #[kernel(f32, f64)]
            pub fn $name<T: Float>($($operand: $type,)* result: &mut T) {
                *result = $result;
            }
        )*

        /// For element-wise statements.
        pub mod each {
            use graph_device::prelude::*;

            pub use super::operators::*;

            $(
                #[kernel(f32, f64)]
                pub fn $name<T: Float>($($operand: &$type,)* result: &mut T) {
                    super::$name($(*$operand,)* result);
                }
            )*
        }
    };
}

functions! {
    at_least(x: T, low: T) = if x < low { low } else { x };
    at_most(x: T, high: T) = if x > high { high } else { x };
    exp(x: T) = math::exp(x);
    ln(x: T) = math::ln(x);
    sin(x: T) = math::sin(x);
    cos(x: T) = math::cos(x);
    tanh(x: T) = math::tanh(x);
    floor(x: T) = math::floor(x);
    ceil(x: T) = math::ceil(x);
    round(x: T) = math::round(x);
    hypot(x: T, y: T) = math::hypot(x, y);
    powf(x: T, power: T) = math::powf(x, power);
    powi(x: T, power: i32) = math::powi(x, power);
}

/// What is one instruction in a scalar expression, with the same bits.
mod operators {
    use graph_device::prelude::*;

    pub use crate::arithmetic::{add, div, mul, sub};

    #[kernel(f32, f64)]
    pub fn neg<T: Float>(x: &T, result: &mut T) {
        *result = -*x;
    }

    #[kernel(f32, f64)]
    pub fn abs<T: Float>(x: &T, result: &mut T) {
        *result = math::abs(*x);
    }

    #[kernel(f32, f64)]
    pub fn sqrt<T: Float>(x: &T, result: &mut T) {
        *result = math::sqrt(*x);
    }

    #[kernel(f32, f64)]
    pub fn min<T: Float>(x: &T, y: &T, result: &mut T) {
        *result = if is_nan(*x) || is_below(*y, *x) { *y } else { *x };
    }

    #[kernel(f32, f64)]
    pub fn max<T: Float>(x: &T, y: &T, result: &mut T) {
        *result = if is_nan(*x) || is_below(*x, *y) { *y } else { *x };
    }

    #[inline(always)]
    fn is_nan<T: Float>(x: T) -> bool {
        x.partial_cmp(&x).is_none()
    }

    /// `x < y`, with -0 below 0.
    #[inline(always)]
    fn is_below<T: Float>(x: T, y: T) -> bool {
        let is_negative = |zero: T| T::of(1.0) / zero < T::of(0.0);
        x < y || x == y && x == T::of(0.0) && is_negative(x) && !is_negative(y)
    }
}

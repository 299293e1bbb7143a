//! The functions of [`math`] as the methods that `core` leaves out of floats.
//!
//! There are two traits so that the prelude never competes with another library's methods of the same names. Its trait
//! is implemented for `&f32` and `&f64`, which method lookup tries only after the float itself.
//!
//! Wherever `std` is linked, its own methods win over both. `nvptx_builder::methods` says how the bits are kept there.

use crate::math::{self, Float};

macro_rules! methods {
    ($($name:ident($($input:ident: $type:ty),*) -> $output:ty;)*) => {
        /// The functions of [`math`] as methods, for a function that is generic over [`Float`].
        ///
        /// `#[kernel]` imports this into a generic kernel.
        pub trait Methods<T: Float>: Copy {
            $(
                #[doc = concat!("[`math::", stringify!($name), "`]")]
                fn $name(self $(, $input: $type)*) -> $output;
            )*
        }

        impl<T: Float> Methods<T> for T {
            $(#[inline(always)] fn $name(self $(, $input: $type)*) -> $output { math::$name(self $(, $input)*) })*
        }

        /// The functions of [`math`] as methods of `f32` and `f64`.
        pub trait FloatMethods<T: Float>: Copy + core::ops::Deref<Target = T> {
            $(
                #[doc = concat!("[`math::", stringify!($name), "`]")]
                #[inline(always)]
                fn $name(self $(, $input: $type)*) -> $output {
                    math::$name(*self $(, $input)*)
                }
            )*

            /// The float as a reference, on which lookup finds this trait before it finds `std`'s methods.
            #[doc(hidden)]
            #[inline(always)]
            fn __by_reference(self) -> Self {
                self
            }
        }
    };
}

methods! {
    acos() -> T; acosh() -> T; asin() -> T; asinh() -> T; atan() -> T; atan2(x: T) -> T; atanh() -> T;
    cbrt() -> T; ceil() -> T; cos() -> T; cosh() -> T; div_euclid(y: T) -> T; exp() -> T; exp2() -> T; exp_m1() -> T;
    floor() -> T; fract() -> T; hypot(y: T) -> T; ln() -> T; ln_1p() -> T; log(base: T) -> T; log10() -> T;
    log2() -> T; mul_add(b: T, c: T) -> T; powf(y: T) -> T; powi(n: i32) -> T; rem_euclid(y: T) -> T; round() -> T;
    round_ties_even() -> T; sin() -> T; sin_cos() -> (T, T); sinh() -> T; sqrt() -> T; tan() -> T; tanh() -> T;
    trunc() -> T;
}

impl FloatMethods<f32> for &f32 {}
impl FloatMethods<f64> for &f64 {}

/// `#[kernel]` names this at the position of each method call that it is able to redirect, for the guard to read.
pub fn redirectable() {}

use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Sub, SubAssign};

use bytemuck::{NoUninit, Pod, Zeroable};
use half::{bf16, f16};

use crate::abi::Encoding;

/// What a scalar or a by-value argument can hold: any [`Pod`] type, and `bool`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data that a device can hold",
    note = "use a number, a `bool`, an array of numbers, or a `#[repr(C)]` struct that derives `Pod`",
    note = "in a graph's expression, code in braces runs on the host: `{{ value.method() }}`"
)]
pub trait Value: NoUninit + Zeroable + Send + Sync {}

impl<T: NoUninit + Zeroable + Send + Sync> Value for T {}

/// The integers and floats, for generic kernels.
pub trait Number:
    Pod
    + Send
    + Sync
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
{
    /// Zero.
    const ZERO: Self;
    /// One.
    const ONE: Self;
    /// The value that nothing is below: minus infinity for a float.
    const LOWEST: Self;
    /// The value that nothing is above: infinity for a float.
    const HIGHEST: Self;

    /// `a + b`. Integers wrap, so that a sum does not depend on its order.
    fn wrapping_sum(a: Self, b: Self) -> Self;

    /// The lesser value, with -0 below +0, or NaN if either is.
    fn least(a: Self, b: Self) -> Self;

    /// The greater value, with +0 above -0, or NaN if either is.
    fn greatest(a: Self, b: Self) -> Self;

    #[doc(hidden)]
    const ENCODING: Encoding;
}

macro_rules! number {
    ($type:ty, $encoding:ident, [$zero:expr, $one:expr, $lowest:ident, $highest:ident], |$a:ident, $b:ident| $sum:expr, $least:expr, $greatest:expr) => {
        impl Number for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const LOWEST: Self = <$type>::$lowest;
            const HIGHEST: Self = <$type>::$highest;
            const ENCODING: Encoding = Encoding::$encoding;

            #[inline(always)]
            fn wrapping_sum($a: Self, $b: Self) -> Self {
                $sum
            }

            #[inline(always)]
            fn least($a: Self, $b: Self) -> Self {
                $least
            }

            #[inline(always)]
            fn greatest($a: Self, $b: Self) -> Self {
                $greatest
            }
        }
    };
}

macro_rules! integers {
    ($encoding:ident: $($type:ty),*) => {
        $(number!($type, $encoding, [0, 1, MIN, MAX], |a, b| a.wrapping_add(b), a.min(b), a.max(b));)*
    };
}

macro_rules! float {
    ($type:ty, $zero:expr, $one:expr $(, $class:ident, $min:literal, $max:literal)?) => {
        number!($type, Float, [$zero, $one, NEG_INFINITY, INFINITY], |a, b| a + b,
            float!(@extreme a, b, is_le $(, $class, $min)?), float!(@extreme a, b, is_ge $(, $class, $max)?));
    };
    (@extreme $a:ident, $b:ident, $wins:ident) => {
        if $a.is_nan() | $b.is_nan() { Self::NAN } else if $a.total_cmp(&$b).$wins() { $a } else { $b }
    };
    (@extreme $a:ident, $b:ident, $wins:ident, reg32, $marker:literal) => {
        crate::instruction!($marker, reg32, reg32 $a, reg32 $b; float!(@extreme $a, $b, $wins))
    };
    (@extreme $a:ident, $b:ident, $wins:ident, reg64, $ptx:literal) => {{
        let extreme = crate::instruction!($ptx, reg64, reg64 $a, reg64 $b; float!(@extreme $a, $b, $wins));
        if $a.is_nan() | $b.is_nan() { Self::NAN } else { extreme }
    }};
}

integers!(Unsigned: u8, u16, u32, u64, usize);
integers!(Signed: i8, i16, i32, i64, isize);
float!(f32, 0.0, 1.0, reg32, "// graph.least.f32", "// graph.greatest.f32");
float!(f64, 0.0, 1.0, reg64, "min.f64", "max.f64");
float!(f16, f16::ZERO, f16::ONE);
float!(bf16, bf16::ZERO, bf16::ONE);

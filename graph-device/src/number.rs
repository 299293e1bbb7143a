use core::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Sub, SubAssign};

use bytemuck::{NoUninit, Pod, Zeroable};
use half::{bf16, f16};

/// What a scalar or a by-value argument can hold: any [`Pod`] type, and `bool`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "use a number, a `bool`, an array of numbers, or a `#[repr(C)]` struct that derives `Pod`"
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
}

macro_rules! number {
    ($type:ty, $zero:expr, $one:expr, $lowest:ident, $highest:ident, $sum:ident) => {
        impl Number for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const LOWEST: Self = <$type>::$lowest;
            const HIGHEST: Self = <$type>::$highest;

            #[inline(always)]
            fn wrapping_sum(a: Self, b: Self) -> Self {
                a.$sum(b)
            }
        }
    };
    ($($integer:ty),*) => { $(number!($integer, 0, 1, MIN, MAX, wrapping_add);)* };
}

number!(f32, 0.0, 1.0, NEG_INFINITY, INFINITY, add);
number!(f64, 0.0, 1.0, NEG_INFINITY, INFINITY, add);
number!(f16, f16::ZERO, f16::ONE, NEG_INFINITY, INFINITY, add);
number!(bf16, bf16::ZERO, bf16::ONE, NEG_INFINITY, INFINITY, add);
number!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

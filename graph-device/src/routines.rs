//! The routines that a C library or `compiler_builtins` would supply, if the GPU had a linker.
//!
//! `core` calls [`memcmp`]. `nvptx-builder` calls the rest by name, in place of instructions that LLVM gets wrong or
//! cannot compile for the GPU. So none of them may use `%` on floats, or cast between a float and a 128-bit integer.

/// Defines the routines under the names that `nvptx-builder` calls. Only a crate that needs them pays for their code.
#[doc(hidden)]
#[macro_export]
macro_rules! export_routines {
    () => {
        $crate::export_routines! {
            graph_rem_float(x: f32, y: f32) -> f32 = $crate::math::rem;
            graph_rem_double(x: f64, y: f64) -> f64 = $crate::math::rem;
            graph_u128_to_float(n: u128) -> f32 = $crate::routines::u128_to_float;
            graph_i128_to_float(n: i128) -> f32 = $crate::routines::i128_to_float;
            graph_u128_to_double(n: u128) -> f64 = $crate::routines::u128_to_double;
            graph_i128_to_double(n: i128) -> f64 = $crate::routines::i128_to_double;
            graph_float_to_u128(x: f32) -> u128 = $crate::routines::to_u128;
            graph_float_to_i128(x: f32) -> i128 = $crate::routines::to_i128;
            graph_double_to_u128(x: f64) -> u128 = $crate::routines::to_u128;
            graph_double_to_i128(x: f64) -> i128 = $crate::routines::to_i128;
        }
    };
    ($($name:ident($($input:ident: $type:ty),*) -> $output:ty = $routine:path;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($input: $type),*) -> $output {
            $routine($($input),*)
        }
    )+};
}

/// # Safety
/// Both pointers are valid for `len` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, len: usize) -> i32 {
    // SAFETY: passed on from the caller.
    let difference = |at| unsafe { i32::from(*a.add(at)).wrapping_sub(i32::from(*b.add(at))) };
    (0..len).map(difference).find(|&difference| difference != 0).unwrap_or(0)
}

macro_rules! from_integers {
    ($float:ty: $from_unsigned:ident, $from_signed:ident) => {
        /// Rounds the highest 64 bits, whose last also records whether any lower bit is set, and then scales them.
        #[inline]
        pub fn $from_unsigned(value: u128) -> $float {
            let (high, low) = ((value >> 64) as u64, value as u64);
            if high == 0 {
                return low as $float;
            }
            let zeros = high.leading_zeros();
            let top = (value.wrapping_shl(zeros) >> 64) as u64 | u64::from(low.wrapping_shl(zeros) != 0);
            top as $float * ((1_u64 << 63).wrapping_shr(zeros) as $float * 2.0)
        }

        #[inline]
        pub fn $from_signed(value: i128) -> $float {
            let magnitude = $from_unsigned(value.unsigned_abs());
            if value < 0 { -magnitude } else { magnitude }
        }
    };
}

from_integers!(f32: u128_to_float, i128_to_float);
from_integers!(f64: u128_to_double, i128_to_double);

const TWO_TO_THE_64: f64 = (1_u128 << 64) as f64;

/// Saturates and takes NaN to zero, as `as` does. Every step is exact.
#[inline]
pub fn to_u128(value: impl Into<f64>) -> u128 {
    let value = value.into();
    if value >= TWO_TO_THE_64 * TWO_TO_THE_64 {
        return u128::MAX;
    }
    let high = (value / TWO_TO_THE_64) as u64;
    u128::from(high) << 64 | u128::from((value - high as f64 * TWO_TO_THE_64) as u64)
}

#[inline]
pub fn to_i128(value: impl Into<f64>) -> i128 {
    let value = value.into();
    let magnitude = to_u128(value.abs());
    if value < 0.0 { 0_i128.saturating_sub_unsigned(magnitude) } else { 0_i128.saturating_add_unsigned(magnitude) }
}

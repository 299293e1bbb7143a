//! The types and functions that generated kernels can name.

use graph_device::prelude::*;

/// An element with fields of several sizes, whose layout the generator's `Element::Record` describes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record(pub u32, pub i16, pub u8, pub i8, pub f32);

/// A reduction that is not built in.
pub struct Parity;

impl Reduction for Parity {
    type Value = u64;
    const IDENTITY: u64 = 0;

    fn combine(a: u64, b: u64) -> u64 {
        a ^ b
    }
}

/// Adds `value` to a kernel's digest, which ends up in its output, so that no statement is dead code.
#[inline(always)]
pub fn mix(digest: u64, value: impl Bits) -> u64 {
    digest.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ value.bits()
}

pub trait Bits {
    /// The same for every NaN, whose sign and payload Rust leaves open.
    fn bits(self) -> u64;
}

macro_rules! bits {
    ($($($type:ty),*: |$value:ident| $bits:expr;)*) => {$($(
        impl Bits for $type {
            #[inline(always)]
            fn bits(self) -> u64 {
                let $value = self;
                ($bits) as u64
            }
        }
    )*)*};
}

bits! {
    bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize: |value| value;
    u128, i128: |value| value.wrapping_add((value >> 64).wrapping_mul(3));
    f32, f64: |value| if value.is_nan() { 1 } else { value.to_bits() };
}

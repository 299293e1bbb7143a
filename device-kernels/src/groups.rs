//! Sums over some threads of a warp.

use graph_device::prelude::*;

/// The sums over the threads whose ranks differ only in the bits from `low` up to `high`, which are powers of two.
#[inline(always)]
pub fn sums_over<T: Float, const N: usize>(warp: Warp, low: usize, high: usize, mut values: [T; N]) -> [T; N] {
    let mut mask = low;
    while mask < high {
        values = values.map(|value| value + warp.shuffle_xor(value, mask));
        mask *= 2;
    }
    values
}

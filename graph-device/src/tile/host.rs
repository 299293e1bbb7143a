//! Products of tiles on the CPU device. The warp meets once, and one thread multiplies for all.

use core::array::from_fn;

use super::{Accumulator, Factor, Tile};
use crate::Number;
use crate::abi::{Fold, Link, Meeting};

/// What one thread brings to the meeting.
struct Part<'a, T: Factor, const M: usize, const N: usize> {
    left: &'a [[Tile<T>; 2]; M],
    right: &'a [Tile<T>; N],
    sums: &'a mut [[Accumulator<T::Sum>; N]; M],
}

#[inline(always)]
pub(super) fn multiply<T: Factor, const M: usize, const N: usize>(
    link: Link,
    left: &[[Tile<T>; 2]; M],
    right: &[Tile<T>; N],
    sums: &mut [[Accumulator<T::Sum>; N]; M],
) {
    let mut part = Part { left, right, sums };
    // SAFETY: the kind is that of the parts which the function expects.
    link.meet(Meeting::Warp(unsafe { Fold::new::<Part<'static, T, M, N>, _>(&mut part, multiply_parts::<T, M, N>) }));
}

/// # Safety
/// `places` are the parts of 32 threads that are suspended in [`multiply`], with the same generic arguments.
unsafe fn multiply_parts<T: Factor, const M: usize, const N: usize>(places: &[*mut u8]) {
    // SAFETY: passed on from the caller.
    let mut parts: [_; 32] = from_fn(|rank| unsafe { &mut *places[rank].cast::<Part<T, M, N>>() });
    let values = |tile: Tile<T>| tile.values().map(T::to_sum);
    let mut columns = [[[T::Sum::ZERO; 8]; 32]; N];
    for (rank, part) in parts.iter().enumerate() {
        for (columns, &tile) in columns.iter_mut().zip(part.right) {
            columns[rank % 4 * 8..].iter_mut().zip(values(tile)).for_each(|(terms, value)| terms[rank / 4] = value);
        }
    }
    for m in 0..M {
        // Eight threads have two rows of each half, which are enough to keep a processor's adders busy.
        for parts in parts.as_chunks_mut::<8>().0 {
            let rows: [[_; 4]; 4] = from_fn(|row| from_fn(|at| values(parts[row / 2 * 4 + at].left[m][row % 2])));
            for (n, columns) in columns.iter().enumerate() {
                let mut sums = from_fn(|row| from_fn(|at| parts[row / 2 * 4 + at / 2].sums[m][n].0[row % 2][at % 2]));
                add_products(&rows, columns, &mut sums);
                for (rank, part) in parts.iter_mut().enumerate() {
                    part.sums[m][n] = Accumulator(from_fn(|half| sums[rank / 4 * 2 + half].as_chunks().0[rank % 4]));
                }
            }
        }
    }
}

/// Each sum takes its terms in order.
#[inline(never)]
fn add_products<S: Number>(rows: &[[[S; 8]; 4]; 4], columns: &[[S; 8]; 32], sums: &mut [[S; 8]; 4]) {
    for (term, factors) in columns.iter().enumerate() {
        for (sums, row) in sums.iter_mut().zip(rows) {
            *sums = from_fn(|at| S::wrapping_sum(sums[at], row[term / 8][term % 8] * factors[at]));
        }
    }
}

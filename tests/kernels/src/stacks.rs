//! Kernels that need a deep stack.

use graph_device::prelude::*;

/// Calls itself twice, so that it cannot become a loop.
#[inline(never)]
pub fn branching(n: u32) -> u32 {
    if n < 2 { n } else { branching(n - 1).wrapping_mul(3) ^ branching(n - 2) }
}

/// A number below 7 that differs from one rank to the next.
pub fn scattered(x: u32, rank: u32) -> u32 {
    (x ^ rank).wrapping_mul(2_654_435_761).rotate_left(9).wrapping_mul(2_654_435_761) % 7
}

/// The threads of the warp return from different depths, and then meet.
#[kernel]
pub fn recurse_then_sum(warp: Warp, x: &u32, y: &mut u32) {
    *y = warp.sum(branching(scattered(*x, warp.rank() as u32)));
}

/// Is `n` calls deep.
#[inline(never)]
pub fn descend(n: u32) -> u32 {
    if n == 0 { 1 } else { descend(n - 1).rotate_left(5).wrapping_mul(31) ^ n }
}

#[kernel]
pub fn go_down(n: &mut u32) {
    *n = descend(*n);
}

#[kernel]
pub fn go_down_together(warp: Warp, n: &mut u32) {
    *n = warp.max(descend(*n));
}

/// The same through a pointer.
pub fn bounce(n: u32) -> u32 {
    static NEXT: [fn(u32) -> u32; 3] = [|_| 1, bounce, |n| bounce(n).swap_bytes()];
    NEXT[if n == 0 { 0 } else { 1 + n as usize % 2 }](n.wrapping_sub(1)).wrapping_mul(31) ^ n
}

#[kernel]
pub fn go_down_through_pointers(n: &mut u32) {
    *n = bounce(*n);
}

#[kernel]
pub fn sort_row(mut row: RowMut<u32>) {
    row.sort_unstable();
}

/// Needs an array of `N` values.
pub fn through_array<const N: usize>(i: usize, y: u32) -> u32 {
    let mut local = [0_u32; N];
    for k in 0..8 {
        local[(i * 977 + k * 131) % N] += k as u32 + y;
    }
    local[(i * 977 + 131 * (y as usize % 8)) % N]
}

#[kernel(<20_000>, <200_000>)]
pub fn large_array<const N: usize>(i: Index, y: &mut u32) {
    *y = through_array::<N>(i.get(), *y);
}

#[kernel]
pub fn large_array_in_team(warp: Warp, i: Index, y: &mut u32) {
    *y = warp.sum(through_array::<80_000>(i.get(), *y));
}

//! Kernels whose PTX has a form that a rewrite could get wrong.

use graph_device::prelude::*;

/// LLVM takes a high half in a scope of its own, with two results.
#[kernel]
pub fn bucket(i: Index, x: &u64, t: &[u64], bins: &[Atomic<u32>]) {
    let count = if *x & 1 == 0 { (t[i.get()].wrapping_mul(*x) >> 32) as u32 } else { 1000 };
    if let Some(bins) = bins.get(..count as usize) {
        bins[(i.get() as u32 % count) as usize].store(1);
    }
}

/// LLVM fetches `x` and `y` straight into the register of the result.
#[kernel]
pub fn three_arms(i: Index, x: &u64, t: &[u64], y: &mut u64) {
    *y = match i.get() % 3 {
        0 => *x,
        1 => t[i.get()],
        _ => *y,
    };
}

/// A constant `width` has the body unrolled, and the sine has loops and a jump table.
#[kernel]
pub fn wave(i: Index, width: usize, y: &mut f32) {
    *y = math::sin((i.get() % width) as f32 * 0.1);
}

#[kernel]
pub fn mix_with_next(i: Index, u: &[u32], v: &mut u32) {
    *v = u[i.get()].wrapping_add(u[(i.get() + 1) % u.len()]) ^ 1;
}

#[kernel]
pub fn digit_of_pi(x: &u32, y: &mut u32) {
    static DIGITS: [u32; 8] = [3, 1, 4, 1, 5, 9, 2, 6];
    *y = DIGITS[*x as usize % 8];
}

/// Panics in the ranks from `limit` on, before the team's barriers.
#[kernel]
pub fn normalize_below(block: Block<64>, limit: usize, x: Row<f32>, mut y: RowMut<f32>) {
    assert!(block.rank() < limit);
    let sum = block.sum(block.share(x.len()).map(|at| x[at]).sum::<f32>());
    y.own().for_each(|(at, y)| *y = x[at] / sum);
}

#[kernel]
pub fn add_to_own(i: Index, x: &f32, cells: &[Atomic<f32>], old: &mut f32) {
    *old = cells[i.get()].fetch_add(*x);
}

/// Has 48 KiB of shared memory, beside a row and a slice that are worth fetching.
#[kernel]
pub fn large_tile(block: Block, row: Row<f32>, x: &[f32], y: &mut f32, mut tile: Shared<f32, 12288>) {
    *y = tile.write(block, |at| x[at] * row[at]).get(7);
}

/// Hashes `count` values of `x` that are `step` apart, from the element's own on. The check of each stays in the loop.
#[kernel]
pub fn hash_column(i: Index, count: usize, step: usize, x: &[u32], hash: &mut u32) {
    *hash = (0..count).fold(0, |hash, row| x[row.wrapping_mul(step).wrapping_add(i.get())] ^ hash.rotate_left(5));
}

/// Hashes its seed with the values of `x` at all of the `positions`, which every element goes through alike.
#[kernel]
pub fn hash_picked(positions: &[u32], x: &[u32], hash: &mut u32) {
    *hash = positions.iter().fold(*hash, |hash, &at| x[at as usize] ^ hash.rotate_left(5));
}

/// Copies the value of `x` at the element's position to the same one of `y`. Its store keeps it from being if-converted.
#[kernel]
pub fn copy_picked(position: &u32, x: &[u32], y: &[Atomic<u32>]) {
    y[*position as usize].store(x[*position as usize]);
}

/// Each thread hashes its share of a row, one value at a time, and the warp adds up the last digits of those.
#[kernel]
pub fn hash_row(warp: Warp, row: Row<u32>, hash: &mut u32) {
    let own = warp.share(row.len()).fold(0_u32, |hash, at| row[at] ^ hash.rotate_left(5));
    *hash = warp.sum(own % 1000);
}

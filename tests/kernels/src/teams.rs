//! Team kernels.

use graph_device::prelude::*;

use crate::tame;

#[kernel]
pub fn warp_rows(warp: Warp, x: Row<f64>, y: &mut f64) {
    *y = tame(*y + warp.sum(warp.share(x.len()).map(|at| x[at]).fold(0.0, |sum, x| sum + x)));
}

/// Reverses each row of 100 through shared memory, and adds the row's greatest value.
#[kernel]
pub fn reverse_rows(block: Block<64>, x: Row<f64>, mut y: RowMut<f64>, mut tile: Shared<f64, 100>) {
    let values = tile.write(block, |at| x[at]);
    let greatest = block.max(block.share(100).map(|at| x[at]).fold(f64::NEG_INFINITY, f64::max));
    for (at, y) in y.own() {
        *y = tame(values.get(99 - at) + greatest);
    }
}

/// Shared memory that is written, read and written again: a reload after a barrier must not be deleted.
#[kernel]
pub fn rotate_twice(warp: Warp, i: Index, mut y: RowMut<u32>, mut tile: Shared<u32, 32>) {
    let next = (warp.rank() + 1) % 32;
    let once = tile.write(warp, |at| (i.get() * 100 + at) as u32).get(next);
    let twice = tile.write(warp, |_| once).get(next);
    y.own().for_each(|(_, y)| *y = twice);
}

#[kernel]
pub fn shuffles(warp: Warp, mut y: RowMut<[u64; 4]>) {
    let own = (warp.rank() as u64) << 40 | 7;
    let results =
        [warp.shuffle(own, warp.rank() + 5), warp.shuffle_xor(own, 3), warp.broadcast(own, 9), warp.sum_before(own)];
    y.own().for_each(|(_, y)| *y = results);
}

/// A barrier between two branches on the same condition, which LLVM likes to copy into both sides.
#[kernel]
pub fn between_branches(block: Block<128>, mut y: RowMut<u32>, mut tile: Shared<u32, 128>) {
    let mut first = y.get_own(0);
    if let Some(first) = &mut first {
        **first = 1000;
    }
    let values = tile.write(block, |at| at as u32);
    if let Some(first) = first {
        *first += values.get(127);
    }
}

/// Every thread of every team adds to the reduction.
#[kernel]
pub fn team_total(warp: Warp, x: &f64, sum: Sum<f64>) {
    sum.add(x * 0.1 + warp.rank() as f64);
}

/// Leaves the other columns as they are.
#[kernel]
pub fn double_positive(_block: Block<128>, x: Row<f32>, mut y: RowMut<f32>) {
    y.own().filter(|(at, _)| x[*at] > 0.0).for_each(|(at, y)| *y = 2.0 * x[at]);
}

#[kernel]
pub fn product(warp: Warp, row: Row<f64>, x: &[f64], y: &mut f64) {
    *y = tame(warp.sum(warp.share(row.len()).fold(0.0, |sum, at| sum + row[at] * x[at])));
}

#[kernel]
pub fn sums_of_least_block(block: Block<32>, x: Row<f64>, mut y: RowMut<[f64; 2]>) {
    let sums = [block.sum(x[block.rank()]), block.sum_before(x[block.rank()])];
    y.own().for_each(|(_, y)| *y = sums);
}

#[kernel]
pub fn sums_of_greatest_block(block: Block<1024>, x: Row<f64>, mut y: RowMut<[f64; 2]>) {
    let sums = [block.sum(x[block.rank()]), block.sum_before(x[block.rank()])];
    y.own().for_each(|(_, y)| *y = sums);
}

//! `unsafe` kernels.

use graph_device::prelude::*;

/// Transposes a matrix of `width` columns through a tile in shared memory.
///
/// # Safety
/// Each thread writes an element of its own, given square blocks; other shapes panic.
#[kernel]
pub unsafe fn transpose(thread: Thread, width: usize, x: &[f32], y: &[Cell<f32>]) {
    let ([side, other, depth], [column, row, _]) = (thread.block_size(), thread.global_index());
    assert!(side == other && depth == 1 && thread.grid_size()[2] == 1);
    let ([tx, ty, _], [bx, by, _]) = (thread.index(), thread.block_index());
    let (tile, height) = (thread.shared::<f32>(), x.len() / width);
    if column < width && row < height {
        tile[ty * side + tx].set(x[row * width + column]);
    }
    thread.sync();
    let (column, row) = (bx * side + ty, by * side + tx);
    if column < width && row < height {
        y[column * height + row].set(tile[tx * side + ty].get());
    }
}

/// Reverses and negates.
///
/// # Safety
/// Each thread of a flat grid writes elements of its own; other shapes panic.
#[kernel]
pub unsafe fn strided(thread: Thread, x: &[f64], y: &[Cell<f64>]) {
    let ([first, 0, 0], threads) = (thread.global_index(), thread.grid_size()[0] * thread.block_size()[0]) else {
        panic!("the grid is not flat");
    };
    (first..y.len()).step_by(threads).for_each(|at| y[at].set(-x[x.len() - 1 - at]));
}

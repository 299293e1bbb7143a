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

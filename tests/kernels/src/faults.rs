//! Kernels that fail.

use graph_device::prelude::*;

/// The line of the indexing in [`pick`](fn@pick).
pub const PICK_LINE: u32 = line!() + 3;
#[kernel]
pub fn pick(index: &u32, x: &[f64], y: &mut f64) {
    *y = x[*index as usize];
}

#[inline(never)]
fn depth(n: u32) -> u32 {
    assert!(n != 13, "unlucky");
    if n < 2 { n } else { depth(n - 1) + depth(n - 2) }
}

/// Recurses, and panics for 13 and above.
#[kernel]
pub fn fibonacci(n: &mut u32) {
    *n = depth(*n);
}

/// One thread fails while its team waits for it.
#[kernel]
pub fn desert(block: Block, i: Index, bad: usize, y: &mut u32) {
    assert!(i.get() != bad || block.rank() != 40);
    *y = block.sum(1);
}

#[kernel]
pub fn diverge(warp: Warp, y: &mut u32) {
    if warp.rank() < 7 {
        *y = warp.sum(1);
    }
}

#[kernel]
pub fn overflow(x: &mut u8) {
    *x += 200;
}

/// Whole warps part ways: the first reduces, and the second scans or only waits.
#[kernel]
pub fn diverge_by_warps(block: Block<64>, scans: bool, y: &mut u32) {
    match (block.rank() < Warp::SIZE, scans) {
        (true, _) => *y = block.sum(1),
        (false, true) => *y = block.sum_before(1),
        (false, false) => block.sync(),
    }
}

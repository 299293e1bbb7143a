//! Breadth-first search.

use graph_device::prelude::*;

/// The distance of a vertex that has not been reached.
pub const UNREACHED: u32 = u32::MAX;

/// Gives each unreached neighbour of `vertex` the distance `depth`, and appends it to `next`.
#[kernel]
pub fn expand(
    vertex: &u32,
    starts: &[u32],
    targets: &[u32],
    depth: u32,
    distances: &[Atomic<u32>],
    next: &[Atomic<u32>],
    next_len: &[Atomic<u32>],
) {
    let vertex = *vertex as usize;
    for &target in &targets[starts[vertex] as usize..starts[vertex + 1] as usize] {
        // Of the threads that find it, exactly one sees it unreached.
        if distances[target as usize].fetch_min(depth) == UNREACHED {
            next[next_len[0].fetch_add(1) as usize].store(target);
        }
    }
}

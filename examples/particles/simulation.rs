//! The graph.

use cuda_graph::Result;
use cuda_graph::kernels::{exclusive_scan, sort_with_order};
use cuda_graph::prelude::*;
use example_kernels::particles::{Particle, advance, locate, reorder};

/// The side of a cube that has at least one cell for every two of `len` particles.
pub fn side_for(len: usize) -> u32 {
    (1..).find(|&side| 2 * (side as usize).pow(3) >= len).expect("some cube is large enough")
}

/// Takes `steps` steps. `before` gets the particles as they were sorted for the last one.
pub fn graph(particles: &mut Buffer<Particle>, before: &mut Buffer<Particle>, seed: u64, steps: u64) -> Result<Graph> {
    let (len, side) = (particles.len(), side_for(particles.len()));
    let bounds = (side as usize).pow(3) + 1;
    cuda_graph! {
        let cells = alloc::<u32>(len);
        let order = alloc::<u32>(len);
        let counts = alloc::<u32>(bounds);
        let starts = alloc::<u32>(bounds);
        repeat step in 0..steps {
            locate(side, &particles, &mut cells, &mut counts);
            sort_with_order(&mut cells, &mut order);
            reorder(&order, &particles, &mut before);
            exclusive_scan(&counts, &mut starts);
            advance(side, seed, step, &before, &before, &starts, &mut particles);
        }
    }
}

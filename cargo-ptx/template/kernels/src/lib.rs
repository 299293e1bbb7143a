//! Kernels, which are compiled for the GPU and for the CPU.

#![no_std]

use graph_device::prelude::*;

/// One step of Newton's method towards the square root of each value of `x`.
#[kernel]
pub fn improve(x: &f64, root: &mut f64, change: Max<f64>) {
    let better = (*root + x / *root) / 2.0;
    change.add(math::abs(better - *root));
    *root = better;
}

//! Relaxing a grid whose border is fixed.

use graph_device::prelude::*;

/// A: each inner point becomes the mean of its neighbours.
#[kernel]
pub fn sweep(i: Index, side: usize, u: &[f32], v: &mut f32) {
    let (i, column) = (i.get(), i.get() % side);
    let inside = 0 < column && column < side - 1 && side <= i && i < u.len() - side;
    *v = if inside { 0.25 * (u[i - 1] + u[i + 1] + u[i - side] + u[i + side]) } else { u[i] };
}

/// B: takes the new values, and finds the largest change.
#[kernel]
pub fn settle(v: &f32, u: &mut f32, change: Max<f32>) {
    change.add(math::abs(*v - *u));
    *u = *v;
}

/// C: counts the pass, and says whether to make another.
#[kernel]
pub fn judge(change: &f32, tolerance: f32, most: u32, passes: &mut u32, go_on: &mut bool) {
    if *go_on {
        *passes += 1;
        *go_on = *change > tolerance && *passes < most;
    }
}

/// [`sweep`](fn@sweep) behind a flag, for a graph that has no loop.
#[kernel]
pub fn sweep_if(i: Index, go_on: bool, side: usize, u: &[f32], v: &mut f32) {
    if go_on {
        sweep(i, side, u, v);
    }
}

/// [`settle`](fn@settle) behind a flag.
#[kernel]
pub fn settle_if(go_on: bool, v: &f32, u: &mut f32, change: Max<f32>) {
    if go_on {
        settle(v, u, change);
    }
}

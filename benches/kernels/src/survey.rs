//! The kernels of the survey's programs, and those that make their inputs.

use graph_device::prelude::*;

fn scrambled(index: usize, seed: u32) -> u32 {
    let bits = (index as u32 ^ seed.rotate_left(13)).wrapping_mul(0x9e37_79b9);
    (bits ^ (bits >> 15)).wrapping_mul(0x846c_a68b) >> 8
}

/// Values between `-spread` and `spread`.
#[kernel(f32, f16)]
pub fn scramble<T: Stored>(i: Index, seed: u32, spread: f32, y: &mut T) {
    *y = T::narrow(spread * (scrambled(i.get(), seed) as f32 / (1 << 23) as f32 - 1.0));
}

/// `each` positions for every one of `len` elements, at most `reach` after it, with wrapping.
#[kernel]
pub fn neighbours(i: Index, each: usize, reach: usize, len: usize, position: &mut u32) {
    *position = ((i.get() / each + scrambled(i.get(), 1) as usize % reach) % len) as u32;
}

/// `y[i] = step * i`
#[kernel]
pub fn multiples(i: Index, step: u32, y: &mut u32) {
    *y = step * i.get() as u32;
}

/// `up = silu(gate) * up`
#[kernel]
pub fn gated(gate: &f32, up: &mut f32) {
    *up *= gate / (1.0 + math::exp(-gate));
}

/// Integrates a damped pendulum for some steps: much arithmetic on little data.
#[kernel]
pub fn swing(steps: u32, angle: &mut f32, speed: &mut f32) {
    for _ in 0..steps {
        *speed -= 0.05 * (math::tanh(*angle) + 0.1 * *speed);
        *angle += 0.05 * *speed;
    }
}

/// Relaxes each value of a row of 64 towards the row's mean, some times over: a long body with a team.
#[kernel]
pub fn settle_row(warp: Warp, steps: u32, row: Row<f32>, mean: &mut f32) {
    let mut values = [row[warp.rank()], row[warp.rank() + 32]];
    for _ in 0..steps {
        *mean = warp.sum(values[0] + values[1]) / 64.0;
        values = values.map(|value| math::tanh(0.9 * value + 0.2 * *mean));
    }
}

/// The distance from a point of 16 coordinates to the nearest of the `centres`: a long body that streams a row.
#[kernel]
pub fn nearest(point: Row<f32>, centres: &[f32], least: &mut f32) {
    let distance = |centre: &[f32; 16]| point[..16].iter().zip(centre).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
    *least = centres.as_chunks::<16>().0.iter().map(distance).fold(f32::MAX, f32::min);
}

/// The mean of each four values.
#[kernel]
pub fn coarsen(fine: Row<f32>, coarse: &mut f32) {
    *coarse = 0.25 * (fine[0] + fine[1] + fine[2] + fine[3]);
}

/// Mixes in a little of the coarse value that stands for `ratio` fine ones.
#[kernel]
pub fn refine(i: Index, ratio: usize, coarse: &[f32], fine: &mut f32) {
    *fine = 0.9 * *fine + 0.1 * coarse[i.get() / ratio];
}

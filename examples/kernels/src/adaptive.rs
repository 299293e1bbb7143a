//! Van der Pol oscillators.

use graph_device::prelude::*;

fn slope(damping: f64, [x, v]: [f64; 2]) -> [f64; 2] {
    [v, damping * (1.0 - x * x) * v - x]
}

/// Tries a step of Heun's method. The error is its distance from Euler's.
#[kernel]
pub fn try_step(step: f64, damping: &f64, state: &[f64; 2], trial: &mut [f64; 2], error: Max<f64>) {
    let first = slope(*damping, *state);
    let euler = [0, 1].map(|k| state[k] + step * first[k]);
    let second = slope(*damping, euler);
    *trial = [0, 1].map(|k| state[k] + 0.5 * step * (first[k] + second[k]));
    error.add(math::abs(trial[0] - euler[0]) + math::abs(trial[1] - euler[1]));
}

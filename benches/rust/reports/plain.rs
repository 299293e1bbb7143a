//! `chain` as loops in plain Rust, which the CPU device is measured against.

use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;

use crate::data::{Outcome, input};
use crate::timing::{Times, micros_since};

/// A buffer that is longer than this is split among rayon's threads.
const CHUNK: usize = 16 << 10;

pub fn chain(n: usize, calls: usize, seconds: f64) -> Result<(Times, Outcome)> {
    let (first_x, first_y) = (input(n, 1), input(n, 2));
    let (mut x, mut y, mut z) = (vec![0.0; n], vec![0.0; n], vec![0.0; n]);
    let times = Times::sample(seconds, || {
        x.copy_from_slice(&first_x);
        y.copy_from_slice(&first_y);
        let start = Instant::now();
        for _ in 0..calls / 4 {
            map(&mut y, &x, &x, |y, x, _| y + 0.1 * x);
            map(&mut z, &x, &y, |_, x, y| x * y);
            map(&mut z, &x, &x, |z, _, _| -0.05 * z + 0.01);
            map(&mut x, &z, &z, |x, z, _| z + 0.98 * x);
        }
        Ok(micros_since(start))
    })?;
    Ok((times, Outcome::of(&x).and(&y).and(&z)))
}

/// `target[i] = f(target[i], a[i], b[i])`. What `f` ignores is not loaded.
fn map(target: &mut [f32], a: &[f32], b: &[f32], f: impl Fn(f32, f32, f32) -> f32 + Sync) {
    let serial = |target: &mut [f32], a: &[f32], b: &[f32]| {
        target.iter_mut().zip(a).zip(b).for_each(|((target, &a), &b)| *target = f(*target, a, b));
    };
    if target.len() <= CHUNK {
        return serial(target, a, b);
    }
    let chunks = (target.par_chunks_mut(CHUNK), a.par_chunks(CHUNK), b.par_chunks(CHUNK));
    chunks.into_par_iter().for_each(|(target, a, b)| serial(target, a, b));
}

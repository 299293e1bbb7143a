//! Wall times, in microseconds.

use std::time::Instant;

use anyhow::Result;
use cuda_graph::Executable;

const WARM_UPS: usize = 2;
const LEAST_SAMPLES: usize = 7;
const MOST_SAMPLES: usize = 2000;

/// At least one time, in order.
pub struct Times(Vec<f64>);

impl Times {
    pub fn new(mut times: Vec<f64>) -> Self {
        times.sort_by(f64::total_cmp);
        Self(times)
    }

    /// Collects what `once` returns for about `seconds`, after warming up.
    pub fn sample(seconds: f64, mut once: impl FnMut() -> Result<f64>) -> Result<Self> {
        (0..WARM_UPS).try_for_each(|_| once().map(drop))?;
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < LEAST_SAMPLES || (times.len() < MOST_SAMPLES && start.elapsed().as_secs_f64() < seconds) {
            times.push(once()?);
        }
        Ok(Self::new(times))
    }

    pub fn median(&self) -> f64 {
        self.0[self.count() / 2]
    }

    pub fn p99(&self) -> f64 {
        self.0[self.count() * 99 / 100]
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

pub fn micros_since(start: Instant) -> f64 {
    start.elapsed().as_nanos() as f64 / 1e3
}

/// What `work` gives, and how long it took.
pub fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(T, f64), E> {
    let start = Instant::now();
    let value = work()?;
    Ok((value, micros_since(start)))
}

/// The time from the first of `count` launches to the completion of the last.
pub fn through_completion(executable: &mut Executable, count: usize) -> Result<f64> {
    let start = Instant::now();
    (0..count).try_for_each(|_| executable.launch().map(drop))?;
    executable.wait()?;
    Ok(micros_since(start))
}

/// Samples batches of `count` launches, each after a `reset` that is not timed.
pub fn launches(executable: &mut Executable, reset: &mut Executable, count: usize, seconds: f64) -> Result<Times> {
    Times::sample(seconds, || {
        reset.launch()?.wait()?;
        through_completion(executable, count)
    })
}

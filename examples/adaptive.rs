//! Step-size control on the device: an `if` inside a `while`.

mod common;

use std::cell::Cell;

use anyhow::{Result, ensure};
use cuda_graph::prelude::*;
use example_kernels::adaptive::try_step;
use graph_device::Max;
use serde_json::json;

const END: f64 = 10.0;
const TOLERANCE: f64 = 1e-3;

/// Integrates an ensemble of oscillators with one adaptive step size, in one launch.
#[derive(clap::Parser)]
struct Arguments {
    /// The number of oscillators.
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=1 << 26))]
    size: u32,
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

fn run(Arguments { size, options }: Arguments) -> Result<()> {
    let dampings: Vec<f64> = (0..size).map(|i| 5.0 * f64::from(i + 1) / f64::from(size)).collect();
    let start = vec![[2.0, 0.0]; dampings.len()];

    let device = options.device()?;
    let (damping, mut state) = (device.upload(&dampings)?, device.upload(&start)?);
    let (mut accepted, mut rejected) = (device.scalar(0_u32)?, device.scalar(0_u32)?);

    let graph = cuda_graph! {
        let time = scalar(0.0);
        let step = scalar(1.0);
        while time < END {
            let trial = alloc::<[f64; 2]>(start.len());
            let error = scalar(0.0);
            step = min(step, END - time);
            try_step(step, &damping, &state, &mut trial, &mut error);
            if error <= TOLERANCE {
                copy(&trial, &mut state);
                time += step;
                accepted += 1;
            } else {
                rejected += 1;
            }
            step *= min(2.0, 0.95 * sqrt(TOLERANCE / error));
        }
    }?;
    let mut integrator = options.instantiate(&graph, &device)?;
    let ((), microseconds) = common::timed(|| integrator.launch()?.wait())?;

    let (state, accepted, rejected) = (state.to_vec()?, accepted.get()?, rejected.get()?);
    let checksum = common::checksum(&state);
    ensure!((state, accepted, rejected) == in_plain_rust(&dampings, start), "the result differs from plain Rust's");
    let results =
        json!({ "accepted": accepted, "rejected": rejected, "checksum": checksum, "microseconds": microseconds });
    options.report(&device, results)
}

fn in_plain_rust(dampings: &[f64], mut states: Vec<[f64; 2]>) -> (Vec<[f64; 2]>, u32, u32) {
    let (mut time, mut step, mut accepted, mut rejected) = (0.0, 1.0_f64, 0, 0);
    while time < END {
        let (mut trials, error) = (states.clone(), Cell::new(0.0));
        step = step.min(END - time);
        for ((damping, state), trial) in dampings.iter().zip(&states).zip(&mut trials) {
            try_step(step, damping, state, trial, Max::new(&error));
        }
        if error.get() <= TOLERANCE {
            (states, time, accepted) = (trials, time + step, accepted + 1);
        } else {
            rejected += 1;
        }
        step *= f64::min(2.0, 0.95 * (TOLERANCE / error.get()).sqrt());
    }
    (states, accepted, rejected)
}

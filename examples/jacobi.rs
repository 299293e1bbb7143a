//! A loop that the device ends by itself: A, B and C run until C says stop.

mod common;

use std::cell::Cell;

use anyhow::{Result, ensure};
use cuda_graph::prelude::*;
use example_kernels::jacobi::{judge, settle, settle_if, sweep, sweep_if};
use graph_device::{Index, Max};
use serde_json::json;

/// Finds the temperatures of a square plate with one hot edge, by Jacobi's method, in one launch.
#[derive(clap::Parser)]
struct Arguments {
    /// The side of the grid.
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..=16_384))]
    size: u32,
    /// Stop when no point changes by more. 0.1 takes 3 passes, and the default over 2,000.
    #[arg(long, default_value = "3e-5", value_parser = common::non_negative)]
    tolerance: f64,
    /// Stop after this many passes at the latest.
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    max_passes: u32,
    /// Also time the ways to do this without a loop on the device.
    #[arg(long)]
    compare: bool,
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

fn run(arguments: Arguments) -> Result<()> {
    let (side, tolerance, most) = (arguments.size as usize, arguments.tolerance as f32, arguments.max_passes);
    let start: Vec<f32> = (0..side * side).map(|i| if i < side { 1.0 } else { 0.0 }).collect();
    let (expected, expected_passes) = in_plain_rust(start.clone(), side, tolerance, most);

    let device = arguments.options.device()?;
    let (mut u, mut v) = (device.upload(&start)?, device.zeros::<f32>(start.len())?);
    let (mut change, mut passes, mut go_on) = (device.scalar(0.0)?, device.scalar(0)?, device.scalar(true)?);

    let pass = cuda_graph! {
        sweep(side, &u, &mut v);
        settle(&v, &mut u, &mut change);
        judge(&change, tolerance, most, &mut passes, &mut go_on);
    }?;
    let looped = cuda_graph! {
        while go_on {
            graph(&pass);
        }
    }?;

    // Each way has a name, a graph, a schedule, and whether the host has to launch it again until C says stop.
    let mut ways = vec![("microseconds", looped, arguments.options.schedule, false)];
    if arguments.compare {
        let unrolled = cuda_graph! {
            for _pass in 0..most {
                sweep_if(go_on, side, &u, &mut v);
                settle_if(go_on, &v, &mut u, &mut change);
                judge(&change, tolerance, most, &mut passes, &mut go_on);
            }
        }?;
        ways.push(("host_loop_microseconds", pass.clone(), Schedule::Eager, true));
        ways.push(("graph_per_pass_microseconds", pass, Schedule::AsWritten, true));
        ways.push(("unrolled_microseconds", unrolled, Schedule::AsWritten, false));
    }

    let mut results = json!({ "passes": 0, "checksum": "" });
    for (name, graph, schedule, repeats) in ways {
        let mut executable = graph.instantiate_with(&device, schedule)?;
        if name == "microseconds" {
            arguments.options.show(&graph, &executable)?;
        }
        // The first run warms up, and the second one's time stays.
        for _run in 0..2 {
            u.write(&start)?;
            passes.set(0)?;
            go_on.set(true)?;
            device.synchronize()?;
            let ((), microseconds) = common::timed(|| {
                executable.launch()?;
                while repeats && go_on.get()? {
                    executable.launch()?;
                }
                executable.wait()
            })?;
            results[name] = json!(microseconds);
        }
        let (u, passes) = (u.to_vec()?, passes.get()?);
        ensure!(u == expected && passes == expected_passes, "the result differs from plain Rust's");
        (results["passes"], results["checksum"]) = (json!(passes), json!(common::checksum(&u)));
    }
    arguments.options.report(&device, results)
}

fn in_plain_rust(mut u: Vec<f32>, side: usize, tolerance: f32, most: u32) -> (Vec<f32>, u32) {
    let (mut v, mut passes, mut go_on) = (u.clone(), 0, true);
    while go_on {
        let change = Cell::new(0.0);
        v.iter_mut().enumerate().for_each(|(i, v)| sweep(Index::new(i), side, &u, v));
        v.iter().zip(&mut u).for_each(|(v, u)| settle(v, u, Max::new(&change)));
        judge(&change.get(), tolerance, most, &mut passes, &mut go_on);
    }
    (u, passes)
}

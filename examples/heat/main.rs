//! A stencil that reads like its formula, and that the planner runs many steps at a time.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/field.rs"]
mod field;
mod steps;

use anyhow::{Result, ensure};
use clap::value_parser;
use cuda_graph::{Graph, Grid};
use serde_json::json;

/// Lets a few hot spots spread through a plate or a solid with a cold border, in one launch.
#[derive(clap::Parser)]
struct Arguments {
    /// The points on a side [default: 256 for a plate, and 48 for a solid]
    #[arg(long, value_parser = value_parser!(u32).range(3..=16_384))]
    size: Option<u32>,
    /// 2 for a plate, or 3 for a solid.
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u8).range(2..=3))]
    dimensions: u8,
    /// The number of steps.
    #[arg(long, default_value_t = 200)]
    steps: u32,
    /// Skip the comparison with plain Rust, which is slow on a large grid.
    #[arg(long)]
    unchecked: bool,
    #[command(flatten)]
    files: field::Files,
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(|arguments: Arguments| match arguments.dimensions {
        2 => run(&arguments, arguments.size.unwrap_or(256) as usize, steps::plate, steps::PLATE_RATE),
        _ => run(&arguments, arguments.size.unwrap_or(48) as usize, steps::solid, steps::SOLID_RATE),
    })
}

fn run<const D: usize>(
    arguments: &Arguments,
    side: usize,
    graph: fn(&mut [Grid<f32, D>; 2], u32) -> cuda_graph::Result<Graph>,
    rate: f32,
) -> Result<()> {
    ensure!(side.pow(D as u32) <= 1 << 30, "a grid of {side} points on each of {D} sides is too large");
    let device = arguments.options.device()?;
    let start = Vec::from_iter((0..side.pow(D as u32)).map(|at| f32::from(is_hot(coordinates::<D>(at, side), side))));
    let mut grids = [device.upload(&start)?.into_grid([side; D])?, device.upload(&start)?.into_grid([side; D])?];
    let mut executable = arguments.options.instantiate(&graph(&mut grids, arguments.steps)?, &device)?;
    let ((), microseconds) = common::timed(|| executable.launch()?.wait())?;

    let u = grids[0].to_vec()?;
    ensure!(
        arguments.unchecked || u == in_plain_rust::<D>(start, side, rate, arguments.steps),
        "the result differs from plain Rust's"
    );
    arguments.files.write(&[side; D], &u)?;
    let heat: f64 = u.iter().copied().map(f64::from).sum();
    let results = json!({ "points": u.len(), "steps": arguments.steps, "heat": heat, "checksum": common::checksum(&u), "microseconds": microseconds });
    arguments.options.report(&device, results)
}

/// Those of a point, the fastest first.
fn coordinates<const D: usize>(at: usize, side: usize) -> [usize; D] {
    std::array::from_fn(|axis| at / side.pow(axis as u32) % side)
}

/// Whether a point is in one of three balls around the middle plane.
fn is_hot<const D: usize>(point: [usize; D], side: usize) -> bool {
    [([0.3, 0.35, 0.5], 0.16), ([0.7, 0.4, 0.5], 0.08), ([0.55, 0.72, 0.5], 0.12)].iter().any(|(centre, radius)| {
        let offsets = point.iter().zip(centre).map(|(&at, centre)| at as f32 / (side - 1) as f32 - centre);
        offsets.map(|it| it * it).sum::<f32>() < radius * radius
    })
}

fn in_plain_rust<const D: usize>(mut u: Vec<f32>, side: usize, rate: f32, steps: u32) -> Vec<f32> {
    let inner = Vec::from_iter(
        (0..u.len()).filter(|&at| coordinates::<D>(at, side).iter().all(|it| (1..side - 1).contains(it))),
    );
    let (mut v, strides) = (u.clone(), [1, side, side * side]);
    for _ in 0..steps {
        for &at in &inner {
            let sides = strides[..D].iter().fold(0.0, |sum, stride| sum + u[at - stride] + u[at + stride]);
            let kept = (1.0 - 2.0 * D as f32 * rate) * u[at];
            v[at] = if D == 3 { rate.mul_add(sides, kept) } else { kept + rate * sides };
        }
        std::mem::swap(&mut u, &mut v);
    }
    u
}

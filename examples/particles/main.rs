//! Cell lists by sorting, and thermal noise, with the same trajectory on every run and device.

#[path = "../common/mod.rs"]
mod common;
mod simulation;

use anyhow::{Result, ensure};
use clap::value_parser;
use cuda_graph::Random;
use example_kernels::particles::Particle;
use serde_json::json;

/// How many particles' last steps are checked against all the others, with no cells.
const CHECKED: usize = 64;

/// Simulates soft spheres that repel each other and diffuse in a box, in one launch.
#[derive(clap::Parser)]
struct Arguments {
    /// The number of particles.
    #[arg(long, default_value_t = 20_000, value_parser = value_parser!(u32).range(1..=1 << 26))]
    size: u32,
    /// The number of steps.
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u64).range(1..))]
    steps: u64,
    /// Which start and which noise to draw.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

fn run(Arguments { size, steps, seed, options }: Arguments) -> Result<()> {
    let side = simulation::side_for(size as usize);
    let place = |id: u32| {
        // No step has this number.
        let mut random = Random::new(seed, [u64::MAX, id.into()]);
        Particle { position: [(); 3].map(|()| side as f32 * random.uniform::<f32>()), id }
    };
    let start: Vec<_> = (0..size).map(place).collect();

    let device = options.device()?;
    let (mut particles, mut before) = (device.upload(&start)?, device.zeros(start.len())?);
    let graph = simulation::graph(&mut particles, &mut before, seed, steps)?;
    let mut executable = options.instantiate(&graph, &device)?;
    let ((), microseconds) = common::timed(|| executable.launch()?.wait())?;

    let (mut particles, before) = (particles.to_vec()?, before.to_vec()?);
    for (old, new) in before.iter().zip(&particles).step_by(start.len().div_ceil(CHECKED)) {
        let wanted = old.moved(old.pushed(&before, 0, [0.0; 3]), side, seed, steps - 1);
        ensure!(*new == wanted, "the cells give {new:?}, and all pairs give {wanted:?}");
    }
    particles.sort_by_key(|particle| particle.id);
    ensure!(particles.iter().map(|particle| particle.id).eq(0..size), "a particle has been lost");
    let offsets = start.iter().zip(&particles).flat_map(|(a, b)| [0, 1, 2].map(|at| b.position[at] - a.position[at]));
    let results = json!({
        "particles": size,
        "steps": steps,
        "mean_square_displacement": offsets.map(|offset| f64::from(offset * offset)).sum::<f64>() / f64::from(size),
        "checksum": common::checksum(&particles),
        "microseconds": microseconds,
    });
    options.report(&device, results)
}

//! Named nodes and explicit edges. Take an edge away, and the compiler reports the race.

mod common;

use anyhow::{Result, ensure};
use cuda_graph::kernels::{add, scale};
use cuda_graph::prelude::*;
use serde_json::json;

/// Runs four nodes in a diamond.
#[derive(clap::Parser)]
struct Arguments {
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

fn run(Arguments { options }: Arguments) -> Result<()> {
    let device = options.device()?;
    let zeros = || device.zeros::<f32>(1000);
    let (mut x, mut y, mut z, mut w) = (zeros()?, zeros()?, zeros()?, zeros()?);

    let diamond = cuda_graph! {
        node a = fill(&mut x, 1.0);
        node b = scale(2.0, &x, &mut y);
        node c = scale(3.0, &x, &mut z);
        node d = add(&y, &z, &mut w);
        edge a -> [b, c] -> d;
    }?;
    options.instantiate(&diamond, &device)?.launch()?.wait()?;

    let w = w.to_vec()?;
    ensure!(w.iter().all(|&value| value == 2.0 + 3.0), "the result differs from plain Rust's");
    options.report(&device, json!({ "value": w[0], "checksum": common::checksum(&w) }))
}

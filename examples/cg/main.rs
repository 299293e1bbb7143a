//! The textbook solver, in small kernels that the runtime fuses into one.

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/matrix_market.rs"]
mod matrix_market;
mod system;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cuda_graph::kernels::{axpy, div, dot, spmv, xpby};
use cuda_graph::prelude::*;
use serde_json::json;
use system::System;

/// Solves A·x = A·1 by conjugate gradients with a diagonal preconditioner, in one launch.
#[derive(clap::Parser)]
struct Arguments {
    /// A symmetric positive definite matrix in Matrix Market format, perhaps gzipped. Without it, a 2-D Poisson problem.
    file: Option<PathBuf>,
    /// The side of the Poisson problem's grid.
    #[arg(long, default_value_t = 128, conflicts_with = "file", value_parser = clap::value_parser!(u32).range(1..=8192))]
    size: u32,
    /// Stop when ‖r‖ ≤ tolerance·‖b‖.
    #[arg(long, default_value = "1e-8", value_parser = common::non_negative)]
    tolerance: f64,
    /// The default is ten times the rows, and at least 1,000.
    #[arg(long)]
    max_iterations: Option<u64>,
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

fn run(arguments: Arguments) -> Result<()> {
    let system = match &arguments.file {
        Some(path) => System::new(matrix_market::read(path)?)?,
        None => System::poisson(arguments.size as usize)?,
    };
    let n = system.b.len();
    let max_iterations = arguments.max_iterations.unwrap_or((10 * n as u64).max(1000));
    let limit = arguments.tolerance * system::norm(&system.b);

    let device = arguments.options.device()?;
    let starts = device.upload(system.matrix.indptr().raw_storage())?;
    let (cols, values) = (device.upload(system.matrix.indices())?, device.upload(system.matrix.data())?);
    let (diagonal, b) = (device.upload(&system.diagonal)?, device.upload(&system.b)?);
    let (mut x, mut rr, mut iterations) = (device.zeros::<f64>(n)?, device.scalar(0.0)?, device.scalar(0_u64)?);

    let graph = cuda_graph! {
        let r = alloc::<f64>(n);
        let p = alloc::<f64>(n);
        let rz = scalar(0.0);
        fill(&mut x, 0.0);
        copy(&b, &mut r);
        div(&r, &diagonal, &mut p);
        dot(&r, &p, &mut rz);
        dot(&r, &r, &mut rr);
        iterations = 0;
        while sqrt(rr) > limit && iterations < max_iterations {
            let q = alloc::<f64>(n);
            let pq = scalar(0.0);
            spmv(&starts, &cols, &values, &p, &mut q);
            dot(&p, &q, &mut pq);
            let alpha = scalar(rz / pq);
            axpy(alpha, &p, &mut x);
            axpy(-alpha, &q, &mut r);

            let z = alloc::<f64>(n);
            let rz_before = scalar(rz);
            div(&r, &diagonal, &mut z);
            dot(&r, &z, &mut rz);
            dot(&r, &r, &mut rr);
            xpby(&z, rz / rz_before, &mut p);
            iterations += 1;
        }
    }?;
    let mut solver = arguments.options.instantiate(&graph, &device)?;
    let ((), microseconds) = common::timed(|| solver.launch()?.wait())?;

    let (x, iterations, reached) = (x.to_vec()?, iterations.get()?, rr.get()?.sqrt());
    let (converged, residual) = (reached <= limit, system.residual(&x));
    let results = json!({
        "rows": n,
        "iterations": iterations,
        "converged": converged,
        "residual": residual,
        "checksum": common::checksum(&x),
        "microseconds": microseconds,
    });
    arguments.options.report(&device, results)?;
    ensure!(
        reached.is_finite(),
        "the solve did not converge: it broke down in iteration {iterations}; is the matrix positive definite?"
    );
    ensure!(converged, "the solve did not converge in {iterations} iterations: the residual is {residual:.2e}");
    Ok(())
}

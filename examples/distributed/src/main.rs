//! Least squares over several processes, each of which has some rows of the matrix and one GPU.
//!
//! CUDA allows neither NCCL's nodes nor a host node in a loop's body, so the host launches a graph for each iteration.

#[path = "../../common/mod.rs"]
mod common;
mod nccl;
mod sum;

use anyhow::{Context, Result, ensure};
use cuda_graph::kernels::{axpy, dot, matvec, xpby};
use cuda_graph::prelude::*;
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use serde_json::json;

/// Solves a dense least-squares problem by conjugate gradients. Start it with `mpirun -n N`, one process for each GPU.
#[derive(clap::Parser)]
struct Arguments {
    /// The number of unknowns. There are four equations for each.
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..))]
    size: u16,
    /// Stop when the residual of the normal equations has shrunk by this factor.
    #[arg(long, default_value = "1e-12", value_parser = common::non_negative)]
    tolerance: f64,
    /// Stop after this many iterations at the latest.
    #[arg(long, default_value_t = 1000)]
    max_iterations: u32,
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(|arguments| {
        // A host node runs on a thread of the device.
        let (universe, threading) =
            mpi::initialize_with_threading(Threading::Serialized).context("MPI has started already")?;
        ensure!(threading >= Threading::Serialized, "this MPI can be called from only one thread");
        solve(arguments, &universe.world()).inspect_err(|_| {
            // Finalizing would wait for the other processes, which are waiting for this one. mpirun ends them.
            std::mem::forget(universe);
        })
    })
}

fn entry(row: usize, column: usize) -> f64 {
    twox_hash::XxHash64::oneshot(row as u64, &column.to_le_bytes()) as f64 / u64::MAX as f64 - 0.5
}

fn solve(Arguments { size, tolerance, max_iterations, options }: Arguments, world: &SimpleCommunicator) -> Result<()> {
    let (n, rank, ranks) = (usize::from(size), world.rank() as usize, world.size() as usize);
    ensure!(ranks <= 4 * n, "there are more processes than equations");
    let ordinal = world.split_shared(0).rank() as usize;
    let device = options.numbered_device(ordinal).context("cannot open a device of this process's own")?;

    let rows = 4 * n * rank / ranks..4 * n * (rank + 1) / ranks;
    let solution: Vec<_> = (0..n).map(|column| (column + 1) as f64 / n as f64).collect();
    let own: Vec<_> = rows.clone().flat_map(|row| (0..n).map(move |column| entry(row, column))).collect();
    let transposed: Vec<_> = (0..n).flat_map(|column| own.iter().skip(column).step_by(n).copied()).collect();
    let right: Vec<f64> = own.chunks(n).map(|row| row.iter().zip(&solution).map(|(a, x)| a * x).sum()).collect();
    let (a, transposed, mut t) = (device.upload(&own)?, device.upload(&transposed)?, device.upload(&right)?);
    let [mut x, mut r, mut p, mut q] = [device.zeros(n)?, device.zeros(n)?, device.zeros(n)?, device.zeros(n)?];
    let mut rr = device.scalar(0.0)?;

    let sum = sum::over_ranks(world, &device, ordinal, &mut q)?;
    let start = cuda_graph! {
        matvec(&transposed.rows(rows.len()), &t, &mut q);
        graph(&sum);
        copy(&q, &mut r);
        copy(&q, &mut p);
        dot(&r, &r, &mut rr);
    }?;
    let iteration = cuda_graph! {
        matvec(&a.rows(n), &p, &mut t);
        matvec(&transposed.rows(rows.len()), &t, &mut q);
        graph(&sum);
        let pq = scalar(0.0);
        let old = scalar(rr);
        dot(&p, &q, &mut pq);
        axpy(old / pq, &p, &mut x);
        axpy(-old / pq, &q, &mut r);
        dot(&r, &r, &mut rr);
        xpby(&r, rr / old, &mut p);
    }?;
    start.instantiate_with(&device, options.schedule)?.launch()?.wait()?;
    let mut executable = iteration.instantiate_with(&device, options.schedule)?;
    if rank == 0 {
        options.show(&iteration, &executable)?;
    }

    // Every process has the same sums, so all stop together.
    let (goal, mut iterations) = (rr.get()? * tolerance * tolerance, 0);
    while rr.get()? > goal {
        ensure!(iterations < max_iterations, "it has not converged after {iterations} iterations");
        executable.launch()?;
        iterations += 1;
    }
    let x: Vec<f64> = x.to_vec()?;
    let error = x.iter().zip(&solution).map(|(x, wanted)| (x - wanted).abs()).max_by(f64::total_cmp);
    if rank == 0 {
        options.report(
            &device,
            json!({ "ranks": ranks, "iterations": iterations, "error": error, "sum": x.iter().sum::<f64>() }),
        )?;
    }
    Ok(())
}

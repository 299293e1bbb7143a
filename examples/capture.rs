//! Stream code as a graph, both ways in: `Graph::capture`, and the `capture` statement. It needs a GPU.

mod common;

use std::sync::Arc;

use anyhow::{Result, ensure};
use cuda_graph::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DriverError};
use cuda_graph::kernels::axpy;
use cuda_graph::prelude::*;
use serde_json::json;

const N: usize = 1000;

/// Turns cudarc stream code into graphs.
#[derive(clap::Parser)]
struct Arguments {
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

/// Existing cudarc code, which knows nothing of graphs: `to` becomes `from` with its halves exchanged, on two streams.
fn rotate(stream: &Arc<CudaStream>, from: &CudaSlice<u32>, to: &mut CudaSlice<u32>) -> Result<(), DriverError> {
    let side = stream.fork()?;
    stream.memcpy_dtod(&from.slice(..N / 2), &mut to.slice_mut(N / 2..))?;
    side.memcpy_dtod(&from.slice(N / 2..), &mut to.slice_mut(..N / 2))?;
    stream.join(&side)
}

fn run(Arguments { options }: Arguments) -> Result<()> {
    let device = options.device()?;
    ensure!(
        device.is_gpu() && !device.is_simulated(),
        "stream capture needs a GPU that is real, and this device is the {}",
        device.name()
    );
    let values: Vec<u32> = (0..N as u32).collect();
    let rotated = |values: &[u32]| [&values[N / 2..], &values[..N / 2]].concat();

    // As a graph of its own, on cudarc's memory.
    let stream = CudaContext::new(0)?.new_stream()?;
    let (from, mut to) = (stream.clone_htod(&values)?, stream.alloc_zeros::<u32>(N)?);
    stream.synchronize()?;
    // SAFETY: both slices outlive the graph, and are left alone until its launch has finished.
    let graph = unsafe { Graph::capture(&stream, |stream| rotate(stream, &from, &mut to)) }?;
    graph.instantiate_with(&device, options.schedule)?.launch()?.wait()?;
    ensure!(stream.clone_dtoh(&to)? == rotated(&values), "the result differs from plain Rust's");

    // As one node in a loop, beside a Rust kernel.
    let (mut x, mut y) = (device.upload(&values)?, device.zeros::<u32>(N)?);
    let graph = cuda_graph! {
        repeat _pass in 0..5 {
            // SAFETY: `rotate` reads its first slice and writes its second.
            unsafe { capture(rotate, &x, &mut y) }
            axpy(2, &y, &mut x);
        }
    }?;
    options.instantiate(&graph, &device)?.launch()?.wait()?;
    let expected = (0..5).fold(values, |x, _| x.iter().zip(rotated(&x)).map(|(x, y)| x + 2 * y).collect());
    let x = x.to_vec()?;
    ensure!(x == expected, "the result differs from plain Rust's");
    options.report(&device, json!({ "checksum": common::checksum(&x) }))
}

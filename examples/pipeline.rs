//! Every kind of node in one graph: upload, parallel branches, temporaries, download, a host closure and events.

mod common;

use std::sync::mpsc;

use anyhow::{Result, ensure};
use cuda_graph::kernels::{affine, mul, stencil3, sub};
use cuda_graph::prelude::*;
use serde_json::json;

const N: usize = 100_000;

/// Sends three requests through a pipeline.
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
    let (mut input, mut output) = (device.host_zeros::<f32>(N)?, device.host_zeros::<f32>(N)?);
    let (started, finished) = (device.event()?, device.event()?);
    let (sender, replies) = mpsc::channel();

    let graph = cuda_graph! {
        record(&started);
        let signal = alloc::<f32>(N);
        let smooth = alloc::<f32>(N);
        let square = alloc::<f32>(N);
        copy(&input, &mut signal);

        // These two only read `signal`, so they can run in parallel.
        stencil3(0.25, 0.5, 0.25, &signal, &mut smooth);
        mul(&signal, &signal, &mut square);

        sub(&square, &smooth, &mut signal);
        free(smooth);
        free(square);
        affine(0.5, 1.0, &mut signal);
        copy(&signal, &mut output);
        record(&finished);
        host(move |values: &[f32]| drop(sender.send(common::checksum(values))), &output);
    }?;
    let mut pipeline = options.instantiate(&graph, &device)?;

    let mut checksum = String::new();
    for request in 1..=3 {
        let signal: Vec<f32> = (0..N).map(|i| (i * request % 97) as f32 / 7.0).collect();
        input.write(&signal)?;
        pipeline.launch()?.wait()?;
        checksum = replies.recv()?;
        ensure!(checksum == common::checksum(&in_plain_rust(&signal)), "the result differs from plain Rust's");
    }
    options
        .report(&device, json!({ "checksum": checksum, "microseconds": finished.elapsed_since(&started)?.as_micros() }))
}

fn in_plain_rust(signal: &[f32]) -> Vec<f32> {
    let smooth = |i: usize| 0.25 * signal[i.max(1) - 1] + 0.5 * signal[i] + 0.25 * signal[(i + 1).min(N - 1)];
    (0..N).map(|i| 0.5 * (signal[i] * signal[i] - smooth(i)) + 1.0).collect()
}

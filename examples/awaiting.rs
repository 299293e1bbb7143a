//! Launches as futures. Any executor will do: this one has a single thread.

mod common;

use std::cell::RefCell;

use anyhow::{Result, ensure};
use cuda_graph::kernels::affine;
use cuda_graph::prelude::*;
use futures_lite::future::{block_on, try_zip};
use serde_json::json;

/// Serves two clients at once, each with a `Device` handle of its own, so that neither waits for the other.
#[derive(clap::Parser)]
struct Arguments {
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

fn run(Arguments { options }: Arguments) -> Result<()> {
    let finished = RefCell::new(Vec::new());
    let client = async |name: &'static str, passes: u32| {
        let device = options.device()?;
        let mut x = device.zeros::<u32>(1000)?;
        let graph = cuda_graph! { repeat _i in 0..passes { affine(1, 1, &mut x); } }?;
        let mut executable = graph.instantiate_with(&device, options.schedule)?;
        if name == "slow" {
            options.show(&graph, &executable)?;
        }
        for _request in 0..3 {
            executable.launch()?.await?;
            finished.borrow_mut().push(name);
        }
        ensure!(x.to_vec()? == [3 * passes; 1000], "the result differs from plain Rust's");
        Ok(device)
    };
    let (device, _) = block_on(try_zip(client("slow", 20_000), client("quick", 10)))?;
    options.report(&device, json!({ "finished": finished }))
}

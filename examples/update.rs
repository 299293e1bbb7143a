//! Changing an executable between launches, from the cheapest way to the dearest.

mod common;

use anyhow::{Result, ensure};
use cuda_graph::kernels::{affine, scale};
use cuda_graph::prelude::*;
use serde_json::json;

/// Changes one executable in each way, and prints what each change costs.
#[derive(clap::Parser)]
struct Arguments {
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

/// `y = gain * x + 1`
fn amplifier(gain: &Param<f32>, x: &Buffer<f32>, y: &mut Buffer<f32>) -> cuda_graph::Result<Graph> {
    cuda_graph! {
        scale(gain, &x, &mut y);
        node offset = affine(1.0, 1.0, &mut y);
    }
}

/// Launches, and expects `value` in all of `y`.
fn expect(executable: &mut Executable, y: &Buffer<f32>, value: f32) -> Result<()> {
    executable.launch()?.wait()?;
    ensure!(y.to_vec()? == vec![value; y.len()], "the result differs from plain Rust's");
    Ok(())
}

fn run(Arguments { options }: Arguments) -> Result<()> {
    let device = options.device()?;
    let (gain, ones, mut y) = (Param::new(2.0), device.upload(&[1.0; 1000])?, device.zeros(1000)?);
    let graph = amplifier(&gain, &ones, &mut y)?;
    let (mut executable, instantiate) = common::timed(|| graph.instantiate_with(&device, options.schedule))?;
    options.show(&graph, &executable)?;
    expect(&mut executable, &y, 2.0 * 1.0 + 1.0)?;

    // A param and a buffer of the same length change just the nodes that use them.
    let ((), set) = common::timed(|| executable.set(&gain, 3.0))?;
    expect(&mut executable, &y, 3.0 * 1.0 + 1.0)?;
    let fives = device.upload(&[5.0; 1000])?;
    let (_, rebind) = common::timed(|| executable.rebind(&ones, &fives))?;
    expect(&mut executable, &y, 3.0 * 5.0 + 1.0)?;

    let (_, disable) = common::timed(|| executable.disable("offset"))?;
    expect(&mut executable, &y, 3.0 * 5.0)?;

    // Other lengths keep the topology, so the driver's graph stays.
    let (sevens, mut longer) = (device.upload(&vec![7.0; 50_000])?, device.zeros(50_000)?);
    let resized = amplifier(&gain, &sevens, &mut longer)?;
    let (_, resize) = common::timed(|| executable.update(&resized))?;
    expect(&mut executable, &longer, 3.0 * 7.0 + 1.0)?;

    // Another node does not.
    let extended = cuda_graph! { graph(&resized); host(|| {}); }?;
    let (update, extend) = common::timed(|| executable.update(&extended))?;
    expect(&mut executable, &longer, 3.0 * 7.0 + 1.0)?;

    let stats = executable.stats();
    let results = json!({
        "in_place": stats.updates,
        "reinstantiated": stats.instantiations - 1,
        "reason": if let Update::Reinstantiated(reason) = update { Some(reason) } else { None },
        "microseconds": { "instantiate": instantiate, "set": set, "rebind": rebind, "disable": disable, "resize": resize, "extend": extend },
    });
    options.report(&device, results)
}

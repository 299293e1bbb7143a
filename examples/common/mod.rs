//! What the examples share: their options, and how they report.

#![allow(dead_code, reason = "each example uses only part of this")]

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use cuda_graph::prelude::*;
use serde_json::Value;

/// The options of every example.
#[derive(clap::Args)]
pub struct Options {
    /// Where to run.
    #[arg(long, value_enum, default_value = "best")]
    device: Choice,
    /// `optimized`, `as-written` or `eager`.
    #[arg(long, default_value_t)]
    pub schedule: Schedule,
    /// Print one JSON object.
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// A GPU if there is one, and otherwise the CPU.
    Best,
    Gpu,
    Cpu,
}

impl Options {
    pub fn device(&self) -> cuda_graph::Result<Device> {
        match self.device {
            Choice::Best => Device::best(),
            Choice::Gpu => Device::gpu(0),
            Choice::Cpu => Ok(Device::cpu()),
        }
    }

    pub fn instantiate(&self, graph: &Graph, device: &Device) -> Result<Executable> {
        Ok(graph.instantiate_with(device, self.schedule)?)
    }

    /// Prints the device's name and the fields of the object `results`.
    pub fn report(&self, device: &Device, results: Value) -> Result<()> {
        let mut fields = serde_json::Map::from_iter([("device".to_owned(), device.name().into())]);
        fields.extend(results.as_object().cloned().unwrap_or_default());
        let mut out = std::io::stdout().lock();
        if self.json {
            return Ok(writeln!(out, "{}", Value::from(fields))?);
        }
        for (name, value) in fields {
            writeln!(out, "{name}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))?;
        }
        Ok(())
    }
}

/// Runs an example. An error becomes one line and exit status 1.
pub fn main<Arguments: clap::Parser>(run: fn(Arguments) -> Result<()>) -> ExitCode {
    let Err(error) = run(Arguments::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

/// A hash of the bits of `values`.
pub fn checksum<T: cuda_graph::Pod>(values: &[T]) -> String {
    format!("{:016x}", twox_hash::XxHash64::oneshot(0, bytemuck::cast_slice(values)))
}

/// Runs `work`, and gives its time in whole microseconds.
pub fn timed<R>(work: impl FnOnce() -> cuda_graph::Result<R>) -> Result<(R, u128)> {
    let start = std::time::Instant::now();
    Ok((work()?, start.elapsed().as_micros()))
}

/// Parses a tolerance.
pub fn non_negative(text: &str) -> Result<f64> {
    let value: f64 = text.parse()?;
    anyhow::ensure!(value.is_finite() && value >= 0.0, "it must be a number that is not negative");
    Ok(value)
}

//! What the examples share: their options, and how they report.

#![allow(dead_code, reason = "each example uses only part of this")]

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cuda_graph::Simulation;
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
    /// Write the graph here, for Graphviz.
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    /// Write its plan here, for Graphviz.
    #[arg(long, value_name = "FILE")]
    plan_dot: Option<PathBuf>,
    /// Print the checked graph and its plan first: to standard error, with `--json`.
    #[arg(long)]
    explain: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// A GPU if there is one, and otherwise the CPU.
    Best,
    Gpu,
    Cpu,
    /// An H100 with 4 processors, simulated on the CPU.
    Simulated,
    /// The same for an sm_86 with 6.
    SimulatedSm86,
    /// The same for an sm_75 with 3.
    SimulatedSm75,
}

impl Options {
    pub fn device(&self) -> cuda_graph::Result<Device> {
        self.numbered_device(0)
    }

    /// If the choice is a GPU, the one with this number. No other is opened, since a context takes much of its memory.
    pub fn numbered_device(&self, ordinal: usize) -> cuda_graph::Result<Device> {
        let allows_gpu = std::env::var_os("CUDA_GRAPH_DEVICE").is_none_or(|it| it.is_empty() || it == "gpu");
        match self.device {
            Choice::Best if allows_gpu && Device::gpu_count().is_ok() => Device::gpu(ordinal),
            Choice::Best => Device::best(),
            Choice::Gpu => Device::gpu(ordinal),
            Choice::Cpu => Ok(Device::cpu()),
            Choice::Simulated => Ok(Device::simulated(Simulation::GPUS[0])),
            Choice::SimulatedSm86 => Ok(Device::simulated(Simulation::GPUS[1])),
            Choice::SimulatedSm75 => Ok(Device::simulated(Simulation::GPUS[2])),
        }
    }

    /// Instantiates the example's main graph, and shows it as asked.
    pub fn instantiate(&self, graph: &Graph, device: &Device) -> Result<Executable> {
        let executable = graph.instantiate_with(device, self.schedule)?;
        self.show(graph, &executable)?;
        Ok(executable)
    }

    pub fn show(&self, graph: &Graph, executable: &Executable) -> Result<()> {
        let write = |path: &PathBuf, text| {
            std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        };
        self.dot.iter().try_for_each(|path| write(path, graph.to_dot()))?;
        self.plan_dot.iter().try_for_each(|path| write(path, executable.to_dot()))?;
        let text = || format!("== graph\n{graph}== plan\n{}", executable.explain());
        match (self.explain, self.json) {
            (false, _) => {}
            (true, false) => write!(std::io::stdout(), "{}", text())?,
            (true, true) => eprint!("{}", text()),
        }
        Ok(())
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

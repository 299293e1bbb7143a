//! Our side of the benchmark. It prints one JSON line for each result, which `benches/run` collects.

mod data;
mod options;
mod reports;
mod suite;
mod timing;
mod workloads;

use std::fmt::Display;

use anyhow::{Result, ensure};
use clap::Parser;
use cuda_graph::prelude::*;
use serde_json::json;

use crate::options::Options;
use crate::suite::Case;

fn main() -> Result<()> {
    let is_cargo_test = std::env::var_os("CARGO").is_some() && !std::env::args().any(|word| word == "--bench");
    if is_cargo_test {
        return Ok(());
    }
    let options = Options::parse();
    let device = Device::best()?;
    eprintln!("device: {}", device.name());
    if options.reports.is_empty() {
        let visit = match (options.explain, options.profile) {
            (true, _) => explain,
            (_, true) => profile,
            _ => measure,
        };
        return for_each_case(&device, &options, visit);
    }
    options.reports.iter().try_for_each(|report| report.run(&device, &options))
}

type Visit = fn(&Device, Case, Schedule, &Options) -> Result<()>;

/// Goes on after a failure, so that it does not cost the other results.
fn for_each_case(device: &Device, options: &Options, visit: Visit) -> Result<()> {
    let cases = options.cases();
    ensure!(!cases.is_empty(), "the filter selects nothing; suite.json lists the cases");
    let mut failures = 0;
    for case in cases {
        for schedule in options.schedules() {
            if let Err(error) = visit(device, case, schedule, options) {
                eprintln!("error: {case}, {schedule}: {error:#}");
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} of the cases failed");
    Ok(())
}

fn measure(device: &Device, case: Case, schedule: Schedule, options: &Options) -> Result<()> {
    let mut workload = workloads::new(device, case)?;
    let mut executable = workload.graph()?.instantiate_with(device, schedule)?;
    let mut reset = workloads::resetter(device, &mut *workload)?;
    let times = workload.sample(&mut executable, &mut reset, options.seconds)?;
    let outcome = workload.outcome()?;
    let line = json!({
        "workload": case.workload,
        "size": case.size,
        "system": schedule.to_string(),
        "device": device.name(),
        "median_us": times.median() / case.units(),
        "p99_us": times.p99() / case.units(),
        "launches": times.count(),
        "passes": outcome.passes,
        "bits": outcome.bits(),
        "sketch": outcome.sketch,
    });
    println!("{line}");
    Ok(())
}

fn explain(device: &Device, case: Case, schedule: Schedule, options: &Options) -> Result<()> {
    print_plan(case, &workloads::new(device, case)?.graph()?, device, schedule, options)
}

fn print_plan(
    title: impl Display,
    graph: &Graph,
    device: &Device,
    schedule: Schedule,
    options: &Options,
) -> Result<()> {
    println!("== {title}, {schedule}\n{}", graph.instantiate_with(device, schedule)?.explain());
    if options.ptx {
        println!("{}", graph.ptx(device.abilities(), schedule)?.join("\n"));
    }
    Ok(())
}

fn profile(device: &Device, case: Case, schedule: Schedule, _: &Options) -> Result<()> {
    if case.is_interactive() {
        return Ok(());
    }
    let mut workload = workloads::new(device, case)?;
    let mut executable = workload.graph()?.instantiate_with(device, schedule)?;
    workloads::resetter(device, &mut *workload)?.launch()?.wait()?;
    println!("== {case}, {schedule}\n{}", executable.profile()?);
    Ok(())
}

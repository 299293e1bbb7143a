//! A run whose length changes every few launches, followed in each of three ways.

use std::time::Instant;

use anyhow::Result;
use cuda_graph::IntoExpr;
use cuda_graph::prelude::*;
use serde_json::json;

use super::filter::{Filter, LONGEST};
use crate::timing::{Times, micros_since};

const LENGTHS: [usize; 5] = [1000, LONGEST, 4097, 30_000, 12_345];
const LAUNCHES: usize = 1000;

#[derive(Clone, Copy, Debug)]
enum Way {
    /// The length is a param.
    Set,
    /// A new graph is built for the executable.
    Update,
    /// A new graph is built and instantiated.
    Instantiate,
}

pub fn report(device: &Device, schedule: Schedule, _seconds: f64) -> Result<()> {
    for way in [Way::Set, Way::Update, Way::Instantiate] {
        // Compiles whatever each length needs.
        run(device, schedule, way, 1, LENGTHS.len())?;
        for period in [1, 10, 100] {
            let times = run(device, schedule, way, period, LAUNCHES)?;
            let mean = times.iter().sum::<f64>() / LAUNCHES as f64;
            let times = Times::new(times);
            let line = json!({
                "system": schedule.to_string(),
                "way": format!("{way:?}").to_lowercase(),
                "every": period,
                "mean_us": mean,
                "median_us": times.median(),
                "p99_us": times.p99(),
            });
            println!("{line}");
        }
    }
    Ok(())
}

/// The time of each launch through completion, with the change before it.
fn run(device: &Device, schedule: Schedule, way: Way, period: usize, launches: usize) -> Result<Vec<f64>> {
    let (mut filter, length) = (Filter::new(device)?, Param::new(LONGEST));
    let first = if let Way::Set = way { (&length).into_expr() } else { LONGEST.into_expr() };
    let mut executable = filter.graph(first)?.instantiate_with(device, schedule)?;
    let once = |launch: usize| {
        let (start, n) = (Instant::now(), LENGTHS[launch / period % LENGTHS.len()]);
        match way {
            _ if !launch.is_multiple_of(period) => {}
            Way::Set => executable.set(&length, n)?,
            Way::Update => drop(executable.update(&filter.graph(n.into_expr())?)?),
            Way::Instantiate => executable = filter.graph(n.into_expr())?.instantiate_with(device, schedule)?,
        }
        executable.launch()?.wait()?;
        Ok(micros_since(start))
    };
    (0..launches).map(once).collect()
}

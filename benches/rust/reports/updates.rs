//! Each kind of update, alone and with the launch after it.

use std::time::Instant;

use anyhow::Result;
use cuda_graph::IntoExpr;
use cuda_graph::prelude::*;
use serde_json::json;

use super::filter::{Filter, LONGEST, OPTIONAL_NODE};
use crate::data::input;
use crate::timing::{Times, micros_since};

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Nothing,
    Set,
    Rebind,
    Disable,
    Update,
}

/// Medians, each from the start of the change.
pub struct Cost {
    changed_us: f64,
    queued_us: f64,
    pub completed_us: f64,
    instantiations_each: f64,
}

pub fn report(device: &Device, schedule: Schedule, seconds: f64) -> Result<()> {
    for change in [Change::Nothing, Change::Set, Change::Rebind, Change::Disable, Change::Update] {
        let cost = measure(device, schedule, change, seconds)?;
        let line = json!({
            "system": schedule.to_string(),
            "change": format!("{change:?}").to_lowercase(),
            "changed_us": cost.changed_us,
            "queued_us": cost.queued_us,
            "completed_us": cost.completed_us,
            "instantiations_each": cost.instantiations_each,
        });
        println!("{line}");
    }
    Ok(())
}

/// Each change goes back and forth between two states.
pub fn measure(device: &Device, schedule: Schedule, change: Change, seconds: f64) -> Result<Cost> {
    let (mut filter, mut twin) = (Filter::new(device)?, Filter::new(device)?);
    let graphs = [filter.graph(LONGEST.into_expr())?, twin.graph(LONGEST.into_expr())?];
    let inputs = [filter.input, device.upload(&input(LONGEST, 2))?];
    let mut executable = graphs[0].instantiate_with(device, schedule)?;
    let (mut changed, mut queued) = (Vec::new(), Vec::new());
    let completed = Times::sample(seconds, || {
        let (old, new) = (changed.len() % 2, 1 - changed.len() % 2);
        let start = Instant::now();
        match change {
            Change::Nothing => {}
            Change::Set => executable.set(&filter.gain, [1.0, 0.5][new])?,
            Change::Rebind => drop(executable.rebind(&inputs[old], &inputs[new])?),
            Change::Disable => drop([Executable::enable, Executable::disable][new](&mut executable, OPTIONAL_NODE)?),
            Change::Update => drop(executable.update(&graphs[new])?),
        }
        changed.push(micros_since(start));
        let launch = executable.launch()?;
        queued.push(micros_since(start));
        launch.wait()?;
        Ok(micros_since(start))
    })?;
    let stats = executable.stats();
    Ok(Cost {
        changed_us: Times::new(changed).median(),
        queued_us: Times::new(queued).median(),
        completed_us: completed.median(),
        instantiations_each: (stats.instantiations - 1) as f64 / stats.launches as f64,
    })
}

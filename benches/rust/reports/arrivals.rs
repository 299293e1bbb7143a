//! Requests that arrive at a fixed rate, whether or not the earlier ones are done, and are served one at a time.

use std::time::Instant;

use anyhow::Result;
use cuda_graph::prelude::*;
use serde_json::json;

use crate::suite::{Case, Kind};
use crate::timing::{Times, micros_since, through_completion};
use crate::workloads;

const CASE: Case = Case { workload: Kind::Request, size: 8 << 10, passes: 20 };
const REQUESTS: usize = 2000;
/// Rates, as shares of what the schedule can serve.
const LOADS: [f64; 3] = [0.5, 0.9, 1.25];

pub fn report(device: &Device, schedule: Schedule, seconds: f64) -> Result<()> {
    let mut executable = workloads::new(device, CASE)?.graph()?.instantiate_with(device, schedule)?;
    let service_us = Times::sample(seconds, || through_completion(&mut executable, 1))?.median();
    for load in LOADS {
        let gap_us = service_us / load;
        let (start, mut latencies, mut backlogs) = (Instant::now(), Vec::new(), Vec::new());
        for request in 0..REQUESTS {
            let arrival_us = request as f64 * gap_us;
            while micros_since(start) < arrival_us {
                std::hint::spin_loop();
            }
            executable.launch()?.wait()?;
            let now_us = micros_since(start);
            let arrived = ((now_us / gap_us) as usize + 1).min(REQUESTS);
            latencies.push(now_us - arrival_us);
            backlogs.push(arrived.saturating_sub(request + 1));
        }
        let (elapsed_us, latencies) = (micros_since(start), Times::new(latencies));
        let line = json!({
            "system": schedule.to_string(),
            "load": load,
            "offered_per_second": 1e6 / gap_us,
            "served_per_second": REQUESTS as f64 * 1e6 / elapsed_us,
            "greatest_backlog": backlogs.iter().max(),
            "median_latency_us": latencies.median(),
            "p99_latency_us": latencies.p99(),
        });
        println!("{line}");
    }
    Ok(())
}

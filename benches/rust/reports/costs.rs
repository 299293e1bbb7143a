//! What the library costs beside the GPU's own work, each with its limit.

use anyhow::{Result, ensure};
use cuda_graph::kernels::affine;
use cuda_graph::prelude::*;
use serde_json::json;

use super::updates::{self, Change};
use super::{allocations, plain, raw};
use crate::data::input;
use crate::suite::{Case, Kind};
use crate::timing::{self, Times, timed};
use crate::workloads;

const KI: usize = 1 << 10;

pub fn report(device: &Device, schedule: Schedule, seconds: f64) -> Result<()> {
    let costs = Costs { device, schedule, seconds };
    costs.cancelling()?;
    if schedule == Schedule::Eager {
        return Ok(());
    }
    costs.warm_launch(1)?;
    costs.warm_launch(1000)?;
    costs.changes()?;
    costs.growth()?;
    if device.is_gpu() {
        costs.device_memory()?;
    }
    costs.cpu_device(KI, 100, "plain Rust at 1Ki")?;
    costs.cpu_device(16 * KI * KI, 20, "rayon at 16Mi")
}

struct Costs<'a> {
    device: &'a Device,
    schedule: Schedule,
    seconds: f64,
}

impl Costs<'_> {
    fn print(&self, cost: &str, measured: f64, limit: Option<f64>) {
        println!(
            "{}",
            json!({ "system": self.schedule.to_string(), "cost": cost, "measured": measured, "limit": limit })
        );
    }

    fn warm_launch(&self, count: usize) -> Result<()> {
        const LAUNCHES: usize = 100;
        let mut buffers =
            (0..count).map(|_| self.device.upload(&input::<f32>(KI, 1))).collect::<Result<Vec<_>, _>>()?;
        let graph = cuda_graph! {
            for buffer in &mut buffers {
                affine(0.5, 0.25, &mut buffer);
            }
        }?;
        let mut executable = graph.instantiate_with(self.device, self.schedule)?;
        executable.launch()?.wait()?;
        let what = format!("in a warm launch of {count} buffer{}", if count == 1 { "" } else { "s" });
        if let Some(overhead) = raw::launch_overhead_us(&mut executable, self.seconds)? {
            self.print(&format!("host µs over cuGraphLaunch {what}"), overhead, Some(0.5));
        }
        let waits = executable.stats().waits;
        let allocations = allocations::during(|| (0..LAUNCHES).try_for_each(|_| executable.launch().map(drop)))?;
        let waits = executable.stats().waits - waits;
        self.print(&format!("heap allocations {what}"), allocations as f64 / LAUNCHES as f64, Some(0.0));
        self.print(&format!("waits {what}"), waits as f64 / LAUNCHES as f64, Some(0.0));
        Ok(executable.wait()?)
    }

    fn cancelling(&self) -> Result<()> {
        let mut slowest = 0.0_f64;
        for len in [1, KI, 64 * KI, 16 * KI * KI] {
            let mut x = self.device.zeros::<f32>(len)?;
            let graph = cuda_graph! { while x[0] >= 0.0 { affine(0.5, 0.25, &mut x); } }?;
            let mut executable = graph.instantiate_with(self.device, self.schedule)?;
            for _ in 0..5 {
                let launch = executable.launch()?;
                std::thread::sleep(std::time::Duration::from_millis(20));
                let start = std::time::Instant::now();
                launch.cancel();
                ensure!(matches!(launch.wait(), Err(cuda_graph::Error::Cancelled)), "the loop was not cancelled");
                slowest = slowest.max(start.elapsed().as_secs_f64() * 1e3);
            }
        }
        self.print("ms to cancel an endless loop, at the most", slowest, Some(100.0));
        Ok(())
    }

    fn changes(&self) -> Result<()> {
        let time =
            |change| updates::measure(self.device, self.schedule, change, self.seconds).map(|it| it.completed_us);
        let launch = time(Change::Nothing)?;
        self.print("µs that set adds to a launch", time(Change::Set)? - launch, Some(2.0));
        self.print("µs that rebind adds to a launch", time(Change::Rebind)? - launch, Some(2.0));
        Ok(())
    }

    /// Each time is the median of three, so the driver's cache is warm.
    fn growth(&self) -> Result<()> {
        let millis = |nodes| -> Result<f64> {
            let mut chain = workloads::new(self.device, Case { workload: Kind::Chain, size: KI, passes: nodes })?;
            let once = |_| timed(|| chain.graph()?.instantiate_with(self.device, self.schedule)).map(|(_, us)| us);
            let millis = Times::new((0..3).map(once).collect::<Result<_, _>>()?).median() / 1e3;
            self.print(&format!("ms to check, plan and instantiate {nodes} nodes"), millis, None);
            Ok(millis)
        };
        let (small, large) = (millis(1000)?, millis(10_000)?);
        self.print("times as long for ten times the nodes", large / small, Some(15.0));
        Ok(())
    }

    /// The driver takes memory in large pieces, so this is the mean of many executables. Their graph has no `alloc`.
    fn device_memory(&self) -> Result<()> {
        const COPIES: usize = 128;
        let graph = workloads::new(self.device, Case { workload: Kind::Jacobi, size: 64 * KI, passes: 3 })?.graph()?;
        let before = raw::free_bytes()?;
        let mut executables = Vec::new();
        for _ in 0..COPIES {
            executables.push_mut(graph.instantiate_with(self.device, self.schedule)?).launch()?.wait()?;
        }
        let held = before as f64 - raw::free_bytes()? as f64;
        self.print("KiB of device memory that an executable holds", held / (COPIES * KI) as f64, Some(1024.0));
        Ok(())
    }

    fn cpu_device(&self, size: usize, passes: usize, rival: &str) -> Result<()> {
        let cpu = Device::cpu();
        let mut chain = workloads::new(&cpu, Case { workload: Kind::Chain, size, passes })?;
        let mut executable = chain.graph()?.instantiate_with(&cpu, self.schedule)?;
        let ours = timing::launches(&mut executable, &mut workloads::resetter(&cpu, &mut *chain)?, 1, self.seconds)?;
        let (theirs, expected) = plain::chain(size, passes, self.seconds)?;
        ensure!(chain.outcome()?.bits() == expected.bits(), "the CPU device disagrees with {rival}");
        self.print(&format!("the CPU device's time over {rival}"), ours.median() / theirs.median(), Some(2.0));
        Ok(())
    }
}

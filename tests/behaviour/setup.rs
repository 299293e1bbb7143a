//! The devices and schedules that every test runs under.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Result, Simulation};

pub struct Setup {
    pub device: Device,
    pub schedule: Schedule,
}

/// Runs `test` on [`Device::best`] under every schedule, with its own abilities and with the oldest ones. Where that is
/// the CPU, it also runs with the blocks and nodes shuffled. Where it is simulated, it runs on [`simulated_gpus`].
pub fn each(test: impl Fn(&Setup) -> Result<()>) {
    let best = Device::best().unwrap();
    if best.is_simulated() {
        return each_of(simulated_gpus(7), test);
    }
    let shuffled = (!best.is_gpu()).then(|| Device::cpu_shuffled(7));
    each_of([best.clone(), best.limited_to(Abilities::OLDEST)].into_iter().chain(shuffled), test);
}

/// A simulated H100, sm_86 and sm_75, whose orders are drawn from `seed`. They have few processors, so that small
/// inputs reach every shape of plan, and between them the drivers that plans differ for.
pub fn simulated_gpus(seed: u64) -> [Device; 3] {
    let mut simulation = Simulation::default();
    simulation.seed = seed;
    Simulation::GPUS.map(|abilities| Device::simulated_with(abilities, simulation))
}

/// The same on the first GPU, which must exist.
pub fn each_on_gpu(test: impl Fn(&Setup) -> Result<()>) {
    let gpu = Device::gpu(0).unwrap();
    each_of([gpu.clone(), gpu.limited_to(Abilities::OLDEST)], test);
}

pub fn each_of(devices: impl IntoIterator<Item = Device>, test: impl Fn(&Setup) -> Result<()>) {
    for (number, device) in devices.into_iter().enumerate() {
        for schedule in Schedule::ALL {
            println!("device {number} ({}), {schedule}", device.name());
            test(&Setup { device: device.clone(), schedule }).unwrap();
        }
    }
}

impl Setup {
    /// If `CUDA_GRAPH_TEST_PTX` names a folder, the plan's kernels are also written there, for `ptxas` to check.
    /// `CUDA_GRAPH_TEST_SANITIZED` leaves out the conditional nodes, which compute-sanitizer does not support.
    pub fn instantiate(&self, graph: &Graph) -> Result<Executable> {
        let plan = || graph.explain(self.device.abilities(), self.schedule);
        let has_conditional = || ["IF node", "WHILE node", "SWITCH node"].iter().any(|node| plan().contains(node));
        let is_unsupported = std::env::var_os("CUDA_GRAPH_TEST_SANITIZED").is_some() && has_conditional();
        let executable =
            graph.instantiate_with(&self.device, if is_unsupported { Schedule::Eager } else { self.schedule })?;
        if let Some(folder) = std::env::var_os("CUDA_GRAPH_TEST_PTX") {
            // The CPU device runs some kernels that no GPU has room for.
            for text in graph.ptx(self.device.abilities(), self.schedule).unwrap_or_default() {
                let mut hasher = DefaultHasher::new();
                text.hash(&mut hasher);
                std::fs::write(Path::new(&folder).join(format!("{:016x}.ptx", hasher.finish())), text).unwrap();
            }
        }
        Ok(executable)
    }

    /// `len`, unless that would take long on a simulated GPU, whose few processors get the same plan for fewer elements.
    pub fn scaled(&self, len: usize) -> usize {
        if self.device.is_simulated() && len > 50_000 { len / 32 } else { len }
    }

    pub fn run(&self, graph: &Graph) -> Result<()> {
        self.instantiate(graph)?.launch()?.wait()
    }
}

/// Values of both signs with full mantissas, whose sum depends on its order.
pub fn noise(len: usize, seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 200.0 * random.f64() - 100.0).collect()
}

/// The order of every sum, as the manual states it: lanes, then a tree of neighbours.
pub fn ordered_sum(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut lanes = Vec::new();
    for (at, value) in values.into_iter().enumerate() {
        lanes.resize(lanes.len().max(at % (1 << 18) + 1), 0.0);
        lanes[at % (1 << 18)] += value;
    }
    while lanes.len() > 1 {
        lanes = lanes.chunks(2).map(|pair| pair[0] + pair.get(1).unwrap_or(&0.0)).collect();
    }
    lanes.first().copied().unwrap_or(0.0)
}

/// The text of a plan without the lines of its details.
pub fn brief(plan: &str) -> String {
    plan.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("| ")).collect()
}

/// The error's text, which must exist.
pub fn message<T>(result: Result<T>) -> String {
    result.err().expect("this should have failed").to_string()
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} should mention {parts:?}");
}

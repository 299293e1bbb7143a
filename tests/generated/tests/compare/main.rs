//! Generated kernels give the results and the panics of their host code, on every device and under every schedule.
//!
//! Each seed is a test. `CUDA_GRAPH_TEST_KERNELS` and `CUDA_GRAPH_TEST_KERNEL_SEED` are read when the crate is built.

mod build;
mod case;
mod family;
mod outcome;
mod reach;
#[allow(dead_code)]
#[path = "../../../behaviour/setup.rs"]
mod setup;

use cuda_graph::{Device, Schedule, Simulation};
use family::Family;
use generated_kernels::FAMILIES;
use libtest_mimic::{Arguments, Trial};
use setup::Setup;

/// Where the case with this `number` of a family runs.
///
/// On a GPU, it runs under every schedule, and so does a simulated twin that gets the same PTX. Three seeds of five
/// limit both to a smaller GPU. Elsewhere it runs optimized on the CPU device and on each of three simulated GPUs, which
/// take turns at the other schedules, since ptxas needs a tenth of a second for each module that this writes.
fn setups(best: &Device, seed: u64, number: usize) -> Vec<Setup> {
    let simulated = setup::simulated_gpus(seed);
    let under = |schedules: &[Schedule], device: &Device| {
        Vec::from_iter(schedules.iter().map(|&schedule| Setup { device: device.clone(), schedule }))
    };
    if best.is_gpu() && !best.is_simulated() {
        let gpu = simulated.get(seed as usize % 5).map_or(best.clone(), |small| best.limited_to(small.abilities()));
        let twin = Device::simulated(gpu.abilities());
        return [gpu, twin].iter().flat_map(|device| under(&Schedule::ALL, device)).collect();
    }
    let mut setups = under(&[Schedule::AsWritten, Schedule::Eager], &simulated[number % simulated.len()]);
    setups.extend(simulated.iter().chain([&Device::cpu()]).flat_map(|device| under(&[Schedule::Optimized], device)));
    setups
}

fn main() -> std::process::ExitCode {
    let family = |entry: &'static (u64, _)| {
        // A read reports the failure of any launch on its device, so each test has its own.
        let (best, seed) = (Device::best().unwrap(), entry.0);
        Trial::test(format!("seed_{seed}"), move || Ok(Family::new(entry).check(|number| setups(&best, seed, number))?))
    };
    // Other seeds, or fewer, need not reach everything.
    let is_usual = FAMILIES.len() >= 8 && FAMILIES[0].0 == 0;
    let reach = [
        Trial::test("the_cases_reach_every_shape_of_plan", || Ok(reach::every_shape_of_plan(Simulation::GPUS[0])?)),
        Trial::test("some_cases_panic_and_most_do_not", || Ok(reach::some_panics()?)),
    ];
    let trials = FAMILIES.iter().map(family).chain(reach.map(|trial| trial.with_ignored_flag(!is_usual)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

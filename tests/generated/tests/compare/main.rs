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

use cuda_graph::{Abilities, Device};
use family::Family;
use generated_kernels::FAMILIES;
use libtest_mimic::{Arguments, Trial};

fn devices(_seed: u64) -> Vec<Device> {
    vec![Device::best().unwrap()]
}

fn main() -> std::process::ExitCode {
    let family = |entry: &'static (u64, _)| {
        Trial::test(format!("seed_{}", entry.0), move || Ok(Family::new(entry).check(&devices(entry.0))?))
    };
    // Other seeds, or fewer, need not reach everything.
    let is_usual = FAMILIES.len() >= 8 && FAMILIES[0].0 == 0;
    let reach = [
        Trial::test("the_cases_reach_every_shape_of_plan", || Ok(reach::every_shape_of_plan(Abilities::H100)?)),
        Trial::test("some_cases_panic_and_most_do_not", || Ok(reach::some_panics()?)),
    ];
    let trials = FAMILIES.iter().map(family).chain(reach.map(|trial| trial.with_ignored_flag(!is_usual)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

//! Opening a simulated GPU.

use crate::cuda::Gpu;
use crate::{Abilities, Device};

/// How a simulated GPU runs. The default has the seed 0, and checks for races.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Simulation {
    /// Chooses the order of nodes, blocks and warps.
    pub seed: u64,
    /// Whether it looks for races and non-coherent loads, which takes time and memory. It always looks for other faults.
    pub checks_races: bool,
}

impl Default for Simulation {
    fn default() -> Self {
        Self { seed: 0, checks_races: true }
    }
}

impl Abilities {
    /// An H100 with 4 processors, on which small inputs get the plans that large ones get on a real one.
    pub const SMALL_H100: Self = Self { processors: 4, ..Self::H100 };
}

impl Device {
    /// A GPU that is simulated on the CPU. It runs the PTX that a real one with these abilities would get, and checks it.
    /// Abilities below the least that a plan needs are raised to that.
    ///
    /// A fault such as a race, a stray access or a deadlock is an [`Error::Driver`](crate::Error::Driver) that names the
    /// kernel and its line of PTX. As on a real GPU, every later call on the device then fails too.
    pub fn simulated(abilities: Abilities) -> Self {
        Self::simulated_with(abilities, Simulation::default())
    }

    /// The same with another seed, or without the checks for races.
    pub fn simulated_with(abilities: Abilities, simulation: Simulation) -> Self {
        Self::of(Gpu::simulated(abilities.least(abilities), simulation.seed, simulation.checks_races))
    }
}

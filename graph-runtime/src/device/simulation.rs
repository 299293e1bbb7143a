//! Opening a simulated GPU.

use crate::driver::Gpu;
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

impl Simulation {
    /// An H100, an sm_86 and an sm_75, with the drivers of CUDA 13.0, 12.8 and 12.4. They have 4, 6 and 3 processors,
    /// so small inputs get the plans that large ones get on a real GPU.
    pub const GPUS: [Abilities; 3] = {
        let [mut hopper, mut ampere, mut turing] = [Abilities::H100, Abilities::OLDEST, Abilities::OLDEST];
        (ampere.driver, ampere.compute, ampere.shared_memory) = ((12, 8), (8, 6), 99 << 10);
        (hopper.processors, ampere.processors, turing.processors) = (4, 6, 3);
        [hopper, ampere, turing]
    };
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

    /// Makes a simulated GPU run what `edit` makes of each module that it loads from now on.
    #[cfg(feature = "sabotage")]
    #[doc(hidden)]
    pub fn edit_ptx(&self, edit: impl Fn(&str) -> String + Send + Sync + 'static) {
        self.queue.gpu.as_ref().expect("the CPU device runs no PTX").edit_ptx(Box::new(edit));
    }
}

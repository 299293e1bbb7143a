//! The command line.

use std::num::ParseIntError;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use cuda_graph::Schedule;

use crate::reports::Report;
use crate::suite::{Case, Kind, SUITE};

/// Times cuda-graph's schedules, and prints one JSON line for each result. A filter that is left out selects all.
#[derive(Parser)]
pub struct Options {
    /// The workloads to run
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<Kind>,
    /// The sizes of suite.json to run, such as 1024,64Ki,1Mi, or the numbers of the survey's programs
    #[arg(long, value_delimiter = ',', value_parser = size)]
    sizes: Vec<usize>,
    /// The systems to run; the peers among them are left to benches/run
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(SUITE.system_names()))]
    systems: Vec<String>,
    /// Make these reports instead
    #[arg(long, value_delimiter = ',')]
    pub reports: Vec<Report>,
    /// Print each case's plan instead
    #[arg(long)]
    pub explain: bool,
    /// Print each case's profile instead
    #[arg(long, conflicts_with = "explain")]
    pub profile: bool,
    /// With the plan, print the PTX of its kernels
    #[arg(long, requires = "explain")]
    pub ptx: bool,
    /// How long to sample each time
    #[arg(long, default_value_t = 0.05)]
    pub seconds: f64,
    /// Which programs the survey makes
    #[arg(long, default_value_t = 0)]
    pub seed: u32,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    pub fn cases(&self) -> Vec<Case> {
        SUITE.cases().filter(|case| selects(&self.workloads, &case.workload) && self.selects_size(case.size)).collect()
    }

    pub fn selects_size(&self, size: usize) -> bool {
        selects(&self.sizes, &size)
    }

    pub fn schedules(&self) -> impl Iterator<Item = Schedule> {
        let is_selected = |schedule: &Schedule| {
            selects(&self.systems, &schedule.to_string()) || self.systems.iter().any(|name| name == "ours")
        };
        Schedule::ALL.into_iter().filter(is_selected)
    }
}

fn selects<T: PartialEq>(filter: &[T], value: &T) -> bool {
    filter.is_empty() || filter.contains(value)
}

fn size(text: &str) -> Result<usize, ParseIntError> {
    let with_unit = |(suffix, unit)| Some((text.strip_suffix(suffix)?, unit));
    let (digits, unit) = [("Ki", 1 << 10), ("Mi", 1 << 20)].into_iter().find_map(with_unit).unwrap_or((text, 1));
    Ok(digits.parse::<usize>()?.saturating_mul(unit))
}

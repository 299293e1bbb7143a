//! The reports beside the main table. Each line is one row of a table.

mod allocations;
mod arrivals;
mod attention;
mod costs;
mod filter;
mod interfaces;
mod lifecycle;
mod plain;
mod raw;
mod shapes;
mod statements;
mod survey;
mod updates;

use anyhow::Result;
use clap::ValueEnum;
use cuda_graph::Device;

use crate::options::Options;

#[derive(Clone, Copy, ValueEnum)]
pub enum Report {
    Lifecycle,
    Updates,
    Shapes,
    Arrivals,
    Costs,
    Statements,
    Attention,
    Interfaces,
    Survey,
}

impl Report {
    pub fn run(self, device: &Device, options: &Options) -> Result<()> {
        let report = match self {
            Self::Lifecycle => return crate::for_each_case(device, options, lifecycle::report),
            Self::Statements => return statements::report(device, options),
            Self::Interfaces => return interfaces::report(device, options.seconds),
            Self::Survey => return survey::report(device, options),
            Self::Updates => updates::report,
            Self::Shapes => shapes::report,
            Self::Arrivals => arrivals::report,
            Self::Attention => attention::report,
            Self::Costs => costs::report,
        };
        options.schedules().try_for_each(|schedule| report(device, schedule, options.seconds))
    }
}

//! The cost model: how large and how slow the parts of a plan are taken to be. It never knows a kernel by name.

mod figures;
mod pass;
mod scope;
mod size;
pub(crate) mod tile;
mod time;

pub(crate) use figures::*;
pub(crate) use pass::{fills_batches, loops_over};
pub(crate) use scope::{might_suit_cluster, suits_cluster};
pub(crate) use size::{Load, Size, instructions, large_rows, loads_again};
pub(crate) use time::*;

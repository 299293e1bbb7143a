//! Rewrites of a body. Each that rests on an analysis leaves alone a body that has an instruction which it does not know.
//!
//! All of them keep the registers and variables of the body that they are given, and may add some.

mod address_spaces;
mod batching;
mod cold_paths;
mod distribution;
mod extremes;
mod float_signs;
mod if_conversion;
mod load_merging;
mod narrowing;
mod preloading;
mod reconvergence;
mod routes;
mod short_integers;
mod sinking;
mod split_additions;
mod tile_products;
mod unrolling;

pub use address_spaces::{Memory, name_address_spaces};
pub use batching::{batch_loops, has_batches};
pub use cold_paths::branch_to_cold_paths;
pub use distribution::{distribute, locate_in_cluster};
pub use extremes::{CANONICAL_NAN, lower_extremes};
pub use float_signs::name_float_signs;
pub use if_conversion::{Predicated, if_convert};
pub use load_merging::merge_loads;
pub use narrowing::narrow;
pub use preloading::{Choice, FirstLoads};
pub use reconvergence::reconverge_after_calls;
pub use short_integers::spell_out_short_integers;
pub use sinking::sink;
pub use split_additions::split_additions;
pub use tile_products::lower_tile_products;
pub use unrolling::unroll;

use crate::analysis::Interval;
use crate::{Instruction, Opcode, Port, Reg};

/// The values that some ports are known to have.
pub type Known = [(Port, Interval)];

/// What `instruction` writes when it runs, given the values of the ports and of each `register`.
fn result(instruction: &Instruction, known: &Known, register: impl Fn(Reg) -> Interval) -> Interval {
    match instruction.port().filter(|_| instruction.opcode() == Opcode::In) {
        Some((_, port)) => known.iter().find(|it| it.0 == port).map_or(Interval::ANY, |it| it.1),
        None => Interval::of_result(instruction, register),
    }
}

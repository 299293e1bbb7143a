//! What the expansion of `cuda_graph!` calls. None of it is stable.
//!
//! The macro sees only tokens, so the traits here sort its operands by type. Their messages are what a user reads
//! after passing the wrong thing.

mod host_side;
mod names;
pub mod op;
mod operand;
mod place;
mod shape;
mod termination;
mod value;

pub use host_side::{HostSide, element, element_target};
pub use names::Names;
pub use operand::{after, current, read, scalar_target, write};
pub use place::Place;
pub use shape::{over_elements, over_threads};
pub use termination::{Fixed, also_reads, loop_ends};
pub use value::{by_value, choose, condition, constant, leaf, may_be};

pub use crate::graph::{Counter, Dim, Expr, ForeignArgument, GraphBuilder, Lend, Shape};

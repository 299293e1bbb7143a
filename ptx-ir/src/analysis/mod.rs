//! What can be learnt about code without changing it.

mod alignment;
mod flow;
mod interval;
mod pointers;
mod stack;
mod stores;

pub use alignment::{Alignments, Residue};
pub use flow::{Block, Exit, Flow};
pub use interval::Interval;
pub use pointers::Pointers;
pub(crate) use pointers::is_generic_access;
pub use stack::Stack;
pub use stores::certain_stores;

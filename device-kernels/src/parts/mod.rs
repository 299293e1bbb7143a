//! The kernels that the stock routines, and sums into cells, are made of. None of them is stable.
//!
//! Signed integers add as unsigned ones do, and sort as words, so they have no instances here.

mod bands;
mod cells;
mod dense;
pub(crate) mod loads;
mod merge;
mod radix;
mod scan;
mod segments;
#[cfg(feature = "tensor-cores")]
mod squares;
mod words;

pub use bands::*;
pub use cells::*;
pub use dense::*;
pub use merge::*;
pub use radix::*;
pub use scan::*;
pub use segments::*;
#[cfg(feature = "tensor-cores")]
pub use squares::*;
pub use words::*;

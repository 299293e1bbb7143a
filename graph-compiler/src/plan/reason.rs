//! Why stages do not share a kernel.

use super::Misfit;
use crate::Site;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Reason {
    #[error("not fused: {0} is an `unsafe` kernel, which has a shape of its own")]
    Shape(Site),
    #[error("not fused: {0} moves so much to or from the host that a copy engine should do it")]
    Transfer(Site),
    #[error("not fused: the optimizer cannot see into {0}")]
    Opaque(Site),
    #[error("not fused: with {0}, one kernel would have too much code")]
    Code(Site),
    #[error("not fused: with {0}, one kernel would need too much shared memory")]
    Memory(Site),
    #[error("not fused: {0} needs another size of block than the statements before it")]
    Block(Site),
    #[error("not fused: its reductions would leave each block too many partial results")]
    Reductions,
    #[error("not fused: one kernel would need {0}")]
    Misfit(Misfit),
    #[error("not fused: the GPU could not run the kernel that {0} would share")]
    Apart(Site),
    #[error("not fused: {0} could keep one kernel running until the display's watchdog ends it")]
    Watchdog(Site),
    /// The estimates are in nanoseconds.
    #[error("not fused: from here on, nodes take an estimated {:.1} µs, and one kernel {:.1}", .apart / 1e3, .together / 1e3)]
    Slower { apart: f64, together: f64 },
}

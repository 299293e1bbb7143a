//! Why stages do not share a kernel.

use super::Misfit;
use crate::Site;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Reason {
    #[error("not fused: {0} is an `unsafe` kernel, which has a shape of its own")]
    Shape(Site),
    #[error("not fused: the resident tiles of {0} have a kernel to themselves")]
    Resident(Site),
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

/// Why the iterations of a loop with a stencil in it do not share tiles.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("a tile cannot run {0}")]
    Statement(Site),
    #[error("{0} runs only in some iterations")]
    Conditional(Site),
    #[error("the elements of {0} are not cells of the grid that the first stencil reads")]
    Elsewhere(Site),
    #[error("{0} reaches a buffer that changes, other than at the cells near each element's own")]
    Far(Site),
    #[error("a bound, an argument or a condition at {0} depends on what the loop writes")]
    Moving(Site),
    #[error("{0} may read a cell that it also writes")]
    Colours(Site),
    #[error("the loop reads the reduction of {0}, whose result depends on its order, as a sum of floats does")]
    Ordered(Site),
    #[error("{0} needs the result of a reduction")]
    Reduced(Site),
    #[error("{0} can fail, so it must not run before the loop's condition is known")]
    Ahead(Site),
    #[error("both {0} and {1} can fail, and tiles could report the later one")]
    Failures(Site, Site),
    #[error("it has too few iterations that read what the one before has written")]
    Independent,
    #[error("its grid is too large, or its body too long")]
    Size,
    #[error("no tile of it fits a processor's registers and shared memory")]
    Registers,
    #[error("tiles would take {needed} more bytes of memory, and may take {most}")]
    Memory { needed: u64, most: u64 },
    /// The estimates are in nanoseconds.
    #[error("an iteration would take an estimated {:.1} µs in tiles, and takes {:.1} without", .tiled / 1e3, .plain / 1e3)]
    Slower { tiled: f64, plain: f64 },
}

//! What the simulator refuses to run, and what it finds while it runs.

use std::fmt;

/// A kind of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Kind {
    /// An access is not within one allocation, or a jump or call is to no code.
    #[error("access out of bounds")]
    OutOfBounds,
    /// An address is not a multiple of the size of the access.
    #[error("misaligned access")]
    Misaligned,
    /// An address belongs to another address space than the instruction names.
    #[error("wrong address space")]
    WrongSpace,
    /// An address, a branch, or a value stored to global or shared memory depends on a register that was never written.
    #[error("unwritten register")]
    Unwritten,
    /// No barrier, edge, or release and acquire orders two accesses, one of which writes.
    #[error("data race")]
    Race,
    /// `ld.global.nc` reads something that its own kernel or an overlapping one writes.
    #[error("non-coherent load")]
    NonCoherent,
    /// Every thread waits for something that cannot happen.
    #[error("deadlock")]
    Deadlock,
    /// A thread's calls need more stack than it has.
    #[error("stack overflow")]
    StackOverflow,
    /// A thread reached an instruction or an external function that the simulator does not know.
    #[error("unknown instruction")]
    Unknown,
    /// A thread executed `trap`.
    #[error("trap")]
    Trap,
}

/// A fault, and where it happened.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct Report {
    /// What kind it is.
    pub kind: Kind,
    /// The kernel's name, or `memcpy` or `memset`.
    pub kernel: String,
    /// The line in the kernel's PTX, from 1.
    pub line: Option<u32>,
    /// The instruction, the thread, and what was wrong.
    pub detail: String,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in `{}`", self.kind, self.kernel)?;
        self.line.iter().try_for_each(|line| write!(f, " at PTX line {line}"))?;
        write!(f, ": {}", self.detail)
    }
}

/// Why a driver would not load a module or accept a launch.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The text is not valid PTX, or is for a newer GPU.
    #[error("{0}")]
    InvalidPtx(String),
    /// The module has no kernel of this name.
    #[error("the module has no kernel named `{0}`")]
    NoKernel(String),
    /// The launch's shape, arguments, shared memory or stack is beyond a limit.
    #[error("{0}")]
    InvalidLaunch(String),
    /// The blocks of a cooperative launch cannot all run at once.
    #[error("a cooperative grid of {blocks} blocks does not fit on {processors} processors")]
    GridTooLarge {
        /// The blocks in the grid.
        blocks: u64,
        /// The processors of the GPU.
        processors: u32,
    },
}

/// A [`Report`] that does not know its place yet.
pub(crate) struct Fault {
    pub kind: Kind,
    pub lane: usize,
    pub detail: String,
}

pub(crate) type Checked<T = ()> = Result<T, Box<Fault>>;

#[cold]
pub(crate) fn fault<T>(kind: Kind, lane: usize, detail: impl Into<String>) -> Checked<T> {
    Err(Box::new(Fault { kind, lane, detail: detail.into() }))
}

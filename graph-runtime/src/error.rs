use std::fmt;

use graph_compiler::{Breach, Rule, Site};

/// The result of anything in this library that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
///
/// `Debug` prints the same message as `Display`, so that it reads well when `main` returns it.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph is not well formed. These are all of its faults.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))]
    Invalid(Vec<Diagnostic>),
    /// A node failed while the graph ran. What the launch writes holds unspecified values.
    #[error("{site} failed: {fault}")]
    Failed {
        /// The node.
        site: Site,
        /// What happened in it.
        fault: Fault,
    },
    /// The launch was cancelled. What it writes holds unspecified values.
    #[error("the launch was cancelled")]
    Cancelled,
    /// There is no NVIDIA driver, or it finds no GPU.
    #[error("{0}; install an NVIDIA driver, or run on `Device::cpu()`")]
    NoGpu(String),
    /// The device cannot do what was asked.
    #[error("{0}")]
    Unsupported(String),
    /// The device has too little free memory.
    #[error("out of memory while {0}; drop buffers and executables that are no longer needed, or use smaller ones")]
    OutOfMemory(String),
    /// A call into the driver failed.
    #[error("{operation} failed: {reason}")]
    Driver {
        /// The call, and the node that it was for.
        operation: String,
        /// The driver's `CUresult`.
        code: u32,
        /// The driver's own account.
        reason: String,
    },
    /// A method was given something that it cannot use.
    #[error("{0}")]
    Usage(String),
}

impl Error {
    /// Names the node that a driver call was for.
    pub(crate) fn at(self, site: Site) -> Self {
        match self {
            Self::Driver { operation, code, reason } => {
                Self::Driver { operation: format!("{operation} for {site}"), code, reason }
            }
            other => other,
        }
    }

    pub(crate) fn unfit(kernel: graph_compiler::ptx::Unfit) -> Self {
        Self::Unsupported(kernel.to_string())
    }

    pub(crate) fn invalid(site: Site, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Invalid(vec![Diagnostic { site, message: message.into(), help: help.into() }])
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One fault of a graph.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}: {message}\n  help: {help}", site.location())]
#[non_exhaustive]
pub struct Diagnostic {
    /// The statement at fault.
    pub site: Site,
    /// What is wrong.
    pub message: String,
    /// How to fix it.
    pub help: String,
}

/// What can go wrong in a running node.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// A kernel or a closure panicked.
    #[error("it panicked at {file}:{line}:{column}{}", match message {
        Some(message) => format!(": {message}"),
        None => " (run it on `Device::cpu()` for the panic's message)".to_owned(),
    })]
    Panic {
        /// The source file.
        file: String,
        /// The line in it, from 1.
        line: u32,
        /// The column in that, from 1.
        column: u32,
        /// The message, which the GPU does not format.
        message: Option<String>,
    },
    /// A scalar expression or a view broke a rule.
    #[error("{rule}{}", rule.detail(*compared))]
    Broke {
        /// The rule.
        rule: Rule,
        /// The value at fault and what it was compared with, or zeros if the rule compares nothing.
        compared: [u64; 2],
    },
    /// A kernel's recursion needed more stack than a thread has for it.
    #[error("its recursion went too deep for a thread's stack; bound the depth, or use a loop")]
    StackOverflow,
    /// The threads of a team did not all reach the same barrier or shuffle. Only the CPU device detects this.
    #[error("the threads of a team did not all reach the same barrier or shuffle")]
    Diverged,
}

impl From<Breach> for Fault {
    fn from(Breach(rule, compared): Breach) -> Self {
        Self::Broke { rule, compared }
    }
}

//! The kernels that `kernel-generator` wrote for this build, and what they share.

#![no_std]

mod support;
pub mod survey;

pub use support::Record;

#[allow(warnings, clippy::all, arithmetic_overflow, unconditional_panic)]
mod generated {
    use graph_device::prelude::*;

    use crate::support::*;
    use crate::survey::watched;

    include!(concat!(env!("OUT_DIR"), "/generated.rs"));
}

#[cfg(not(target_arch = "nvptx64"))]
pub use generated::FAMILIES;

//! The statics through which `#[kernel]` shows the types of a kernel's parameters to debug info.
//!
//! Each instance of a kernel has one, in the device build and in the probe of the host build:
//!
//! ```text
//! struct Parameters<T> { x: abi::Layout<kind::Slice<T>>, y: abi::Layout<kind::Mut<T>> }
//! static KERNEL_LAYOUT_5F0C9A41D27E83B6_12: [Parameters<f32>; 0] = [];
//! ```

use std::hash::{DefaultHasher, Hash, Hasher};

/// Set while rustc runs as the probe.
pub(crate) const PROBE_VARIABLE: &str = "NVPTX_BUILDER_PROBE";

pub(crate) const PREFIX: &str = "KERNEL_LAYOUT_";

/// Whether this rustc compiles the crate only for its markers.
pub fn is_probe() -> bool {
    std::env::var_os(PROBE_VARIABLE).is_some()
}

/// The name of the static for an `instance`, such as `axpy<f32>`, of the kernel that is defined on `line`.
pub fn name(instance: &str, line: usize) -> String {
    let mut hash = DefaultHasher::new();
    instance.hash(&mut hash);
    format!("{PREFIX}{:016X}_{line}", hash.finish())
}

/// How the two builds disagree about one instance of a kernel.
pub struct Disagreement {
    /// The position of the parameter, unless it is about their number.
    pub parameter: Option<usize>,
    /// The whole message.
    pub message: String,
}

/// Compares the instance that has the `marker` in the crate that this process is compiling with the device build's.
///
/// # Errors
/// If the host's types cannot be read, which is usually because the crate has an error. The text says where to look.
pub fn disagreements(marker: &str, kernel: &str) -> Result<Vec<Disagreement>, String> {
    std::cfg_select! {
        nvptx_builder_nested => { Ok(Vec::new()) }
        _ => { crate::layouts::disagreements(marker, kernel) }
    }
}

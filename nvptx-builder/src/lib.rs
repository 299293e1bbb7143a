//! Compiles a kernel crate to PTX from its build script, on stable Rust.
//!
//! The whole of a kernel crate's `build.rs` is a call of [`build`]:
//!
//! ```no_run
//! nvptx_builder::build();
//! ```
//!
//! A kernel crate is compiled twice. The *host build* is the one that the user started. Its build script starts the
//! *device build*: a second cargo, which compiles the same crate for `nvptx64-nvidia-cuda` with the same features,
//! dependency versions and overflow checks.

// `nvptx_builder_nested` is set by the device build, for which `build` and the check of types do nothing.
#![expect(unexpected_cfgs)]

#[cfg(not(nvptx_builder_nested))]
mod device;
#[cfg(not(nvptx_builder_nested))]
mod error;
#[cfg(not(nvptx_builder_nested))]
mod files;
#[cfg(not(nvptx_builder_nested))]
mod guards;
#[cfg(not(nvptx_builder_nested))]
mod host;
#[cfg(not(nvptx_builder_nested))]
mod layouts;
// For `#[kernel]`.
#[doc(hidden)]
#[cfg_attr(nvptx_builder_nested, allow(unused))]
pub mod marker;
#[doc(hidden)]
pub mod methods;
#[cfg(not(nvptx_builder_nested))]
mod script;
#[cfg(not(nvptx_builder_nested))]
mod toolchain;

// For `cargo ptx`.
#[cfg(not(nvptx_builder_nested))]
#[doc(hidden)]
pub use {error::Error, toolchain::Toolchain};

/// The name of the file that [`build`] writes in `OUT_DIR`.
#[doc(hidden)]
pub const PTX_FILE: &str = "kernels.ptx";

/// The file in `OUT_DIR` with the device build's types of the kernels' parameters.
const LAYOUTS_FILE: &str = "layouts.json";

/// Compiles the package whose build script is running to `$OUT_DIR/kernels.ptx`.
///
/// A failure is reported to cargo, which fails the build. On docs.rs the file is left empty.
///
/// # Panics
///
/// If it is not called from a build script.
pub fn build() {
    let out_dir = std::env::var_os("OUT_DIR").expect("`nvptx_builder::build` must be called from a build script");
    for file in [PTX_FILE, LAYOUTS_FILE, methods::FILE].map(|name| std::path::Path::new(&out_dir).join(name)) {
        std::fs::write(&file, "").unwrap_or_else(|error| panic!("cannot write {}: {error}", file.display()));
    }
    println!("cargo::rerun-if-env-changed=DOCS_RS");

    #[cfg(not(nvptx_builder_nested))]
    if std::env::var_os("DOCS_RS").is_none() {
        script::run();
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/toolchain.md")]
struct Manual;

//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

/// Why the toolchain could not be set up, or a kernel crate could not be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or program could not be used.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A variable that cargo gives every build script is missing.
    #[error("cargo did not set {0}, or it is not Unicode")]
    Variable(&'static str),
    /// rustc did not say what version it is, or where it is installed.
    #[error("cannot query rustc: {0}")]
    Rustc(String),
    /// There is nowhere to keep `core`.
    #[error("this user has no cache folder\nhelp: set NVPTX_BUILDER_CACHE to a folder")]
    NoCache,
    /// The standard library's source is not installed.
    #[error("compiling kernels needs the `rust-src` of Rust {0}, which is not installed\nhelp: run `cargo ptx setup`")]
    NoRustSrc(String),
    /// No installer could get the standard library's source.
    #[error(
        "cannot install the `rust-src` of Rust {version}\n{attempts}\n\
         help: run `rustup component add rust-src` where rustup can download, or put micromamba on the PATH"
    )]
    Install {
        /// rustc's version.
        version: String,
        /// How each installer failed.
        attempts: String,
    },
    /// `core` did not compile for the GPU.
    #[error("cannot build `core` for the GPU: {0}")]
    Sysroot(String),
    /// The kernel crate did not compile for the GPU. Holds what cargo and rustc said.
    #[error("this crate does not compile for the GPU\n\n{0}")]
    Device(String),
    /// The types of the kernels' parameters could not be read from one of the builds.
    #[error("cannot read the types of the kernels' parameters: {0}")]
    Layouts(String),
    /// The kernel crate would not mean on the GPU what it means on the host. Holds each cause, with its fix.
    #[error("{0}")]
    Rejected(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Makes an [`Error::Io`], for `map_err`.
pub(crate) fn cannot(action: &'static str, path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { action, path: path.as_ref().to_owned(), cause }
}

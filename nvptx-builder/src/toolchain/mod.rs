//! The user's Rust toolchain, and the `core` that is built with it for the GPU.

mod llvm;
mod rust_src;
mod sysroot;

use std::env;
use std::path::PathBuf;
use std::process::Command;

pub(crate) use llvm::Llvm;
use rustc_version::VersionMeta;

use crate::error::{Error, Result, cannot};

pub(crate) const TARGET: &str = "nvptx64-nvidia-cuda";

/// For all code that runs on the GPU, `core` included. Jump threading copies barriers into divergent branches.
/// PTX 7.0 has `tanh`.
pub(crate) const CODEGEN_FLAGS: [&str; 4] = [
    "-Ctarget-cpu=sm_75",
    "-Ctarget-feature=+ptx70",
    "-Zmir-enable-passes=-JumpThreading",
    "-Csymbol-mangling-version=v0",
];

/// Names the cache folder, in place of the user's default one.
const CACHE_VARIABLE: &str = "NVPTX_BUILDER_CACHE";

/// The rustc and cargo in use, with the per-user cache of what is built for them.
#[derive(Debug)]
pub struct Toolchain {
    version: VersionMeta,
    /// This rustc's own folder of the cache.
    cache: PathBuf,
}

impl Toolchain {
    /// The toolchain that `RUSTC` and `CARGO` name, or else the one on the `PATH`.
    pub fn current() -> Result<Self> {
        let version = VersionMeta::for_command(rustc()).map_err(|error| Error::Rustc(error.to_string()))?;
        let root = env::var_os(CACHE_VARIABLE).filter(|root| !root.is_empty()).map(PathBuf::from);
        let root = root.or_else(|| Some(dirs::cache_dir()?.join("nvptx-builder"))).ok_or(Error::NoCache)?;
        // It is passed to programs that run in other folders.
        let root = std::path::absolute(&root).map_err(cannot("find", &root))?;
        let commit = version.commit_hash.as_deref().unwrap_or("unknown");
        let cache = root.join(format!("{}-{commit:.9}-{}", version.semver, version.host));
        Ok(Self { version, cache })
    }

    /// The version of rustc.
    pub fn version(&self) -> &rustc_version::Version {
        &self.version.semver
    }

    /// A cargo that accepts `-Z` flags, stays off the network, and knows nothing of the build script that starts it.
    pub(crate) fn cargo(&self) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        for (name, _) in env::vars_os() {
            let is_ours = |prefix: &&str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
            if ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_MANIFEST_", "DEP_", "OUT_DIR"].iter().any(is_ours) {
                cargo.env_remove(name);
            }
        }
        // An empty wrapper also overrides one from a configuration file. Clippy would lint the crate a second time, and
        // a compiler cache would skip the side outputs that the guards read.
        cargo.env("RUSTC_WRAPPER", "").env("RUSTC_WORKSPACE_WRAPPER", "");
        cargo.env("RUSTC_BOOTSTRAP", "1").env("CARGO_INCREMENTAL", "0");
        cargo.args(["--offline", "--color=never"]);
        cargo
    }
}

fn rustc() -> Command {
    Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
}

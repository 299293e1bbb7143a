//! Building `core` for the GPU, once for each user and rustc.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use rustc_build_sysroot::{SysrootBuilder, SysrootConfig};

use super::{CODEGEN_FLAGS, TARGET, Toolchain};
use crate::error::{Error, Result};
use crate::files;

impl Toolchain {
    /// The sysroot that holds `core` for the GPU, built from [`rust_src`](Self::rust_src) unless the cache has it.
    ///
    /// Any number of processes may call this at once. A sysroot appears whole, and never changes afterwards.
    pub fn sysroot(&self) -> Result<PathBuf> {
        let mut flags = DefaultHasher::new();
        CODEGEN_FLAGS.hash(&mut flags);
        let sysroot = self.cache.join(format!("sysroot-{:016x}", flags.finish()));
        let is_built = || sysroot.join("lib/rustlib").join(TARGET).is_dir();
        if is_built() {
            return Ok(sysroot);
        }

        let _lock = files::lock_dir(&self.cache)?;
        if !is_built() {
            let library = self.rust_src()?;
            // The paths that the host's own `core` has in its panic locations.
            let commit = self.version.commit_hash.as_deref().unwrap_or("unknown");
            let remap = format!("--remap-path-prefix={}=/rustc/{commit}/library", library.display());
            let mut cargo = self.cargo();
            cargo.current_dir(&self.cache);
            SysrootBuilder::new(&sysroot, TARGET)
                .sysroot_config(SysrootConfig::NoStd)
                .rustc_version(self.version.clone())
                .rustflags(CODEGEN_FLAGS)
                .rustflags([&remap, "--cap-lints=warn", "-Cembed-bitcode=yes", "-Cdebuginfo=0"])
                .rustflags(["-Copt-level=3", "-Cdebug-assertions=no", "-Coverflow-checks=no"])
                .cargo(cargo)
                .build_from_source(&library)
                .map_err(|error| Error::Sysroot(format!("{error:#}")))?;
        }
        Ok(sysroot)
    }
}

//! Finding and installing the standard library's source.

use std::fs;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use super::{Toolchain, rustc};
use crate::error::{Error, Result, cannot};
use crate::files;

/// Where both rustup and conda-forge put the source, below their prefix.
const LIBRARY: &str = "lib/rustlib/src/rust/library";

/// The download is a few megabytes, but behind a firewall rustup waits for minutes.
const RUSTUP_PATIENCE: Duration = Duration::from_secs(20);
const MICROMAMBA_PATIENCE: Duration = Duration::from_secs(300);

impl Toolchain {
    /// The `library` folder of the `rust-src` that matches rustc.
    pub fn rust_src(&self) -> Result<PathBuf> {
        let own =
            rustc_build_sysroot::rustc_sysroot_src(rustc()).map_err(|error| Error::Rustc(format!("{error:#}")))?;
        [own, self.conda_prefix().join(LIBRARY)]
            .into_iter()
            .find(|library| library.join("core/Cargo.toml").is_file())
            .ok_or_else(|| Error::NoRustSrc(self.version.semver.to_string()))
    }

    /// Like [`rust_src`](Self::rust_src), but installs what is missing: with rustup or, where that fails, from
    /// conda-forge into the cache with micromamba.
    pub fn install_rust_src(&self) -> Result<PathBuf> {
        let _lock = files::lock_dir(&self.cache)?;
        let mut attempts = Vec::new();
        for installer in [Self::rustup, Self::micromamba] {
            match self.rust_src() {
                Err(Error::NoRustSrc(_)) => attempts.extend(installer(self).err().map(|error| error.to_string())),
                found => return found,
            }
        }
        let version = self.version.semver.to_string();
        self.rust_src().map_err(|_| Error::Install { version, attempts: attempts.join("\n") })
    }

    fn conda_prefix(&self) -> PathBuf {
        self.cache.join("rust-src")
    }

    fn rustup(&self) -> Result<()> {
        run(Command::new("rustup").args(["component", "add", "rust-src"]), RUSTUP_PATIENCE)
    }

    /// Installs beside the final folder, so that a half-written source is never found.
    fn micromamba(&self) -> Result<()> {
        let staging = tempfile::tempdir_in(&self.cache).map_err(cannot("create a folder in", &self.cache))?;
        let prefix = staging.path().join("prefix");
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]);
        micromamba.arg("--prefix").arg(&prefix).arg(format!("rust-src={}", self.version.semver));
        run(&mut micromamba, MICROMAMBA_PATIENCE)?;
        fs::rename(&prefix, self.conda_prefix()).map_err(cannot("move", &prefix))
    }
}

fn run(command: &mut Command, patience: Duration) -> Result<()> {
    run_within(command, patience).map_err(cannot("install with", Path::new(command.get_program())))
}

fn run_within(command: &mut Command, patience: Duration) -> io::Result<()> {
    let mut log = tempfile::tempfile()?;
    let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let Some(status) = child.wait_timeout(patience)? else {
        child.kill()?;
        child.wait()?;
        return Err(io::Error::other(format!("it did not finish in {patience:?}")));
    };
    if status.success() {
        return Ok(());
    }
    let mut said = String::new();
    log.rewind()?;
    log.read_to_string(&mut said)?;
    Err(io::Error::other(format!("{status}: {}", said.trim())))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn an_installer_that_hangs_is_ended() {
        let error = run(Command::new("sleep").arg("60"), Duration::from_millis(50)).unwrap_err();
        assert_eq!(error.to_string(), "cannot install with sleep: it did not finish in 50ms");
    }
}

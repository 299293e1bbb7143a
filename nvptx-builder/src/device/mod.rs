//! The device build: a second cargo, run on a generated workspace that depends on the kernel crate.
//!
//! Running cargo on the kernel crate itself would make it the root of a build, with a lock file of its own, written
//! into its folder. All device builds under one target directory share theirs, so each dependency is compiled once.

mod flags;
mod inputs;
mod profile;
mod report;
mod sources;
mod wrapper;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) use inputs::Inputs;
use report::Report;

use crate::error::{Error, Result};
use crate::files;
use crate::host::Host;
use crate::toolchain::{TARGET, Toolchain};

pub(crate) struct DeviceBuild<'a> {
    host: &'a Host,
    toolchain: &'a Toolchain,
    /// The generated workspace.
    dir: PathBuf,
    target_dir: PathBuf,
    /// Cargo's own lock ends before its outputs have been read.
    _lock: File,
}

/// What a device build made.
pub(crate) struct Compiled {
    pub ptx: String,
    pub inputs: Inputs,
}

impl<'a> DeviceBuild<'a> {
    /// Writes the workspace, and waits for other device builds to leave the target directory.
    pub fn prepare(host: &'a Host, toolchain: &'a Toolchain) -> Result<Self> {
        let dir = host.out_dir.join("device");
        wrapper::write(host, &dir)?;
        let target_dir = host.profile_dir().and_then(Path::parent).unwrap_or(&host.out_dir).join("nvptx");
        let _lock = files::lock_dir(&target_dir)?;
        Ok(Self { host, toolchain, dir, target_dir, _lock })
    }

    pub fn compile(&self, sysroot: &Path) -> Result<Compiled> {
        let (ptx, ir) = (self.dir.join("device.ptx"), self.dir.join("device.ll"));
        let mut cargo = self.cargo("rustc", TARGET, &flags::device(self.host, sysroot));
        // rustc only runs LTO, which gathers every crate's code into one module, when it also links, as cargo asks it to.
        cargo.args(["--crate-type=staticlib", "--"]);
        cargo.args([format!("--emit=asm={}", ptx.display()), format!("--emit=llvm-ir={}", ir.display())]);
        let report = Report::of(&mut cargo)?;
        if !report.success {
            return Err(Error::Device(report.errors()));
        }
        Ok(Compiled {
            ptx: files::read(&ptx)?,
            inputs: Inputs::of(&report, self.host, &[&self.dir, &self.target_dir])?,
        })
    }

    /// Whether rustc rejects the crate for the host as well.
    pub fn fails_on_host(&self) -> Result<bool> {
        let mut cargo = self.cargo("check", &self.host.target, &flags::shared(self.host));
        Ok(Report::of(&mut cargo)?.has_compile_errors())
    }

    fn cargo(&self, subcommand: &str, target: &str, rustflags: &[String]) -> Command {
        let mut cargo = self.toolchain.cargo();
        // From here cargo finds the user's configuration: vendored sources, registries, profiles.
        cargo.current_dir(self.host.invocation.dir.as_ref().unwrap_or(&self.dir));
        cargo.env("CARGO_TARGET_DIR", &self.target_dir).env("CARGO_BUILD_BUILD_DIR", &self.target_dir);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"));
        cargo.args([subcommand, "--message-format=json", "--target", target, "--profile", profile::NAME]);
        cargo.arg("--manifest-path").arg(self.dir.join("Cargo.toml"));
        cargo.args(self.host.invocation.configs().into_iter().flat_map(|config| ["--config", config]));
        cargo.args(flags::BUILD_TOOLS);
        cargo
    }
}

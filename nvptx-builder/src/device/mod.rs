//! The device build: a second cargo, run on a generated workspace that depends on the kernel crate.
//!
//! Running cargo on the kernel crate itself would make it the root of a build, with a lock file of its own, written
//! into its folder. All device builds under one target directory share theirs, so each dependency is compiled once.

mod flags;
mod inputs;
mod profile;
mod report;
mod routines;
mod sources;
mod wrapper;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) use inputs::Inputs;
use report::Report;
use toml::{Table, Value};

use crate::error::{Error, Result};
use crate::host::Host;
use crate::toolchain::{Llvm, TARGET, Toolchain};
use crate::{files, guards};

/// The folder in `OUT_DIR` that holds the generated workspace.
pub(crate) const WORKSPACE_FOLDER: &str = "device";

// `--emit` cannot take a path with a comma, so these are relative to the workspace, where cargo runs rustc.
const IMAGE_PTX: &str = "image/image.ptx";
const IMAGE_IR: &str = "image/image.ll";

pub(crate) struct DeviceBuild<'a> {
    host: &'a Host,
    toolchain: &'a Toolchain,
    /// The generated workspace.
    dir: PathBuf,
    target_dir: PathBuf,
    /// Cargo's own lock ends before its outputs have been read.
    _lock: File,
}

/// The kernel crate and its dependencies, optimized as one module.
pub(crate) struct Image {
    pub ptx: String,
    pub ir: String,
    pub inputs: Inputs,
}

/// The kernel crate alone, before any optimization can hide what it says.
pub(crate) struct Source {
    /// One text for each function.
    pub mir: Vec<String>,
    /// Its statics, with debug info.
    pub ir: String,
}

impl<'a> DeviceBuild<'a> {
    /// Writes the workspace, and waits for other device builds to leave the target directory.
    pub fn prepare(host: &'a Host, toolchain: &'a Toolchain) -> Result<Self> {
        let dir = host.out_dir.join(WORKSPACE_FOLDER);
        wrapper::write(host, &dir)?;
        let target_dir = host.profile_dir().and_then(Path::parent).unwrap_or(&host.out_dir).join("nvptx");
        let _lock = files::lock_dir(&target_dir)?;
        Ok(Self { host, toolchain, dir, target_dir, _lock })
    }

    pub fn image(&self, sysroot: &Path) -> Result<Image> {
        let (report, ir) = self.link(sysroot, &[])?;
        let inputs = Inputs::of(&report, self.host, &[&self.dir, &self.target_dir])?;
        if routines::substitute(&ir).is_some()
            && let (Some(graph_device), Some(llvm)) = (report.library("graph_device"), Llvm::of_rustc())
        {
            let (report, ir) = self
                .link(sysroot, &["--cfg=nvptx_builder_routines", &format!("--extern=graph_device={graph_device}")])?;
            let ir = routines::substitute(&ir).ok_or_else(|| Error::Device(report.errors()))?;
            guards::check_ir(&ir)?;
            return Ok(Image { ptx: llvm.compile(&ir)?, ir, inputs });
        }
        if !report.success {
            guards::check_ir(&ir)?;
        }
        report.succeeded()?;
        Ok(Image { ptx: files::read(&self.dir.join(IMAGE_PTX))?, ir, inputs })
    }

    /// Builds the generated package. Returns its optimized IR too, which is empty if rustc failed before it had any.
    fn link(&self, sysroot: &Path, rustc_arguments: &[&str]) -> Result<(Report, String)> {
        let out = files::empty_dir(self.dir.join("image"))?;
        let mut cargo = self.cargo("rustc", TARGET, &flags::device(self.host, sysroot));
        // rustc only runs LTO when it also links, which it can do to a static library without a linker.
        cargo.args(["--crate-type=staticlib", "--"]).args(rustc_arguments);
        cargo.args([format!("--emit=asm={IMAGE_PTX},llvm-ir={IMAGE_IR}"), joined("-Ztemps-dir", &out)]);
        let report = Report::of(&mut cargo)?;
        // A rustc that fails in LLVM's code generation leaves the IR behind, under a name of its own.
        let ir =
            if report.success { files::read(&self.dir.join(IMAGE_IR))? } else { files::read_all(&out, "ll")?.concat() };
        Ok((report, ir))
    }

    pub fn source(&self, sysroot: &Path) -> Result<Source> {
        let out = files::empty_dir(self.dir.join("source"))?;
        let mut cargo = self.cargo("rustc", TARGET, &flags::device(self.host, sysroot));
        cargo.args(["--package", &format!("{}@{}", self.host.name, self.host.version), "--lib", "--"]);
        // Without the kernels' exports, and with every function inline, there is no code to generate.
        cargo.args(["--cfg=nvptx_builder_source", "-Zcross-crate-inline-threshold=always"]);
        cargo.args(["-Cno-prepopulate-passes", "-Zdump-mir=built", "-Zmir-include-spans=yes"]);
        cargo.args(["--emit=llvm-ir".into(), "-Cdebuginfo=2".into(), joined("-Zdump-mir-dir", &out)]);
        let report = Report::of(&mut cargo)?.succeeded()?;
        // Cargo does not know of these outputs. Without those that it does know, it runs rustc next time too.
        report.remove_last_artifact()?;
        let ir = report.artifacts.last().and_then(|artifact| report::beside(artifact, "ll"));
        let ir = ir.ok_or_else(|| Error::Device("rustc wrote no LLVM IR for it".into()))?;
        Ok(Source { mir: files::read_all(&out, "mir")?, ir: files::read(&ir)? })
    }

    /// Whether rustc rejects the crate for the host as well.
    pub fn fails_on_host(&self) -> Result<bool> {
        let mut cargo = self.cargo("check", &self.host.target, &flags::shared(self.host));
        Ok(Report::of(&mut cargo)?.has_compile_errors())
    }

    fn cargo(&self, subcommand: &str, target: &str, rustflags: &[String]) -> Command {
        let mut cargo = self.toolchain.cargo();
        cargo.current_dir(&self.dir).env("CARGO_TARGET_DIR", &self.target_dir);
        // Cargo reads a brace in this one as a template. So a path with one is not in a build directory of the user's,
        // and there is no such setting to override.
        if !self.target_dir.to_string_lossy().contains(['{', '}']) {
            cargo.env("CARGO_BUILD_BUILD_DIR", &self.target_dir);
        }
        cargo.env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"));
        cargo.args([subcommand, "--message-format=json", "--target", target, "--profile", profile::NAME]);
        cargo.arg("--manifest-path").arg(self.dir.join("Cargo.toml"));
        self.host.invocation.configure(&mut cargo);
        cargo.args(flags::BUILD_TOOLS);
        cargo
    }
}

fn joined(option: &str, path: &Path) -> String {
    format!("{option}={}", path.display())
}

/// The table under `key`, which is added if there is none.
fn subtable<'a>(table: &'a mut Table, key: &str) -> &'a mut Table {
    let value = table.entry(key).or_insert_with(|| Value::Table(Table::new()));
    value.as_table_mut().expect("cargo has accepted the manifest that this comes from")
}

//! A user's project: a program, and its kernel crate in `kernels/`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A kernel that compiles, and that can overflow.
pub const ADD: &str = "#[kernel] pub fn add(x: &u32, y: &mut u32) { *y += x; }";

/// Characters that mean something to rustc's options, cargo's configuration, TOML, URLs or a shell. They are in the
/// paths of the projects and of their target directory. The host's linker cannot take a `%` in the latter.
const ODD: &str = r#"a,b=c 'd' "e" `f` #g $h [i] {j} *?;@\ é"#;

pub struct Project {
    pub dir: PathBuf,
    _lock: File,
}

impl Project {
    /// `source` begins on line 3 of `kernels/src/lib.rs`. The program prints the PTX that the crate embeds.
    ///
    /// These projects take turns in one folder. Its path is among the device build's flags, so in a folder of its own
    /// each would compile libm and the rest again.
    pub fn new(name: &str, source: &str) -> Self {
        Self::in_folder(&format!("project {ODD} %20"), name, source)
    }

    pub fn in_folder(folder: &str, name: &str, source: &str) -> Self {
        let project = Self::empty(folder);
        project.write("Cargo.toml", &program_manifest(name, r#"path = "kernels""#));
        project.write("src/main.rs", r#"fn main() { print!("{}", kernels::PTX); }"#);
        project.add_kernel_crate("kernels", &format!("{name}-kernels"), repository());
        project.set_kernels(source);
        project
    }

    /// Only a lock file, which keeps to the versions that this repository has already downloaded.
    pub fn empty(folder: &str) -> Self {
        let _lock = File::create(scratch().join(format!("{folder}.lock"))).unwrap();
        _lock.lock().unwrap();
        let dir = scratch().join("path with spaces").join(folder);
        if dir.exists() {
            fs::remove_dir_all(&dir).unwrap();
        }
        let project = Self { dir, _lock };
        project.write("Cargo.lock", &fs::read_to_string(repository().join("Cargo.lock")).unwrap());
        project
    }

    /// Its manifest ends with `[dependencies]`, and takes cuda-graph's crates from the folder `ours`.
    pub fn add_kernel_crate(&self, folder: &str, name: &str, ours: &Path) {
        let [builder, device] = ["nvptx-builder", "graph-device"].map(|name| ours.join(name));
        let manifest = format!(
            r#"
            package = {{ name = "{name}", version = "0.1.0", edition = "2024" }}
            build-dependencies.nvptx-builder = {{ version = "0", path = {builder:?} }}
            [dependencies]
            graph-device = {{ version = "0", path = {device:?} }}
            "#
        );
        self.write(&format!("{folder}/Cargo.toml"), &manifest);
        self.write(&format!("{folder}/build.rs"), "fn main() { nvptx_builder::build(); }");
    }

    pub fn set_kernels(&self, source: &str) {
        self.write("kernels/src/lib.rs", &kernel_source(source));
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.dir.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn append(&self, file: &str, text: &str) {
        self.write(file, &format!("{}\n{text}\n", fs::read_to_string(self.dir.join(file)).unwrap()));
    }

    /// Runs `program` in the project. All projects share a target directory, which lies outside them.
    pub fn command(&self, program: &str, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(args.split_whitespace()).current_dir(&self.dir);
        command.env("CARGO_TARGET_DIR", scratch().join(format!("target {ODD}"))).env("CARGO_TERM_COLOR", "never");
        command.env("CARGO_NET_OFFLINE", "true").env("CARGO_INCREMENTAL", "0").env("CARGO_PROFILE_DEV_DEBUG", "false");
        command
    }

    pub fn cargo(&self, args: &str) -> Command {
        self.command(env!("CARGO"), args)
    }

    pub fn ptx(&self) -> String {
        self.cargo("run").succeeds()
    }
}

pub fn program_manifest(name: &str, kernels_source: &str) -> String {
    format!(
        r#"
        package = {{ name = "{name}", version = "0.1.0", edition = "2024" }}
        dependencies.kernels = {{ package = "{name}-kernels", {kernels_source} }}
        [workspace]
        "#
    )
}

pub fn kernel_source(source: &str) -> String {
    let ptx = r#"pub const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));"#;
    format!("#![no_std]\nuse graph_device::prelude::*;\n{source}\n{ptx}\n")
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn scratch() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

/// How many kernels `ptx` holds.
pub fn bodies(ptx: &str) -> usize {
    ptx.matches("// graph.body ").count()
}

pub trait Outcome {
    /// Returns standard output.
    fn succeeds(&mut self) -> String;
    /// Checks that standard error holds each of `expected`, and returns it.
    fn fails_with(&mut self, expected: &[&str]) -> String;
}

impl Outcome for Command {
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let output = self.output().unwrap();
        assert!(output.status.success(), "{self:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn fails_with(&mut self, expected: &[&str]) -> String {
        let output = self.output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success(), "{self:?} succeeded:\n{stderr}");
        for text in expected {
            assert!(stderr.contains(text), "{self:?} did not say {text:?}:\n{stderr}");
        }
        stderr
    }
}

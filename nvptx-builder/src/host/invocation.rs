//! Where and how the user started cargo.
//!
//! That decides which workspace and which configuration files apply, and cargo tells a build script neither.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use super::values_of;

pub(crate) struct Invocation {
    /// Cargo's working directory.
    pub dir: Option<PathBuf>,
    /// Cargo's arguments; none where the system does not show them.
    args: Vec<String>,
}

impl Invocation {
    /// Of the cargo that runs this build script or rustc.
    pub fn of_parent() -> Self {
        // A shell's PWD passes through cargo unchanged.
        Self::from_proc().unwrap_or_else(|| Self { dir: env::var_os("PWD").map(PathBuf::from), args: Vec::new() })
    }

    #[cfg(target_os = "linux")]
    fn from_proc() -> Option<Self> {
        let process = PathBuf::from(format!("/proc/{}", std::os::unix::process::parent_id()));
        let args = std::fs::read(process.join("cmdline")).ok()?;
        let args = String::from_utf8_lossy(&args).split('\0').map(str::to_owned).collect();
        Some(Self { dir: Some(process.join("cwd").read_link().ok()?), args })
    }

    #[cfg(not(target_os = "linux"))]
    fn from_proc() -> Option<Self> {
        None
    }

    /// The folder from which cargo looked for its workspace.
    pub fn manifest_dir(&self) -> Option<PathBuf> {
        let dir = self.dir.as_ref()?;
        if let Some(manifest) = values_of(&self.args, "--manifest-path").pop() {
            return Some(dir.join(manifest).parent()?.to_owned());
        }
        // The option of `cargo install`.
        Some(values_of(&self.args, "--path").pop().map_or_else(|| dir.clone(), |path| dir.join(path)))
    }

    /// The configuration files that it found.
    pub fn config_files(&self) -> impl Iterator<Item = PathBuf> {
        let local = self.dir.iter().flat_map(|dir| dir.ancestors()).map(|dir| dir.join(".cargo"));
        let dirs = local.chain(env::var_os("CARGO_HOME").map(PathBuf::from));
        dirs.map(|dir| dir.join("config.toml")).filter(|file| file.is_file())
    }

    /// Gives another cargo the same configuration: vendored sources, registries, profiles.
    pub fn configure(&self, cargo: &mut Command) {
        if let Some(dir) = &self.dir {
            cargo.current_dir(dir);
        }
        self.repeat("--config", cargo);
    }

    /// Makes a `cargo tree` show the same packages, with the same features.
    pub fn select(&self, tree: &mut Command) {
        if let Some(manifest) = self.manifest_dir().map(|dir| dir.join("Cargo.toml")).filter(|file| file.is_file()) {
            tree.arg("--manifest-path").arg(manifest);
        }
        for option in ["--package", "-p", "--exclude", "--features", "-F", "--target"] {
            self.repeat(option, tree);
        }
        let own = || self.args.iter().map(String::as_str).take_while(|&arg| arg != "--");
        tree.args(
            own().filter(|arg| matches!(*arg, "--workspace" | "--all" | "--all-features" | "--no-default-features")),
        );
        let is_for_tests = |arg: &str| {
            matches!(arg, "test" | "t" | "bench" | "--all-targets")
                || ["--test", "--bench", "--example"].iter().any(|option| arg.starts_with(option))
        };
        tree.args(own().any(is_for_tests).then_some("--edges=dev"));
    }

    fn repeat(&self, option: &str, cargo: &mut Command) {
        cargo.args(values_of(&self.args, option).into_iter().flat_map(|value| [option, value]));
    }
}

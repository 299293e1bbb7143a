//! Where and how the user started cargo.
//!
//! That decides which workspace and which configuration files apply, and cargo tells a build script neither.

use std::env;
use std::path::PathBuf;

use super::values_of;

pub(crate) struct Invocation {
    /// Cargo's working directory.
    pub dir: Option<PathBuf>,
    /// Cargo's arguments; none where the system does not show them.
    args: Vec<String>,
}

impl Invocation {
    /// Of the cargo that runs this build script.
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

    /// The values of its `--config` options.
    pub fn configs(&self) -> Vec<&str> {
        values_of(&self.args, "--config")
    }
}

//! What a build script can learn about the host build, which the device build has to match.

mod invocation;
mod workspace;

use std::env;
use std::path::{Path, PathBuf};

pub(crate) use invocation::Invocation;
pub(crate) use workspace::Workspace;

use crate::error::{Error, Result};

/// The host build of one kernel crate.
pub(crate) struct Host {
    pub name: String,
    pub version: String,
    /// The folder of the crate's manifest.
    pub dir: PathBuf,
    pub out_dir: PathBuf,
    pub target: String,
    pub features: Vec<String>,
    pub rustflags: Vec<String>,
    pub debug_assertions: bool,
    pub invocation: Invocation,
    /// `None` where the build has no lock file to find, as under `cargo install`.
    pub workspace: Option<Workspace>,
}

impl Host {
    pub fn from_env() -> Result<Self> {
        let (name, version) = (variable("CARGO_PKG_NAME")?, variable("CARGO_PKG_VERSION")?);
        let dir = PathBuf::from(variable("CARGO_MANIFEST_DIR")?);
        let out_dir = PathBuf::from(variable("OUT_DIR")?);
        let invocation = Invocation::of_parent();
        let starts = invocation.manifest_dir().into_iter().chain([out_dir.clone()]);
        let workspace = Workspace::find(starts, &name, &version);
        Ok(Self {
            name,
            version,
            dir,
            out_dir,
            target: variable("TARGET")?,
            features: list("CARGO_CFG_FEATURE", ',')?,
            rustflags: list("CARGO_ENCODED_RUSTFLAGS", '\x1f')?,
            debug_assertions: env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some(),
            invocation,
            workspace,
        })
    }

    /// The name of the profile, as far as the build's folders show it: `test` reads as `dev`, and `bench` as `release`.
    pub fn profile(&self) -> &str {
        match self.profile_dir().and_then(|dir| dir.file_name()?.to_str()) {
            Some("debug") => "dev",
            Some(name) if self.workspace.is_some() => name,
            _ if self.debug_assertions => "dev",
            _ => "release",
        }
    }

    /// The folder that holds everything built under this profile, such as `target/debug`.
    pub fn profile_dir(&self) -> Option<&Path> {
        self.out_dir.ancestors().find(|dir| dir.ends_with("build"))?.parent()
    }
}

fn variable(name: &'static str) -> Result<String> {
    env::var(name).map_err(|_| Error::Variable(name))
}

fn list(name: &'static str, separator: char) -> Result<Vec<String>> {
    Ok(variable(name)?.split(separator).filter(|item| !item.is_empty()).map(str::to_owned).collect())
}

/// The values of `option` in a command line, whether they are joined to it or follow it.
pub(crate) fn values_of<'a>(args: &'a [String], option: &str) -> Vec<&'a str> {
    let joiner = if option.starts_with("--") { "=" } else { "" };
    let mut args = args.iter().map(String::as_str).take_while(|&arg| arg != "--");
    let mut values = Vec::new();
    while let Some(arg) = args.next() {
        values.extend(match arg.strip_prefix(option) {
            Some("") => args.next(),
            rest => rest.and_then(|rest| rest.strip_prefix(joiner)),
        });
    }
    values
}

#[cfg(test)]
mod tests {
    use super::values_of;

    #[test]
    fn values_are_joined_or_separate_and_end_at_a_double_dash() {
        let args = ["--cfg", "a", "--cfg=b", "--cfgs=c", "-Cd=1", "-C", "e", "--", "--cfg=f"].map(String::from);
        assert_eq!(values_of(&args, "--cfg"), ["a", "b"]);
        assert_eq!(values_of(&args, "-C"), ["d=1", "e"]);
    }
}

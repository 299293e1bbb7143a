//! Where a new project gets cuda-graph's crates from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

pub enum Source {
    Checkout(PathBuf),
    Git { url: String, commit: Option<String> },
    Registry,
}

impl Source {
    pub fn checkout(folder: &Path) -> Result<Self> {
        ensure!(
            folder.join("graph-device/Cargo.toml").is_file(),
            "{} is not a checkout of cuda-graph: name one with `--path DIR`, or a repository with `--git URL`",
            folder.display()
        );
        Ok(Self::Checkout(folder.canonicalize()?))
    }

    /// What `cargo install` has noted beside this program. If that is a folder, or nothing, it is where this was built.
    pub fn of_this_command() -> Result<Self> {
        let notes =
            std::env::current_exe()?.ancestors().nth(2).context("this program is in no folder")?.join(".crates.toml");
        let notes: Table = std::fs::read_to_string(notes).unwrap_or_default().parse()?;
        let installed = notes.get("v1").and_then(Value::as_table).into_iter().flat_map(Table::keys);
        let prefix = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " (");
        match installed.filter_map(|key| key.strip_prefix(prefix)?.strip_suffix(')')?.split_once('+')).next() {
            Some(("git", location)) => {
                let (url, commit) = location.rsplit_once('#').context("cargo has noted no commit for this program")?;
                Ok(Self::Git { url: url.split('?').next().unwrap_or(url).to_owned(), commit: Some(commit.to_owned()) })
            }
            Some(("registry" | "sparse", _)) => Ok(Self::Registry),
            _ => Self::checkout(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..")),
        }
    }

    /// The manifest's entry for the crate in this `folder` of the repository.
    pub fn dependency(&self, folder: &str) -> Value {
        let keys = match self {
            Self::Checkout(root) => vec![("path", root.join(folder).components().as_path().display().to_string())],
            Self::Git { url, commit } => {
                [("git", url.clone())].into_iter().chain(commit.clone().map(|it| ("rev", it))).collect()
            }
            Self::Registry => vec![("version", env!("CARGO_PKG_VERSION").to_owned())],
        };
        keys.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect::<Table>().into()
    }
}

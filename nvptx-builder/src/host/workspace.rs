//! The host build's workspace: its root manifest and its lock file.

use std::fs;
use std::path::{Component, Path, PathBuf};

use toml::{Table, Value};

pub(crate) struct Workspace {
    pub root: PathBuf,
    pub manifest: Table,
    pub lock: Table,
}

/// An entry of the lock file.
pub(crate) struct Locked<'a> {
    pub name: &'a str,
    pub version: &'a str,
    /// `None` for a package in a local folder.
    pub source: Option<&'a str>,
}

impl Workspace {
    /// The first workspace at or above one of `starts` that builds the given package.
    pub fn find(starts: impl Iterator<Item = PathBuf>, name: &str, version: &str) -> Option<Self> {
        let builds_it = |workspace: &Self| workspace.package(name, version).is_some();
        starts.into_iter().find_map(|start| normalize(&start).ancestors().filter_map(Self::at).find(builds_it))
    }

    fn at(root: &Path) -> Option<Self> {
        let read = |file| fs::read_to_string(root.join(file)).ok()?.parse().ok();
        Some(Self { root: root.to_owned(), lock: read("Cargo.lock")?, manifest: read("Cargo.toml")? })
    }

    pub fn packages(&self) -> impl Iterator<Item = Locked<'_>> {
        self.lock.get("package").and_then(Value::as_array).into_iter().flatten().filter_map(|package| {
            let field = |key| package.get(key)?.as_str();
            Some(Locked { name: field("name")?, version: field("version")?, source: field("source") })
        })
    }

    pub fn package(&self, name: &str, version: &str) -> Option<Locked<'_>> {
        self.packages().find(|package| package.name == name && package.version == version)
    }

    /// A table of the root manifest, empty if it has none.
    pub fn section(&self, key: &str) -> Table {
        self.manifest.get(key).and_then(Value::as_table).cloned().unwrap_or_default()
    }
}

/// Removes `..` as cargo does, without following links, so that the root is a prefix of the paths that rustc sees.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}

//! Where the device build gets its packages: from wherever the host build got them.

use std::env;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::subtable;
use crate::host::{Host, Workspace};

/// The keys of a dependency that lead to the kernel crate.
pub(super) fn kernel_crate(host: &Host) -> Table {
    let locked = host.workspace.as_ref().and_then(|workspace| workspace.package(&host.name, &host.version));
    // A package that was vendored from git has `path` dependencies that lead nowhere from its folder.
    locked.and_then(|package| git(package.source?)).unwrap_or_else(|| path(&host.dir))
}

/// The `[patch]` section of the generated workspace.
pub(super) fn patches(host: &Host) -> Table {
    let Some(workspace) = &host.workspace else { return Table::new() };
    let mut patches = workspace.section("patch");
    for registry in patches.iter_mut().filter_map(|(_, registry)| registry.as_table_mut()) {
        for relative in registry.iter_mut().filter_map(|(_, patch)| patch.get_mut("path")) {
            *relative = text(&workspace.root.join(relative.as_str().unwrap_or_default()));
        }
    }
    for (name, dir) in unpublished(host, workspace) {
        subtable(&mut patches, "crates-io").entry(name).or_insert_with(|| path(&dir).into());
    }
    patches
}

/// The workspace's own packages that `cargo package` has unpacked to verify the kernel crate against.
///
/// It serves them from a temporary registry that no other cargo can see. They lie side by side, so the folders of
/// those that are known lead to the rest.
fn unpublished<'a>(host: &Host, workspace: &'a Workspace) -> Vec<(&'a str, PathBuf)> {
    let graph_device = env::var_os("DEP_GRAPH_DEVICE_DIR").map(PathBuf::from);
    let known = [graph_device.as_deref(), Some(Path::new(env!("CARGO_MANIFEST_DIR"))), Some(&host.dir)];
    let unpacked = |folder: String| {
        let mut candidates = known.iter().flatten().map(|dir| dir.with_file_name(&folder));
        candidates.find(|dir| dir.join("Cargo.toml.orig").is_file())
    };
    let local = workspace.packages().filter(|package| package.source.is_none() && package.name != host.name);
    local
        .filter_map(|package| Some((package.name, unpacked(format!("{}-{}", package.name, package.version))?)))
        .collect()
}

/// Turns a lock file's `git+URL?branch=NAME#COMMIT` back into a dependency's keys.
fn git(source: &str) -> Option<Table> {
    let (location, _commit) = source.strip_prefix("git+")?.rsplit_once('#')?;
    let (url, reference) = location.split_once('?').unwrap_or((location, ""));
    let mut keys = Table::from_iter([("git".to_owned(), url.into())]);
    keys.extend(form_urlencoded::parse(reference.as_bytes()).map(|(key, name)| (key.into(), name.as_ref().into())));
    Some(keys)
}

fn path(dir: &Path) -> Table {
    Table::from_iter([("path".to_owned(), text(dir))])
}

pub(super) fn text(path: &Path) -> Value {
    path.display().to_string().into()
}

#[cfg(test)]
mod tests {
    use toml::toml;

    use super::git;

    #[test]
    fn a_git_source_keeps_its_reference() {
        assert_eq!(git("git+file:///a#0f"), Some(toml! { git = "file:///a" }));
        assert_eq!(git("git+file:///a?branch=fix%2Fb#0f"), Some(toml! { git = "file:///a" branch = "fix/b" }));
        assert_eq!(git("registry+file:///index"), None);
    }
}

//! The files and environment variables that a device build read, from rustc's dep-info files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::report::{Report, beside};
use crate::error::Result;
use crate::files;
use crate::host::Host;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Inputs {
    pub files: BTreeSet<PathBuf>,
    pub variables: BTreeSet<String>,
}

impl Inputs {
    /// Leaves out the files in `generated`, which are newer than the build script's start and would rerun it forever.
    pub(super) fn of(report: &Report, host: &Host, generated: &[&Path]) -> Result<Self> {
        let mut inputs = Self::default();
        // As in cargo, packages from a registry or from git never change.
        for artifact in report.artifacts.iter().filter(|artifact| artifact.package_id.repr.starts_with("path+")) {
            inputs.files.insert(artifact.manifest_path.clone().into());
            // The generated package, whose output cargo renames, has none.
            if let Some(dep_info) = beside(artifact, "d") {
                inputs.add(&files::read(&dep_info)?);
            }
        }
        if let Some(workspace) = &host.workspace {
            inputs.files.extend(["Cargo.toml", "Cargo.lock"].map(|file| workspace.root.join(file)));
        }
        // Cargo does not rerun a build script when overflow checks are turned on or off.
        inputs.files.extend(host.invocation.config_files());
        for profile in [host.profile(), "dev", "release"] {
            let profile = profile.to_uppercase().replace('-', "_");
            inputs.variables.insert(format!("CARGO_PROFILE_{profile}_OVERFLOW_CHECKS"));
        }
        inputs.files.retain(|file| file.is_absolute() && !generated.iter().any(|dir| file.starts_with(dir)));
        Ok(inputs)
    }

    fn add(&mut self, dep_info: &str) {
        for line in dep_info.lines() {
            if let Some(variable) = line.strip_prefix("# env-dep:") {
                self.variables.extend(variable.split('=').next().map(str::to_owned));
            } else if let Some(file) = line.strip_suffix(':') {
                self.files.insert(file.replace("\\ ", " ").into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Inputs;

    #[test]
    fn dep_info_gives_files_and_variables() {
        let mut inputs = Inputs::default();
        inputs.add("/t/k.d: /a\\ b/lib.rs /c.rs\n\n/a\\ b/lib.rs:\n/c.rs:\n\n# env-dep:SET=x:\n# env-dep:UNSET\n");
        let files = ["/a b/lib.rs".into(), "/c.rs".into()].into();
        assert_eq!(inputs, Inputs { files, variables: ["SET".into(), "UNSET".into()].into() });
    }
}

//! Running cargo, and what it said.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, Message};

use crate::error::{Error, Result, cannot};

pub(super) struct Report {
    pub success: bool,
    pub artifacts: Vec<Artifact>,
    /// rustc's errors, as it would print them.
    compile_errors: Vec<String>,
    stderr: String,
}

impl Report {
    /// Runs a cargo that was given `--message-format=json`.
    pub fn of(cargo: &mut Command) -> Result<Self> {
        let output = cargo.output().map_err(cannot("run", cargo.get_program()))?;
        let (mut artifacts, mut compile_errors) = (Vec::new(), Vec::new());
        for message in Message::parse_stream(output.stdout.as_slice()).flatten() {
            match message {
                Message::CompilerArtifact(artifact) => artifacts.push(artifact),
                Message::CompilerMessage(said) if said.message.level == DiagnosticLevel::Error => {
                    compile_errors.extend(said.message.rendered);
                }
                _ => {}
            }
        }
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Ok(Self { success: output.status.success(), artifacts, compile_errors, stderr })
    }

    pub fn succeeded(self) -> Result<Self> {
        if self.success { Ok(self) } else { Err(Error::Device(self.errors())) }
    }

    /// Deletes the outputs of the crate that was asked for.
    pub fn remove_last_artifact(&self) -> Result<()> {
        let mut outputs = self.artifacts.last().into_iter().flat_map(|artifact| &artifact.filenames);
        outputs.try_for_each(|output| fs::remove_file(output).map_err(cannot("remove", output)))
    }

    /// The path of the rlib of the crate with this name.
    pub fn library(&self, name: &str) -> Option<&str> {
        let outputs = self.artifacts.iter().filter(|it| it.target.name == name).flat_map(|it| &it.filenames);
        outputs.map(|output| output.as_str()).find(|output| output.ends_with(".rlib"))
    }

    pub fn has_compile_errors(&self) -> bool {
        !self.compile_errors.is_empty()
    }

    /// Why the build failed: rustc's errors or, if it gave none, cargo's.
    pub fn errors(&self) -> String {
        if self.has_compile_errors() {
            return self.compile_errors.concat();
        }
        let is_progress = |line: &&str| line.trim_start().starts_with("Compiling ");
        let mut errors = self.stderr.lines().filter(|line| !is_progress(line)).collect::<Vec<_>>().join("\n");
        if errors.contains("--offline") {
            errors += "\nhelp: the device build downloads nothing; run `cargo fetch` to get what only it depends on";
        }
        errors
    }
}

/// Another output of the rustc that made `artifact`: `deps/NAME-HASH.d` lies beside `deps/libNAME-HASH.rlib`.
pub(super) fn beside(artifact: &Artifact, extension: &str) -> Option<PathBuf> {
    artifact.filenames.iter().find_map(|output| {
        let stem = output.file_stem()?;
        let file = output.with_file_name(format!("{}.{extension}", stem.strip_prefix("lib").unwrap_or(stem)));
        file.is_file().then(|| file.into())
    })
}

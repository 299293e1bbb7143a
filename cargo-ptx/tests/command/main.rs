//! Runs `cargo ptx` as a user would.
#![cfg(unix)]

mod new;
mod nvcc;
#[path = "../../../nvptx-builder/tests/builds/project.rs"]
mod project;
mod toolchain;

use std::os::unix::fs::PermissionsExt;
use std::{env, fs};

use project::Project;

const CARGO_PTX: &str = env!("CARGO_BIN_EXE_cargo-ptx");

/// Makes a shell script the program `name`, for [`path_with_scripts`].
fn install_script(project: &Project, name: &str, script: &str) {
    let file = format!("bin/{name}");
    project.write(&file, &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(project.dir.join(file), fs::Permissions::from_mode(0o755)).unwrap();
}

fn path_with_scripts(project: &Project) -> String {
    format!("{}/bin:{}", project.dir.display(), env::var("PATH").unwrap())
}

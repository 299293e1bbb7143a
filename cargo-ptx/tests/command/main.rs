//! Runs `cargo ptx` as a user would.
#![cfg(unix)]

mod new;
#[path = "../../../nvptx-builder/tests/builds/project.rs"]
mod project;
mod toolchain;

const CARGO_PTX: &str = env!("CARGO_BIN_EXE_cargo-ptx");

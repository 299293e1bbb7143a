//! `cargo ptx build`, which has cargo run the kernel crate's own build script: so the PTX is what a program embeds.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Message;
use nvptx_builder::PTX_FILE;

#[derive(clap::Args)]
pub struct Options {
    /// Options for `cargo build`, such as `--package NAME`, `--release` and `--features LIST`
    #[arg(allow_hyphen_values = true, value_name = "CARGO OPTIONS")]
    cargo: Vec<OsString>,
}

/// Prints a line for each kernel crate in the build, dependencies included.
pub fn run(options: &Options) -> Result<()> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--message-format=json-render-diagnostics"]).args(&options.cargo);
    let output = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "the build failed");

    let mut paths = BTreeSet::new();
    for message in Message::parse_stream(output.stdout.as_slice()) {
        if let Message::BuildScriptExecuted(script) = message? {
            paths.extend(Some(script.out_dir.join(PTX_FILE)).filter(|ptx| ptx.is_file()));
        }
    }
    ensure!(
        !paths.is_empty(),
        "this build has no kernel crate, whose build.rs calls `nvptx_builder::build()`\n\
         help: choose one with `--package NAME`"
    );
    for path in paths {
        println!("{path}");
    }
    Ok(())
}

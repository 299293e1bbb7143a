//! `cargo ptx`: sets up the toolchain for Rust kernels, and compiles them to PTX.

mod build;
mod setup;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "cargo", bin_name = "cargo")]
enum Cargo {
    /// Compile Rust kernels to PTX
    #[command(subcommand, version)]
    Ptx(Ptx),
}

#[derive(Subcommand)]
enum Ptx {
    /// Install the standard library's source, and build `core` for the GPU
    Setup,
    /// Compile a kernel crate, and print the path of its PTX
    Build(build::Options),
}

fn main() -> ExitCode {
    let Cargo::Ptx(command) = Cargo::parse();
    let outcome = match command {
        Ptx::Setup => setup::run(),
        Ptx::Build(options) => build::run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

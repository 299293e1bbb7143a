//! `cargo ptx`: starts a project, sets up and checks the toolchain, and compiles Rust kernels to PTX.

mod build;
mod doctor;
mod new;
mod nvcc;
mod setup;
mod source;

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
    /// Make a project with a kernel crate of its own
    New(new::Options),
    /// Check the toolchain, the driver and the GPUs
    Doctor,
    /// Install the standard library's source, and build `core` for the GPU
    Setup,
    /// Compile a kernel crate, and print the path of its PTX
    Build(build::Options),
}

fn main() -> ExitCode {
    let Cargo::Ptx(command) = Cargo::parse();
    let outcome = match command {
        Ptx::New(options) => new::run(&options),
        Ptx::Doctor => doctor::run(),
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

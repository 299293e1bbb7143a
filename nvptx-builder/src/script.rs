//! The build script's work, and all that it tells cargo.

use std::env;

use crate::device::{DeviceBuild, Inputs};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::toolchain::{TARGET, Toolchain};
use crate::{PTX_FILE, files, guards, layouts, methods};

/// Set to `1`, lets a build script install `rust-src`.
const INSTALL_VARIABLE: &str = "NVPTX_BUILDER_INSTALL";

pub(crate) fn run() {
    if let Err(error) = compile() {
        for line in error.to_string().trim_end().lines() {
            println!("cargo::error={line}");
        }
    }
}

fn compile() -> Result<()> {
    let host = Host::from_env()?;
    if host.target == TARGET {
        return Ok(());
    }
    if host.workspace.is_none() {
        println!("cargo::warning=found no Cargo.lock for this build: kernels may get other versions of dependencies");
    }
    let toolchain = Toolchain::current()?;
    let sysroot = match toolchain.sysroot() {
        Err(Error::NoRustSrc(_)) if env::var_os(INSTALL_VARIABLE).is_some_and(|value| value == "1") => {
            toolchain.install_rust_src()?;
            toolchain.sysroot()?
        }
        sysroot => sysroot?,
    };

    let device = DeviceBuild::prepare(&host, &toolchain)?;
    let image = match device.image(&sysroot) {
        Ok(image) => image,
        Err(Error::Device(errors)) if device.fails_on_host()? => return leave_to_host(&host, &errors),
        Err(error) => return Err(error),
    };
    let source = device.source(&sysroot)?;
    files::write(&host.out_dir.join(methods::FILE), &guards::check(&source, &image)?)?;
    layouts::write(&host.out_dir, &source.ir)?;
    watch(&image.inputs);
    files::write(&host.out_dir.join(PTX_FILE), &image.ptx)
}

fn watch(inputs: &Inputs) {
    for file in &inputs.files {
        println!("cargo::rerun-if-changed={}", file.display());
    }
    for variable in &inputs.variables {
        println!("cargo::rerun-if-env-changed={variable}");
    }
}

/// Lets the host build go on with an empty image, so that rustc reports the mistake at the user's own line.
///
/// The host build may yet compile, if another of its packages turns on a feature that the kernel crate needs and does
/// not ask for. So it is made to link a library that does not exist: rustc looks for that only once the code is free of
/// errors, and then prints its name.
fn leave_to_host(host: &Host, errors: &str) -> Result<()> {
    let log = host.out_dir.join("device-errors.txt");
    files::write(&log, errors)?;
    // A colon would begin the library's new name.
    let log = log.display().to_string().replace(':', "");
    println!("cargo::rustc-link-lib=static=(none; this crate does not compile for the GPU, see {log})");
    // A file that does not exist always counts as changed.
    println!("cargo::rerun-if-changed={}", host.out_dir.join("never-written").display());
    Ok(())
}

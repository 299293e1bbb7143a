//! The generated workspace: one package, which links the kernel crate and nothing else.

use std::path::Path;

use toml::{Table, toml};

use super::{profile, sources};
use crate::error::Result;
use crate::files;
use crate::host::Host;

/// A build that sets the cfg also names `graph_device` to rustc, as the copy that the kernel crate has.
const LIBRARY: &str =
    "#![no_std]\nextern crate kernels;\n#[cfg(nvptx_builder_routines)]\ngraph_device::export_routines!();\n";

pub(super) fn write(host: &Host, dir: &Path) -> Result<()> {
    files::create_dir(dir)?;
    // Written anew each time, so that cargo always runs rustc: it does not know of the PTX among the outputs.
    files::write(&dir.join("lib.rs"), LIBRARY)?;
    files::write(&dir.join("Cargo.toml"), &manifest(host).to_string())?;
    // Cargo keeps the locked versions that it needs, and drops the rest.
    let lock = host.workspace.as_ref().map(|workspace| workspace.lock.to_string());
    files::write(&dir.join("Cargo.lock"), lock.as_deref().unwrap_or("version = 4\n"))
}

fn manifest(host: &Host) -> Table {
    let mut kernels = sources::kernel_crate(host);
    kernels.insert("package".into(), host.name.as_str().into());
    kernels.insert("default-features".into(), false.into());
    kernels.insert("features".into(), host.features.clone().into());
    let (patches, profiles) = (sources::patches(host), profile::section(host));
    toml! {
        cargo-features = ["profile-rustflags"]
        patch = patches
        profile = profiles

        [workspace]

        [package]
        name = "nvptx-builder-image"
        edition = "2024"

        [lib]
        path = "lib.rs"

        [dependencies]
        kernels = kernels
    }
}

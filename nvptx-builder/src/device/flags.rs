//! The flags of the device build.

use std::path::Path;

use crate::host::{Host, values_of};
use crate::toolchain::CODEGEN_FLAGS;

/// Cargo arguments for build scripts and procedural macros, which `RUSTFLAGS` does not reach.
///
/// With no feature allowed, a build script that probes for nightly gets the answer that it got in the host build,
/// in spite of `RUSTC_BOOTSTRAP`.
pub(super) const BUILD_TOOLS: [&str; 4] = [
    "-Zhost-config",
    "-Ztarget-applies-to-host",
    "--config=target-applies-to-host=true",
    r#"--config=host.rustflags=["-Zallow-features=", "--cfg=nvptx_builder_nested", "--cap-lints=warn"]"#,
];

/// rustc's flags for every crate that is compiled for the GPU.
pub(super) fn device(host: &Host, sysroot: &Path) -> Vec<String> {
    let mut flags = vec![format!("--sysroot={}", sysroot.display())];
    flags.extend(CODEGEN_FLAGS.map(String::from));
    // As flags, these win over any override for one package in the user's profiles.
    flags.extend(["-Copt-level=3", "-Ccodegen-units=1"].map(String::from));
    // Debug assertions would bring a call for each raw pointer access, which no program with a defined result needs.
    flags.push("-Zub-checks=no".into());
    flags.extend(shared(host));
    flags
}

/// The flags that make a crate mean what it means in the host build, whatever the target.
///
/// The user's other flags, such as `-Ctarget-cpu=native`, are about the host.
pub(super) fn shared(host: &Host) -> Vec<String> {
    // Lints are the host build's to report.
    let mut flags = vec!["-Zallow-features=asm_experimental_arch".to_owned(), "--cap-lints=warn".to_owned()];
    // Cargo gives rustc the workspace's own files relative to its root, and panic locations show them so.
    flags.extend(host.workspace.iter().map(|workspace| format!("--remap-path-prefix={}=", workspace.root.display())));
    for option in ["--cfg", "--remap-path-prefix"] {
        flags.extend(values_of(&host.rustflags, option).into_iter().map(|value| format!("{option}={value}")));
    }
    for value in ["-C", "--codegen"].into_iter().flat_map(|option| values_of(&host.rustflags, option)) {
        if ["debug-assertions", "overflow-checks"].iter().any(|check| value.replace('_', "-").starts_with(check)) {
            flags.push(format!("-C{value}"));
        }
    }
    flags
}

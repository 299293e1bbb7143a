//! nvcc, which nothing here needs, but which can break a build.
//!
//! Unless it is told a version of CUDA, cudarc takes that of any nvcc on the `PATH`. Its build script panics on a version
//! that it does not know, and the runtime does not compile with its bindings for the oldest ones.

use std::process::Command;
use std::{env, fs};

use cargo_metadata::MetadataCommand;

/// Tells cudarc a version, such as `13040` for 13.4. It must be that of any `cuda-*` feature.
const VARIABLE: &str = "CUDARC_CUDA_VERSION";

/// The versions that cudarc and the runtime both build with, as cudarc spells them.
const USABLE: [&str; 12] =
    ["12020", "12030", "12040", "12050", "12060", "12080", "12090", "13000", "13010", "13020", "13030", "13040"];

/// What cudarc takes where there is no nvcc.
const NEWEST: &str = USABLE[USABLE.len() - 1];

/// The release of the nvcc on the `PATH`, such as `12.4`.
pub fn release() -> Option<String> {
    let output = Command::new("nvcc").arg("--version").output().ok().filter(|output| output.status.success())?;
    let text = String::from_utf8_lossy(&output.stdout);
    let release = text.split_once("release ").and_then(|(_, rest)| rest.split([',', '\n']).next());
    Some(release.unwrap_or("of an unknown release").to_owned())
}

fn usable(release: &str) -> Option<&'static str> {
    USABLE.into_iter().find(|&version| version == format!("{}0", release.replace('.', "0")))
}

/// The feature of cudarc for a new project: what cudarc would choose here, if that builds.
pub fn feature() -> String {
    let version = env::var(VARIABLE).unwrap_or_else(|_| release().and_then(|it| usable(&it)).unwrap_or(NEWEST).into());
    format!("cuda-{version}")
}

/// What to do about an nvcc of this `release`, unless cudarc can follow it.
pub fn advice(release: &str) -> Option<String> {
    usable(release).is_none().then(|| {
        format!(
            "{release}, with which a project does not build unless it names a version of CUDA for cudarc\n\
             help: run `cargo add cudarc --no-default-features --features cuda-{NEWEST}`, or set {VARIABLE}={NEWEST}"
        )
    })
}

/// Whether the working directory is in a project whose cudarc is told no version.
pub fn decides_for_this_project() -> bool {
    let here = env::current_dir().unwrap_or_default();
    let homes = here.ancestors().map(|dir| dir.join(".cargo")).chain(env::var_os("CARGO_HOME").map(Into::into));
    let mut configs = homes.filter_map(|dir| fs::read_to_string(dir.join("config.toml")).ok());
    if env::var_os(VARIABLE).is_some() || configs.any(|config| config.contains(VARIABLE)) {
        return false;
    }
    let options = ["--offline", "--filter-platform=host-tuple"].map(String::from);
    let Ok(project) = MetadataCommand::new().other_options(options).exec() else { return false };
    let names_version = |feature: &str| feature.strip_prefix("cuda-").is_some_and(|it| it.parse::<u32>().is_ok());
    let mut packages = project.resolve.iter().flat_map(|resolve| &resolve.nodes);
    packages.any(|it| project[&it.id].name == "cudarc" && !it.features.iter().any(|feature| names_version(feature)))
}

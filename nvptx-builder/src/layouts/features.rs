//! The features that differ between the two builds, for the message about a type that does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use crate::device::WORKSPACE_FOLDER;
use crate::host::Invocation;
use crate::toolchain::{TARGET, Toolchain};

/// The features of each package, by its name and version.
type Features = BTreeMap<(String, String), BTreeSet<String>>;

const BY_TARGET: &str = "a parameter's type must not depend on the target, as with `cfg(target_arch)`";

/// The lines that end the message.
pub(super) fn causes(out_dir: &Path) -> String {
    let by_feature = "turn on the features that change this type in the kernel crate's own Cargo.toml";
    let Some([host, device]) = of_both_builds(out_dir) else {
        return format!("note: `cargo tree` could not list the builds' features\nhelp: {by_feature}; {BY_TARGET}");
    };
    let notes = [only(&host, &device, "the host"), only(&device, &host, "the GPU")].concat();
    if notes.is_empty() {
        format!("note: the dependencies have the same features in both builds\nhelp: {BY_TARGET}")
    } else {
        format!("{notes}help: {by_feature}; {BY_TARGET}")
    }
}

/// A note of the features that are in `ours` and not in `theirs`, among the packages that both have.
fn only(ours: &Features, theirs: &Features, side: &str) -> String {
    let mut names = Vec::new();
    // The runtime turns on features of bytemuck in every program, and they change no type.
    for (package @ (name, _), features) in ours.iter().filter(|((name, _), _)| name != "bytemuck") {
        let extra = theirs.get(package).into_iter().flat_map(|theirs| features.difference(theirs));
        names.extend(extra.filter(|&feature| feature != "default").map(|feature| format!("`{name}/{feature}`")));
    }
    if names.is_empty() { String::new() } else { format!("note: features only on {side}: {}\n", names.join(", ")) }
}

fn of_both_builds(out_dir: &Path) -> Option<[Features; 2]> {
    let (toolchain, invocation) = (Toolchain::current().ok()?, Invocation::of_parent());
    let [mut host, mut device] = [(); 2].map(|()| {
        let mut cargo = toolchain.cargo();
        cargo.args(["tree", "--locked", "--prefix=none", "--format={f} {p}", "--edges=normal,no-proc-macro"]);
        invocation.configure(&mut cargo);
        cargo
    });
    invocation.select(&mut host);
    device.args(["--target", TARGET, "--prune=graph-device", "--manifest-path"]);
    device.arg(out_dir.join(WORKSPACE_FOLDER).join("Cargo.toml"));
    Some([listed_by(host)?, listed_by(device)?])
}

fn listed_by(mut tree: Command) -> Option<Features> {
    let output = tree.output().ok().filter(|output| output.status.success())?;
    let mut packages = Features::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        if let [features, name, version, ..] = line.split(' ').collect::<Vec<_>>()[..] {
            let features = features.split_terminator(',').map(str::to_owned);
            packages.entry((name.into(), version.into())).or_default().extend(features);
        }
    }
    Some(packages)
}

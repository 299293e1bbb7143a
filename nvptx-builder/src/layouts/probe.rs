//! The probe: the rustc that this macro runs in, started again for the debug info of the markers.
//!
//! It has the same sources, `cfg`s and compiled dependencies, so its types are the host build's. It generates code for
//! no function.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::error::{Error, Result, cannot};
use crate::files;
use crate::marker::PROBE_VARIABLE;

/// The options, each with a value, that say what rustc writes and where.
const OUTPUT_OPTIONS: [&str; 7] =
    ["--emit", "--out-dir", "-o", "--crate-type", "--error-format", "--json", "--cap-lints"];

/// Not in rustdoc, clippy or an editor, which make no program. For MSVC, debug info spells types as C++ does.
pub(super) fn is_possible() -> bool {
    let is_rustc = env::current_exe().is_ok_and(|program| program.file_stem().is_some_and(|name| name == "rustc"));
    is_rustc && !cfg!(target_env = "msvc")
}

/// Returns the LLVM IR.
pub(super) fn run() -> Result<String> {
    let program = env::current_exe().map_err(cannot("find", "rustc"))?;
    let folder = tempfile::tempdir().map_err(cannot("create a folder in", env::temp_dir()))?;
    let ir = folder.path().join("probe.ll");
    let mut rustc = Command::new(&program);
    rustc.args(without_outputs(own_arguments()?));
    rustc.args(["--crate-type=lib", "--cap-lints=allow", "--emit=llvm-ir", "-o"]).arg(&ir);
    // The level of optimization stays, since `debug_assertions` follows it. An inline function that no static refers to
    // is not compiled, so the metadata that `cargo check` has of dependencies is enough.
    rustc.args(["-Cdebuginfo=2", "-Ccodegen-units=1", "-Cno-prepopulate-passes"]);
    rustc.args(["-Zmir-opt-level=0", "-Zcross-crate-inline-threshold=always"]);
    rustc.env(PROBE_VARIABLE, "1").env("RUSTC_BOOTSTRAP", "1").env_remove("CARGO_MAKEFLAGS");
    let output = rustc.output().map_err(cannot("run", &program))?;
    if !output.status.success() {
        return Err(Error::Layouts(format!("{rustc:?} failed\n{}", String::from_utf8_lossy(&output.stderr))));
    }
    files::read(&ir)
}

/// Cargo passes a command that is too long as `@FILE`.
fn own_arguments() -> Result<Vec<String>> {
    let mut arguments = Vec::new();
    for argument in env::args().skip(1) {
        match argument.strip_prefix('@') {
            Some(file) => arguments.extend(files::read(Path::new(file))?.lines().map(str::to_owned)),
            None => arguments.push(argument),
        }
    }
    Ok(arguments)
}

fn without_outputs(arguments: Vec<String>) -> Vec<String> {
    let (mut arguments, mut kept) = (arguments.into_iter(), Vec::new());
    while let Some(mut argument) = arguments.next() {
        if argument == "-C" {
            argument.extend(arguments.next());
        }
        match argument.split_once('=') {
            None if OUTPUT_OPTIONS.contains(&&*argument) => _ = arguments.next(),
            None if argument == "--test" => kept.push("--cfg=test".into()),
            Some((option, _)) if OUTPUT_OPTIONS.contains(&option) || option == "-Cincremental" => {}
            _ => kept.push(argument),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::without_outputs;

    #[test]
    fn the_probe_writes_none_of_the_builds_files() {
        let given = "lib.rs --emit=dep-info,link -C opt-level=3 --test --out-dir deps -C incremental=in --cfg a=b";
        let kept = without_outputs(given.split(' ').map(String::from).collect());
        assert_eq!(kept.join(" "), "lib.rs -Copt-level=3 --cfg=test --cfg a=b");
    }
}

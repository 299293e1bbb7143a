//! `setup`, `build` and `doctor`.

use std::process::Command;
use std::{fs, thread};

use nvptx_builder::Toolchain;

use crate::project::{ADD, Outcome, Project, bodies};
use crate::{CARGO_PTX, install_script, path_with_scripts};

/// A project on a machine with an empty cache, a rustc without `rust-src`, and installers that run the given scripts.
struct Bare(Project);

impl Bare {
    fn new(name: &str, rustup: &str, micromamba: &str) -> Self {
        let project = Project::new(name, ADD);
        let real = Command::new("rustc").args(["--print", "sysroot"]).succeeds();
        let rustc = format!(
            r#"[ "$*" = "--print sysroot" ] && printf '%s\n' "$BARE" || exec '{}/bin/rustc' "$@""#,
            real.trim()
        );
        for (name, script) in [("rustc", &*rustc), ("rustup", rustup), ("micromamba", micromamba)] {
            install_script(&project, name, script);
        }
        Self(project)
    }

    fn cargo_ptx(&self, args: &str) -> Command {
        let dir = &self.0.dir;
        let mut command = self.0.command(CARGO_PTX, &format!("ptx {args}"));
        command.env("PATH", path_with_scripts(&self.0));
        command.env("BARE", dir).env("RUSTC", dir.join("bin/rustc")).env("NVPTX_BUILDER_CACHE", dir.join("cache"));
        command.env("NVPTX_BUILDER_INSTALL", "0");
        command
    }
}

#[test]
fn build_prints_the_path_of_the_ptx_that_the_program_embeds() {
    let project = Project::new("printed", ADD);
    let path = project.command(CARGO_PTX, "ptx build --package printed-kernels").succeeds();
    let ptx = fs::read_to_string(path.trim_end()).unwrap();
    assert_eq!(bodies(&ptx), 1);
    assert_eq!(ptx, project.ptx());
}

#[test]
fn build_says_when_there_is_no_kernel_crate() {
    let project = Project::empty("plain");
    project.write("Cargo.toml", "package = { name = 'plain', edition = '2024' }\n[workspace]");
    project.write("src/lib.rs", "");
    project.command(CARGO_PTX, "ptx build").fails_with(&["this build has no kernel crate"]);
}

#[test]
fn a_build_script_installs_only_when_asked() {
    let bare = Bare::new("asked", "echo no route >&2; exit 1", "echo no such package >&2; exit 1");
    let errors = bare.cargo_ptx("build").fails_with(&["needs the `rust-src` of Rust 1.", "run `cargo ptx setup`"]);
    assert!(!errors.contains("no route"), "{errors}");
    let attempts = ["cannot install with rustup", "no route", "cannot install with micromamba", "no such package"];
    bare.cargo_ptx("build").env("NVPTX_BUILDER_INSTALL", "1").fails_with(&attempts);
}

#[test]
fn parallel_setups_fall_back_to_micromamba_and_install_once() {
    let library = Toolchain::current().unwrap().install_rust_src().unwrap();
    let micromamba = format!(
        r#"echo "$*" >> "$BARE/installs"
        until [ "$1" = --prefix ]; do shift; done
        mkdir -p "$2/lib/rustlib/src/rust" && ln -s '{}' "$2/lib/rustlib/src/rust/library""#,
        library.display()
    );
    let bare = Bare::new("setup", "exit 1", &micromamba);
    let [first, second] = thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| bare.cargo_ptx("setup").succeeds())).map(|setup| setup.join().unwrap())
    });
    assert_eq!(first, second);
    assert_eq!(fs::read_to_string(bare.0.dir.join("installs")).unwrap().matches("rust-src=1.").count(), 1);
    assert_eq!(bodies(&fs::read_to_string(bare.cargo_ptx("build").succeeds().trim_end()).unwrap()), 1);
}

#[test]
fn doctor_gives_the_fix_for_a_missing_part() {
    let bare = Bare::new("doctor", "exit 1", "exit 1");
    let output = bare.cargo_ptx("doctor").output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(!output.status.success());
    for text in ["ok      rustc: 1.", "problem rust-src", "run `cargo ptx setup`", "driver: "] {
        assert!(report.contains(text), "{report}");
    }
    assert!(bare.0.command(CARGO_PTX, "ptx doctor").succeeds().contains("ok      rust-src"));
}

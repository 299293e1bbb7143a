//! Cargo's everyday commands.

use std::fs;
use std::path::Path;

use crate::project::{ADD, Outcome, Project, bodies};

#[test]
fn only_what_the_kernels_read_compiles_ptx() {
    let project = Project::new("edits", "mod more;\n#[kernel] pub fn set(y: &mut u32) { *y = more::N; }");
    project.write("kernels/src/more.rs", r#"pub const N: u32 = 111_000 + env!("WORD").len() as u32;"#);
    let run = |word| project.cargo("run").env("WORD", word).succeeds();
    assert!(run("a").contains("111001"));
    assert!(run("ab").contains("111002"));
    project.write("kernels/src/more.rs", "pub const N: u32 = 222_000;");
    assert!(run("ab").contains("222000"));

    project.append("src/main.rs", "// An edit.");
    project.write("kernels/README.md", "Not code.");
    let output = project.cargo("build --verbose").output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(log.contains("Compiling edits v") && log.contains("Fresh edits-kernels"), "{log}");
}

#[test]
fn clippy_and_doc_work_and_write_nothing_into_the_crate() {
    let project = Project::new("tools", ADD);
    project.cargo("clippy --workspace -- -D warnings").succeeds();
    project.cargo("doc --no-deps --package tools-kernels").succeeds();
    let mut files: Vec<_> =
        fs::read_dir(project.dir.join("kernels")).unwrap().map(|it| it.unwrap().file_name()).collect();
    files.sort();
    assert_eq!(files, ["Cargo.toml", "build.rs", "src"]);
}

#[test]
fn docs_rs_skips_the_device_build() {
    let project = Project::new("docs", ADD);
    assert_eq!(project.cargo("run").env("DOCS_RS", "1").succeeds(), "");
    assert_eq!(bodies(&project.ptx()), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn the_workspace_is_found_from_a_manifest_path() {
    let project = Project::new("elsewhere", &format!("{ADD}\nconst _: () = assert!(file!().len() == 18);"));
    let mut cargo = project.cargo("run --manifest-path");
    cargo.arg(Path::new(project.dir.file_name().unwrap()).join("kernels/../Cargo.toml"));
    assert_eq!(bodies(&cargo.current_dir(project.dir.parent().unwrap()).succeeds()), 1);
}

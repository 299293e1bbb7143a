//! A kernel crate, and cuda-graph's own crates, that come from somewhere other than a local folder.

use std::fs;
use std::path::Path;

use crate::project::{ADD, Outcome, Project, bodies, kernel_source, program_manifest, repository, scratch};

const OURS: [&str; 4] = ["graph-device", "graph-macros", "graph-topology", "nvptx-builder"];

/// A workspace with a copy of the crates that kernels need, and the kernel crate of `user`, two folders down.
fn library(user: &str, source: &str) -> Project {
    let library = Project::empty(&format!("{user}-library"));
    let root: toml::Table = fs::read_to_string(repository().join("Cargo.toml")).unwrap().parse().unwrap();
    let mut workspace = root["workspace"].as_table().unwrap().clone();
    workspace.remove("default-members");
    workspace.insert("members".into(), [&OURS[..], &["stock/kernels"]].concat().into());
    library.write("Cargo.toml", &toml::toml!(workspace = workspace).to_string());
    for name in OURS {
        for entry in walkdir::WalkDir::new(repository().join(name)).into_iter().map(Result::unwrap) {
            if entry.file_type().is_file() {
                let file = entry.path().strip_prefix(repository()).unwrap();
                library.write(file.to_str().unwrap(), &fs::read_to_string(entry.path()).unwrap());
            }
        }
    }
    library.add_kernel_crate("stock/kernels", &format!("{user}-kernels"), Path::new("../.."));
    library.write("stock/kernels/src/lib.rs", &kernel_source(source));
    library
}

/// A program whose kernel crate is on a branch of a git repository, with every dependency downloaded.
fn user_of_git(name: &str, source: &str) -> Project {
    let library = library(name, source);
    let commit = "-c user.name=Test -c user.email=test@example.invalid -c commit.gpgsign=false commit -m Library";
    for args in ["init --initial-branch fix/it", "add .", commit] {
        // With fixed dates the same files make the same commit, and cargo keeps one checkout of them.
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-01T00:00:00Z"));
        library.command("git", args).envs(dates).succeeds();
    }
    let project = Project::in_folder(name, name, "");
    fs::remove_dir_all(project.dir.join("kernels")).unwrap();
    let source = format!("git = 'file://{}', branch = 'fix/it'", library.dir.display());
    project.write("Cargo.toml", &program_manifest(name, &source));
    project.cargo("fetch").env_remove("CARGO_NET_OFFLINE").succeeds();
    project
}

#[test]
fn from_git() {
    assert_eq!(bodies(&user_of_git("cloned", ADD).ptx()), 1);
}

#[test]
fn from_the_archives_of_cargo_package() {
    let check = r#"#[cfg(not(target_arch = "nvptx64"))] const _: () = assert!(!PTX.is_empty());"#;
    let library = library("packaged", &format!("{check}\n{ADD}"));
    library.cargo("package --workspace --allow-dirty --no-metadata").env_remove("CARGO_NET_OFFLINE").succeeds();
}

/// Vendoring, flags and a profile each make cargo compile everything anew, so one build has them all.
#[test]
#[cfg(unix)]
fn vendored_and_offline_in_release_with_the_users_flags_and_wrapper() {
    let project = user_of_git("vendored", &format!("#[cfg(from_rustflags)] {ADD}"));
    let config = project.cargo("vendor").succeeds();
    project.write(".cargo/config.toml", &config);
    let mut cargo = project.cargo("run --release --frozen");
    cargo.env("CARGO_HOME", project.dir.join("empty home")).env("CARGO_TARGET_DIR", scratch().join("vendored target"));
    cargo.env("RUSTFLAGS", "-C target-cpu=native --cfg from_rustflags").env("RUSTC_WRAPPER", "env");
    let ptx = cargo.succeeds();
    assert_eq!(bodies(&ptx), 1);
    assert!(ptx.contains(".target sm_75") && !ptx.contains("add_overflow"), "{ptx}");
}

//! The device build compiles the program that the host build compiles.

use crate::project::{ADD, Outcome, Project, bodies, kernel_source, program_manifest, repository};

/// PTX spells a string as a list of bytes.
fn holds_string(ptx: &str, start: &str) -> bool {
    ptx.contains(&format!("{{{}", start.bytes().map(|byte| byte.to_string()).collect::<Vec<_>>().join(", ")))
}

#[test]
fn overflow_is_checked_exactly_where_the_host_checks_it() {
    let project = Project::new("overflow", ADD);
    let is_checked = || project.ptx().contains("add_overflow");
    assert!(is_checked());
    project.append("Cargo.toml", "[profile.dev.package.overflow-kernels]\noverflow-checks = false");
    assert!(!is_checked());
    project.write(".cargo/config.toml", "profile.dev.package.overflow-kernels.overflow-checks = true");
    project.set_kernels(ADD);
    assert!(is_checked());
}

#[test]
fn a_release_build_has_its_kernel_and_checks_no_overflow() {
    let ptx = Project::new("release", ADD).cargo("run --release").succeeds();
    assert_eq!(bodies(&ptx), 1);
    assert!(ptx.contains(".target sm_75") && !ptx.contains("add_overflow"), "{ptx}");
}

#[test]
fn debug_assertions_follow_the_host() {
    let project = Project::new("assertions", "#[kernel] pub fn positive(x: &f32) { debug_assert!(*x > 0.0); }");
    let can_panic = || holds_string(&project.ptx(), "kernels/src/lib.rs");
    assert!(can_panic());
    project.append("Cargo.toml", "[profile.dev.package.assertions-kernels]\ndebug-assertions = false");
    assert!(!can_panic());
}

#[test]
fn panic_locations_are_the_hosts() {
    let source = "#[kernel] pub fn split(x: &[u32], y: &mut u32) { *y = x[7] + x.iter().sum::<u32>().pow(*y); }";
    let ptx = Project::new("locations", source).ptx();
    assert!(holds_string(&ptx, "kernels/src/lib.rs"));
    assert!(holds_string(&ptx, "/rustc/"));
    assert!(!holds_string(&ptx, env!("CARGO_TARGET_TMPDIR")));
}

#[test]
fn features_are_forwarded() {
    let source = r#"
        #[cfg(feature = "on-by-default")] compile_error!("a default feature came back");
        #[cfg(feature = "extra_one")] #[kernel] pub fn extra(y: &mut u32) { *y = 1; }"#;
    let project = Project::new("features", &format!("{ADD}{source}"));
    project.append("kernels/Cargo.toml", "[features]\ndefault = ['on-by-default']\non-by-default = []\nextra_one = []");
    let kernels = "path = 'kernels', default-features = false, features = ['extra_one']";
    project.write("Cargo.toml", &program_manifest("features", kernels));
    assert_eq!(bodies(&project.ptx()), 2);
}

#[test]
fn locked_versions_and_patches_are_kept() {
    let project = Project::new("versions", "#[kernel] pub fn tell(y: &mut u32) { *y = pinned::N + patched::N; }");
    let package = |folder: &str, name: &str, version: &str, n: u32| {
        project
            .write(&format!("{folder}/Cargo.toml"), &format!("package = {{ name = '{name}', version = '{version}' }}"));
        project.write(&format!("{folder}/src/lib.rs"), &format!("#![no_std] pub const N: u32 = {n};"));
        project.write(&format!("{folder}/.cargo-checksum.json"), r#"{"files": {}}"#);
    };
    let config = "
        registries.own.index = 'sparse+file:///own/'
        source.own = { registry = 'sparse+file:///own/', replace-with = 'folder' }
        source.folder.directory = 'registry'";
    project.write(".cargo/config.toml", config);
    project.append("kernels/Cargo.toml", "pinned = { version = '1', registry = 'own' }");
    project.append("kernels/Cargo.toml", "patched = { version = '1', registry = 'own' }");
    project.append("Cargo.toml", "[patch.own]\npatched.path = 'patched'");
    package("patched", "patched", "1.0.0", 77);
    package("registry/patched", "patched", "1.0.0", 88);
    package("registry/old", "pinned", "1.0.0", 123_000);
    project.cargo("update --workspace").succeeds();
    package("registry/new", "pinned", "1.1.0", 456_000);
    assert!(project.ptx().contains("123077"));
}

#[test]
fn a_kernel_crate_can_depend_on_another() {
    let project = Project::new("outer", "#[kernel] pub fn twice(y: &mut u32) { inner::add(&{ *y }, y); }");
    project.add_kernel_crate("inner", "inner", repository());
    project.write("inner/src/lib.rs", &kernel_source(ADD));
    project.append("kernels/Cargo.toml", "inner.path = '../inner'");
    assert_eq!(bodies(&project.ptx()), 2);
}

#[test]
fn a_dependency_that_probes_for_nightly_finds_stable() {
    let project = Project::new("probes", &format!("pub use probing::STABLE;\n{ADD}"));
    let probe = r##"
        use std::{env, process::Command};
        fn main() {
            let probe = env::var("OUT_DIR").unwrap() + "/probe.rs";
            std::fs::write(&probe, "#![no_std] #![feature(never_type)]").unwrap();
            let mut rustc = Command::new(env::var("RUSTC").unwrap());
            rustc.args([&probe, "--crate-type=lib", "--emit=metadata", "--out-dir", &env::var("OUT_DIR").unwrap()]);
            rustc.args(["--target", &env::var("TARGET").unwrap()]);
            rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").unwrap().split_terminator('\x1f'));
            let said = String::from_utf8(rustc.output().unwrap().stderr).unwrap();
            assert!(said.contains("E0554") || said.contains("E0725"), "{}", said);
        }"##;
    project.write("probing/Cargo.toml", "package = { name = 'probing', edition = '2024' }");
    project.write("probing/src/lib.rs", "#![no_std] pub const STABLE: bool = true;");
    project.write("probing/build.rs", probe);
    project.append("kernels/Cargo.toml", "probing.path = '../probing'");
    project.append("kernels/Cargo.toml", "[target.'cfg(true)'.build-dependencies]\nprobing.path = '../probing'");
    assert_eq!(bodies(&project.ptx()), 1);
}

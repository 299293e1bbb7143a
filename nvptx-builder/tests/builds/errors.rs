//! How a kernel crate that does not compile fails.

use crate::project::{ADD, Outcome, Project, bodies};

#[test]
fn an_ordinary_mistake_is_an_ordinary_error() {
    let project = Project::new("mistake", "#[kernel] pub fn add(y: &mut u32) { *y = 1.5; }");
    let errors = project.cargo("build").fails_with(&["\nerror[E0308]: mismatched types\n --> kernels/src/lib.rs:3:42"]);
    assert_eq!(errors.matches("error").count(), 4, "rustc's one error, its footer and cargo's summary:\n{errors}");
    project.set_kernels(ADD);
    assert_eq!(bodies(&project.ptx()), 1);
}

#[test]
fn a_mistake_that_only_the_device_has_fails_with_its_message() {
    let project = Project::new("device-only", &format!("extern crate std;\n{ADD}"));
    project.cargo("check").fails_with(&[
        "does not compile for the GPU",
        "can't find crate for `std`",
        "src/lib.rs:3:1",
    ]);
}

#[test]
fn a_host_build_that_compiles_after_all_does_not_get_an_empty_image() {
    let project = Project::new("borrowed", &format!("pub use gated::ONE;\n{ADD}"));
    project.write("gated/Cargo.toml", "package = { name = 'gated', edition = '2024' }\nfeatures.one = []");
    project.write("gated/src/lib.rs", "#![no_std] #[cfg(feature = \"one\")] pub const ONE: u32 = 1;");
    project.append("kernels/Cargo.toml", "gated.path = '../gated'");
    project.append("Cargo.toml", "[target.'cfg(true)'.dependencies]\ngated = { path = 'gated', features = ['one'] }");
    let errors = project.cargo("build").fails_with(&["this crate does not compile for the GPU, see "]);
    let log = errors.split_once("GPU, see ").unwrap().1.split_once(")`").unwrap().0;
    assert!(std::fs::read_to_string(log).unwrap().contains("unresolved import `gated::ONE`"));
}

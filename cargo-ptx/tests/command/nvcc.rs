//! Machines with an nvcc that cudarc cannot follow.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::project::{Outcome, Project, repository, scratch};
use crate::{CARGO_PTX, install_script, path_with_scripts};

struct Machine {
    project: Project,
    /// Outside the checkout, whose configuration would name a version of CUDA.
    outside: tempfile::TempDir,
}

impl Machine {
    fn with_nvcc(release: &str) -> Self {
        let project = Project::empty("nvcc");
        let lines = format!("nvcc\\nCopyright\\nBuilt\\nCuda compilation tools, release {release}, V{release}.1\\n");
        install_script(&project, "nvcc", &format!("printf '{lines}'"));
        Self { project, outside: tempfile::tempdir().unwrap() }
    }

    fn command(&self, program: &str, args: &str, dir: &Path) -> Command {
        let mut command = self.project.command(program, args);
        command.current_dir(dir).env("PATH", path_with_scripts(&self.project)).env_remove("CUDARC_CUDA_VERSION");
        command.env("CARGO_TARGET_DIR", scratch().join("nvcc target"));
        command
    }

    fn new_project(&self) -> PathBuf {
        self.command(CARGO_PTX, "ptx new solver", self.outside.path()).succeeds();
        let dir = self.outside.path().join("solver");
        fs::copy(repository().join("Cargo.lock"), dir.join("Cargo.lock")).unwrap();
        dir
    }

    /// Builds only cudarc, and runs its build script anew, which cargo would not do for another nvcc.
    fn check_cudarc(&self, dir: &Path) -> Command {
        self.command(env!("CARGO"), "clean --package cudarc", dir).succeeds();
        self.command(env!("CARGO"), "check --package cudarc", dir)
    }

    fn doctor(&self, dir: &Path) -> (bool, String) {
        let output = self.command(CARGO_PTX, "ptx doctor", dir).output().unwrap();
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    }
}

#[test]
fn the_checkout_builds_with_an_nvcc_that_is_too_new() {
    Machine::with_nvcc("13.5").check_cudarc(repository()).succeeds();
}

#[test]
fn so_does_a_new_project_and_doctor_mends_an_older_one() {
    let machine = Machine::with_nvcc("13.5");
    let dir = machine.new_project();
    machine.check_cudarc(&dir).succeeds();
    let (is_well, report) = machine.doctor(&dir);
    assert!(is_well && report.contains("note    nvcc: 13.5"), "{report}");

    machine.command(env!("CARGO"), "remove cudarc", &dir).succeeds();
    machine.check_cudarc(&dir).fails_with(&["Unsupported cuda toolkit version"]);
    let (is_well, report) = machine.doctor(&dir);
    assert!(!is_well && report.contains("problem nvcc: 13.5"), "{report}");

    // The advice, with a version of the user's own.
    let fix = report.split_once("help: run `cargo ").unwrap().1.split_once('`').unwrap().0;
    machine.command(env!("CARGO"), &fix.replace("13040", "12040"), &dir).succeeds();
    machine.check_cudarc(&dir).succeeds();
    assert!(machine.doctor(&dir).0);
}

#[test]
fn a_new_project_follows_nvcc_only_where_that_builds() {
    for (release, feature) in [("11.8", "cuda-13040"), ("12.1", "cuda-13040"), ("12.6", "cuda-12060")] {
        let machine = Machine::with_nvcc(release);
        let manifest = fs::read_to_string(machine.new_project().join("Cargo.toml")).unwrap();
        assert!(manifest.contains(&format!("features = [{feature:?}]")), "{manifest}");
    }
}

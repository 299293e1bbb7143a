//! The examples, run as a user runs them. Each also checks its own result against plain Rust.

mod files;
mod results;
mod simulated;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

/// The examples' folder: `CUDA_GRAPH_TEST_EXAMPLES` where there is no cargo, and otherwise where cargo builds them.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os("CUDA_GRAPH_TEST_EXAMPLES").map(PathBuf::from).unwrap_or_else(|| {
        let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
        assert!(
            Command::new(env!("CARGO")).args(["build", "--examples", "--profile", profile]).status().unwrap().success()
        );
        std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples")
    })
});

/// The exit status, standard output and standard error.
fn run(example: &str, arguments: &[&str]) -> (Option<i32>, String, String) {
    let output = Command::new(FOLDER.join(example)).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// The object that a successful run prints.
fn json(example: &str, arguments: &[&str]) -> Value {
    let (status, out, errors) = run(example, &[arguments, &["--json"]].concat());
    assert_eq!(status, Some(0), "{errors}");
    serde_json::from_str(&out).unwrap()
}

/// The one line that a failing run prints.
fn refusal(example: &str, arguments: &[&str]) -> String {
    let (status, _, errors) = run(example, arguments);
    assert_eq!((status, errors.lines().count()), (Some(1), 1), "{errors}");
    errors
}

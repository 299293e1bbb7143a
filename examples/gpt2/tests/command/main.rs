//! The example as a user runs it.

mod published;
mod tiny;

use std::process::{Command, Output};

use serde_json::Value;

fn run(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_gpt2")).args(arguments).output().unwrap()
}

/// What a run with `--json` prints, and the logits of its last token.
fn generate(arguments: &[&str]) -> (Value, Vec<f64>) {
    let logits = tempfile::NamedTempFile::new().unwrap();
    let output = run(&[arguments, &["--json", "--logits", logits.path().to_str().unwrap()]].concat());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (serde_json::from_slice(&output.stdout).unwrap(), serde_json::from_reader(logits.reopen().unwrap()).unwrap())
}

fn greatest_difference(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

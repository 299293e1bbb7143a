//! The example under `mpirun`, on the CPU device.

use std::process::{Command, Output};

use serde_json::Value;

fn run(ranks: u32, arguments: &[&str]) -> Output {
    let mut mpirun = Command::new("mpirun");
    mpirun.args(["--oversubscribe", "--timeout", "60", "-n", &ranks.to_string(), env!("CARGO_BIN_EXE_distributed")]);
    // Containers run as root, which Open MPI has to be told of.
    mpirun.envs(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name, "1")));
    mpirun.args(["--device", "cpu", "--size", "50", "--json"]).args(arguments).output().unwrap()
}

#[test]
fn any_number_of_ranks_finds_the_same_solution() {
    let results = [1, 2, 3].map(|ranks| {
        let output = run(ranks, &[]);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    });
    let number = |result: &Value, name| result[name].as_f64().unwrap();
    for (result, ranks) in results.iter().zip(1..) {
        assert_eq!(result["ranks"], ranks);
        assert!(number(result, "error") < 1e-10 && number(result, "iterations") > 10.0, "{result}");
        assert!((number(result, "sum") - number(&results[0], "sum")).abs() < 1e-10, "{result}");
    }
}

#[test]
fn a_failure_of_one_rank_ends_them_all() {
    let output = run(2, &["--dot", "/no/such/folder/graph.dot"]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write /no/such/folder/graph.dot"));
}

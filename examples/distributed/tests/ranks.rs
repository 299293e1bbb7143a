//! The example under `mpirun`, on the CPU device and on a mock of the driver and of NCCL.

use std::collections::BTreeSet;
use std::process::{Command, Output};

use serde_json::Value;

fn mpirun(ranks: u32) -> Command {
    let mut mpirun = Command::new("mpirun");
    mpirun.args(["--oversubscribe", "--timeout", "60", "-n", &ranks.to_string(), env!("CARGO_BIN_EXE_distributed")]);
    // Containers run as root, which Open MPI has to be told of.
    mpirun.envs(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name, "1")));
    mpirun
}

fn run(ranks: u32, arguments: &[&str]) -> Output {
    mpirun(ranks).args(["--device", "cpu", "--size", "50", "--json"]).args(arguments).output().unwrap()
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

#[test]
fn each_rank_opens_only_its_own_gpu_and_finds_nccl_by_its_versioned_name() {
    let folder = tempfile::tempdir().unwrap();
    mock_driver::install_mock(folder.path(), &["libcuda.so", "libcuda.so.1", "libnccl.so.2"]);
    for device in ["best", "gpu"] {
        let (mut mpirun, log) = (mpirun(3), folder.path().join(device));
        mpirun.args(["--device", device]).env("LD_LIBRARY_PATH", folder.path()).env_remove("CUDA_GRAPH_DEVICE");
        let output = mpirun.env("MOCK_DRIVER_GPUS", "3").env("MOCK_DRIVER_LOG", &log).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let log = std::fs::read_to_string(log).unwrap();
        let opened: BTreeSet<_> = log.lines().filter_map(|line| line.split_once(" opens GPU ")).collect();
        let mut gpus: Vec<_> = opened.iter().map(|(_, gpu)| *gpu).collect();
        gpus.sort_unstable();
        assert_eq!(gpus, ["0", "1", "2"], "{log}");
    }
}

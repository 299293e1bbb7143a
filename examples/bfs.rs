//! A frontier whose length comes from the device, and atomics.

mod common;
#[path = "common/matrix_market.rs"]
mod matrix_market;

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use cuda_graph::prelude::*;
use example_kernels::bfs::{UNREACHED, expand};
use matrix_market::Matrix;
use serde_json::json;

/// Searches a graph breadth first, in one launch.
#[derive(clap::Parser)]
struct Arguments {
    /// A Matrix Market file, perhaps gzipped. Its entry i, j is an edge from i to j, unless it is a zero in an array.
    file: PathBuf,
    /// The vertex to start at, counted from 1.
    #[arg(long, default_value_t = 1)]
    source: u32,
    #[command(flatten)]
    options: common::Options,
}

fn main() -> std::process::ExitCode {
    common::main(run)
}

fn run(Arguments { file, source, options }: Arguments) -> Result<()> {
    let edges = matrix_market::read(&file)?;
    let n = edges.rows();
    ensure!((1..=n).contains(&(source as usize)), "the source {source} is not a vertex: they go from 1 to {n}");
    let source = source - 1;

    let device = options.device()?;
    let (starts, targets) = (device.upload(edges.indptr().raw_storage())?, device.upload(edges.indices())?);
    let mut distances = device.zeros::<u32>(n)?;

    let graph = cuda_graph! {
        let frontier = alloc::<u32>(n);
        let next = alloc::<u32>(n);
        let len = scalar(1_u32);
        let depth = scalar(0_u32);
        fill(&mut distances, UNREACHED);
        distances[source] = 0;
        frontier[0] = source;
        while len > 0 {
            let next_len = scalar(0_u32);
            depth += 1;
            expand(&frontier[..len], &starts, &targets, depth, &mut distances, &mut next, &mut next_len);
            swap(&mut frontier, &mut next);
            len = next_len;
        }
    }?;
    let mut search = options.instantiate(&graph, &device)?;
    let ((), microseconds) = common::timed(|| search.launch()?.wait())?;

    let distances = distances.to_vec()?;
    ensure!(distances == in_plain_rust(&edges, source as usize), "the result differs from plain Rust's");
    let reached = || distances.iter().filter(|&&distance| distance != UNREACHED).map(|&distance| u64::from(distance));
    let results = json!({
        "reached": reached().count(),
        "depth": reached().max(),
        "distance_sum": reached().sum::<u64>(),
        "microseconds": microseconds,
    });
    options.report(&device, results)
}

fn in_plain_rust(edges: &Matrix, source: usize) -> Vec<u32> {
    let (mut distances, mut queue) = (vec![UNREACHED; edges.rows()], VecDeque::from([source]));
    distances[source] = 0;
    while let Some(vertex) = queue.pop_front() {
        for &target in &edges.indices()[edges.indptr().outer_inds_sz(vertex)] {
            if distances[target as usize] == UNREACHED {
                distances[target as usize] = distances[vertex] + 1;
                queue.push_back(target as usize);
            }
        }
    }
    distances
}

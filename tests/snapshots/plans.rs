//! The graph of each benchmark workload, and its plans for an H100 at a small, a middling and a large size.

use cuda_graph::Abilities;
use cuda_graph::prelude::*;

use crate::suite::{Case, Kind};
use crate::workloads::{self, Workload};

/// Enough to be rolled into a loop, and few enough to read.
const PASSES: usize = 6;

fn plan(graph: &Graph) -> String {
    graph.explain(Abilities::H100, Schedule::Optimized)
}

fn compare(name: &str, workload: Kind) {
    let graph =
        |size| workloads::new(&Device::cpu(), Case { workload, size, passes: PASSES }).unwrap().graph().unwrap();
    let plans = [1 << 10, 1 << 16, 1 << 20].map(|size| format!("== plan for {size}\n{}", plan(&graph(size))));
    crate::compare(&format!("workload_{name}"), &format!("== graph\n{}{}", graph(1 << 10), plans.concat()));
}

macro_rules! workloads {
    ($($name:ident: $kind:ident),*) => {$(
        #[test]
        fn $name() {
            compare(stringify!($name), Kind::$kind);
        }
    )*};
}

workloads!(branch: Branch, cg: Cg, chain: Chain, fanout: Fanout, jacobi: Jacobi, request: Request, stencil: Stencil);

/// This is the example's graph too. It has the real widths, and two layers.
#[test]
fn gpt2() {
    let graph = workloads::gpt2::Gpt2::new(&Device::cpu(), 12, 2, 256).unwrap().graph().unwrap();
    crate::compare("workload_gpt2", &format!("== graph\n{graph}== plan\n{}", plan(&graph)));
}

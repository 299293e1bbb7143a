//! One short cycle for each knot of a block.

use std::collections::{HashMap, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::NodeIndex;
use petgraph::visit::EdgeRef;

use crate::sequence::Paths;
use crate::{Edge, Problem};

/// For each strongly connected component, a shortest cycle through the last of its edges that points backwards.
pub(crate) fn find(paths: &Paths, statements: usize, fixed: &[Edge]) -> Vec<Problem> {
    let components = kosaraju_scc(paths);
    let mut component_of = vec![0; paths.node_count()];
    for (component, nodes) in components.iter().enumerate() {
        nodes.iter().for_each(|node| component_of[node.index()] = component);
    }
    let mut reported = vec![false; components.len()];
    let mut problems = Vec::new();
    for &closing in fixed.iter().rev().filter(|edge| edge.from >= edge.to) {
        let component = component_of[closing.from];
        if component == component_of[closing.to] && !std::mem::replace(&mut reported[component], true) {
            problems.push(Problem::Cycle(close(paths, statements, closing, |node| component_of[node] == component)));
        }
    }
    problems.reverse();
    problems
}

/// A shortest path from the head of `closing` to its tail, then `closing` itself.
fn close(paths: &Paths, statements: usize, closing: Edge, inside: impl Fn(usize) -> bool) -> Vec<Edge> {
    let mut came_from = HashMap::new();
    let mut queue = VecDeque::from([closing.to]);
    while let Some(node) = queue.pop_front() {
        for step in paths.edges(NodeIndex::new(node)).filter(|step| inside(step.target().index())) {
            came_from.entry(step.target().index()).or_insert_with(|| {
                queue.push_back(step.target().index());
                (node, *step.weight())
            });
        }
    }
    let mut cycle = vec![closing];
    let (mut node, mut to, mut cause) = (closing.from, closing.from, None);
    while node != closing.to {
        let (from, step_cause) = came_from[&node];
        cause = cause.or(step_cause);
        node = from;
        if from < statements {
            cycle.push(Edge { from, to, cause: cause.take().expect("a path between statements has a cause") });
            to = from;
        }
    }
    cycle.reverse();
    cycle
}

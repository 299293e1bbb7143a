//! A topological order of a block, or the cycles that forbid one.
//!
//! Implicit edges follow the text, so only an explicit edge that points backwards makes this a question. The answer
//! needs a graph with all of the block's paths. Named writers do not order each other, so `m` of them and `n` unnamed
//! readers have `m * n` edges that no others imply; *hubs*, nodes that stand for a set of writers, keep that linear.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use rangemap::RangeMap;

use crate::statement::uses;
use crate::{Cause, Edge, Problem, Statement, conflicts, cycles};

/// The statements, numbered as in the text, then the hubs. A path from one statement through hubs to another stands
/// for one edge, and has its cause on exactly one step.
pub(crate) type Paths = DiGraph<(), Option<Cause>, usize>;

/// The first topological order, by text position, that respects `fixed` (explicit and fence edges) and all conflicts.
pub(crate) fn sequence<R: Ord>(statements: &[Statement<R>], fixed: &[Edge]) -> Result<Vec<usize>, Vec<Problem>> {
    let text: Vec<usize> = (0..statements.len()).collect();
    if fixed.iter().all(|edge| edge.from < edge.to) {
        return Ok(text);
    }
    let mut paths = Paths::default();
    for _ in statements {
        paths.add_node(());
    }
    let unnamed_writes = conflicts::nearest(statements, &text, |statement| !statement.named, false);
    for edge in fixed.iter().copied().chain(unnamed_writes.into_iter().map(conflicts::edge)) {
        paths.add_edge(NodeIndex::new(edge.from), NodeIndex::new(edge.to), Some(edge.cause));
    }
    join_named_writers(&mut paths, statements, text.iter(), Outgoing);
    join_named_writers(&mut paths, statements, text.iter().rev(), Incoming);

    let sorted = sort(&paths, statements.len());
    if sorted.len() == statements.len() { Ok(sorted) } else { Err(cycles::find(&paths, statements.len(), fixed)) }
}

/// Joins each unnamed read to all the named writes met before it. `direction` is that of the edges at the writers.
fn join_named_writers<'a, R: Ord>(
    paths: &mut Paths,
    statements: &[Statement<R>],
    positions: impl Iterator<Item = &'a usize>,
    direction: Direction,
) {
    let join = |paths: &mut Paths, writers, other, cause| match direction {
        Outgoing => paths.add_edge(writers, other, cause),
        Incoming => paths.add_edge(other, writers, cause),
    };
    let unnamed = statements.iter().filter(|statement| !statement.named).flat_map(|statement| &statement.accesses);
    let read: BTreeSet<&R> = unnamed.filter(|access| !access.writes).map(|access| &access.resource).collect();
    let mut writers_of: BTreeMap<&R, RangeMap<u64, NodeIndex<usize>>> = BTreeMap::new();

    for &position in positions {
        let (node, named) = (NodeIndex::new(position), statements[position].named);
        for (this, access) in uses(statements, position) {
            if access.writes != named || !read.contains(&access.resource) {
                continue;
            }
            let writers = writers_of.entry(&access.resource).or_default();
            if !named {
                for (_, &earlier) in writers.overlapping(&access.range) {
                    join(paths, earlier, node, Some(Cause::Conflict(this)));
                }
                continue;
            }
            let covered: Vec<_> = writers.overlapping(&access.range).map(|(part, &set)| (part.clone(), set)).collect();
            writers.insert(access.range.clone(), node);
            for (part, earlier) in covered {
                let hub = paths.add_node(());
                join(paths, earlier, hub, None);
                join(paths, node, hub, None);
                writers.insert(part.start.max(access.range.start)..part.end.min(access.range.end), hub);
            }
        }
    }
}

/// Kahn's algorithm. Leaves out the statements that are on or after a cycle.
fn sort(paths: &Paths, statements: usize) -> Vec<usize> {
    // A hub is passed as soon as it is ready, so that it delays no statement.
    let priority = |node: usize| Reverse((node < statements, node));
    let mut waiting: Vec<usize> =
        paths.node_indices().map(|node| paths.neighbors_directed(node, Incoming).count()).collect();
    let mut ready: BinaryHeap<_> = (0..waiting.len()).filter(|&node| waiting[node] == 0).map(priority).collect();
    let mut sorted = Vec::with_capacity(statements);
    while let Some(Reverse((is_statement, node))) = ready.pop() {
        sorted.extend(is_statement.then_some(node));
        for next in paths.neighbors(NodeIndex::new(node)).map(NodeIndex::index) {
            waiting[next] -= 1;
            if waiting[next] == 0 {
                ready.push(priority(next));
            }
        }
    }
    sorted
}

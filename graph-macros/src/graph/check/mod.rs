//! Finds the mistakes that are certain from tokens alone.
//!
//! Tokens show less than allocations do, so there are two views of a block. Conflicts that surely exist give the
//! edges that can close a cycle, and the pairs that can race. Conflicts that *might* exist give the paths that can
//! excuse a race. Whatever falls between the two is left to the runtime, which runs the same checker.

mod flat;
mod lifetimes;
mod names;
mod ordering;
mod paths;
mod place;
mod statement;
mod termination;
mod touch;

use std::collections::BTreeSet;

use self::flat::Flat;
use self::place::{Place, Variables};
use super::syntax::Block;
use crate::report::Report;

/// The state of the walk over a graph.
#[derive(Default)]
struct Checker {
    report: Report,
    variables: Variables,
    /// The places that the graph has so far used as memory, and so are not host values.
    memory: BTreeSet<Place>,
    /// The keywords of the device's control flow around the current statement, outermost first.
    enclosing: Vec<&'static str>,
    /// Whether the innermost loop of any kind is a `for`.
    is_in_for: bool,
    blocks: Vec<Flat>,
}

/// Checks a graph, and notes in each loop what is left for rustc to prove.
pub fn check(graph: &mut Block, report: Report) -> syn::Result<()> {
    let mut checker = Checker { report, ..Checker::default() };
    checker.block(graph);
    let Checker { mut report, blocks, .. } = checker;
    let edges = names::resolve(&blocks, &mut report);
    for (block, certain) in blocks.iter().zip(&edges.certain) {
        let paths = paths::Paths::new(block, certain, &edges.faulty);
        ordering::check(block, certain, &paths, &mut report);
        lifetimes::check(block, &paths, &mut report);
    }
    report.finish(())
}

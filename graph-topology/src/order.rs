//! The order of one block.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::ancestry::Ancestry;
use crate::sequence::sequence;
use crate::{Statement, Use, conflicts};

/// Why one statement runs before another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The user asked for it.
    Explicit,
    /// They conflict and are not both named. This is one of the two accesses. Or both read what many others write, and
    /// one stands in for those.
    Conflict(Use),
    /// One of them is a fence.
    Fence,
}

/// A dependency between two statements, given by their positions in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The statement that runs first.
    pub from: usize,
    /// The statement that waits for it.
    pub to: usize,
    /// Why it waits.
    pub cause: Cause,
}

/// The order of a well-formed block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    /// The statements in topological order: each is the earliest in the text of those that could come next.
    pub sequence: Vec<usize>,
    /// Every explicit edge, and enough implicit ones to imply the rest. No two join the same statements.
    pub edges: Vec<Edge>,
}

/// Why a block has no order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem {
    /// Edges that form a loop, head to tail. The last is explicit, and does not point forwards in the text.
    Cycle(Vec<Edge>),
    /// Conflicting accesses, in text order, of two named statements that no path joins.
    Race(Use, Use),
}

/// Orders one block, given its explicit edges as pairs of positions in `statements`.
///
/// # Errors
///
/// One cycle for each set of statements that depend on each other. If there is no cycle, the races, less those that
/// an edge for a reported race would also cure.
///
/// # Panics
///
/// If an explicit edge has a position that `statements` lacks.
pub fn order<R: Ord>(statements: &[Statement<R>], explicit: &[(usize, usize)]) -> Result<Order, Vec<Problem>> {
    let mut edges: Vec<Edge> = explicit.iter().map(|&(from, to)| Edge { from, to, cause: Cause::Explicit }).collect();
    edges.extend(conflicts::fence_edges(statements));
    let sequence = sequence(statements, &edges)?;

    // A shortcut could hide a race, which takes two named statements.
    let shortcuts = statements.iter().filter(|statement| statement.named).count() < 2;
    let (named_pairs, implicit): (Vec<_>, Vec<_>) = conflicts::nearest(statements, &sequence, |_| true, shortcuts)
        .into_iter()
        .partition(|(first, second)| statements[first.statement].named && statements[second.statement].named);
    edges.extend(implicit.into_iter().map(conflicts::edge));
    let mut joined = HashSet::new();
    edges.retain(|edge| joined.insert((edge.from, edge.to)));

    let order = Order { sequence, edges };
    let races = races(&order, named_pairs);
    if races.is_empty() { Ok(order) } else { Err(races) }
}

/// The pairs that no path joins.
///
/// `order` omits edges that are implied only if the pairs are joined. So each race gets its missing edge before any
/// wider pair is judged, which restores the omitted paths and also keeps one mistake to one report.
fn races(order: &Order, mut pairs: Vec<(Use, Use)>) -> Vec<Problem> {
    let mut rank = vec![0; order.sequence.len()];
    for (index, &statement) in order.sequence.iter().enumerate() {
        rank[statement] = index;
    }
    let mut predecessors = vec![Vec::new(); rank.len()];
    for edge in &order.edges {
        predecessors[edge.to].push(rank[edge.from]);
    }
    pairs.sort_by_key(|(first, second)| (rank[second.statement], Reverse(rank[first.statement])));
    let mut pairs = pairs.into_iter().peekable();

    let mut ancestry = Ancestry::default();
    let mut unlimited = usize::MAX;
    let mut races = Vec::new();
    for &statement in &order.sequence {
        predecessors[statement].iter().for_each(|&from| ancestry.add_edge(from));
        while let Some((first, second)) = pairs.next_if(|(_, second)| second.statement == statement) {
            if !ancestry.is_ancestor(rank[first.statement], &mut unlimited) {
                races.push(Problem::Race(first.min(second), first.max(second)));
                ancestry.add_edge(rank[first.statement]);
            }
        }
        ancestry.finish_node();
    }
    races
}

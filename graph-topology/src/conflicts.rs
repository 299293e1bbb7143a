//! Enough of a block's conflicts and fences to imply the rest.

use std::collections::BTreeMap;

use rangemap::RangeMap;

use crate::statement::uses;
use crate::{Cause, Edge, Statement, Use};

/// A read of what more writes than this have made is *wide*.
const WIDE: usize = 64;

/// Pairs each access with the nearest write of the same memory on either side of it in `sequence`, earlier first.
///
/// Only the writes of statements that `counts` accepts are looked for. Every conflict with such a write is a chain
/// of the pairs returned. With `shortcuts`, a wide read stands in for its writes, so that many such reads are not each
/// paired with them all; that orders some reads which do not conflict.
pub(crate) fn nearest<R: Ord>(
    statements: &[Statement<R>],
    sequence: &[usize],
    counts: impl Fn(&Statement<R>) -> bool,
    shortcuts: bool,
) -> Vec<(Use, Use)> {
    let (mut pairs, widest) = (Vec::new(), if shortcuts { WIDE } else { usize::MAX });
    sweep(statements, sequence.iter(), &counts, widest, |write, access| pairs.push((write, access)));
    sweep(statements, sequence.iter().rev(), &counts, widest, |write, access| pairs.push((access, write)));
    pairs
}

/// Calls `found` with each access and the writes that last covered its range.
fn sweep<'a, R: Ord>(
    statements: &[Statement<R>],
    positions: impl Iterator<Item = &'a usize>,
    counts: impl Fn(&Statement<R>) -> bool,
    widest: usize,
    mut found: impl FnMut(Use, Use),
) {
    let mut last_writes: BTreeMap<&R, RangeMap<u64, Use>> = BTreeMap::new();
    for &position in positions {
        let mut covering = Vec::new();
        for (this, access) in uses(statements, position) {
            let writes = last_writes.get(&access.resource).into_iter().flat_map(|it| it.overlapping(&access.range));
            let width = writes.inspect(|&(_, &write)| found(write, this)).count();
            covering
                .extend((access.writes && counts(&statements[position]) || width > widest).then_some((this, access)));
        }
        for (this, access) in covering {
            last_writes.entry(&access.resource).or_default().insert(access.range.clone(), this);
        }
    }
}

/// The implicit edge for a pair of conflicting accesses.
pub(crate) fn edge((earlier, later): (Use, Use)) -> Edge {
    Edge { from: earlier.statement, to: later.statement, cause: Cause::Conflict(later) }
}

/// Joins each statement to the nearest fence on either side of it.
pub(crate) fn fence_edges<R>(statements: &[Statement<R>]) -> Vec<Edge> {
    let mut edges = Vec::new();
    let mut last_fence = None;
    for (to, statement) in statements.iter().enumerate() {
        let edge = |from| Edge { from, to, cause: Cause::Fence };
        if statement.fence {
            edges.extend((last_fence.unwrap_or(0)..to).map(edge));
            last_fence = Some(to);
        } else {
            edges.extend(last_fence.map(edge));
        }
    }
    edges
}

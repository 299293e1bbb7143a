//! What a statement touches.

use std::ops::Range;

/// A read or a write of part of a resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access<R> {
    /// What is touched. Different resources never overlap.
    pub resource: R,
    /// The part that is touched. An empty range touches nothing.
    pub range: Range<u64>,
    /// Whether the part may change.
    pub writes: bool,
}

impl<R: Eq> Access<R> {
    /// Whether the two overlap and one of them writes.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes)
            && self.range.start.max(other.range.start) < self.range.end.min(other.range.end)
            && self.resource == other.resource
    }
}

/// One statement of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement<R> {
    /// No conflict gives an implicit edge between two named statements.
    pub named: bool,
    /// A fence runs after every earlier statement of its block and before every later one, named or not.
    pub fence: bool,
    /// Everything that the statement touches, nested blocks included.
    pub accesses: Vec<Access<R>>,
}

/// One access of one statement, by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Use {
    /// The statement's position in its block.
    pub statement: usize,
    /// The position in [`Statement::accesses`].
    pub access: usize,
}

impl Use {
    /// The access that this refers to.
    pub fn of<R>(self, statements: &[Statement<R>]) -> &Access<R> {
        &statements[self.statement].accesses[self.access]
    }
}

/// Pairs of one statement's accesses that overlap where one writes, each with the earlier position first.
pub fn aliases<R: Eq>(accesses: &[Access<R>]) -> Vec<(usize, usize)> {
    (0..accesses.len())
        .flat_map(|second| (0..second).map(move |first| (first, second)))
        .filter(|&(first, second)| accesses[first].conflicts_with(&accesses[second]))
        .collect()
}

/// The accesses of the statement at `position` that touch something.
pub(crate) fn uses<R>(statements: &[Statement<R>], position: usize) -> impl Iterator<Item = (Use, &Access<R>)> {
    let accesses = statements[position].accesses.iter().enumerate();
    accesses
        .filter(|(_, access)| !access.range.is_empty())
        .map(move |(index, access)| (Use { statement: position, access: index }, access))
}

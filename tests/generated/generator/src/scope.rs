//! What generated code can name at one place.

use crate::{Element, Number};

#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// Expressions that cost nothing to read, the newest last.
    pub values: Vec<(String, Number)>,
    pub slices: Vec<Slice>,
    /// Whether this is in a function of its own, where `i` and `w` do not exist and `return` takes the digest.
    pub is_helper: bool,
    /// How many loops this is in.
    pub loops: u32,
}

/// A slice, a row or an array, which is never empty and never changes.
#[derive(Clone)]
pub(crate) struct Slice {
    pub name: String,
    pub element: Element,
    pub length: Length,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Length {
    /// A thread can loop over it.
    Short,
    /// A team can.
    Wide,
    /// The element's index is in range.
    Covering,
}

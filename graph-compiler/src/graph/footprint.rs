//! Footprints: which values of an operand's view the work on one element can touch.
//!
//! Phases ask these questions, and never look at the kind of a kernel's parameter. Each answer names every footprint, so
//! a new one does not compile until all of them have been decided.

#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

use crate::term::Term;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Footprint {
    /// The values within this radius of the element's own position, along each of up to three axes.
    Box([u32; 3]),
    /// The element's own run of this many values.
    Row(Term),
    Anywhere,
    /// One scalar, to which every element contributes, and which is replaced at the next barrier.
    Reduction,
}

/// How a body gets an operand.
#[derive(Clone, Copy)]
pub enum Passing<'a> {
    /// As its value. The pass loads that before the calls, and stores it after them.
    Value,
    /// As the address of its own row, and this width.
    Row(&'a Term),
    /// As the address and the length of the whole view.
    Whole,
    /// As the value of its lane of the reduction.
    Lane,
}

impl Footprint {
    /// The element's own value and no other.
    pub const ELEMENT: Self = Self::Box([0; 3]);

    pub fn passing(&self) -> Passing<'_> {
        match self {
            Self::Box([0, 0, 0]) => Passing::Value,
            Self::Box(_) | Self::Anywhere => Passing::Whole,
            Self::Row(width) => Passing::Row(width),
            Self::Reduction => Passing::Lane,
        }
    }

    /// Whether no two elements touch the same value. Calls whose references to a view have the same such footprint
    /// depend on each other only element by element.
    pub fn is_exclusive(&self) -> bool {
        match self {
            Self::Box([0, 0, 0]) | Self::Row(_) => true,
            Self::Box(_) | Self::Anywhere | Self::Reduction => false,
        }
    }

    /// How many values lie between the positions of neighbouring elements, if they have positions and that is known now.
    pub fn stride(&self) -> Option<u64> {
        match self {
            Self::Box(_) => Some(1),
            Self::Row(width) => width.as_word(),
            Self::Anywhere | Self::Reduction => None,
        }
    }

    /// The term that it holds.
    pub fn term(&self) -> Option<&Term> {
        match self {
            Self::Row(width) => Some(width),
            Self::Box(_) | Self::Anywhere | Self::Reduction => None,
        }
    }

    pub fn term_mut(&mut self) -> Option<&mut Term> {
        match self {
            Self::Row(width) => Some(width),
            Self::Box(_) | Self::Anywhere | Self::Reduction => None,
        }
    }

    /// Its words in a printed graph or plan.
    pub fn describe(&self, spell: impl Fn(&Term) -> String) -> String {
        match self {
            Self::Box([0, 0, 0]) => "element".to_owned(),
            Self::Box(radius) => format!("box {radius:?}"),
            Self::Row(width) => format!("row of {}", spell(width)),
            Self::Anywhere => "anywhere".to_owned(),
            Self::Reduction => "reduction".to_owned(),
        }
    }

    // The rest follow from the answers above.

    /// Whether the pass holds the value, so that it need not be in memory at all.
    pub fn is_by_value(&self) -> bool {
        matches!(self.passing(), Passing::Value)
    }

    /// Whether the body loads and stores through an address, as it likes.
    pub fn is_by_address(&self) -> bool {
        matches!(self.passing(), Passing::Row(_) | Passing::Whole)
    }

    /// Whether each element has an address of its own, from which it streams its values.
    pub fn is_streamed(&self) -> bool {
        self.is_by_address() && self.is_exclusive()
    }

    /// Whether an element can touch in memory what other elements do.
    pub fn is_shared(&self) -> bool {
        self.is_by_address() && !self.is_exclusive()
    }

    pub fn is_reduction(&self) -> bool {
        matches!(self.passing(), Passing::Lane)
    }
}

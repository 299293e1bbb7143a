//! The templates that kernels are made of, and how likely each kind is. `expand` explains their holes.
//!
//! Every template keeps these rules, whatever fills its holes:
//!
//! - It cannot panic, even with overflow checks, unless it is one of the [`HAZARDS`].
//! - Its loops and recursions are short.
//! - The bits of a NaN reach nothing but another NaN, and the sign of the lesser of two zeros reaches nothing.
//! - An expression changes no variable, and nothing changes a slice once it is in scope.

pub(crate) mod effects;
mod expressions;
mod statements;

pub(crate) use expressions::*;
pub(crate) use statements::*;

use crate::Number;
use crate::signature::Style;

pub(crate) type Table = &'static [&'static str];

/// Whether the holes of `template` may run many times.
pub(crate) fn has_loop(template: &str) -> bool {
    ["for ", "while ", "loop ", ".fold(", "from_fn(", "let recursive"].iter().any(|word| template.contains(word))
}

/// The tables of expressions of this type, each with its weight.
pub(crate) fn expressions(style: Style, wanted: Number) -> Vec<(u32, Table)> {
    let mut tables = match wanted.is_float() {
        true => vec![(16, FLOATS)],
        false => vec![(10, INTEGERS), (2, SHIFTS), (2, DIVISIONS), (2, HIGH_HALVES)],
    };
    tables.extend(match style {
        Style::Stencil => vec![(16, NEIGHBOURS), (4, CASTS), (2, SLICES)],
        Style::Short | Style::Atomics | Style::Histogram => {
            vec![(3, CHOICES), (3, CASTS), (4, SLICES), (2, NEIGHBOURS), (1, TABLES)]
        }
        Style::Grid => vec![(3, CHOICES), (3, CASTS)],
        Style::Rows => vec![(2, CHOICES), (3, CASTS), (3, SLICES), (6, ITERATORS), (1, TABLES)],
        Style::Long | Style::Team => {
            vec![(2, CHOICES), (3, CASTS), (3, SLICES), (1, NEIGHBOURS), (2, ITERATORS), (2, TABLES), (3, CALLS)]
        }
    });
    if wanted.is_float() && style.has_loops() {
        tables.push((2, LIBRARY));
    }
    tables
}

/// The same for statements. At depth 0 they hold no others.
pub(crate) fn statements(style: Style, depth: u32) -> Vec<(u32, Table)> {
    // A thread that left its team would keep the others waiting.
    let exits = u32::from(style != Style::Team);
    match style {
        _ if depth == 0 => vec![(1, BINDINGS)],
        Style::Stencil | Style::Short => vec![(5, BINDINGS), (2, BRANCHES), (1, EXITS), (1, REFERENCES)],
        Style::Grid => vec![(5, BINDINGS), (2, BRANCHES), (1, EXITS)],
        Style::Rows => {
            vec![(1, BINDINGS), (1, BRANCHES), (1, LOOPS), (6, SLICE_LOOPS), (3, CHECKED_LOOPS), (1, REFERENCES)]
        }
        Style::Long | Style::Atomics | Style::Histogram | Style::Team => vec![
            (4, BINDINGS),
            (2, BRANCHES),
            (1, JUMPS),
            (exits, EXITS),
            (3, LOOPS),
            (2, SLICE_LOOPS),
            (2, CHECKED_LOOPS),
            (2, ARRAYS),
            (2, REFERENCES),
            (2, HELPERS),
        ],
    }
}

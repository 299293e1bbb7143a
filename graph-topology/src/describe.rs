//! The wording of problems.

use crate::{Cause, Edge, Problem, Statement, Use};

/// A problem in words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// What is wrong.
    pub message: String,
    /// How to fix it.
    pub help: String,
}

/// Words a cycle or a race. The two functions give bare names, which this quotes.
pub fn describe<R>(
    problem: &Problem,
    statements: &[Statement<R>],
    statement_name: impl Fn(usize) -> String,
    resource_name: impl Fn(&R) -> String,
) -> Description {
    let resource = |access: Use| resource_name(&access.of(statements).resource);
    match *problem {
        Problem::Cycle(ref edges) => cycle(edges, statements, statement_name, resource),
        Problem::Race(first, second) => {
            let (a, b) = (statement_name(first.statement), statement_name(second.statement));
            let uses = match (first.of(statements).writes, second.of(statements).writes) {
                (true, true) => "both write it".to_owned(),
                (true, false) => format!("`{a}` writes it, `{b}` reads it"),
                (false, _) => format!("`{a}` reads it, `{b}` writes it"),
            };
            Description {
                message: format!("`{a}` and `{b}` race on `{}`: {uses}, and no edge orders them", resource(second)),
                help: format!("add `edge {a} -> {b};`, or leave one of them unnamed to run them in source order"),
            }
        }
    }
}

fn cycle<R>(
    edges: &[Edge],
    statements: &[Statement<R>],
    name: impl Fn(usize) -> String,
    resource: impl Fn(Use) -> String,
) -> Description {
    let closing = edges.last().expect("a cycle has an edge");
    let mut message = format!("these nodes form a cycle: `{}`", name(closing.to));
    for edge in edges {
        message += &format!(" -> `{}`", name(edge.to));
        match edge.cause {
            Cause::Explicit => {}
            Cause::Conflict(access) => message += &format!(" (implicit: both use `{}`)", resource(access)),
            Cause::Fence => {
                let fence = if statements[edge.from].fence { edge.from } else { edge.to };
                message += &format!(" (implicit: nothing moves across `{}`)", name(fence));
            }
        }
    }
    let alternative = if edges.len() == 1 {
        ": a node cannot wait for itself"
    } else if edges.iter().all(|edge| edge.cause == Cause::Explicit) {
        " or another edge of the cycle; to repeat nodes, put them in a `while` or a `repeat`"
    } else {
        ", or reorder the statements: implicit edges follow source order"
    };
    Description { message, help: format!("remove `edge {} -> {}`{alternative}", name(closing.from), name(closing.to)) }
}

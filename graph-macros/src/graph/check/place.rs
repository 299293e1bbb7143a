//! Which memory an expression names, as far as tokens tell.

use proc_macro2::Ident;
use syn::{Expr, UnOp};

use crate::graph::excerpt::text;
use crate::graph::syntax::{bare, identifier, integer};

/// A variable and a way into it. Equal places are the same memory.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub root: Root,
    steps: Vec<Step>,
    pub text: String,
}

/// Numbers tell apart the roots that are spelled alike.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Root {
    /// Declared outside the graph.
    Outer(String),
    /// Declared by a `let` of the graph.
    Temporary(u64),
    /// The counter of a `repeat`.
    Counter(u64),
    /// Bound by a pattern, or computed, so it may be any other place.
    Unknown(u64),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Field(String),
    Position(i128),
    Index(Root),
}

impl Place {
    /// Whether tokens leave open that the two are the same memory. Two variables are taken to be distinct.
    pub fn may_be(&self, other: &Self) -> bool {
        let may_agree = |(a, b)| a == b || matches!((a, b), (&Step::Index(_), _) | (_, &Step::Index(_)));
        matches!((&self.root, &other.root), (Root::Unknown(_), _) | (_, Root::Unknown(_)))
            || self.root == other.root && self.steps.iter().zip(&other.steps).all(may_agree)
    }

    /// Whether naming it runs no code of the user's, so that the expansion may repeat it.
    pub fn is_plain_variable(&self) -> bool {
        matches!(self.root, Root::Outer(_))
            && !self.steps.iter().any(|step| matches!(step, Step::Index(Root::Unknown(_))))
    }
}

/// The variables that the graph has declared and that are in scope.
#[derive(Default)]
pub struct Variables {
    visible: Vec<(Ident, Root)>,
    last_number: u64,
}

impl Variables {
    /// A number that no other call returns.
    pub fn fresh(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub fn declare(&mut self, name: &Ident, root: fn(u64) -> Root) {
        let root = root(self.fresh());
        self.visible.push((name.clone(), root));
    }

    /// A mark to [`leave`](Self::leave) at the end of a scope.
    pub fn enter(&self) -> usize {
        self.visible.len()
    }

    pub fn leave(&mut self, mark: usize) {
        self.visible.truncate(mark);
    }

    pub fn variable(&self, name: &Ident) -> Place {
        let declared = self.visible.iter().rev().find(|(declared, _)| declared == name);
        let root = declared.map_or_else(|| Root::Outer(name.to_string()), |(_, root)| root.clone());
        Place { root, steps: Vec::new(), text: name.to_string() }
    }

    pub fn unknown(&mut self) -> Place {
        Place { root: Root::Unknown(self.fresh()), steps: Vec::new(), text: String::new() }
    }

    pub fn place(&mut self, expr: &Expr) -> Place {
        let (base, step) = match bare(expr) {
            _ if let Some(name) = identifier(expr) => return self.variable(name),
            Expr::Path(path) => return Place { root: Root::Outer(text(path)), steps: Vec::new(), text: text(path) },
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => return self.place(&unary.expr),
            Expr::Field(field) => (&field.base, Step::Field(text(&field.member))),
            Expr::Index(index) => (&index.expr, self.index(&index.index)),
            _ => return self.unknown(),
        };
        let mut place = self.place(base);
        place.steps.push(step);
        Place { text: text(bare(expr)), ..place }
    }

    fn index(&mut self, index: &Expr) -> Step {
        match (integer(index), identifier(index)) {
            (Some(position), _) => Step::Position(position),
            (_, Some(name)) => Step::Index(self.variable(name).root),
            _ => Step::Index(self.unknown().root),
        }
    }
}

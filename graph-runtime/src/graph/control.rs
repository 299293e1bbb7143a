//! The statements of [`GraphBuilder`] that hold other blocks.

use std::sync::Arc;

use super::builder::{GraphBuilder, Node};
use super::expr::{Expr, Integer, IntoExpr};
use crate::memory::Memory;
use crate::source::{Input, Kind};
use graph_compiler::term::{Binary, Term, Type};

/// The `i in start..end` of a `repeat`.
pub struct Counter<T> {
    memory: Arc<Memory>,
    start: Expr<T>,
    end: Expr<T>,
    is_inclusive: bool,
    label: &'static str,
}

impl<T: Integer> Counter<T> {
    /// Counts from `start` up to `end`, which are evaluated once, when the loop is entered.
    pub fn new(start: impl IntoExpr<T>, end: impl IntoExpr<T>) -> Self {
        let (memory, start, end) = (Memory::temporary(Type::of::<T>(), 1), start.into_expr(), end.into_expr());
        Self { memory, start, end, is_inclusive: false, label: "count" }
    }

    /// The same for `start..=last`.
    pub fn inclusive(start: impl IntoExpr<T>, last: impl IntoExpr<T>) -> Self {
        Self { is_inclusive: true, ..Self::new(start, last) }
    }

    /// Gives the count a name for messages.
    pub fn label(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    /// The count, for use in the loop's body.
    pub fn value(&self) -> Expr<T> {
        Expr::new(Term::scalar(self.memory.ty, Input::Memory(self.memory.clone())))
    }
}

impl<T: Integer> Expr<T> {
    /// Whether it equals one of `cases`.
    pub(crate) fn is_any(&self, cases: &[T]) -> Expr<bool> {
        let tests = cases.iter().map(|&case| self.clone().eq(case).term);
        Expr::unlimited(tests.reduce(|a, b| a.binary(Binary::Or, b)).unwrap_or(Term::truth(false)))
    }
}

impl GraphBuilder {
    /// `if a { } else if b { } else { }`: runs the first of `arms` whose condition holds, or else `otherwise`.
    #[track_caller]
    pub fn if_else(
        &mut self,
        arms: impl IntoIterator<Item = (Expr<bool>, GraphBuilder)>,
        otherwise: Option<GraphBuilder>,
    ) -> Node {
        self.branch("if", arms.into_iter().map(|(condition, body)| (condition.term, body)), otherwise)
    }

    /// `match value { 0 | 1 => { } _ => { } }`: runs the first of `arms` that lists the value, or else `otherwise`.
    #[track_caller]
    pub fn switch<T: Integer>(
        &mut self,
        value: impl IntoExpr<T>,
        arms: impl IntoIterator<Item = (Vec<T>, GraphBuilder)>,
        otherwise: Option<GraphBuilder>,
    ) -> Node {
        let value = value.into_expr();
        self.branch("match", arms.into_iter().map(|(cases, body)| (value.is_any(&cases).term, body)), otherwise)
    }

    /// `while condition { body }`
    #[track_caller]
    pub fn while_loop(&mut self, condition: impl IntoExpr<bool>, body: GraphBuilder) -> Node {
        let (condition, body) = (self.term(&condition.into_expr().term), self.nest(body));
        self.add(Kind::While { condition, body, tests_first: true })
    }

    /// `do { body } while condition`
    #[track_caller]
    pub fn do_while(&mut self, body: GraphBuilder, condition: impl IntoExpr<bool>) -> Node {
        let (body, condition) = (self.nest(body), self.term(&condition.into_expr().term));
        self.add(Kind::While { condition, body, tests_first: false })
    }

    /// `repeat i in start..end { body }`
    #[track_caller]
    pub fn repeat<T>(&mut self, counter: Counter<T>, body: GraphBuilder) -> Node {
        let (start, end) = (self.term(&counter.start.term), self.term(&counter.end.term));
        let Counter { memory, is_inclusive, label, .. } = counter;
        let (counter, body) = (self.declare(&memory, Some(label)), self.nest(body));
        self.add(Kind::Repeat { counter, start, end, is_inclusive, body })
    }

    /// `node name = for … { body }`: a block that is one statement to the block around it.
    #[track_caller]
    pub fn group(&mut self, body: GraphBuilder) -> Node {
        self.group_as("for", body)
    }

    #[track_caller]
    pub(crate) fn group_as(&mut self, keyword: &'static str, body: GraphBuilder) -> Node {
        let body = self.nest(body);
        self.add(Kind::Group(keyword, body))
    }

    /// `break`. It, and each statement that holds it, follows every earlier statement of its block and precedes every
    /// later one.
    #[track_caller]
    pub fn break_loop(&mut self) -> Node {
        self.add(Kind::Break)
    }

    /// `continue`. It is ordered like [`break`](Self::break_loop).
    #[track_caller]
    pub fn continue_loop(&mut self) -> Node {
        self.add(Kind::Continue)
    }

    #[track_caller]
    pub(crate) fn branch(
        &mut self,
        keyword: &'static str,
        arms: impl Iterator<Item = (Term<Input>, GraphBuilder)>,
        otherwise: Option<GraphBuilder>,
    ) -> Node {
        let (conditions, bodies): (Vec<_>, Vec<_>) = arms.unzip();
        let number = |arm: usize| Term::integer(Type::U32, arm as u64);
        let last = number(conditions.len());
        let choose = |rest, (arm, condition)| self.term(condition).select(number(arm), rest);
        let selector = conditions.iter().enumerate().rfold(last, choose);
        let arms = bodies.into_iter().chain(otherwise).map(|body| self.nest(body)).collect();
        self.add(Kind::Branch { keyword, selector, arms })
    }
}

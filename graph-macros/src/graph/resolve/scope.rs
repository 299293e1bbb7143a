//! The graph's variables, and what tokens show to be on the device.

use std::collections::HashSet;

use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Expr, UnOp};

use crate::graph::excerpt::text;
use crate::graph::parse;
use crate::graph::syntax::{Bound, Form, Value, bare, identifier};

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    /// Bound by a pattern, to any Rust value.
    Host,
    /// A temporary or a counter.
    Device,
    Reference {
        mutable: bool,
        is_view: bool,
    },
    /// A scalar on the device, unless host code needs it.
    Undecided {
        /// Whether it stays on the device when a scalar expression takes a field or an element of it.
        has_parts: bool,
    },
}

/// The variable that a place starts from, if the graph declares it, and the place's text.
type Key = (Option<usize>, String);

#[derive(Default)]
pub struct Locals {
    /// Every variable so far, by its number.
    variables: Vec<(Ident, Sort)>,
    visible: Vec<usize>,
    /// The places that the graph uses as memory, or whose elements it does.
    memory: HashSet<Key>,
    /// The variables that are lent or assigned as a whole.
    lent: HashSet<usize>,
    /// The variables that host code mentions.
    needed: HashSet<usize>,
    /// Each use so far of a host variable, or of a field of one, as memory or as a value.
    uses: Vec<(Key, Expr)>,
}

impl Locals {
    /// The scope for the second walk.
    pub fn restart(self) -> Self {
        Self { memory: self.memory, lent: self.lent, ..Self::default() }
    }

    pub fn next_number(&self) -> usize {
        self.variables.len()
    }

    pub fn declare(&mut self, name: &Ident, sort: Sort) {
        self.visible.push(self.next_number());
        self.variables.push((name.clone(), sort));
    }

    /// A mark to [`leave`](Self::leave) at the end of a block.
    pub fn enter(&self) -> usize {
        self.visible.len()
    }

    pub fn leave(&mut self, mark: usize) {
        self.visible.truncate(mark);
    }

    fn find(&self, name: &Ident) -> Option<usize> {
        self.visible.iter().copied().rfind(|&number| self.variables[number].0 == *name)
    }

    /// The sort of the variable that is all of `expr`.
    pub fn sort(&self, expr: &Expr) -> Option<Sort> {
        Some(self.variables[self.find(identifier(expr)?)?].1)
    }

    fn key(&self, place: &Expr) -> Key {
        match bare(place) {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.key(&unary.expr),
            place @ (Expr::Field(syn::ExprField { base, .. }) | Expr::Index(syn::ExprIndex { expr: base, .. })) => {
                (self.key(base).0, text(place))
            }
            place => (identifier(place).and_then(|name| self.find(name)), text(place)),
        }
    }

    pub fn note_memory(&mut self, place: &Expr) {
        self.note_elements(place);
        self.note_use(place);
    }

    /// An element of `place` is memory. It can itself be any collection.
    pub fn note_elements(&mut self, place: &Expr) {
        self.memory.insert(self.key(place));
    }

    pub fn note_use(&mut self, place: &Expr) {
        let (key, mut root) = (self.key(place), bare(place));
        while let Expr::Field(field) = root {
            root = bare(&field.base);
        }
        if identifier(root).is_some() && matches!(self.sort(root), None | Some(Sort::Host | Sort::Reference { .. })) {
            self.uses.push((key, place.clone()));
        }
    }

    /// For [`uses_since`](Self::uses_since).
    pub fn mark_uses(&self) -> (usize, usize) {
        (self.uses.len(), self.next_number())
    }

    /// The places that have been used since the mark, and that existed then.
    pub fn uses_since(&self, (uses, variables): (usize, usize)) -> Vec<Expr> {
        let mut seen = HashSet::new();
        let is_new = |(key, _): &&(Key, Expr)| key.0.is_none_or(|root| root < variables) && seen.insert(key.clone());
        self.uses[uses..].iter().filter(is_new).map(|(_, place)| place.clone()).collect()
    }

    pub fn note_lent(&mut self, place: &Expr) {
        self.lent.extend(identifier(place).and_then(|name| self.find(name)));
    }

    pub fn is_lent(&self, variable: usize) -> bool {
        self.lent.contains(&variable)
    }

    pub fn need(&mut self, variable: usize) {
        self.needed.insert(variable);
    }

    pub fn is_needed(&self, variable: usize) -> bool {
        self.needed.contains(&variable)
    }

    /// Notes what `code`, which runs on the host, mentions and lends.
    pub fn host_code(&mut self, code: &Expr) {
        let mentions = Mentions::of(code);
        self.lent.extend(Vec::from_iter(mentions.lent.iter().filter_map(|name| self.find(name))));
        self.needed.extend(Vec::from_iter(mentions.all.iter().filter_map(|name| self.find(name))));
    }

    pub fn mentioned(&self, code: &Expr) -> Vec<usize> {
        Mentions::of(code).all.iter().filter_map(|name| self.find(name)).collect()
    }

    /// Whether `place` itself is surely memory or a counter.
    pub fn is_handle(&self, place: &Expr) -> bool {
        matches!(self.sort(place), Some(Sort::Device | Sort::Reference { is_view: true, .. }))
            || self.memory.contains(&self.key(place))
    }

    /// `expr` as a scalar expression, if it surely reads the device.
    pub fn on_device(&self, expr: &Expr) -> Option<Value> {
        parse::value(expr).ok().filter(|value| self.reads_device(value))
    }

    pub fn reads_device(&self, value: &Value) -> bool {
        match &*value.form {
            Form::Constant(_) => false,
            Form::View(_) => true,
            Form::Host(leaf) => self.is_in_device(&leaf.expr),
            Form::Index(base, index) => self.is_in_device(&base.expr) || self.reads_device(index),
            Form::Unary(_, operand) | Form::Cast(operand, _) => self.reads_device(operand),
            Form::Binary(left, _, right) => self.reads_device(left) || self.reads_device(right),
            Form::Select(test, then, otherwise) => [test, then, otherwise].into_iter().any(|it| self.reads_device(it)),
            Form::Math(_, operands) | Form::Array(operands) => operands.iter().any(|it| self.reads_device(it)),
        }
    }

    /// Whether `leaf` is surely a handle, a part of one, or an array that holds one.
    pub fn is_in_device(&self, leaf: &Expr) -> bool {
        self.is_handle(leaf)
            || match bare(leaf) {
                Expr::Field(field) => self.is_in_device(&field.base),
                Expr::Index(element) => self.is_in_device(&element.expr) || self.on_device(&element.index).is_some(),
                Expr::Array(array) => array.elems.iter().any(|element| self.on_device(element).is_some()),
                _ => false,
            }
    }
}

/// The variables that some host code uses, other than those that it binds itself.
#[derive(Default)]
struct Mentions {
    all: Vec<Ident>,
    /// Those that it borrows whole, as it would to use a `Scalar`.
    lent: Vec<Ident>,
}

impl Mentions {
    fn of(code: &Expr) -> Self {
        let (mut mentions, bound) = (Self::default(), Bound::within(code));
        mentions.visit_expr(code);
        // A closure's parameter hides a variable only inside it, and `if let Some(b) = b` hides nothing from `b`.
        if !matches!(code, Expr::Let(_)) {
            mentions.all.retain(|name| !bound.contains(name));
        }
        mentions
    }

    fn visit_tokens(&mut self, tokens: TokenStream) {
        let mut is_borrowed = false;
        for token in tokens {
            match &token {
                TokenTree::Ident(word) if word == "mut" => continue,
                TokenTree::Ident(word) if is_borrowed => self.lent.push(word.clone()),
                TokenTree::Ident(word) => self.all.push(word.clone()),
                TokenTree::Group(group) => self.visit_tokens(group.stream()),
                _ => {}
            }
            is_borrowed = matches!(token, TokenTree::Punct(punct) if punct.as_char() == '&');
        }
    }
}

impl Visit<'_> for Mentions {
    fn visit_expr(&mut self, expr: &Expr) {
        let lent = match expr {
            Expr::Reference(reference) => identifier(&reference.expr),
            Expr::MethodCall(call) if call.method == "view" || call.method == "view_mut" => identifier(&call.receiver),
            _ => None,
        };
        self.lent.extend(lent.cloned());
        self.all.extend(identifier(expr).cloned());
        visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        // A graph in host code may assign to whatever it mentions.
        let first = self.all.len();
        self.visit_tokens(call.tokens.clone());
        if call.path.segments.last().is_some_and(|last| last.ident == "cuda_graph") {
            self.lent.extend(self.all.drain(first..));
        }
    }
}

//! A block as a list of nodes, with the body of each `for` written out once.

use proc_macro2::{Ident, Span};

use super::Checker;
use super::place::Root;
use super::touch::Touch;
use crate::graph::syntax::{Block, Bound, For, Item};

#[derive(Default)]
pub struct Flat {
    pub nodes: Vec<FlatNode>,
    /// Each `edge` statement's lists of names, with the iteration that it stands in.
    pub edges: Vec<(Vec<Vec<Ident>>, Iteration)>,
}

/// The `for` loops of its block that something stands in, outermost first.
pub type Iteration = Vec<u64>;

pub struct FlatNode {
    pub name: Option<Ident>,
    /// The name, or else a short form of the statement.
    pub title: String,
    pub span: Span,
    pub iteration: Iteration,
    pub effects: Effects,
    /// Whether it is surely ordered against all of its block.
    pub fence: bool,
    /// Set if it starts or ends the life of the memory that it touches last.
    pub life: Option<Life>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    Starts,
    Ends,
}

/// What a statement does, with the blocks inside it.
#[derive(Clone, Default)]
pub struct Effects {
    pub touches: Vec<Touch>,
    /// Whether it holds a `break` or a `continue` of a loop around it.
    pub breaks: bool,
    /// Whether it holds a child graph or captured work, which may turn out to be a fence.
    pub opaque: bool,
}

impl Effects {
    pub fn include(&mut self, other: Self) {
        self.touches.extend(other.touches);
        self.breaks |= other.breaks;
        self.opaque |= other.opaque;
    }
}

impl Checker {
    /// Walks a block, and keeps it for the checks that need every name of the graph.
    pub(super) fn block(&mut self, block: &mut Block) -> Effects {
        let position = self.blocks.len();
        self.blocks.push(Flat::default());
        let mut flat = Flat::default();
        self.items(block, &Iteration::new(), &mut flat);
        let mut effects = Effects::default();
        flat.nodes.iter().for_each(|node| effects.include(node.effects.clone()));
        self.blocks[position] = flat;
        effects
    }

    /// Runs `walk` on the body of a `for`, with the variables of its pattern in scope.
    pub(super) fn in_for<R>(&mut self, repeated: &mut For, walk: impl FnOnce(&mut Self, &mut Block) -> R) -> R {
        let mark = self.variables.enter();
        self.bind(Bound::by_pattern(&repeated.pattern));
        let outer = std::mem::replace(&mut self.is_in_for, true);
        let result = walk(self, &mut repeated.body);
        self.is_in_for = outer;
        self.variables.leave(mark);
        result
    }

    /// Declares variables that can hold anything.
    pub(super) fn bind(&mut self, variables: Vec<Ident>) {
        variables.iter().for_each(|variable| self.variables.declare(variable, Root::Unknown));
    }

    fn items(&mut self, block: &mut Block, iteration: &Iteration, flat: &mut Flat) {
        let mark = self.variables.enter();
        for item in &mut block.items {
            match item {
                Item::Statement(statement) => flat.nodes.push(self.node(statement, iteration.clone())),
                Item::Edges(lists) => flat.edges.push((lists.clone(), iteration.clone())),
                Item::For(repeated) => {
                    let inner = [iteration, &[self.variables.fresh()][..]].concat();
                    self.in_for(repeated, |checker, body| checker.items(body, &inner, flat));
                }
            }
        }
        self.variables.leave(mark);
    }
}

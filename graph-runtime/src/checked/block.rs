//! Ordering the statements of one block, and splicing their nodes together.

use std::collections::{HashMap, HashSet};

use graph_topology::{Problem, Statement};

use super::lower::{Lowering, Scope};
use super::outline::Outline;
use super::{Access, Action, Node};
use crate::graph::source;
use crate::site::Site;
use crate::term::{Slot, Term, Type};

/// A lowered statement or block.
#[derive(Default)]
pub(super) struct Fragment {
    pub nodes: Vec<Node>,
    /// What it touches that outlives it.
    pub accesses: Vec<Access>,
    /// The statement behind each access.
    pub sites: Vec<Site>,
    /// Whether it can `break` out of the loop around it.
    pub breaks: bool,
    /// Whether it has effects that its accesses do not show.
    pub opaque: bool,
    /// Those of the blocks in it, if they are wanted.
    pub outlines: Vec<Outline>,
}

impl Fragment {
    /// Nodes that run one after another and hold no blocks.
    pub fn chain(site: Site, actions: impl IntoIterator<Item = Action>) -> Self {
        let mut fragment = Self::default();
        for action in actions {
            let node = fragment.push(site, action);
            fragment.nodes[node].accesses(&mut fragment.accesses);
        }
        fragment.sites = vec![site; fragment.accesses.len()];
        fragment
    }

    /// Adds a node after the last one.
    pub fn push(&mut self, site: Site, action: Action) -> usize {
        let number = self.nodes.len();
        self.nodes.push(Node::new(site, number.checked_sub(1).into_iter().collect(), action));
        number
    }

    pub fn read(&mut self, site: Site, term: &Term) {
        term.accesses(&mut self.accesses);
        self.sites.resize(self.accesses.len(), site);
    }

    /// Takes on what a block inside it does, and returns that block's nodes.
    pub fn absorb(&mut self, inner: Self) -> Vec<Node> {
        self.accesses.extend(inner.accesses);
        self.sites.extend(inner.sites);
        self.outlines.extend(inner.outlines);
        self.breaks |= inner.breaks;
        self.opaque |= inner.opaque;
        inner.nodes
    }

    /// Drops repeated accesses, and those to memory that is `private` to the fragment.
    pub fn summarize(&mut self, private: impl Fn(Slot) -> bool) {
        let mut seen = HashSet::new();
        let all = std::mem::take(&mut self.accesses).into_iter().zip(std::mem::take(&mut self.sites));
        (self.accesses, self.sites) = all
            .filter(|(it, _)| !private(it.resource) && seen.insert((it.resource, it.range.clone(), it.writes)))
            .unzip();
    }
}

impl Lowering<'_> {
    pub(super) fn block(&mut self, block: &source::Block, scope: Scope) -> Fragment {
        let (sites, mut parts): (Vec<_>, Vec<_>) = block.statements.iter().map(|it| self.statement(it, scope)).unzip();
        let statements: Vec<_> = (block.statements.iter().zip(&parts))
            .map(|(statement, part)| {
                let named = statement.name.is_some();
                let joins = part.opaque || matches!(statement.kind, source::Kind::Empty);
                Statement { named, fence: part.breaks || joins && !named, accesses: part.accesses.clone() }
            })
            .collect();
        let mut whole = Fragment::default();
        let mut predecessors = vec![Vec::new(); parts.len()];
        let sequence = match graph_topology::order(&statements, &block.edges) {
            Ok(order) => {
                order.edges.iter().for_each(|edge| predecessors[edge.to].push(edge.from));
                whole.outlines.extend(
                    self.outlines.then(|| self.outline(block, (&sites, &mut parts), (&order, &statements), scope)),
                );
                order.sequence
            }
            Err(problems) => {
                problems.iter().for_each(|problem| self.report_order(problem, &statements, &sites));
                (0..parts.len()).collect()
            }
        };
        let declared = self.check_lifetimes(block, &sequence, &parts, &sites, scope);

        // What follows a possible `break` runs only if the flag is clear, so the block is cut into segments there.
        for (number, segment) in
            sequence.split_inclusive(|&at| statements[at].fence && parts[at].breaks).enumerate().collect::<Vec<_>>()
        {
            let mut nodes = Vec::new();
            let mut exits = HashMap::new();
            for &at in segment {
                let after = predecessors[at].iter().filter_map(|earlier| exits.get(earlier).copied()).collect();
                let part = whole.absorb(std::mem::take(&mut parts[at]));
                exits.insert(at, splice(&mut nodes, part, after, sites[at]));
            }
            match scope.broke.filter(|_| number > 0) {
                None => whole.nodes = nodes,
                Some(flag) => {
                    let selector = Term::scalar(Type::Bool, flag).cast(Type::U32);
                    whole.push(sites[segment[0]], Action::Branch { selector, arms: vec![nodes] });
                }
            }
        }
        whole.summarize(|slot| declared.contains(&slot));
        whole
    }

    fn report_order(&mut self, problem: &Problem, statements: &[Statement<Slot>], sites: &[Site]) {
        let name = |at: usize| sites[at].name().map_or_else(|| sites[at].action().to_owned(), |name| name.to_string());
        let description = graph_topology::describe(problem, statements, name, |&slot| self.label(slot));
        let (at, other) = match problem {
            Problem::Race(first, second) => (second.statement, first.statement),
            Problem::Cycle(edges) => (edges[0].from, edges[0].to),
        };
        let message = format!("{} (`{}` is at {})", description.message, name(other), sites[other].location());
        self.report(sites[at], message, description.help);
    }

    /// Reports each use of a temporary outside its life, and returns the temporaries that the block declares.
    fn check_lifetimes(
        &mut self,
        block: &source::Block,
        sequence: &[usize],
        parts: &[Fragment],
        sites: &[Site],
        scope: Scope,
    ) -> HashSet<Slot> {
        let declares = |statement: &source::Statement| match statement.kind {
            source::Kind::Alloc(slot) | source::Kind::Scalar(slot, _) => Some(scope.slots[slot.0]),
            _ => None,
        };
        let declared: HashSet<_> = block.statements.iter().filter_map(declares).collect();
        let mut alive = HashSet::new();
        for &at in sequence {
            let statement = &block.statements[at];
            alive.extend(declares(statement));
            for (access, site) in parts[at].accesses.iter().zip(&parts[at].sites) {
                if declared.contains(&access.resource) && !alive.contains(&access.resource) {
                    let message =
                        format!("{} is used before its `alloc` or after its `free`", self.name(access.resource));
                    self.report(*site, message, "order this use between them");
                }
            }
            if let source::Kind::Free(slot) = statement.kind {
                let slot = scope.slots[slot.0];
                alive.remove(&slot);
                if !declared.contains(&slot) {
                    let message = format!("{} is not a temporary of this block", self.name(slot));
                    self.report(sites[at], message, "`free` only what an `alloc` in the same block made");
                }
            }
        }
        declared
    }
}

/// Appends `part` to `nodes`, after the nodes in `after`. Returns a node that follows all of it.
fn splice(nodes: &mut Vec<Node>, part: Vec<Node>, mut after: Vec<usize>, site: Site) -> usize {
    if after.len() > 1 && part.iter().filter(|node| node.after.is_empty()).count() > 1 {
        nodes.push(Node::new(site, after, Action::Empty));
        after = vec![nodes.len() - 1];
    }
    let offset = nodes.len();
    let mut last = vec![true; part.len()];
    for mut node in part {
        node.after.iter().for_each(|&earlier| last[earlier] = false);
        node.after =
            if node.after.is_empty() { after.clone() } else { node.after.iter().map(|at| at + offset).collect() };
        nodes.push(node);
    }
    let last: Vec<_> = (0..last.len()).filter(|&at| last[at]).map(|at| at + offset).collect();
    if last.len() != 1 {
        nodes.push(Node::new(site, if last.is_empty() { after } else { last }, Action::Empty));
    }
    nodes.len() - 1
}

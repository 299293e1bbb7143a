//! The paths that a block might have once its memory is known.

use proc_macro2::Ident;

use super::flat::{Flat, FlatNode};
use super::names::Link;

pub struct Paths<'a> {
    nodes: &'a [FlatNode],
    successors: Vec<Vec<usize>>,
    /// The nodes that an implicit edge can join to a named one.
    implicit: Vec<usize>,
}

impl<'a> Paths<'a> {
    /// A faulty edge has an error of its own, so it counts as any edge that its author could have meant.
    pub fn new(block: &'a Flat, certain: &[Link], faulty: &[(&Ident, &Ident)]) -> Self {
        let nodes = &block.nodes[..];
        let mut successors = vec![Vec::new(); nodes.len()];
        certain.iter().for_each(|link| successors[link.ends.0].push(link.ends.1));
        let all = || 0..nodes.len();
        let named = |name| all().filter(|&node| nodes[node].name.as_ref() == Some(name)).collect::<Vec<_>>();
        for &(from, to) in faulty {
            let (sources, targets) = match (named(from), named(to)) {
                (sources, targets) if targets.is_empty() => (sources, all().collect()),
                (sources, targets) if sources.is_empty() => (all().collect(), targets),
                both => both,
            };
            sources.into_iter().for_each(|source| successors[source].extend(&targets));
        }
        let implicit = all().filter(|&node| nodes[node].name.is_none() || nodes[node].fence).collect();
        Self { nodes, successors, implicit }
    }

    /// Whether a path might lead from `from` to `to`.
    pub fn may_reach(&self, from: usize, to: usize) -> bool {
        // A path can go round a `for` by way of its next iteration, but not come back to the one that it left.
        let shared = common_loops(&self.nodes[from], &self.nodes[to]);
        let mut seen = vec![false; self.nodes.len()];
        let mut stack = vec![from];
        while let Some(node) = stack.pop() {
            if node == to || self.may_follow(node, to, shared) {
                return true;
            }
            let mut next = self.successors[node].clone();
            let follows = |&other: &usize| !seen[other] && self.may_follow(node, other, shared);
            if self.implicit.binary_search(&node).is_ok() {
                next.extend((0..self.nodes.len()).filter(follows));
            } else {
                next.extend(self.implicit.iter().copied().filter(follows));
            }
            stack.extend(next.into_iter().filter(|&other| !std::mem::replace(&mut seen[other], true)));
        }
        false
    }

    /// Whether an implicit edge might join the two, within one iteration of the `shared` outermost loops.
    fn may_follow(&self, from: usize, to: usize, shared: usize) -> bool {
        let (a, b) = (&self.nodes[from], &self.nodes[to]);
        let may_be_fence = |node: &FlatNode| node.fence || node.effects.opaque && node.name.is_none();
        let may_conflict =
            || a.effects.touches.iter().any(|a| b.effects.touches.iter().any(|b| a.may_conflict_with(b)));
        (from < to || common_loops(a, b) > shared)
            && (may_be_fence(a) || may_be_fence(b) || (a.name.is_none() || b.name.is_none()) && may_conflict())
    }
}

fn common_loops(a: &FlatNode, b: &FlatNode) -> usize {
    a.iteration.iter().zip(&b.iteration).take_while(|(a, b)| a == b).count()
}

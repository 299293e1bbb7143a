//! Finds the nodes that edges name.

use std::collections::HashMap;

use proc_macro2::Ident;

use super::flat::{Flat, Iteration};
use crate::report::Report;

/// An explicit edge between two nodes of one block.
pub struct Link<'a> {
    pub ends: (usize, usize),
    pub names: (&'a Ident, &'a Ident),
}

#[derive(Default)]
pub struct Edges<'a> {
    /// For each block, its edges.
    pub certain: Vec<Vec<Link<'a>>>,
    /// The edges of all blocks that have an unknown or repeated name at one end.
    pub faulty: Vec<(&'a Ident, &'a Ident)>,
}

pub fn resolve<'a>(blocks: &'a [Flat], report: &mut Report) -> Edges<'a> {
    let mut edges = Edges::default();
    for block in blocks {
        let names = Names::new(block, report);
        let mut certain = Vec::new();
        for (lists, iteration) in &block.edges {
            let mut find = |name| (name, names.find(name, iteration, blocks, report));
            let lists: Vec<Vec<_>> = lists.iter().map(|list| list.iter().map(&mut find).collect()).collect();
            for [sources, targets] in lists.array_windows() {
                for (from, to) in sources.iter().flat_map(|from| targets.iter().map(move |to| (from, to))) {
                    match from.1.zip(to.1) {
                        Some(ends) => certain.push(Link { ends, names: (from.0, to.0) }),
                        None => edges.faulty.push((from.0, to.0)),
                    }
                }
            }
        }
        edges.certain.push(certain);
    }
    edges
}

/// The named nodes of one block.
struct Names<'a> {
    block: &'a Flat,
    positions: HashMap<&'a Ident, Vec<usize>>,
}

impl<'a> Names<'a> {
    fn new(block: &'a Flat, report: &mut Report) -> Self {
        let mut positions = HashMap::<_, Vec<usize>>::new();
        for (position, node) in block.nodes.iter().enumerate() {
            let Some(name) = &node.name else { continue };
            let namesakes = positions.entry(name).or_default();
            let mut iterations = namesakes.iter().map(|&other| &block.nodes[other].iteration);
            if iterations.any(|other| other.starts_with(&node.iteration) || node.iteration.starts_with(other)) {
                report.add(name, format!("this block already has a node named `{name}`"), "rename one of the two");
            }
            namesakes.push(position);
        }
        Self { block, positions }
    }

    /// The one node that `name` means in `iteration`.
    fn find(&self, name: &Ident, iteration: &Iteration, blocks: &[Flat], report: &mut Report) -> Option<usize> {
        let namesakes = self.positions.get(name).map_or(&[][..], Vec::as_slice);
        let mut visible = namesakes.iter().filter(|&&node| iteration.starts_with(&self.block.nodes[node].iteration));
        if let Some(&node) = visible.next() {
            return visible.next().is_none().then_some(node);
        }
        if !namesakes.is_empty() {
            let message = format!("`{name}` belongs to one iteration of a `for`, and this edge is outside it");
            report.add(name, message, "move the edge into the `for`, or name the whole loop: `node all = for ..`");
        } else if blocks.iter().flat_map(|block| &block.nodes).any(|node| node.name.as_ref() == Some(name)) {
            let message = format!("`{name}` is in another block, and an edge cannot cross blocks");
            let help = "name the statement that holds the inner node, as in `node check = if ..`, and use that name \
                        in an edge of the outer block";
            report.add(name, message, help);
        } else {
            report.add(name, format!("no node is named `{name}`"), self.suggestion(name));
        }
        None
    }

    fn suggestion(&self, name: &Ident) -> String {
        let name = name.to_string();
        let known = self.block.nodes.iter().filter_map(|node| node.name.as_ref()).map(Ident::to_string);
        match known.map(|known| (strsim::osa_distance(&name, &known), known)).min() {
            Some((distance, nearest)) if 3 * distance <= name.len() => format!("did you mean `{nearest}`?"),
            _ => format!("name a statement of this block: `node {name} = ..;`"),
        }
    }
}

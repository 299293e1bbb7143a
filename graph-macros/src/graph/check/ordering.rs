//! Cycles and races.

use graph_topology::{Problem, Statement, Use, describe, order};
use quote::{ToTokens, quote};

use super::flat::{Flat, FlatNode};
use super::names::Link;
use super::paths::Paths;
use super::place::Place;
use crate::report::Report;

pub fn check(block: &Flat, links: &[Link], paths: &Paths, report: &mut Report) {
    let nodes = &block.nodes;
    let statements: Vec<_> = nodes.iter().map(statement).collect();
    let mut explicit: Vec<_> = links.iter().map(|link| link.ends).collect();
    let mut problems = order(&statements, &explicit).err().unwrap_or_default();
    if let Some(Problem::Cycle(_)) = problems.first() {
        // A cycle hides the races. The edges that point forwards have no cycle, and `paths` still knows the others.
        explicit.retain(|(from, to)| from < to);
        problems.extend(order(&statements, &explicit).err().unwrap_or_default());
    }
    for problem in problems {
        let tokens = match &problem {
            Problem::Cycle(edges) => {
                let closing = edges.last().map(|edge| (edge.from, edge.to));
                let (from, to) = links.iter().rfind(|link| Some(link.ends) == closing).map(|link| link.names).unzip();
                quote!(#from #to)
            }
            &Problem::Race(first, second) if is_certain(nodes, first, second, paths) => {
                nodes[second.statement].effects.touches[second.access].source.to_token_stream()
            }
            Problem::Race(..) => continue,
        };
        let words = describe(&problem, &statements, |node| nodes[node].title.clone(), |place| place.text.clone());
        report.add(tokens, words.message, words.help);
    }
}

fn statement(node: &FlatNode) -> Statement<Place> {
    let accesses = node.effects.touches.iter().map(|touch| touch.access.clone()).collect();
    Statement { named: node.name.is_some(), fence: node.fence, accesses }
}

/// Whether the two surely race, and no other check has better words for it.
fn is_certain(nodes: &[FlatNode], first: Use, second: Use, paths: &Paths) -> bool {
    let is_lifetime = |access: Use| {
        let node = &nodes[access.statement];
        node.life.is_some() && access.access + 1 == node.effects.touches.len()
    };
    let (a, b) = (first.statement, second.statement);
    let is_repeated_name = nodes[a].name == nodes[b].name && nodes[a].iteration == nodes[b].iteration;
    !(is_lifetime(first) || is_lifetime(second) || is_repeated_name || paths.may_reach(a, b) || paths.may_reach(b, a))
}

//! The names of one block. An edge can come before its nodes, so edges are added when the block ends.

use std::collections::HashMap;

use crate::graph::{GraphBuilder, Node};

#[derive(Clone, Copy)]
enum End {
    Name(&'static str),
    Node(Node),
}

/// What the block, or one iteration of a `for` in it, has declared.
#[derive(Default)]
struct Declared {
    nodes: HashMap<&'static str, Node>,
    edges: Vec<[End; 2]>,
}

impl Declared {
    /// Its edges, with its own names replaced by their nodes.
    fn into_edges(self) -> impl Iterator<Item = [End; 2]> {
        let resolve = move |end| match end {
            End::Name(name) => self.nodes.get(name).map_or(end, |&node| End::Node(node)),
            End::Node(_) => end,
        };
        self.edges.into_iter().map(move |ends| ends.map(&resolve))
    }
}

#[derive(Default)]
pub struct Names {
    current: Declared,
    outer: Vec<Declared>,
}

impl Names {
    pub fn name(&mut self, builder: &mut GraphBuilder, node: Node, name: &'static str) {
        self.current.nodes.insert(name, builder.name(node, name));
    }

    /// `edge a -> [b, c] -> d`
    pub fn edges(&mut self, lists: &[&[&'static str]]) {
        for [sources, targets] in lists.array_windows() {
            for from in *sources {
                self.current.edges.extend(targets.iter().map(|to| [End::Name(from), End::Name(to)]));
            }
        }
    }

    /// Starts an iteration of a `for`.
    pub fn enter(&mut self) {
        self.outer.push(std::mem::take(&mut self.current));
    }

    pub fn leave(&mut self) {
        let outer = self.outer.pop().expect("each `leave` follows an `enter`");
        let iteration = std::mem::replace(&mut self.current, outer);
        self.current.edges.extend(iteration.into_edges());
    }

    pub fn connect(self, builder: &mut GraphBuilder) {
        for ends in self.current.into_edges() {
            let [End::Node(from), End::Node(to)] = ends else { unreachable!("the macro has checked each name") };
            builder.edge(from, to);
        }
    }
}

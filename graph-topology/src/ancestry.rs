//! Path queries on a graph that grows in topological order.
//!
//! A query searches backwards from the newest node, latest nodes first, and all queries about one node share that
//! search. A spanning tree of longest paths cuts it short, so that a long chain is not walked once for each node.

use std::collections::BinaryHeap;

struct Lineage {
    predecessors: Vec<usize>,
    first_successor: Option<usize>,
    /// The last node whose search came here.
    seen_by: Option<usize>,
    depth: usize,
    /// The deepest predecessor; a root is its own parent.
    parent: usize,
    /// A tree ancestor at a skew-binary distance, for climbing in logarithmic time.
    jump: usize,
}

/// The finished nodes, and one open node that is still gaining predecessors.
#[derive(Default)]
pub(crate) struct Ancestry {
    nodes: Vec<Lineage>,
    open: Vec<usize>,
    frontier: BinaryHeap<usize>,
}

impl Ancestry {
    /// Adds an edge from a finished node to the open one.
    pub(crate) fn add_edge(&mut self, from: usize) {
        self.open.push(from);
        self.visit(from);
    }

    /// Whether a path leads from `from` to the open node. Says no once it has followed `budget` edges.
    pub(crate) fn is_ancestor(&mut self, from: usize, budget: &mut usize) -> bool {
        while self.nodes[from].seen_by != Some(self.nodes.len()) {
            let Some(&latest) = self.frontier.peek().filter(|&&latest| latest > from) else { return false };
            let successor = self.nodes[from].first_successor;
            if self.is_above(from, latest) || successor.is_some_and(|successor| self.is_above(successor, latest)) {
                return true;
            }
            let count = self.nodes[latest].predecessors.len();
            let Some(left) = budget.checked_sub(count) else { return false };
            *budget = left;
            self.frontier.pop();
            (0..count).for_each(|index| self.visit(self.nodes[latest].predecessors[index]));
        }
        true
    }

    /// Finishes the open node and opens the next.
    pub(crate) fn finish_node(&mut self) {
        let this = self.nodes.len();
        let predecessors = std::mem::take(&mut self.open);
        self.frontier.clear();
        for &from in &predecessors {
            self.nodes[from].first_successor.get_or_insert(this);
        }
        let (depth, parent, jump) = match predecessors.iter().map(|&from| (self.nodes[from].depth, from)).max() {
            None => (0, this, this),
            Some((depth, parent)) => {
                let near = &self.nodes[self.nodes[parent].jump];
                let doubles = depth - near.depth == near.depth - self.nodes[near.jump].depth;
                (depth + 1, parent, if doubles { near.jump } else { parent })
            }
        };
        self.nodes.push(Lineage { predecessors, first_successor: None, seen_by: None, depth, parent, jump });
    }

    fn visit(&mut self, node: usize) {
        let open = Some(self.nodes.len());
        if std::mem::replace(&mut self.nodes[node].seen_by, open) != open {
            self.frontier.push(node);
        }
    }

    /// Whether `above` is `node` or one of its ancestors in the spanning tree.
    fn is_above(&self, above: usize, mut node: usize) -> bool {
        let depth = self.nodes[above].depth;
        while self.nodes[node].depth > depth {
            let Lineage { parent, jump, .. } = self.nodes[node];
            node = if self.nodes[jump].depth >= depth { jump } else { parent };
        }
        node == above
    }
}

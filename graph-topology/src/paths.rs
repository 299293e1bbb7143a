//! Paths in a graph given as lists of predecessors.

use crate::ancestry::Ancestry;

/// How many edges [`reduce`] may follow for each edge that it judges.
const SEARCH_PER_EDGE: usize = 64;

/// Drops edges that longer paths imply, and leaves each list ascending with no duplicates.
///
/// Nodes are numbered topologically. To stay near linear, this keeps an edge whose detour takes long to find.
pub fn reduce(predecessors: &mut [Vec<usize>]) {
    let mut ancestry = Ancestry::default();
    for list in predecessors {
        let mut budget = SEARCH_PER_EDGE * list.len();
        list.sort_unstable_by(|a, b| b.cmp(a));
        list.retain(|&from| {
            let needed = !ancestry.is_ancestor(from, &mut budget);
            if needed {
                ancestry.add_edge(from);
            }
            needed
        });
        list.reverse();
        ancestry.finish_node();
    }
}

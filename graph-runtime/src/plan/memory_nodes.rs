//! Giving each `alloc` a place and a `free` where CUDA allows them: outside every conditional body.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use crate::checked::{Action, Node};
use crate::term::Slot;

pub(super) fn hoist(root: Vec<Node>) -> Vec<Node> {
    let mut users = HashMap::<Slot, Vec<usize>>::new();
    let mut freed = HashSet::new();
    let touched: Vec<IndexSet<Slot>> = (root.iter().enumerate())
        .map(|(at, node)| {
            let mut accesses = Vec::new();
            node.accesses(&mut accesses);
            let slots: IndexSet<_> = accesses.into_iter().map(|access| access.resource).collect();
            slots.iter().for_each(|&slot| users.entry(slot).or_default().push(at));
            if let Action::Free(slot) = node.action {
                freed.insert(slot);
            }
            slots
        })
        .collect();

    let (mut nodes, mut renumbered, mut allocated) = (Vec::new(), Vec::new(), HashSet::new());
    for (at, mut node) in root.into_iter().enumerate() {
        let site = node.site;
        node.after.iter_mut().for_each(|earlier| *earlier = renumbered[*earlier]);
        let mut inner = Vec::new();
        match &mut node.action {
            Action::Alloc(slot) => drop(allocated.insert(*slot)),
            action => take_inner(action, &mut inner),
        }
        let after = node.after.clone();
        for allocation in inner {
            if let Action::Alloc(slot) = allocation.action {
                allocated.insert(slot);
            }
            node.after.push(nodes.len());
            nodes.push(Node { after: after.clone(), ..allocation });
        }
        renumbered.push(nodes.len());
        nodes.push(node);
        for slot in &touched[at] {
            if allocated.contains(slot) && !freed.contains(slot) && users[slot].last() == Some(&at) {
                nodes.push(Node::new(
                    site,
                    users[slot].iter().map(|&user| renumbered[user]).collect(),
                    Action::Free(*slot),
                ));
            }
        }
    }
    nodes
}

/// Empties the `alloc` and `free` nodes in the bodies of `action`, and collects the former.
fn take_inner(action: &mut Action, allocations: &mut Vec<Node>) {
    let bodies = match action {
        Action::Branch { arms, .. } => arms.as_mut_slice(),
        Action::Loop { body, .. } => std::slice::from_mut(body),
        _ => return,
    };
    for node in bodies.iter_mut().flatten() {
        match node.action {
            Action::Alloc(_) => {
                allocations.push(Node::new(node.site, Vec::new(), std::mem::replace(&mut node.action, Action::Empty)))
            }
            Action::Free(_) => node.action = Action::Empty,
            _ => take_inner(&mut node.action, allocations),
        }
    }
}

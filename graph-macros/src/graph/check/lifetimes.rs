//! Every use of a temporary is ordered between its `let` and its `free`.

use std::collections::BTreeMap;

use proc_macro2::Ident;

use super::flat::{Flat, FlatNode, Life};
use super::paths::Paths;
use super::place::Root;
use super::touch::Touch;
use crate::report::Report;

/// The nodes of a temporary's `let` and `free`.
struct Lifetime {
    start: usize,
    end: Option<usize>,
}

pub fn check(block: &Flat, paths: &Paths, report: &mut Report) {
    let nodes = &block.nodes;
    let mut lifetimes = lifetimes(nodes, report);
    for (position, node) in nodes.iter().enumerate() {
        for touch in node.effects.touches.iter().filter(|touch| touch.is_certain()) {
            let Some(&Lifetime { start, end }) = lifetimes.get(&touch.place().root) else { continue };
            let (temporary, user) = (&touch.place().text, &node.title);
            if !paths.may_reach(start, position) {
                let message = format!("`{user}` uses `{temporary}`, but is not ordered after its `let`");
                let help = format!("add `edge {} -> {user};`, or leave the `let` unnamed", nodes[start].title);
                report.add(&touch.source, message, help);
            } else if let Some(end) = end.filter(|&end| !paths.may_reach(position, end)) {
                let message = format!("`{user}` uses `{temporary}`, but is not ordered before `free({temporary})`");
                let help = match (&node.name, &nodes[end].name) {
                    (Some(_), Some(free)) if !paths.may_reach(end, position) => format!("add `edge {user} -> {free};`"),
                    _ => format!("put the `free` after the last use, or drop it: `{temporary}` ends with its block"),
                };
                report.add(&touch.source, message, help);
            } else {
                continue;
            }
            lifetimes.remove(&touch.place().root);
        }
    }
}

/// The block's temporaries. Reports each `free` that ends the life of none.
fn lifetimes<'a>(nodes: &'a [FlatNode], report: &mut Report) -> BTreeMap<&'a Root, Lifetime> {
    let mut lifetimes = BTreeMap::new();
    let mut freed_twice = Vec::new();
    for (position, node) in nodes.iter().enumerate() {
        let Some((life, touch)) = node.life.zip(node.effects.touches.last()) else { continue };
        let root = &touch.place().root;
        match (life, lifetimes.get_mut(root)) {
            (Life::Starts, _) => drop(lifetimes.insert(root, Lifetime { start: position, end: None })),
            (Life::Ends, Some(Lifetime { end: end @ None, .. })) => *end = Some(position),
            (Life::Ends, Some(_)) => {
                let message = format!("`{}` is freed twice", touch.place().text);
                report.add(Ident::new("free", node.span), message, "remove this `free`");
                freed_twice.push(root);
            }
            (Life::Ends, None) => stray_free(touch, report),
        }
    }
    lifetimes.retain(|root, _| !freed_twice.contains(root));
    lifetimes
}

fn stray_free(touch: &Touch, report: &mut Report) {
    let name = &touch.place().text;
    let (message, help) = match touch.place().root {
        Root::Unknown(_) => return,
        Root::Temporary(_) => {
            (format!("`{name}` is freed in another block than its `let`"), "move the `free` to the block of the `let`")
        }
        Root::Outer(_) | Root::Counter(_) => (
            format!("`{name}` does not come from a `let` of this graph, so the graph cannot free it"),
            "remove the `free`; a buffer is released when it and the graphs that use it are dropped",
        ),
    };
    report.add(&touch.source, message, help);
}

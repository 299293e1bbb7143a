//! Checking that edges order all that conflicts.

use graph_topology::{Access as Use, Problem, Statement};

use crate::Site;
use crate::graph::{Access, Action, Vertex};
use crate::hash::HashSet;
use crate::plan::{Home, Method, PlanNode, Slots, Stage, Step, Touches};

/// Temporaries can share their bytes, so all that have a place count as parts of one resource, which is `None`.
fn in_memory(Access { resource, range, writes }: Access, slots: &Slots) -> Option<Use<Option<usize>>> {
    match slots.home(resource) {
        Home::Arena(offset) => {
            let byte =
                |at: u64| offset.saturating_add(at.min(slots.info(resource).len).saturating_mul(slots.size(resource)));
            Some(Use { resource: None, range: byte(range.start)..byte(range.end), writes })
        }
        Home::Bound | Home::Nowhere => Some(Use { resource: Some(resource.0), range, writes }),
        Home::Uniform | Home::Held | Home::Passing | Home::Shared | Home::Picked => None,
    }
}

/// Each item is a statement's site, its predecessors, and all that it touches.
fn block<'a>(items: impl Iterator<Item = (Site, &'a [usize], Vec<Access>)>, slots: &Slots) -> Result<(), String> {
    let (mut sites, mut statements, mut edges) = (Vec::new(), Vec::new(), Vec::new());
    for (at, (site, after, accesses)) in items.enumerate() {
        if after.iter().any(|&earlier| earlier >= at) {
            return Err(format!("{site} has an edge that does not point backwards"));
        }
        edges.extend(after.iter().map(|&earlier| (earlier, at)));
        let accesses = accesses.into_iter().filter_map(|access| in_memory(access, slots)).collect();
        // Only its own edges order a named statement.
        statements.push(Statement { named: true, fence: false, accesses });
        sites.push(site);
    }
    match graph_topology::order(&statements, &edges).err().as_deref() {
        Some([Problem::Race(a, b), ..]) => Err(format!(
            "no edge orders {}: {} and {}: {}",
            a.statement, sites[a.statement], b.statement, sites[b.statement]
        )),
        _ => Ok(()),
    }
}

fn collected(collect: impl FnOnce(&mut Vec<Access>)) -> Vec<Access> {
    let mut accesses = Vec::new();
    collect(&mut accesses);
    accesses
}

pub(super) fn vertices(all: &[Vertex], slots: &Slots) -> Result<(), String> {
    for vertex in all {
        match &vertex.action {
            Action::Branch { arms, .. } => arms.iter().try_for_each(|arm| vertices(arm, slots))?,
            Action::Loop { body, .. } => vertices(body, slots)?,
            _ => {}
        }
    }
    block(all.iter().map(|it| (it.site, &it.after[..], collected(|into| it.accesses(into)))), slots)
}

pub(super) fn stages(all: &[Stage], slots: &Slots) -> Result<(), String> {
    all.iter().flat_map(Stage::blocks).try_for_each(|inner| stages(inner, slots))?;
    block(all.iter().map(|it| (it.site, &it.after[..], collected(|into| it.accesses(into)))), slots)
}

pub(super) fn nodes<K: Touches>(all: &[PlanNode<K>], slots: &Slots) -> Result<(), String> {
    all.iter().flat_map(PlanNode::bodies).try_for_each(|body| nodes(body, slots))?;
    let accesses = |node: &PlanNode<K>| collected(|into| node.walk(&mut |node| into.extend(node.task.accesses())));
    block(all.iter().map(|it| (it.site, &it.after[..], accesses(it))), slots)
}

/// A kernel can release its successor before it waits itself, so all kernels up a chain of such edges may still be running.
pub(super) fn overlaps(all: &[PlanNode]) -> Result<(), String> {
    all.iter().flat_map(PlanNode::bodies).try_for_each(|body| overlaps(body))?;
    let written = all.iter().flat_map(|node| node.task.accesses()).filter(|it| it.writes);
    let written: HashSet<_> = written.map(|it| it.resource).collect();
    for node in all {
        let Some(steps) = node.kernel().map(|program| &program.steps) else { continue };
        let mut early = Vec::new();
        for step in &steps[..steps.iter().position(|step| matches!(step, Step::Wait)).unwrap_or(0)] {
            step.accesses(&mut early);
            for fetch in step.fetches() {
                fetch.view.len.without_checks().accesses(&mut early);
                early.extend((fetch.method != Method::Hint).then(|| fetch.view.access(false)));
            }
        }
        early.retain(|it| written.contains(&it.resource));
        let chain =
            std::iter::successors(Some(node), |it| (it.starts_early() && !early.is_empty()).then(|| &all[it.after[0]]));
        if let Some(running) = chain
            .skip(1)
            .find(|it| it.task.accesses().iter().any(|theirs| early.iter().any(|own| own.conflicts_with(theirs))))
        {
            return Err(format!("{} reads before its wait what {} may still be writing", node.site, running.site));
        }
    }
    Ok(())
}

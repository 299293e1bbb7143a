//! The final edges of each block.

use super::program::{Scope, Step, any};
use super::{Node, Task};
use crate::Abilities;

/// Removes repeated and implied edges. Without `optimize` a named node keeps its implied ones, which the source may have
/// drawn; with it, edges become programmatic where they gain from that.
///
/// Conditional nodes, and the kernels that set conditions, run one at a time. Calls of the driver's setter must not
/// overlap, and driver 580 can deadlock on conditional nodes side by side once it has more branches than work queues.
pub(super) fn finish(block: &mut [Node], abilities: Abilities, optimize: bool) {
    let mut predecessors: Vec<_> = block.iter_mut().map(|node| std::mem::take(&mut node.after)).collect();
    let deciding: Vec<_> = (0..block.len()).filter(|&at| decides(&block[at])).collect();
    deciding.windows(2).for_each(|pair| predecessors[pair[1]].push(pair[0]));
    for after in &mut predecessors {
        after.sort_unstable();
        after.dedup();
    }
    let is_drawn = |&at: &usize| !optimize && block[at].site.name().is_some();
    let drawn: Vec<_> = (0..block.len()).filter(is_drawn).map(|at| (at, predecessors[at].clone())).collect();
    graph_topology::reduce(&mut predecessors);
    drawn.into_iter().for_each(|(at, after)| predecessors[at] = after);
    for (at, after) in predecessors.into_iter().enumerate() {
        if let [earlier] = after[..]
            && optimize
            && abilities.has_programmatic_edges()
            && is_one_wave(&block[earlier], abilities)
            && is_one_wave(&block[at], abilities)
            && let Ok([Node { task: Task::Kernel(producer), .. }, Node { task: Task::Kernel(consumer), .. }]) =
                block.get_disjoint_mut([earlier, at])
        {
            producer.releases_early = true;
            consumer.starts_early = true;
        }
        block[at].after = after;
        if let Task::Conditional { bodies, .. } = &mut block[at].task {
            bodies.iter_mut().for_each(|body| finish(body, abilities, optimize));
        }
    }
}

fn decides(node: &Node) -> bool {
    match &node.task {
        Task::Kernel(program) => any(&program.steps, |step| matches!(step, Step::Decide { .. })),
        task => matches!(task, Task::Conditional { .. }),
    }
}

/// Whether all of a kernel's blocks can run at once.
pub(super) fn is_one_wave(node: &Node, abilities: Abilities) -> bool {
    matches!(&node.task, Task::Kernel(program) if program.scope != Scope::Grid
        && program.shaped().is_none()
        && program.blocks * program.threads <= u64::from(abilities.processors) * super::cost::PROCESSOR_THREADS)
}

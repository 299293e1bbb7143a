//! The final edges of each block.
//!
//! ```text
//! A -> B -> C, A -> C    =>    A => B => C, where `=>` lets a kernel start while its predecessor runs
//! ```

use crate::Abilities;
use crate::abi::WARP;
use crate::cost::{caches_touched, depends_on_placement, is_one_wave, keeps_memory_busy};
use crate::plan::{PlanNode, Program, Slots, Step, Task, any, passes};

/// Removes repeated and implied edges. Unless the plan `fuses`, a named node keeps its implied ones, which the source may have
/// drawn; if it does, edges become programmatic where they gain from that.
///
/// Conditional nodes, and the kernels that set conditions, run one at a time. Calls of the driver's setter must not
/// overlap, and driver 580 can deadlock on conditional nodes side by side once it has more branches than work queues.
pub(super) fn finish(block: &mut [PlanNode], slots: &Slots, abilities: Abilities, fuses: bool) {
    let mut predecessors: Vec<_> = block.iter_mut().map(|node| std::mem::take(&mut node.after)).collect();
    let deciding: Vec<_> = (0..block.len()).filter(|&at| decides(&block[at])).collect();
    deciding.windows(2).for_each(|pair| predecessors[pair[1]].push(pair[0]));
    for after in &mut predecessors {
        after.sort_unstable();
        after.dedup();
    }
    let is_drawn = |&at: &usize| !fuses && block[at].site.name().is_some();
    let drawn: Vec<_> = (0..block.len()).filter(is_drawn).map(|at| (at, predecessors[at].clone())).collect();
    graph_topology::reduce(&mut predecessors);
    drawn.into_iter().for_each(|(at, after)| predecessors[at] = after);
    let can_overlap = fuses && abilities.has_programmatic_edges();
    let is_deep = can_overlap && streams_widely(block, abilities);
    let is_cold = can_overlap && caches_touched(block, slots, abilities) > 1.0;
    for (at, after) in predecessors.into_iter().enumerate() {
        if let [earlier] = after[..]
            && can_overlap
            && is_one_wave(&block[earlier], abilities)
            && is_one_wave(&block[at], abilities)
            && let has_lull = fetch_in_a_lull(block, [earlier, at], abilities)
            && let Ok([PlanNode { task: Task::Kernel(producer), .. }, PlanNode { task: Task::Kernel(consumer), .. }]) =
                block.get_disjoint_mut([earlier, at])
            && !depends_on_placement(consumer, slots, abilities)
            && !leaves_no_room(producer, consumer, abilities)
        {
            producer.releases_early = true;
            let is_busy = is_cold && keeps_memory_busy(producer, slots);
            let piles_up = !is_deep && !has_lull && would_pile_up(producer, consumer, abilities);
            producer.waits_to_release = producer.starts_early && (is_busy || piles_up);
            consumer.starts_early = true;
        }
        block[at].after = after;
        if let Task::Conditional { bodies, .. } = &mut block[at].task {
            bodies.iter_mut().for_each(|body| finish(body, slots, abilities, fuses));
        }
    }
}

fn streams_rows(program: &Program) -> bool {
    passes(&program.steps).iter().any(|pass| pass.streams_rows())
}

fn has_block_teams(program: &Program) -> bool {
    passes(&program.steps).iter().any(|pass| pass.team() > WARP && pass.tile().is_none())
}

fn is_narrow(program: &Program, abilities: Abilities) -> bool {
    2 * program.blocks <= abilities.processors.into()
}

/// Whether clearly most kernels that stream rows use most of the GPU. Then many had better be fetching theirs at once.
fn streams_widely(block: &[PlanNode], abilities: Abilities) -> bool {
    let streaming = block.iter().filter_map(PlanNode::kernel).filter(|it| streams_rows(it));
    let (narrow, wide): (Vec<_>, Vec<_>) = streaming.partition(|it| is_narrow(it, abilities));
    2 * wide.len() > 3 * narrow.len()
}

/// Whether the blocks of `consumer` would crowd onto a few processors. They go wherever there is room, and a line of
/// small kernels that all wait leaves that uneven. A kernel of its producer's shape just takes the same places.
fn would_pile_up(producer: &Program, consumer: &Program, abilities: Abilities) -> bool {
    (is_narrow(producer, abilities) || streams_rows(producer))
        && (producer.blocks, producer.threads) != (consumer.blocks, consumer.threads)
}

/// Whether both kernels stream rows, and before them a few teams leave memory and most processors idle. The blocks of both
/// then spread evenly, and their rows arrive while those teams work.
fn fetch_in_a_lull(block: &[PlanNode], pair: [usize; 2], abilities: Abilities) -> bool {
    let before = block[pair[0]].after.first().and_then(|&at| block[at].kernel());
    before.is_some_and(|it| is_narrow(it, abilities) && has_block_teams(it) && !streams_rows(it))
        && pair.into_iter().all(|at| block[at].kernel().is_some_and(streams_rows))
}

/// Whether the blocks of `producer` may hold all registers until they end. Those of `consumer` would then crowd onto the
/// processors that are free first. Kernels that stream rows leave each other room.
fn leaves_no_room(producer: &Program, consumer: &Program, abilities: Abilities) -> bool {
    producer.blocks > abilities.processors.into()
        && has_block_teams(producer)
        && !streams_rows(producer)
        && !is_narrow(consumer, abilities)
}

fn decides(node: &PlanNode) -> bool {
    match &node.task {
        Task::Kernel(program) => any(&program.steps, |step| matches!(step, Step::Decide { .. })),
        task => matches!(task, Task::Conditional { .. }),
    }
}

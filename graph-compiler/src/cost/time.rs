//! Estimates of time, in nanoseconds, and the choices that rest on them.

use super::figures::*;
use super::pass::{self, Demand, bandwidth};
use super::size::{Size, bytes, bytes_of, instructions};
use crate::Abilities;
use crate::abi::WARP;
use crate::graph::{Call, Reference, Work};
use crate::hash::HashSet;
use crate::plan::{
    DraftStep, Pass, PlanNode, Program, Scope, Slots, Stage, StageKind, Step, Task, TiledPass, passes, stand_ins,
};
use crate::term::{Form, Slot};

/// Whether calls without a team should join a pass that has one, in which they keep whole teams busy.
pub fn worth_riding(pass: &Pass, more: &[Call], abilities: Abilities) -> bool {
    let riders = instructions(pass.calls.iter().chain(more).filter(|call| call.team() == 1));
    riders as f64 * pass.threads() as f64 / PROCESSOR_INSTRUCTIONS / f64::from(abilities.processors) <= NODE
}

/// Whether `pass` should take on the calls `more`, as far as their reductions go. Its first would change its shape.
pub fn worth_reducing(pass: &Pass, more: &[Call], slots: &Slots, abilities: Abilities) -> bool {
    let reduces = more.iter().flat_map(Call::references).any(|it| it.footprint.is_reduction());
    !reduces
        || pass.reduces()
        || Demand::of(pass, slots).gains_by_reducing(Demand::of(&Pass::new(more.to_vec()), slots), abilities)
}

/// Whether each block of `consumer` running `small` takes less time than a kernel for it would.
pub fn worth_repeating(small: &Pass, consumer: &Pass, slots: &Slots, abilities: Abilities) -> bool {
    let processors = u64::from(abilities.processors);
    let blocks = match consumer.has_warp_rows() {
        true if small.extent().capacity == 1 || small.block_size().is_none() => 1,
        _ if loads_in_batches(consumer) => 1,
        _ => consumer
            .threads()
            .div_ceil(consumer.block_size().or(small.block_size()).unwrap_or(USUAL_THREADS) * processors),
    };
    small.extent().len.as_word().is_some_and(|len| len > 0)
        && blocks <= REPEATED_BLOCKS
        && bytes(&small.calls, slots) <= REPEATED_BYTES
        && alone(small, slots) * blocks as f64 <= REPEATED_TIME
}

/// The shared memory that each block of `program` can fill ahead of time, which leaves as much to the kernel before it.
pub fn staging_room(program: &Program, abilities: Abilities) -> u64 {
    let share = u64::from(abilities.shared_memory)
        / SHARED_FRACTION
        / program.blocks.div_ceil(abilities.processors.into()).max(1);
    share.min(Program::shared_limit(abilities).saturating_sub(program.shared.bytes))
}

/// Whether rolling `steps` saves enough code to pay for looking their arguments up.
pub fn worth_a_table(steps: &[DraftStep]) -> bool {
    steps.iter().map(|step| Size::of(step).instructions).sum::<usize>() > PASS_INSTRUCTIONS
}

/// Whether the time to compile a kernel of these `steps` matters more than a few of its instructions.
pub fn is_slow_to_compile(steps: &[DraftStep]) -> bool {
    let lengths = Vec::from_iter(passes(steps).into_iter().map(|pass| instructions(&pass.calls)));
    // One long body is where the time of the launch goes too.
    lengths.iter().sum::<usize>() - lengths.iter().max().unwrap_or(&0) > QUICK_INSTRUCTIONS
}

/// Whether each thread of `pass` streams so much of its rows that the loads take most of its registers.
pub fn has_long_rows(pass: &Pass, slots: &Slots) -> bool {
    let streamed = bytes_of(&pass.calls, slots, Reference::is_rows);
    streamed > SHORT_ROW_BYTES * pass.threads() as f64
}

/// Whether `pass` takes blocks through rows, of which each thread has so much in flight that few blocks keep memory busy.
pub fn loads_in_batches(pass: &Pass) -> bool {
    pass.team() > WARP && pass.streams_rows() && has_much_in_flight(&pass.calls[0])
}

/// Whether the warps of `pass` go through their rows in a loop with so little in flight that memory is mostly idle.
pub fn starves(pass: &Pass) -> bool {
    let call = &pass.calls[0];
    pass.has_warp_rows() && call.body().is_some_and(|body| body.has_loop) && !has_much_in_flight(call)
}

fn has_much_in_flight(call: &Call) -> bool {
    call.early_bytes(|it| it.footprint.is_streamed(), u64::MAX) >= BATCH_BYTES
}

/// The bytes that each thread of `program` can hold in its registers while it waits.
pub fn preloading_room(program: &Program, abilities: Abilities) -> u64 {
    let threads = program.blocks.div_ceil(abilities.processors.into()).max(program.resident_blocks) * program.threads;
    REGISTER_BYTES / threads.max(BATCHING_THREADS) / PRELOADED_FRACTION
}

/// The registers that each thread of `program` can give to what it holds from one pass to the next.
pub fn holding_room(program: &Program) -> u64 {
    (HELD_BLOCK_REGISTERS / program.threads).min(HELD_THREAD_REGISTERS)
}

/// The data that is still in the cache when it is used again.
pub fn cached_bytes(abilities: Abilities) -> f64 {
    CACHE_SHARE * f64::from(abilities.cache)
}

/// What the nodes of `block` touch, as a multiple of [`cached_bytes`].
pub fn caches_touched(block: &[PlanNode], slots: &Slots, abilities: Abilities) -> f64 {
    let touched: HashSet<_> = block.iter().flat_map(PlanNode::slots).collect();
    touched.into_iter().map(|slot| slots.info(slot).bytes() as f64).sum::<f64>() / cached_bytes(abilities)
}

/// Whether `program` fetches so much while it waits that a successor's fetches would only hold up the running kernel.
pub fn keeps_memory_busy(program: &Program, slots: &Slots) -> bool {
    let streamed = program.first_pass().map_or(0.0, |pass| bytes_of(&pass.calls, slots, Reference::is_rows));
    BUSY_ROW_BYTES.contains(&streamed)
}

pub fn outgrows_cache(pass: &Pass, slots: &Slots, abilities: Abilities) -> bool {
    bytes(&pass.calls, slots) > cached_bytes(abilities)
}

/// Whether `call` has much to do, and too few threads to use most of the GPU for it.
pub fn leaves_most_idle(call: &Call, slots: &Slots, abilities: Abilities) -> bool {
    let threads = call.extent.capacity * call.team();
    let is_long = bytes(std::slice::from_ref(call), slots) > LONG_THREAD_BYTES * threads as f64;
    call.shape.is_none() && is_long && threads < u64::from(abilities.processors) * WARP
}

/// The time that one processor would take for a pass.
fn alone(pass: &Pass, slots: &Slots) -> f64 {
    Demand::of(pass, slots).alone()
}

/// Whether one block does these steps faster than several, which would have to meet across the GPU.
pub fn fits_one_block(steps: &[DraftStep], slots: &Slots) -> bool {
    passes(steps).into_iter().chain(&stand_ins(steps)).all(|pass| {
        let is_quick = || pass.threads() <= WARP || pass.extent().capacity <= 1 || alone(pass, slots) <= SMALL_TIME;
        pass.threads() <= pass.block_size().unwrap_or(SMALL_THREADS) && is_quick()
    })
}

/// How many blocks it takes for each one's share of `pass` to be small.
pub fn blocks_wanted(pass: &Pass, slots: &Slots) -> u64 {
    (alone(pass, slots) / BLOCK_TIME).ceil() as u64
}

/// The sum of what `each` step takes, as often as it is likely to run.
pub(super) fn of_steps<P, B>(steps: &[Step<P, B>], each: &impl Fn(&Step<P, B>) -> f64) -> f64 {
    let of_step = |step: &Step<P, B>| match step {
        Step::Branch { arms, .. } => arms.iter().map(|arm| of_steps(arm, each)).sum::<f64>() / (arms.len() + 1) as f64,
        Step::Loop { body, iterations, .. } => {
            iterations.map_or(ITERATIONS, |count| count as f64) * of_steps(body, each)
        }
        _ => each(step),
    };
    steps.iter().map(of_step).sum()
}

pub(super) fn barrier(scope: Scope, publishes: bool) -> f64 {
    match scope {
        Scope::Block => BLOCK_BARRIER,
        Scope::Cluster if publishes => CLUSTER_BARRIER + CLUSTER_RELEASE,
        Scope::Cluster => CLUSTER_BARRIER,
        Scope::Grid | Scope::LastBlock => GRID_BARRIER,
    }
}

/// The time of one kernel, with its launch.
pub fn of_program(program: &Program, slots: &Slots, abilities: Abilities) -> f64 {
    let steps = of_steps(&program.steps, &|step: &Step| match step {
        Step::Pass(pass) => pass::shaped(pass, program, slots, abilities),
        Step::Barrier(it) => barrier(program.scope, it.publishes),
        _ => 0.0,
    });
    NODE + steps + if program.scope == Scope::Cluster { CLUSTER_START } else { 0.0 }
}

/// The time of `stages`, whose numbers start at `first`, as separate nodes.
pub fn of_nodes(stages: &[Stage], first: usize, slots: &Slots, abilities: Abilities) -> f64 {
    of_block(stages, first, None, slots, abilities)
}

/// The same. In the body of an unrolled loop, swaps cancel each other, and its `counter` costs nothing.
fn of_block(stages: &[Stage], first: usize, counter: Option<Slot>, slots: &Slots, abilities: Abilities) -> f64 {
    let cancels = |pass: &Pass| counter.is_some() && pass.calls.iter().all(|call| slots.whole_swap(call).is_some());
    let (mut ends, mut busy, mut was_small) = (Vec::<f64>::new(), 0.0, false);
    for stage in stages {
        let is_small = matches!(&stage.kind, StageKind::Step(it) if fits_one_block(std::slice::from_ref(it), slots));
        let joins_last = std::mem::replace(&mut was_small, is_small) && is_small;
        let inner = |stages: &[Stage]| of_nodes(stages, 0, slots, abilities);
        let mut hidden = 0.0;
        let (latency, work) = match &stage.kind {
            StageKind::Loop { .. }
                if stages.len() > 1
                    && let Some(time) = in_one_block(stage, slots) =>
            {
                (NODE, time)
            }
            StageKind::Step(Step::Pass(pass)) if cancels(pass) => (0.0, 0.0),
            StageKind::Step(Step::Assign(it)) if Some(it.slot) == counter => (0.0, 0.0),
            StageKind::Step(Step::Pass(pass)) if joins_last => {
                (BLOCK_BARRIER + LOAD, Demand::of(pass, slots).as_node(abilities).max(alone(pass, slots)))
            }
            StageKind::Step(_) if joins_last => (0.0, 0.0),
            StageKind::Step(Step::Pass(pass))
                if !is_small && matches!(&pass.calls[..], [it] if crosses_bus(it, slots)) =>
            {
                (COPY_NODE, Demand::of(pass, slots).as_node(abilities))
            }
            StageKind::Step(Step::Pass(pass)) => {
                let meeting = if pass.reduces() { GRID_BARRIER } else { 0.0 };
                if abilities.has_programmatic_edges() {
                    // Rows arrive while the kernel before is still running.
                    hidden = bytes_of(&pass.calls, slots, Reference::is_rows) / bandwidth(abilities);
                }
                (NODE + meeting, Demand::of(pass, slots).as_node(abilities))
            }
            StageKind::Step(_) => (NODE, 0.0),
            StageKind::Branch { selector, arms } => {
                let is_open =
                    selector.any(&|form| matches!(form, Form::Load(it, _) | Form::Param(it) if Some(*it) != counter));
                (
                    if is_open { CONDITIONAL } else { 0.0 },
                    arms.iter().map(|arm| inner(arm)).sum::<f64>() / (arms.len() + 1) as f64,
                )
            }
            StageKind::Loop { body, counter: counter @ Some(_), .. } => {
                (0.0, ITERATIONS * of_block(body, 0, *counter, slots, abilities))
            }
            StageKind::Loop { body, .. } => (CONDITIONAL, ITERATIONS * (CONDITIONAL + inner(body))),
            StageKind::Task(_) => (0.0, 0.0),
        };
        let start =
            stage.after.iter().filter_map(|earlier| ends.get(earlier.checked_sub(first)?)).copied().fold(0.0, f64::max);
        ends.push(start + latency + work - hidden);
        busy += work + if joins_last { 0.0 } else { PARALLEL_NODE };
    }
    ends.into_iter().fold(busy, f64::max)
}

/// The time of `stage` in a kernel of one block, if that suits it.
fn in_one_block(stage: &Stage, slots: &Slots) -> Option<f64> {
    let draft = Stage::draft(std::slice::from_ref(stage));
    let each = |step: &DraftStep| step.pass().map_or(0.0, |pass| BLOCK_BARRIER + LOAD + alone(pass, slots));
    fits_one_block(&draft, slots).then(|| of_steps(&draft, &each))
}

/// Whether `call` is a copy to or from the host.
fn crosses_bus(call: &Call, slots: &Slots) -> bool {
    call.work == Work::Copy && call.references().any(|it| slots.is_pinned(it.view.slot))
}

/// Whether `call` moves so much to or from the host that a copy engine should do it.
pub fn is_transfer(call: &Call, slots: &Slots) -> bool {
    let is_large = |it: &Reference| call.extent.capacity * slots.size(it.view.slot) > LARGEST_DIRECT_TRANSFER;
    crosses_bus(call, slots) && call.data().any(is_large)
}

/// Whether all of a kernel's blocks can run at once.
pub fn is_one_wave(node: &PlanNode, abilities: Abilities) -> bool {
    matches!(&node.task, Task::Kernel(program) if program.scope != Scope::Grid
        && program.shaped().is_none()
        && program.blocks * program.threads <= u64::from(abilities.processors) * abilities.processor_threads())
}

/// Whether a kernel could lose more by overlapping another than it would gain. Its blocks would go wherever there is room
/// at the time, and some processors could get several of them while others have none.
///
/// That cannot happen if they fill the GPU, and does not hold up warps that wait for their rows, since all processors share
/// the memory. Teams that are blocks lose less by it than they gain.
pub fn depends_on_placement(program: &Program, slots: &Slots, abilities: Abilities) -> bool {
    let processors = u64::from(abilities.processors);
    let excess = |pass: &TiledPass| match (Demand::of(pass, slots), pass.team()) {
        _ if pass.is_in_every_block() => 0.0,
        (demand, 1) => demand.alone() / UNEVEN_TIME,
        (demand, WARP) if pass.tile().is_none() && !demand.waits_for_memory() => demand.alone() / UNEVEN_WARP_TIME,
        _ => 0.0,
    };
    (2..processors * abilities.processor_threads() / program.threads).contains(&program.blocks)
        && passes(&program.steps).into_iter().map(excess).sum::<f64>() > program.blocks.min(processors) as f64
}

/// Whether the memcpy or memset `task` should do `call`. Nothing can overlap a memset, and in a conditional node's body it
/// takes several times as long to start as a kernel does.
pub fn suits_copy_node<K>(task: &Task<K>, call: &Call, is_nested: bool, slots: &Slots) -> bool {
    !matches!(task, Task::Memset { .. }) || !is_nested && bytes(std::slice::from_ref(call), slots) > UNRELATED_BYTES
}

//! The cost model: every figure that planning chooses by. Times are nanoseconds, measured on an H100.

use indexmap::IndexSet;

use super::program::{Pass, Program, Step, walk};
use super::stage::{Body, Stage};
use super::{Reason, Slots};
use crate::Abilities;
use crate::checked::{Call, Operand};
use crate::site::Site;
use crate::term::Slot;

/// A kernel node in a chain.
const NODE: f64 = 950.0;
/// A node's share of the time to start many at once.
const PARALLEL_NODE: f64 = 300.0;
/// A conditional node, with the kernel that sets it.
const CONDITIONAL: f64 = 5000.0;
const GRID_BARRIER: f64 = 1250.0;
const BLOCK_BARRIER: f64 = 100.0;
/// How many passes a loop is taken to make.
const TRIPS: f64 = 20.0;
/// The data that is still in the cache when it is used again.
pub(super) const CACHE_BYTES: f64 = 24e6;
/// What one processor, and the whole GPU, move in a nanosecond.
const PROCESSOR_BYTES: f64 = 100.0;
const GPU_BYTES: f64 = 3000.0;
/// The PTX instructions that one processor runs in a nanosecond, counting each thread's.
const PROCESSOR_INSTRUCTIONS: f64 = 200.0;

/// The most threads that a processor runs at once.
pub(super) const PROCESSOR_THREADS: u64 = 2048;
/// The most that a pass may touch if every block is to repeat it.
const REPEATED_BYTES: f64 = 49_152.0;
/// The most bytes that an element is taken to read from a slice.
const SLICE_BYTES_PER_ELEMENT: u64 = 1024;

/// The most threads, and the most time, of a pass that one block should do alone.
const SMALL_THREADS: u64 = 4096;
const SMALL_TIME: f64 = 1500.0;

/// Kernels reach pinned memory themselves up to this many bytes, which saves a node.
pub(super) const LARGEST_DIRECT_TRANSFER: u64 = 1 << 20;

/// Limits on a pass, which keep it in registers, and on a kernel, which keep it quick to compile.
const PASS_CALLS: usize = 256;
const PASS_VIEWS: usize = 16;
const PASS_REDUCTIONS: usize = 8;
const PASS_INSTRUCTIONS: usize = 2000;
const KERNEL_INSTRUCTIONS: usize = 16_000;
/// The driver's time to compile a kernel is cubic in its reductions: 470 took 24 s.
const KERNEL_REDUCTIONS: usize = 96;
const KERNEL_TEAM_MEMORY: u64 = 16 << 10;
/// What a step adds to a kernel beyond its bodies.
const STEP_INSTRUCTIONS: usize = 30;
/// What a pass spends on finding, loading and storing each of its views.
const VIEW_INSTRUCTIONS: usize = 20;

/// How much of a kernel some steps take up.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    instructions: usize,
    reductions: usize,
    /// The block size that its `Block` teams need.
    threads: Option<u64>,
    /// The shared memory of its teams.
    memory: u64,
}

impl Size {
    pub const CONTROL: Self = Self { instructions: STEP_INSTRUCTIONS, reductions: 0, threads: None, memory: 0 };

    pub fn of(step: &Step) -> Self {
        let mut size = match step {
            Step::Pass(pass) => Self {
                instructions: STEP_INSTRUCTIONS
                    + instructions(&pass.calls)
                    + VIEW_INSTRUCTIONS * views(&pass.calls).len(),
                reductions: pass.reductions().count(),
                threads: pass.block_size(),
                memory: pass.team_memory() * pass.block_size().map_or(0, |threads| threads / pass.team()),
            },
            _ => Self::CONTROL,
        };
        for term in step.terms().into_iter().filter(|term| term.reads_memory()) {
            term.walk(&mut |part| {
                size.instructions += part.function().map_or(0, |it| crate::image::of_function(it).length)
            });
        }
        size
    }

    /// Both together, if one kernel can hold them. `other` is that of the statement at `site`.
    pub fn plus(self, other: Self, site: Site) -> Result<Self, Reason> {
        let (instructions, memory) = (self.instructions + other.instructions, self.memory + other.memory);
        let reductions = self.reductions + other.reductions;
        match self.threads.zip(other.threads) {
            Some((mine, theirs)) if mine != theirs => Err(Reason::Block(site)),
            _ if instructions > KERNEL_INSTRUCTIONS || reductions > KERNEL_REDUCTIONS => Err(Reason::Code(site)),
            _ if memory > KERNEL_TEAM_MEMORY => Err(Reason::Memory(site)),
            _ => Ok(Self { instructions, reductions, threads: self.threads.or(other.threads), memory }),
        }
    }
}

/// The length of the calls' bodies.
pub(super) fn instructions<'a>(calls: impl IntoIterator<Item = &'a Call>) -> usize {
    let length = |call| crate::image::of_call(call).map_or(1, |body| body.map_or(STEP_INSTRUCTIONS, |it| it.length));
    calls.into_iter().map(length).sum()
}

fn views(calls: &[Call]) -> IndexSet<(Slot, u64)> {
    calls
        .iter()
        .flat_map(|call| &call.operands)
        .filter_map(Operand::view)
        .map(|(view, _)| (view.slot, view.reach.start))
        .collect()
}

/// How much of a pass some calls take up.
pub(super) struct Load {
    calls: usize,
    instructions: usize,
    reductions: usize,
    views: IndexSet<(Slot, u64)>,
}

impl Load {
    pub fn of(calls: &[Call]) -> Self {
        let reductions = calls.iter().flat_map(|call| &call.operands).filter(|it| matches!(it, Operand::Reduce(_)));
        Self {
            calls: calls.len(),
            instructions: instructions(calls),
            reductions: reductions.count(),
            views: views(calls),
        }
    }

    pub fn add(&mut self, more: Self) {
        self.calls += more.calls;
        self.instructions += more.instructions;
        self.reductions += more.reductions;
        self.views.extend(more.views);
    }

    /// Whether the pass should take on `calls`, which it could, and whose load is `more`.
    pub fn has_room_for(&self, calls: &[Call], more: &Self, slots: &Slots) -> bool {
        // Unrelated calls that fill the GPU gain nothing from sharing a pass, and hold on to more memory at once.
        let pays = !self.views.is_disjoint(&more.views) || bytes(calls, slots) / GPU_BYTES < NODE;
        pays && self.calls + more.calls <= PASS_CALLS
            && self.views.union(&more.views).count() <= PASS_VIEWS.max(self.views.len())
            && self.reductions + more.reductions <= PASS_REDUCTIONS
            && self.instructions + more.instructions <= PASS_INSTRUCTIONS
    }
}

/// Whether calls without a team should join a pass that has one, in which they keep whole teams busy.
pub(super) fn worth_riding(pass: &Pass, more: &[Call], abilities: Abilities) -> bool {
    let riders = instructions(pass.calls.iter().chain(more).filter(|call| call.team() == 1));
    riders as f64 * pass.threads() as f64 / PROCESSOR_INSTRUCTIONS / f64::from(abilities.processors) <= NODE
}

/// Whether each block of `consumer` running `small` takes less time than a kernel for it would.
pub(super) fn worth_repeating(small: &Pass, consumer: &Pass, slots: &Slots, abilities: Abilities) -> bool {
    let processors = u64::from(abilities.processors);
    let blocks = match consumer.has_warp_rows() {
        true if small.extent().capacity == 1 || small.block_size().is_none() => 1,
        _ => consumer.threads().div_ceil(consumer.block_size().or(small.block_size()).unwrap_or(256) * processors),
    };
    small.extent().len.as_word().is_some_and(|len| len > 0)
        && blocks <= 4
        && bytes(&small.calls, slots) <= REPEATED_BYTES
        && alone(small, slots) * blocks as f64 <= 2.0 * NODE
}

/// The shared memory that each block of `program` can fill ahead of time, which leaves as much to the kernel before it.
pub(super) fn staging_room(program: &Program, abilities: Abilities) -> u64 {
    u64::from(abilities.shared_memory) / 2 / program.blocks.div_ceil(abilities.processors.into()).max(1)
}

/// Whether rolling `steps` saves enough code to pay for looking their arguments up.
pub(super) fn worth_a_table(steps: &[Step]) -> bool {
    steps.iter().map(|step| Size::of(step).instructions).sum::<usize>() > PASS_INSTRUCTIONS
}

pub(super) fn outgrows_cache(pass: &Pass, slots: &Slots) -> bool {
    bytes(&pass.calls, slots) > CACHE_BYTES
}

/// The bytes that calls of one extent move.
fn bytes(calls: &[Call], slots: &Slots) -> f64 {
    bytes_of(calls, slots, |_| true)
}

fn bytes_of(calls: &[Call], slots: &Slots, counts: impl Fn(&Operand) -> bool) -> f64 {
    let moved = |(call, operand): (&Call, &Operand)| {
        let (view, writes) = operand.view().filter(|_| counts(operand))?;
        let (capacity, reach) = (call.extent.capacity, view.capacity() * slots.size(view.slot));
        let bytes = match operand {
            Operand::Element { .. } => capacity * slots.size(view.slot),
            Operand::Slice { .. } => reach.min((capacity * call.team()).saturating_mul(SLICE_BYTES_PER_ELEMENT)),
            Operand::Row { width, .. } if let Some(width) = width.as_word() => {
                reach.min(capacity.saturating_mul(width).saturating_mul(slots.size(view.slot)))
            }
            _ => reach,
        };
        Some((view.slot, view.reach.start, writes, bytes))
    };
    let operands = calls.iter().flat_map(|call| call.operands.iter().map(move |operand| (call, operand)));
    operands.filter_map(moved).collect::<IndexSet<_>>().iter().map(|moved| moved.3 as f64).sum()
}

/// The time that one processor would take for a pass.
fn alone(pass: &Pass, slots: &Slots) -> f64 {
    let arithmetic = instructions(&pass.calls) as f64 * pass.threads() as f64 / PROCESSOR_INSTRUCTIONS;
    arithmetic.max(bytes(&pass.calls, slots) / PROCESSOR_BYTES)
}

/// The time of a pass that is spread over `blocks`.
fn spread(pass: &Pass, blocks: u64, slots: &Slots, abilities: Abilities) -> f64 {
    let processors = blocks.min(abilities.processors.into()).min(pass.threads().div_ceil(32)).max(1);
    (alone(pass, slots) / processors as f64).max(bytes(&pass.calls, slots) / GPU_BYTES)
}

/// Whether one block does these steps faster than several, which would have to meet across the GPU.
pub(super) fn fits_one_block(steps: &[Step], slots: &Slots) -> bool {
    let mut fits = true;
    walk(steps, &mut |step| {
        if let Step::Pass(pass) = step {
            let few = pass.threads() <= pass.block_size().unwrap_or(SMALL_THREADS);
            fits &= few && (pass.threads() <= 32 || pass.extent().capacity <= 1 || alone(pass, slots) <= SMALL_TIME);
        }
    });
    fits
}

/// How many blocks it takes for each one's share of `pass` to be small.
pub(super) fn blocks_wanted(pass: &Pass, slots: &Slots) -> u64 {
    (4.0 * alone(pass, slots) / SMALL_TIME).ceil() as u64
}

pub(super) fn of_program(program: &Program, slots: &Slots, abilities: Abilities) -> f64 {
    fn of_steps(steps: &[Step], each: &impl Fn(&Step) -> f64) -> f64 {
        let of_step = |step: &Step| match step {
            Step::Branch { arms, .. } => {
                arms.iter().map(|arm| of_steps(arm, each)).sum::<f64>() / (arms.len() + 1) as f64
            }
            Step::Loop { body, passes, .. } => passes.map_or(TRIPS, |passes| passes as f64) * of_steps(body, each),
            _ => each(step),
        };
        steps.iter().map(of_step).sum()
    }

    NODE + of_steps(&program.steps, &|step| match step {
        Step::Pass(pass) => spread(pass, program.blocks, slots, abilities),
        Step::Sync(_) if program.blocks == 1 => BLOCK_BARRIER,
        Step::Sync(_) => GRID_BARRIER,
        _ => 0.0,
    })
}

/// The time of `stages`, whose numbers start at `first`, as separate nodes.
pub(super) fn of_nodes(stages: &[Stage], first: usize, slots: &Slots, abilities: Abilities) -> f64 {
    let (mut ends, mut busy) = (Vec::<f64>::new(), 0.0);
    for stage in stages {
        let inner = |stages: &[Stage]| of_nodes(stages, 0, slots, abilities);
        let mut hidden = 0.0;
        let (latency, work) = match &stage.body {
            Body::Step(Step::Pass(pass)) => {
                let meeting = if pass.reductions().next().is_some() { GRID_BARRIER } else { 0.0 };
                if abilities.has_programmatic_edges() {
                    // Rows arrive while the kernel before is still running.
                    hidden =
                        bytes_of(&pass.calls, slots, |it| matches!(it, Operand::Row { writes: false, .. })) / GPU_BYTES;
                }
                (NODE + meeting, spread(pass, u64::MAX, slots, abilities))
            }
            Body::Step(_) => (NODE, 0.0),
            Body::Branch { arms, .. } => {
                (CONDITIONAL, arms.iter().map(|arm| inner(arm)).sum::<f64>() / (arms.len() + 1) as f64)
            }
            Body::Loop { body, .. } => (CONDITIONAL, TRIPS * (CONDITIONAL + inner(body))),
            Body::Task(_) => (0.0, 0.0),
        };
        let start =
            stage.after.iter().filter_map(|earlier| ends.get(earlier.checked_sub(first)?)).copied().fold(0.0, f64::max);
        ends.push(start + latency + work - hidden);
        busy += work + PARALLEL_NODE;
    }
    ends.into_iter().fold(busy, f64::max)
}

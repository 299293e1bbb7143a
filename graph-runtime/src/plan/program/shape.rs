//! Choosing a kernel's blocks and threads, and how each pass is spread over them.

use std::collections::HashMap;

use super::{LANES, Pass, Program, Scope, Step, Tiling, WARP, accesses, any, passes, tally, walk_mut};
use crate::checked::{Call, Operand};
use crate::plan::{Home, Slots, cost};
use crate::{Abilities, image};

const MOST_THREADS: u64 = 1024;
/// The most blocks that exchange partial results.
const MOST_MEETING_BLOCKS: u64 = 256;
/// The most bytes in one access.
const VECTOR_BYTES: u64 = 16;
/// The most instructions that a pass may have after its bodies are pasted for each element that a thread holds.
const UNROLLED_INSTRUCTIONS: u64 = 1600;

/// What some passes need. Those of one capacity and team size share their width and groups, so that each element keeps
/// its thread.
#[derive(Clone, Copy)]
struct Class {
    threads: u64,
    /// Whether a reduction has to keep to the lanes.
    is_ordered: bool,
    /// Whether a call reads slices or rows, which it does best if neighbouring threads have neighbouring elements.
    gathers: bool,
    /// Whether a body has a loop or waits, so that the elements of a thread cannot overlap.
    is_serial: bool,
    /// How many elements a thread can take at a time before the code grows too large.
    unroll: u64,
    /// How many neighbouring elements make a full access.
    vector: u64,
}

/// Shapes the kernel of `steps`, whose blocks each run `repeated` first.
pub(super) fn choose(
    steps: Vec<Step>,
    repeated: Option<Pass>,
    one_block: bool,
    slots: &Slots,
    abilities: Abilities,
) -> Program {
    let mut program = Program::unfinished(steps);
    let tiled: Vec<_> = passes(&program.steps).into_iter().filter(|pass| pass.tiling.is_some()).collect();
    let own: Vec<_> = tiled.iter().map(|pass| Class::of(pass, slots)).collect();
    let mut classes = HashMap::<(u64, u64), Class>::new();
    for (pass, &own) in tiled.iter().zip(&own) {
        classes.entry((own.threads, pass.team())).and_modify(|class| *class = class.with(own)).or_insert(own);
    }
    let Some(largest) = classes.iter().max_by_key(|(key, _)| **key).map(|(_, class)| *class) else { return program };

    let meets = any(&program.steps, is_barrier)
        || accesses(&program.steps).iter().any(|access| slots.home(access.resource) == Home::Shared);
    let resident = meets && !ends_in_one_block(&program.steps);
    let streams = tiled.iter().all(|pass| pass.has_warp_rows());
    // One team can leave the rest of a larger block idle.
    let is_free = |pass: &&Pass| {
        let is_inline = |call| image::of_call(call).is_none_or(|body| body.is_ok_and(|it| !it.has_hidden_barrier()));
        pass.extent().capacity == 1 && pass.team() > WARP && pass.calls.iter().all(is_inline) && streams
    };
    let (free, bound): (Vec<_>, Vec<_>) = repeated.iter().partition(is_free);
    let team = tiled.iter().copied().chain(bound).find_map(Pass::block_size);
    let needs = Needs { passes: &tiled, largest, team, slots, processors: abilities.processors.into() };
    (program.blocks, program.threads) = match (meets, one_block) {
        (false, _) if team.is_none() && streams => needs.streaming(free.first().map_or(WARP, |pass| pass.team())),
        (false, _) => needs.apart(),
        (true, true) => (1, needs.in_one_block()),
        (true, false) => needs.meeting(resident),
    };
    debug_assert!(program.threads <= MOST_THREADS, "the CPU device would run what a GPU refuses");
    program.scope = match (program.blocks, resident) {
        (1, _) => Scope::Block,
        (_, true) => Scope::Grid,
        (_, false) => Scope::LastBlock,
    };

    let (present, mut own) = (program.blocks * program.threads, own.into_iter());
    walk_mut(&mut program.steps, &mut |step| {
        if let Step::Pass(pass) = step
            && pass.tiling.is_some()
        {
            pass.tiling = own.next().map(|own| classes[&(pass.threads(), pass.team())].tiling(own, present));
        }
    });
    if program.scope == Scope::Grid && program.blocks.is_power_of_two() {
        spread(&mut program);
    }
    if let Some(mut pass) = repeated {
        let class = Class::of(&pass, slots);
        pass.tiling = Some(Tiling { is_in_every_block: true, ..class.tiling(class, program.threads) });
        // Scalars load while it runs.
        let loads = program.steps.iter().take_while(|step| matches!(step, Step::Assign(_))).count();
        program.steps.insert(loads, Step::Pass(pass));
    }
    program
}

/// Gives small passes of different lengths different blocks, so that those between two barriers run side by side.
///
/// This only exchanges the two sides of some of a reduction's combinations, which commute.
fn spread(program: &mut Program) {
    let (blocks, threads) = (program.blocks, program.threads);
    let (mut firsts, mut taken) = (HashMap::new(), 0_u64);
    walk_mut(&mut program.steps, &mut |step| {
        let Step::Pass(pass) = step else { return };
        let (len, is_plain) = (pass.threads(), pass.team() == 1);
        let needed = len.div_ceil(threads).next_power_of_two();
        if let Some(tiling) = pass.tiling.as_mut().filter(|_| is_plain && needed < blocks) {
            tiling.first_block = *firsts.entry(len).or_insert_with(|| {
                taken = taken.next_multiple_of(needed) + needed;
                (taken - needed) % blocks
            });
        }
    });
}

/// What decides a kernel's numbers of blocks and threads.
#[derive(Clone, Copy)]
struct Needs<'a> {
    passes: &'a [&'a Pass],
    largest: Class,
    /// The size of block that a team needs.
    team: Option<u64>,
    slots: &'a Slots,
    processors: u64,
}

impl Needs<'_> {
    fn threads(&self) -> u64 {
        self.largest.threads.max(1)
    }

    /// For warps that take rows: one wave, so that the kernel can overlap its neighbours, and as few blocks as use every
    /// processor, since each fetches the same vector. A block has `least` threads or more.
    fn streaming(&self, least: u64) -> (u64, u64) {
        let (need, processors) = (self.threads(), self.processors);
        let each = need.div_ceil(processors * MOST_THREADS);
        if each * MOST_THREADS > cost::PROCESSOR_THREADS {
            return (processors, MOST_THREADS);
        }
        let threads = need.div_ceil(processors * each).next_multiple_of(256).max(least);
        (need.div_ceil(threads), threads)
    }

    /// For other blocks that never meet.
    fn apart(&self) -> (u64, u64) {
        let (Self { passes, largest, team, slots, processors }, need) = (*self, self.threads());
        if team.is_none() && passes.iter().any(|pass| !tally::views(pass, 2 * processors, slots).is_empty()) {
            return (need.div_ceil(MOST_THREADS).min(2 * processors), MOST_THREADS);
        }
        let most = match need {
            ..=4096 => 128,
            // Neighbours that share a block share its cache.
            _ if largest.gathers && !largest.is_serial && need >= processors * 4 * MOST_THREADS => MOST_THREADS,
            _ => 256,
        };
        let threads = team.unwrap_or(need.next_power_of_two().clamp(WARP, most));
        let each = if need > processors * 1024 { largest.at_a_time() } else { 1 };
        let is_fixed = passes.iter().all(|pass| pass.extent().len.as_word().is_some());
        (need.div_ceil(threads * each).min(if is_fixed { 1 << 24 } else { 16 * processors }), threads)
    }

    fn in_one_block(&self) -> u64 {
        let need = self.threads().next_power_of_two();
        let most = match (self.largest.gathers, self.largest.is_serial) {
            (_, true) => MOST_THREADS,
            (true, false) => 512,
            (false, false) => (need / 4).clamp(256, MOST_THREADS),
        };
        self.team.unwrap_or(need.clamp(WARP, most))
    }

    /// For blocks that exchange results: again and again if they are `resident`, and otherwise once.
    fn meeting(&self, resident: bool) -> (u64, u64) {
        let (Self { passes, largest, team, slots, processors }, need) = (*self, self.threads());
        let (most, usual) = match resident {
            true => ((1 << processors.ilog2()).min(MOST_MEETING_BLOCKS), if largest.is_ordered { 512 } else { 256 }),
            false => (MOST_MEETING_BLOCKS, 256 * largest.at_a_time()),
        };
        let (lanes, busy) =
            (need.min(LANES), passes.iter().map(|pass| cost::blocks_wanted(pass, slots)).fold(1, u64::max));
        let wanted = lanes.div_ceil(usual).max(busy.min(lanes.div_ceil(2 * WARP))).min(most);
        let each = if resident || largest.gathers { 1 } else { largest.vector.min(largest.unroll).min(4) };
        let share = if largest.is_ordered { lanes } else { need }.div_ceil(wanted * each).next_power_of_two();
        let threads = team.unwrap_or(share.clamp(wanted.next_power_of_two().max(WARP), MOST_THREADS));
        let blocks = lanes.div_ceil(threads).min(wanted).next_power_of_two().max(if need > LANES { most } else { 1 });
        // One thread reads each block's result.
        (blocks.min(threads), threads)
    }
}

impl Class {
    fn of(pass: &Pass, slots: &Slots) -> Self {
        let elements = pass.operands().filter(|it| matches!(it, Operand::Element { .. })).filter_map(Operand::view);
        let sizes: HashMap<_, _> =
            elements.map(|(view, _)| ((view.slot, view.reach.start), slots.size(view.slot))).collect();
        let by_code = UNROLLED_INSTRUCTIONS / cost::instructions(&pass.calls).max(1) as u64;
        let by_registers = 128 / sizes.values().sum::<u64>().max(1);
        let is_serial = |call: &Call| image::of_call(call).is_some_and(|body| !body.is_ok_and(|it| it.is_harmless));
        Self {
            threads: pass.threads(),
            is_ordered: pass.is_ordered(),
            gathers: pass.operands().any(|operand| matches!(operand, Operand::Slice { .. } | Operand::Row { .. })),
            is_serial: pass.team() > 1 || pass.calls.iter().any(is_serial),
            unroll: if pass.team() > 1 { 1 } else { 1 << by_code.min(by_registers).clamp(1, 8).ilog2() },
            vector: (VECTOR_BYTES / sizes.into_values().max().unwrap_or(VECTOR_BYTES).next_power_of_two()).max(1),
        }
    }

    fn with(self, other: Self) -> Self {
        Self {
            is_ordered: self.is_ordered || other.is_ordered,
            gathers: self.gathers || other.gathers,
            is_serial: self.is_serial || other.is_serial,
            unroll: self.unroll.min(other.unroll),
            vector: self.vector.max(other.vector),
            ..self
        }
    }

    /// How many elements a thread should have in flight when there are plenty.
    fn at_a_time(self) -> u64 {
        match (self.gathers, self.is_serial) {
            (true, true) => 1,
            (true, false) => self.unroll.min(4),
            (false, _) => self.unroll.min(self.vector),
        }
    }

    /// Spreads `pass`, which is of this class, over the `present` threads.
    fn tiling(self, pass: Self, present: u64) -> Tiling {
        let lanes = if self.is_ordered { self.threads.min(LANES) } else { self.threads };
        let each = lanes.div_ceil(present).max(1).next_power_of_two();
        let widest = match (self.is_ordered, self.gathers) {
            // A thread's lanes all at once, so that its elements can stay in registers.
            (true, gathers) if !gathers || self.threads <= LANES => 4,
            (_, true) => 1,
            (_, false) => self.vector,
        };
        let width = each.min(self.unroll).min(widest);
        let groups = if self.is_ordered { each / width } else { 1 };
        let rounds = self.threads.div_ceil(present * width * groups).max(1);
        let depth = match self.is_ordered {
            _ if rounds * width <= self.unroll => rounds,
            true if pass.is_serial => 1,
            true => rounds.min(pass.unroll / width).min(4),
            false => self.unroll / width,
        };
        Tiling { width, groups, depth, is_packed: !self.is_ordered, ..Tiling::PLAIN }
    }
}

/// Whether the first barrier is outside all control flow, and only scalar work follows it.
fn ends_in_one_block(steps: &[Step]) -> bool {
    let Some(at) = steps.iter().position(is_barrier) else { return false };
    !any(&steps[..at], is_barrier) && passes(&steps[at..]).iter().all(|pass| pass.tiling.is_none())
}

fn is_barrier(step: &Step) -> bool {
    matches!(step, Step::Sync(_))
}

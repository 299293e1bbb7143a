//! Choosing a kernel's blocks and threads, and how each pass is spread over them.

use std::collections::HashMap;

use super::{LANES, Pass, Program, Scope, Step, Tiling, passes, walk, walk_mut};
use crate::Abilities;
use crate::checked::Operand;
use crate::plan::{Slots, cost};

const WARP: u64 = 32;
const MOST_THREADS: u64 = 1024;
/// The most blocks that exchange partial results.
const MOST_MEETING_BLOCKS: u64 = 256;
/// The most bytes in one access.
const VECTOR_BYTES: u64 = 16;
/// The most instructions that a pass may have after its bodies are pasted for each element that a thread holds.
const UNROLLED_INSTRUCTIONS: u64 = 1600;

pub(crate) fn knob(name: &str, default: u64) -> u64 {
    std::env::var(name).ok().and_then(|it| it.parse().ok()).unwrap_or(default)
}

/// What the passes of one capacity and team size need. They share a tiling, so that each element keeps its thread.
#[derive(Clone, Copy)]
struct Class {
    threads: u64,
    reduces: bool,
    /// How many elements a thread can take at a time before the code grows too large.
    unroll: u64,
    /// How many neighbouring elements make a full access.
    vector: u64,
}

pub(super) fn choose(steps: Vec<Step>, one_block: bool, slots: &Slots, abilities: Abilities) -> Program {
    let mut classes = HashMap::<(u64, u64), Class>::new();
    let (mut team, mut busy_blocks) = (None, 1);
    for pass in passes(&steps).into_iter().filter(|pass| pass.tiling.is_some()) {
        let own = class(pass, slots);
        let class = classes.entry((own.threads, pass.team())).or_insert(own);
        class.reduces |= own.reduces;
        class.unroll = class.unroll.min(own.unroll);
        class.vector = class.vector.max(own.vector);
        team = team.or(pass.block_size());
        busy_blocks = busy_blocks.max(cost::blocks_wanted(pass, slots));
    }
    let mut program = Program::unfinished(steps);
    let Some(largest) = classes.iter().max_by_key(|(key, _)| **key).map(|(_, class)| *class) else { return program };

    let mut meets = false;
    walk(&program.steps, &mut |step| meets |= matches!(step, Step::Sync(_)));
    let resident = meets && !ends_in_one_block(&program.steps);
    let processors = u64::from(abilities.processors);
    let need = largest.threads.max(1);
    let widest = largest.vector.min(largest.unroll);
    (program.blocks, program.threads) = if one_block {
        (1, team.unwrap_or(need.next_power_of_two().clamp(WARP, knob("K_BLOCK", MOST_THREADS))))
    } else if meets {
        let most = if resident { 1 << processors.ilog2() } else { MOST_MEETING_BLOCKS }.min(MOST_MEETING_BLOCKS);
        let need = need.min(LANES);
        let usual = if resident { knob("K_GRID", 512) } else { 256 };
        let wanted = need.div_ceil(usual).max(busy_blocks.min(need.div_ceil(2 * WARP))).min(most);
        let share = need.div_ceil(wanted).next_power_of_two();
        let threads = team.unwrap_or(share.clamp(wanted.next_power_of_two().max(WARP), knob("K_MOST", MOST_THREADS)));
        // One thread reads each block's result.
        (need.div_ceil(threads).next_power_of_two().min(most).min(threads), threads)
    } else {
        let threads = team.unwrap_or(256);
        let width = if need > processors * 1024 { widest } else { 1 };
        let fixed = passes(&program.steps).iter().all(|pass| pass.extent().len.as_word().is_some());
        (need.div_ceil(threads * width).min(if fixed { 1 << 24 } else { 16 * processors }), threads)
    };
    program.scope = match (program.blocks, resident) {
        (1, _) => Scope::Block,
        (_, true) => Scope::Grid,
        (_, false) => Scope::LastBlock,
    };

    let present = program.blocks * program.threads;
    walk_mut(&mut program.steps, &mut |step| {
        if let Step::Pass(pass) = step
            && pass.tiling.is_some()
        {
            pass.tiling = Some(tiling(classes[&(pass.threads(), pass.team())], present, meets));
        }
    });
    program
}

fn class(pass: &Pass, slots: &Slots) -> Class {
    let elements =
        pass.operands().filter(|operand| matches!(operand, Operand::Element { .. })).filter_map(Operand::view);
    let sizes: HashMap<_, _> = elements.map(|(view, _)| (view.slot, slots.size(view.slot))).collect();
    let by_code = UNROLLED_INSTRUCTIONS / cost::instructions(&pass.calls).max(1) as u64;
    let by_registers = 128 / sizes.values().sum::<u64>().max(1);
    let unroll = if pass.team() > 1 { 1 } else { 1 << by_code.min(by_registers).clamp(1, 8).ilog2() };
    let vector = (VECTOR_BYTES / sizes.into_values().max().unwrap_or(VECTOR_BYTES).next_power_of_two()).max(1);
    Class { threads: pass.threads(), reduces: pass.reductions().next().is_some(), unroll, vector }
}

/// Spreads a class over the `present` threads.
fn tiling(class: Class, present: u64, meets: bool) -> Tiling {
    // With a barrier, blocks are few, and one round covers the lanes.
    let lanes = if meets { class.threads.min(LANES) } else { class.threads };
    let each = lanes.div_ceil(present).max(1).next_power_of_two();
    let width = each.min(class.unroll).min(if meets { 4 } else { class.vector });
    let groups = if class.reduces { each / width } else { 1 };
    let rounds = class.threads.div_ceil(present * width * groups).max(1);
    let depth = if meets { rounds.next_power_of_two().min(class.unroll / width).min(knob("K_DEPTH", 4)) } else { 1 };
    Tiling { width, groups, depth }
}

/// Whether the first barrier is outside all control flow, and only scalar work follows it.
fn ends_in_one_block(steps: &[Step]) -> bool {
    let Some(at) = steps.iter().position(|step| matches!(step, Step::Sync(_))) else { return false };
    let mut nested = false;
    walk(&steps[..at], &mut |step| nested |= matches!(step, Step::Sync(_)));
    !nested && passes(&steps[at..]).iter().all(|pass| pass.tiling.is_none())
}

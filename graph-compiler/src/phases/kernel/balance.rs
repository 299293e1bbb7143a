//! Balancing: the last part of shaping a cooperative kernel, which evens out what its blocks do between two barriers.
//!
//! ```text
//! 32 x 512 threads: pass over 4096; pass over 30    =>    256 elements for each of 16 blocks; 30 for another block
//! 128 x 512 threads: pass over 65536; pass over 30  =>    132 x 512 threads; block 128 has the 30
//! ```

use crate::abi::WARP;
use crate::hash::HashMap;
use crate::plan::{Program, Step, TiledPass, for_each_pass, has_loop, messages, passes, walk};
use crate::{Abilities, cost};

/// The number of its blocks is a power of two so far.
pub(super) fn blocks(program: &mut Program, abilities: Abilities) {
    let spare = spare_blocks(program, abilities);
    level(program);
    spread(program, spare);
    program.blocks += spare;
}

/// How many blocks `pass` takes of a kernel whose blocks have this many `threads`.
fn needed(pass: &TiledPass, threads: u64) -> u64 {
    pass.threads().div_ceil(pass.tiling.share.unwrap_or(threads)).next_power_of_two()
}

/// How many blocks to add, if an innermost loop has a small pass for them that would hold up a large one.
fn spare_blocks(program: &Program, abilities: Abilities) -> u64 {
    let most =
        u64::from(abilities.processors).min(cost::MOST_MEETING_BLOCKS).min(program.threads).min(2 * program.blocks);
    let Some(spare) = most.saturating_sub(program.blocks).checked_ilog2().map(|power| 1 << power) else { return 0 };
    let is_crowded = |steps: &[Step]| {
        let needs = || passes(steps).into_iter().filter(|it| it.is_tiled()).map(|it| needed(it, program.threads));
        needs().any(|it| it >= program.blocks) && needs().any(|it| it < program.blocks && it <= spare)
    };
    let gains = innermost_loops(program).iter().any(|body| body.split(Step::is_barrier).any(is_crowded));
    // The number of blocks decides which elements come in the same round.
    let is_one_round = |pass: &&TiledPass| pass.threads() <= program.stride(pass);
    let is_free = passes(&program.steps).iter().all(is_one_round) && messages(&program.steps).is_empty();
    if gains && is_free { spare } else { 0 }
}

/// Gives each block fewer elements of a pass that would leave others idle until the next barrier. A small pass takes no more
/// than half of the blocks, and leaves the rest to those beside it.
fn level(program: &mut Program) {
    let (blocks, threads) = (program.blocks, program.threads);
    for_each_pass(&mut program.steps, |pass| {
        let is_small = 2 * pass.threads() <= blocks * threads;
        let share = pass.threads().div_ceil(if is_small { blocks / 2 } else { blocks }).max(cost::LEAST_SHARE);
        let share = match pass.tiling.is_packed {
            true => share.next_multiple_of(WARP * pass.tiling.width),
            false => share.next_power_of_two(),
        };
        let is_plain = pass.is_tiled() && pass.team() == 1 && pass.tile().is_none();
        if is_plain && share < pass.tiling.lanes(threads).min(pass.threads()) {
            pass.tiling.share = Some(share);
        }
    });
}

/// Gives small passes of different lengths different blocks, so that those between two barriers run side by side. Those that
/// fit go to the `spare` blocks, which follow the others.
///
/// This only exchanges the two sides of some of a reduction's combinations, which commute.
fn spread(program: &mut Program, spare: u64) {
    let (blocks, threads) = (program.blocks, program.threads);
    let (mut firsts, mut taken) = (HashMap::default(), [0_u64; 2]);
    let key = |pass: &TiledPass| pass.is_tiled().then(|| (pass.threads(), needed(pass, threads)));
    // The passes that run most often choose first.
    let all = innermost_loops(program).into_iter().chain([&program.steps[..]]).flat_map(passes);
    for key @ (_, needed) in all.filter_map(key).filter(|it| it.1 < blocks) {
        let (first, len, taken) =
            if needed <= spare { (blocks, spare, &mut taken[1]) } else { (0, blocks, &mut taken[0]) };
        firsts.entry(key).or_insert_with(|| {
            *taken = taken.next_multiple_of(needed) + needed;
            first + (*taken - needed) % len
        });
    }
    for_each_pass(&mut program.steps, |pass| {
        pass.tiling.first_block = key(pass).and_then(|key| firsts.get(&key)).map_or(0, |&first| first);
    });
}

/// Their bodies.
fn innermost_loops(program: &Program) -> Vec<&[Step]> {
    let mut bodies = Vec::new();
    walk(&program.steps, &mut |step| match step {
        Step::Loop { body, .. } if !has_loop(body) => bodies.push(&body[..]),
        _ => {}
    });
    bodies
}

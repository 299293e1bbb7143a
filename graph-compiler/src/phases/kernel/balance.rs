//! Balancing: the last part of shaping a cooperative kernel, which evens out what its blocks do between two barriers.
//!
//! ```text
//! 32 x 512 threads: pass over 4096; pass over 30    =>    256 elements for each of 16 blocks; 30 for another block
//! ```

use crate::abi::WARP;
use crate::cost;
use crate::hash::HashMap;
use crate::plan::{Program, for_each_pass};

/// The number of its blocks is a power of two.
pub(super) fn blocks(program: &mut Program) {
    level(program);
    spread(program);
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

/// Gives small passes of different lengths different blocks, so that those between two barriers run side by side.
///
/// This only exchanges the two sides of some of a reduction's combinations, which commute.
fn spread(program: &mut Program) {
    let (blocks, threads) = (program.blocks, program.threads);
    let (mut firsts, mut taken) = (HashMap::default(), 0_u64);
    for_each_pass(&mut program.steps, |pass| {
        let needed = pass.threads().div_ceil(pass.tiling.share.unwrap_or(threads)).next_power_of_two();
        if pass.is_tiled() && needed < blocks {
            pass.tiling.first_block = *firsts.entry((pass.threads(), needed)).or_insert_with(|| {
                taken = taken.next_multiple_of(needed) + needed;
                (taken - needed) % blocks
            });
        }
    });
}

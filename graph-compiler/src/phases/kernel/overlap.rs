//! Overlapping the loads that a thread would otherwise wait for one by one, since a check of bounds lies between them.
//!
//! ```text
//! pass [add_parts(32, parts, total)]            =>    the same, with the loop of add_parts in batches
//! pass [sparse(cols, x, y)], 4 rounds a thread  =>    the same, with the columns loaded a round ahead
//! ```
//!
//! Both take registers. So a loop whose count is data stays as it is: most are short, as the rows of a sparse matrix are, and
//! a batch that never fills costs them a quarter of their time. And a pass with tallies, whose blocks are too large to have
//! registers to spare, loads nothing ahead.

use crate::cost::{AHEAD_BYTES, fills_batches};
use crate::kernel::Early;
use crate::plan::{Program, Slots, TiledPass, for_each_pass};

pub(super) fn loads(program: &mut Program, slots: &Slots) {
    for_each_pass(&mut program.steps, |pass| {
        pass.batched = (0..pass.calls.len()).filter(|&at| fills_batches(&pass.calls[at], slots)).collect();
        pass.ahead = ahead(pass);
    });
}

/// What the first call may use to load for an element before the thread's earlier ones have run, if that is worth doing.
fn ahead(pass: &TiledPass) -> Option<Early> {
    let (call, tiling) = (&pass.calls[0], pass.tiling);
    let takes_turns = pass.is_tiled() && pass.team() == 1 && pass.routes.is_none() && tiling.width * tiling.depth > 1;
    if !takes_turns || !pass.tallies.is_empty() || call.has_colour() {
        return None;
    }
    let is_written = |slot| pass.data().any(|it| it.writes && it.view.slot == slot);
    let mut early = Early { unknown: 0, unsettled: 0, most: AHEAD_BYTES / tiling.width };
    for (parameter, operand) in call.operands.iter().enumerate() {
        let bit = 1_u64.checked_shl(parameter as u32)?;
        match operand.reference() {
            Some(it) if it.footprint.is_reduction() => early.unknown |= bit,
            Some(it) if it.footprint.is_by_address() && is_written(it.view.slot) => early.unsettled |= bit,
            _ => {}
        }
    }
    call.body().filter(|body| !body.has_loop && body.early_bytes(early) > 0).map(|_| early)
}

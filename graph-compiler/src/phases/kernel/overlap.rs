//! Overlapping the loads that a thread would otherwise wait for one by one, since a check of bounds lies between them.
//!
//! ```text
//! pass [add_parts(32, parts, total)]            =>    the same, with the loop of add_parts in batches
//! pass [sparse(cols, x, y)], 4 rounds a thread  =>    the same, with the columns loaded a round ahead
//! loop { pass [sparse(cols, x, y)] }            =>    the same, with the columns loaded once
//! ```
//!
//! All take registers. So a loop whose count is data stays as it is: most are short, as the rows of a sparse matrix are, and
//! a batch that never fills costs them a quarter of their time. And a pass with tallies, whose blocks are too large to have
//! registers to spare, loads nothing ahead.
//!
//! Only a cooperative kernel keeps loads. Its barriers empty each processor's cache, which serves the others as fast.

use ptx_ir::rewrite::Choice;

use crate::cost::{self, AHEAD_BYTES, LEAST_KEPT_BYTES, fills_batches};
use crate::graph::{Call, Operand};
use crate::hash::HashSet;
use crate::kernel::Early;
use crate::plan::{Home, Program, Scope, Slots, Step, TiledPass, accesses, for_each_pass, has_loop, renamed, walk};
use crate::term::Slot;

pub(super) fn loads(program: &mut Program, slots: &Slots) {
    let mut steps = std::mem::take(&mut program.steps);
    for_each_pass(&mut steps, |pass| {
        pass.batched = (0..pass.calls.len()).filter(|&at| fills_batches(&pass.calls[at], slots)).collect();
        pass.reloading = (0..pass.calls.len()).filter(|&at| cost::loads_again(&pass.calls[..=at], slots)).collect();
        pass.ahead = ahead(pass);
    });
    if program.scope == Scope::Grid {
        keep(&mut steps, program, slots, None);
    }
    program.steps = steps;
}

fn can_preload(pass: &TiledPass, call: &Call) -> bool {
    pass.is_tiled() && pass.routes.is_none() && pass.tallies.is_empty() && !call.has_colour()
}

fn bytes(call: &Call, early: Early) -> u64 {
    call.body().map_or(0, |body| body.early_bytes(early))
}

/// What the first call may use to load for an element before the thread's earlier ones have run, if that is worth doing.
fn ahead(pass: &TiledPass) -> Option<Early> {
    let (call, tiling) = (&pass.calls[0], pass.tiling);
    let takes_turns = pass.team() == 1 && tiling.width * tiling.depth > 1;
    if !takes_turns || !can_preload(pass, call) || call.body().is_none_or(|body| body.has_loop) {
        return None;
    }
    let is_written = |slot| pass.data().any(|it| it.writes && it.view.slot == slot);
    let early = call.early_with(|_| true, |it| !is_written(it.view.slot), Choice::Largest(AHEAD_BYTES / tiling.width));
    early.filter(|&early| bytes(call, early) > 0)
}

/// The slots that have other values, or are somewhere else, after `steps`.
fn changed_by(steps: &[Step]) -> HashSet<Slot> {
    let written = accesses(steps).into_iter().filter(|it| it.writes).map(|it| it.resource);
    let mut changed = HashSet::from_iter(written.chain(renamed(steps)));
    walk(steps, &mut |step| {
        if let Step::Pick { columns, .. } = step {
            changed.extend(columns.iter().map(|it| it.0));
        }
    });
    changed
}

/// Has the calls in loops keep what is the same in every iteration. `changed` is what the outermost loop changes.
fn keep(steps: &mut [Step], program: &mut Program, slots: &Slots, changed: Option<&HashSet<Slot>>) {
    for step in steps.iter_mut() {
        let own =
            (changed.is_none() && matches!(step, Step::Loop { .. })).then(|| changed_by(std::slice::from_ref(step)));
        step.blocks_mut().iter_mut().for_each(|block| keep(block, program, slots, changed.or(own.as_ref())));
    }
    // The registers are better spent on the loop inside.
    if has_loop(steps) {
        return;
    }
    for step in steps {
        let Some((pass, changed)) = step.pass_mut().filter(|pass| program.takes_at_once(pass)).zip(changed) else {
            continue;
        };
        let elements = pass.tiling.width * pass.tiling.depth;
        let is_known = |it: &Operand| {
            !it.terms().any(|term| term.reads_any(|slot| changed.contains(slot)))
                && it.reference().is_none_or(|it| !it.footprint.is_by_value() || !changed.contains(&it.view.slot))
        };
        let is_settled = |slot| !changed.contains(&slot) && slots.home(slot) != Home::Shared;
        for (at, call) in pass.pass.calls.iter().enumerate() {
            if !can_preload(pass, call) || call.is_on_grid() || pass.batched.contains(&at) {
                continue;
            }
            let room = cost::holding_room(program).saturating_sub(program.held_registers);
            let early = call.early_with(is_known, |it| is_settled(it.view.slot), Choice::Many(4 * room / elements));
            let Some((early, kept)) = early.map(|early| (early, bytes(call, early))) else { continue };
            let ahead = pass.ahead.filter(|_| at == 0).map_or(0, |ahead| bytes(call, ahead));
            if kept >= ahead.max(LEAST_KEPT_BYTES) {
                program.held_registers += kept.div_ceil(4) * elements;
                pass.kept.push((at, early));
                pass.ahead.take_if(|_| at == 0);
            }
        }
    }
}

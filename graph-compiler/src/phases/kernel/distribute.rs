//! Dealing out the buffers in a cluster's shared memory over its blocks, a chunk to each.
//!
//! ```text
//! pass over 4096 [xpby(z, p@shared)], 256 elements a block    =>    p: 256 values in each block
//! ```
//!
//! A barrier is light if it has to publish only what each block has written to its own shared memory. So a buffer is cut
//! where the pass that computes it passes from one block to the next.

use crate::abi::ALIGNMENT;
use crate::cost::SMALL_CHUNK_BYTES;
use crate::graph::Reference;
use crate::hash::IndexMap;
use crate::plan::{Home, Program, Scope, Slots, Step, TiledPass, accesses, passes, walk};
use crate::term::Slot;

pub(super) fn buffers(program: &mut Program, slots: &Slots) {
    if program.scope != Scope::Cluster {
        return;
    }
    let even = |slot| slots.info(slot).bytes().div_ceil(program.blocks).next_multiple_of(ALIGNMENT);
    let shared =
        accesses(&program.steps).into_iter().map(|it| it.resource).filter(|&it| slots.home(it) == Home::Shared);
    // The first block makes the assignments, and so has all of a small buffer.
    let whole = |slot| Some(slots.info(slot).bytes().next_multiple_of(ALIGNMENT)).filter(|&it| it <= SMALL_CHUNK_BYTES);
    let mut chunks: IndexMap<_, _> = shared.map(|slot| (slot, whole(slot).unwrap_or(even(slot)))).collect();
    let mut writers = passes(&program.steps);
    writers.sort_by_key(|pass| pass.calls.iter().any(|call| call.kernel().is_some()));
    for (pass, reference) in writers.into_iter().flat_map(|pass| pass.data().map(move |it| (pass, it))) {
        let slot = reference.view.slot;
        let suits = |bytes: &u64| {
            bytes.is_multiple_of(ALIGNMENT) && (even(slot)..=SMALL_CHUNK_BYTES.max(2 * even(slot))).contains(bytes)
        };
        if let Some(chunk) = chunks.get_mut(&slot).filter(|_| reference.writes) {
            *chunk = block_bytes(program, pass, reference, slots).filter(suits).unwrap_or(*chunk);
        }
    }
    walk(&program.steps, &mut |step| {
        if let Step::Rename(pair) = step
            && let Some(chunk) = pair.iter().filter_map(|slot| chunks.get(slot).copied()).max()
        {
            chunks.extend(pair.map(|slot| (slot, chunk)));
        }
    });
    program.chunks = chunks.into_iter().collect();
    let mut steps = std::mem::take(&mut program.steps);
    publish(&mut steps, false, &|step| writes_far(step, program, slots));
    program.steps = steps;
}

/// How many bytes of its buffer each block touches through a reference, if the first block's are the first, and so on.
fn block_bytes(program: &Program, pass: &TiledPass, reference: &Reference, slots: &Slots) -> Option<u64> {
    let Reference { view, footprint, .. } = reference;
    let each = pass.tiling.lanes(program.threads);
    let is_aligned = view.start.unchecked().as_word() == Some(0) && pass.threads() <= each * program.blocks;
    let stride = footprint.stride().filter(|_| is_aligned && footprint.is_exclusive() && pass.is_tiled())?;
    Some(each / pass.team() * stride * slots.size(view.slot))
}

/// Whether a thread may write another block's shared memory in the step itself.
fn writes_far(step: &Step, program: &Program, slots: &Slots) -> bool {
    let is_far = |slot: Slot, each: Option<u64>| {
        let own = |bytes: u64| bytes.min(slots.info(slot).bytes());
        program.chunk(slot).is_some_and(|chunk| Some(own(chunk)) != each.map(own))
    };
    match step {
        Step::Pass(pass) => {
            pass.data().any(|it| it.writes && is_far(it.view.slot, block_bytes(program, pass, it, slots)))
        }
        Step::Assign(assign) => is_far(assign.slot, Some(u64::MAX)),
        _ => false,
    }
}

/// Makes each barrier publish that follows such a write, or one that `is_pending`. Returns whether one is left pending.
fn publish(steps: &mut [Step], mut is_pending: bool, is_far: &impl Fn(&Step) -> bool) -> bool {
    for step in steps {
        is_pending |= is_far(step);
        match step {
            Step::Barrier(barrier) => barrier.publishes |= std::mem::take(&mut is_pending),
            Step::Loop { body, .. } => (0..2).for_each(|_| is_pending |= publish(body, is_pending, is_far)),
            _ => {
                let before = is_pending;
                step.blocks_mut().iter_mut().for_each(|arm| is_pending |= publish(arm, before, is_far));
            }
        }
    }
    is_pending
}

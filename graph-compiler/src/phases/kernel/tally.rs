//! Privatizing tallies: short slices of atomic integers that a pass only adds to or raises, such as a histogram's bins.
//!
//! ```text
//! pass [histogram(x, bins)]    =>    clear the block's counts; pass [histogram(x, counts)]; add them to bins
//! ```
//!
//! The whole GPU would queue up for their few cache lines, so each block counts by itself first.

use crate::cost::{COUNTS_PER_THREAD, ELEMENTS_PER_COUNT, TALLY_BYTES, TALLYING_SHARED_BYTES};
use crate::graph::{Call, Operand};
use crate::kernel::Update;
use crate::plan::{Part, Pass, Program, Slots, Tally, for_each_pass};

/// Gives each pass the tallies that its kernel has shared memory for, beyond what is in its layout already.
pub(super) fn choose(program: &mut Program, slots: &Slots) {
    let (blocks, threads, layout) = (program.blocks, program.threads, &mut program.shared);
    for_each_pass(&mut program.steps, |pass| {
        // Counts that take one round to hand on cost next to nothing, and the elements may well crowd into a few.
        let most = paying(pass, blocks).max(if pass.threads() > threads { COUNTS_PER_THREAD * threads } else { 0 });
        for (call, parameter, update, size, bytes) in candidates(pass, if blocks > 1 { most } else { 0 }, slots) {
            let counts = Part::Tally { number: pass.tallies.len(), size, bytes };
            if layout.offset(counts).is_some() || layout.bytes + bytes <= TALLYING_SHARED_BYTES {
                layout.add(counts);
                pass.tallies.push(Tally { call, parameter, counts, update });
            }
        }
    });
}

/// The most counts for which each of several `blocks` of `pass` has more to count than to hand on.
pub(super) fn paying(pass: &Pass, blocks: u64) -> u64 {
    pass.threads() / (ELEMENTS_PER_COUNT * blocks)
}

/// The tallies of `pass` that have at `most` this many counts: the position of each one's call and operand, its update, and
/// the bytes of one count and of all.
pub(super) fn candidates(pass: &Pass, most: u64, slots: &Slots) -> Vec<(usize, usize, Update, u64, u64)> {
    let tally = |at: usize, call: &Call, parameter: usize, operand: &Operand| {
        let view = &operand.reference().filter(|it| it.writes && it.footprint.is_shared())?.view;
        let (len, size) = (view.capacity(), slots.size(view.slot));
        let pays = (1..=TALLY_BYTES).contains(&(len * size)) && len <= most;
        Some((at, parameter, call.kernel().filter(|_| pays)?.body.only_update(parameter, size)?, size, len * size))
    };
    let calls = pass.calls.iter().enumerate().filter(|_| pass.team() == 1);
    calls
        .flat_map(|(at, call)| {
            call.operands.iter().enumerate().filter_map(move |(parameter, it)| tally(at, call, parameter, it))
        })
        .collect()
}

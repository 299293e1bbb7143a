//! Finding tallies: short slices of atomic integers that a pass only adds to, such as a histogram's bins.
//!
//! The whole GPU would queue up for their few cache lines, so each block counts by itself first.

use super::Pass;
use crate::checked::{Call, Operand, View, Work};
use crate::image;
use crate::plan::Slots;

const MOST_BYTES: u64 = 16 << 10;

/// The tallies of `pass` in which each of several `blocks` has more to count than to hand on.
pub(crate) fn views<'a>(pass: &'a Pass, blocks: u64, slots: &Slots) -> Vec<&'a View> {
    if blocks < 2 {
        return Vec::new();
    }
    let tally = |call: &'a Call, parameter: usize| {
        let (Work::Kernel(kernel), Operand::Slice { view, writes: true }) = (call.work, &call.operands[parameter])
        else {
            return None;
        };
        let (len, size) = (view.capacity(), slots.size(view.slot));
        let pays = pass.team() == 1 && (1..=MOST_BYTES).contains(&(len * size)) && 2 * len * blocks <= pass.threads();
        (pays && image::body(kernel, None).is_ok_and(|body| body.only_adds_to(parameter, size))).then_some(view)
    };
    pass.calls.iter().flat_map(|call| (0..call.operands.len()).filter_map(move |at| tally(call, at))).collect()
}

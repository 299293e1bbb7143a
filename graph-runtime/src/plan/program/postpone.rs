//! Moving a pass that nothing is waiting for into a later one that uses the same data, which saves loading it twice.

use super::{Step, accesses};
use crate::checked::Access;
use crate::plan::Slots;
use crate::plan::cost::Load;
use crate::plan::uses::Uses;

/// How many steps ahead a pass looks.
const REACH: usize = 8;

pub(super) fn passes(steps: &mut Vec<Step>, slots: &Slots) {
    steps.iter_mut().flat_map(Step::blocks_mut).for_each(|block| passes(block, slots));
    for at in (0..steps.len()).rev() {
        if let Some(later) = destination(&steps[at..], slots)
            && let (Step::Pass(pass), Step::Pass(target)) = (steps.remove(at), &mut steps[at + later - 1])
        {
            target.calls.splice(0..0, pass.calls);
        }
    }
}

/// The position of the pass that can take the first of `steps`.
fn destination(steps: &[Step], slots: &Slots) -> Option<usize> {
    let Step::Pass(pass) = &steps[0] else { return None };
    if pass.team() > 1 || pass.reductions().next().is_some() {
        return None;
    }
    let own = accesses(&steps[..1]);
    let clashes = |step: &Step| {
        accesses(std::slice::from_ref(step))
            .iter()
            .any(|theirs| own.iter().any(|mine: &Access| mine.conflicts_with(theirs)))
    };
    let (at, Step::Pass(target)) = steps.iter().enumerate().skip(1).take(REACH).find(|(_, step)| clashes(step))? else {
        return None;
    };
    let fits = target.extent() == pass.extent()
        && target.team() == 1
        && Load::of(&target.calls).has_room_for(&pass.calls, &Load::of(&pass.calls), slots);
    let uses = fits.then(|| Uses::of(&pass.calls))?;
    target.calls.iter().all(|later| uses.allows(later)).then_some(at)
}

//! Filling a temporary beside the kernel before it, which neither uses it nor could overlap the fill.
//!
//! ```text
//! A -> B -> fill(t) -> C    =>    A -> B -> C, A -> fill(t) -> C
//! ```
//!
//! Such a fill starts each iteration of a loop that counts into cells, and follows all of the last one.

use crate::graph::{Call, Work};
use crate::plan::{Home, PlanNode, Program, Slots, Step, Task, Touches};
use crate::{Abilities, cost};

pub(super) fn advance(block: &mut [PlanNode], slots: &Slots, abilities: Abilities) {
    for at in 0..block.len() {
        if let Task::Conditional { bodies, .. } = &mut block[at].task {
            bodies.iter_mut().for_each(|body| advance(body, slots, abilities));
        }
        let fill = block[at].kernel().filter(|it| only_fills(it, slots));
        let Some((fill, &before)) = fill.zip(block[at].after.iter().max()) else { continue };
        let (filled, used) = (fill.accesses(), block[before].slots());
        let is_long = block[before].kernel().is_some() && !cost::is_one_wave(&block[before], abilities);
        if is_long && filled.iter().all(|it| !used.contains(&it.resource)) {
            let earlier = block[before].after.clone();
            block[at].after.retain(|&it| it != before);
            block[at].after.extend(earlier);
            block[at + 1..].iter_mut().filter(|it| it.after.contains(&at)).for_each(|it| it.after.push(before));
        }
    }
}

/// Whether all that `program` does is to put values that are known before the launch into temporaries.
fn only_fills(program: &Program, slots: &Slots) -> bool {
    let fills = |call: &Call| call.work == Work::Copy && !call.terms().any(|it| it.can_fail());
    program.steps.iter().all(|step| Step::pass(step).is_some_and(|pass| pass.calls.iter().all(fills)))
        && program.accesses().iter().all(|it| it.writes && slots.home(it.resource) == Home::Nowhere)
}

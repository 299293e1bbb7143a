//! Letting each block of a pass repeat the small pass before it, such as a norm, which saves a kernel and its wait.
//!
//! Each block keeps the small pass's results in its shared memory, and one of them stores those at the end.

use super::program::{Fetch, Pass};
use super::{Slots, cost};
use crate::checked::{Call, Operand, View, Work};
use crate::{Abilities, image};

/// Whether the blocks of `consumer` can each run `small` first, and should.
pub(super) fn pays(small: &Pass, consumer: &Pass, slots: &Slots, abilities: Abilities) -> bool {
    let outputs = small.outputs();
    let mut in_terms = Vec::new();
    [small, consumer]
        .iter()
        .flat_map(|pass| &pass.calls)
        .flat_map(Call::terms)
        .for_each(|it| it.accesses(&mut in_terms));
    // All else that touches an output would find it in memory, where it is not yet.
    let is_apart = |operand: &Operand| {
        let Some(access) = operand.access() else { return true };
        outputs.iter().all(|output| output.slot != access.resource || operand.view().is_some_and(|it| it.0 == *output))
    };
    // Another block may have gone on to the consumer before this one starts.
    let mut inputs = Vec::new();
    small.calls.iter().for_each(|call| call.accesses(&mut inputs));
    let mut writes = consumer.operands().filter_map(Operand::access).filter(|access| access.writes);
    let has_one_owner = |output: &View| {
        small.team() > 1 && small.extent().capacity == 1 && matches!(slots.size(output.slot), 4 | 8 | 16)
    };
    let is_read = |output| consumer.operands().any(|it| matches!(it, Operand::Slice { view, .. } if view == output));

    abilities.has_async_copies()
        && outputs.iter().any(|&output| is_read(output))
        && outputs.iter().all(|output| Fetch::can_stage(output, slots))
        && outputs.iter().all(|output| !small.writes_as_row(output) || has_one_owner(output))
        && small.calls.iter().all(only_overwrites)
        && small.operands().chain(consumer.operands()).all(is_apart)
        && !in_terms.iter().any(|read| outputs.iter().any(|output| output.slot == read.resource))
        && !writes.any(|write| inputs.iter().any(|input| input.resource == write.resource))
        && consumer.reductions().next().is_none()
        && cost::worth_repeating(small, consumer, slots, abilities)
}

/// Whether `call` gives the same results however often it has run before.
fn only_overwrites(call: &Call) -> bool {
    let body = match call.work {
        Work::Kernel(kernel) => image::body(kernel, None).ok(),
        Work::Copy => return true,
        Work::Swap => None,
    };
    let Some(body) = body.filter(|body| !body.prints()) else { return false };
    call.operands.iter().enumerate().all(|(parameter, operand)| match operand {
        Operand::Element { writes: true, .. } => !body.reads(parameter),
        Operand::Row { writes: true, .. } => body.only_stores_to(parameter),
        Operand::Slice { writes: true, .. } | Operand::Reduce(_) => false,
        _ => true,
    })
}

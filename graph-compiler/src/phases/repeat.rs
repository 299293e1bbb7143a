//! Redundant computation: each block of a pass repeats the small pass before it, which saves a kernel and its wait.
//!
//! ```text
//! kernel [norm(x, h)]; kernel [matvec(w, h, y)]    =>    kernel [every block repeats norm(x, h); matvec(w, h, y)]
//! ```
//!
//! Each block keeps the small pass's results in its shared memory, and stores a share of them if any kernel may
//! load those.

use super::zeros::overwritten;
use crate::graph::{Call, Reference, Work};
use crate::hash::HashSet;
use crate::plan::{Fetch, Home, Method, Pass, Plan, Program, Slots, Step, Task, walk};
use crate::term::Slot;
use crate::{Abilities, cost};

/// Whether the blocks of `consumer` can each run `small` first, and should.
pub(super) fn pays(small: &Pass, consumer: &Pass, slots: &Slots, abilities: Abilities) -> bool {
    let (outputs, calls) = (small.outputs(), || small.calls.iter().chain(&consumer.calls));
    let is_output = |slot| outputs.iter().any(|output| output.slot == slot);
    let (mut in_terms, mut inputs) = (Vec::new(), Vec::new());
    calls().flat_map(Call::terms).for_each(|term| term.accesses(&mut in_terms));
    small.calls.iter().for_each(|call| call.accesses(&mut inputs));
    // All else that touches an output would find it in memory, where it is not yet.
    let finds_the_copy =
        |it: &Reference| outputs.iter().all(|&output| output.slot != it.view.slot || *output == it.view);
    // Another block may have gone on to the consumer before this one starts.
    let overwrites_input = |it: &Reference| it.writes && inputs.iter().any(|input| input.resource == it.view.slot);
    // The old values of an output are not in the block's copy, and another block may have replaced them in memory.
    let reads_old_output = |(at, call): (usize, &Call)| {
        let is_made = |slot| {
            let mut earlier = small.calls[..at].iter().flat_map(Call::data);
            earlier.any(|it| it.view.slot == slot && it.writes && it.footprint.is_by_value())
        };
        call.data().any(|it| !it.writes && is_output(it.view.slot) && !is_made(it.view.slot))
    };
    let has_one_team = small.team() > 1 && small.extent().capacity == 1;

    abilities.has_async_copies()
        && consumer.tile().is_none()
        && consumer.data().any(|it| it.footprint.is_shared() && outputs.contains(&&it.view))
        && outputs.iter().all(|output| Fetch::can_stage(output, slots))
        && outputs.iter().all(|output| !small.writes_by_address(output) || has_one_team)
        && small.calls.iter().all(only_overwrites)
        && !small.calls.iter().enumerate().any(reads_old_output)
        && calls().flat_map(Call::references).all(finds_the_copy)
        && !in_terms.iter().any(|read| is_output(read.resource))
        && !consumer.data().any(overwrites_input)
        && !consumer.reduces()
        && cost::worth_repeating(small, consumer, slots, abilities)
}

/// Whether `call` gives the same results however often it has run before.
fn only_overwrites(call: &Call) -> bool {
    let Work::Kernel(kernel) = call.work else { return call.work == Work::Copy };
    let mut written =
        call.operands.iter().enumerate().filter_map(|(at, it)| Some((at, it.reference().filter(|it| it.writes)?)));
    !kernel.body.prints()
        && written.all(|(parameter, Reference { footprint, .. })| {
            footprint.is_exclusive()
                && footprint.cells().is_none()
                && if footprint.is_by_value() { !call.reads(parameter) } else { kernel.body.only_stores_to(parameter) }
        })
}

/// Keeps a temporary out of memory if each kernel that reads it has just made all of it, in every block.
pub(super) fn keep_private(plan: &mut Plan) {
    let mut loaded = HashSet::default();
    plan.walk(|node| match &node.task {
        Task::Kernel(program) => loaded.extend(loaded_by(program, &plan.slots)),
        Task::Memset { .. } => {}
        task => loaded.extend(task.accesses().into_iter().map(|it| it.resource)),
    });
    plan.for_each_program(|program, slots| {
        let is_private = |slot| matches!(slots.home(slot), Home::Arena(_)) && !loaded.contains(&slot);
        let fetches =
            program.steps.iter_mut().flat_map(|step| if let Step::Fetch(all) = step { &mut all[..] } else { &mut [] });
        fetches
            .filter(|it| it.method == Method::Reserve && is_private(it.view.slot))
            .for_each(|it| it.method = Method::Private);
    });
}

/// The slots whose values in memory can matter to `program`.
fn loaded_by(program: &Program, slots: &Slots) -> Vec<Slot> {
    let (mut accesses, mut loaded) = (Vec::new(), Vec::new());
    walk(&program.steps, &mut |step| {
        step.accesses(&mut accesses);
        let calls = step.pass().map_or(&[][..], |pass| &pass.calls);
        for access in &accesses {
            let (slot, uses) = (access.resource, accesses.iter().filter(|it| it.resource == access.resource).count());
            let is_made =
                program.repeated_outputs().any(|it| it.slot == slot && program.fetching(it) == Some(Method::Reserve));
            if !is_made && calls.iter().map(|call| overwritten(call, slot, slots).len()).sum::<usize>() < uses {
                loaded.push(slot);
            }
        }
        accesses.clear();
    });
    loaded
}

//! Breaking a plan, so that tests can show that they would notice.

use super::kernel::{layout, reductions};
use crate::plan::{Plan, Step};
use crate::text::Snapshot;

impl Plan {
    /// Removes the barrier of this number, and lands its reductions at the next. Returns `false` if there are not that many.
    pub fn remove_barrier(&mut self, number: usize) -> bool {
        let (mut left, abilities) = (Some(number), self.options.abilities);
        self.for_each_program(|program, slots| {
            if left.is_some() && remove(&mut program.steps, &mut left) {
                reductions::assign(program, slots, abilities);
                program.shared = layout::of(program, slots);
            }
        });
        left.is_none()
    }

    /// What the verifier finds wrong.
    pub fn fault(&self) -> Option<String> {
        crate::verify::snapshot(Snapshot::Plan(self)).err()
    }
}

fn remove(steps: &mut Vec<Step>, left: &mut Option<usize>) -> bool {
    (0..steps.len()).any(|at| match &mut steps[at] {
        Step::Barrier(_) => {
            *left = left.and_then(|left| left.checked_sub(1));
            left.is_none().then(|| steps.remove(at)).is_some()
        }
        step => step.blocks_mut().iter_mut().any(|block| remove(block, left)),
    })
}

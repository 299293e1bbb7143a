//! Finding what each kernel may load past the cache's coherence, and whether any kernel has to look out for a failure.
//!
//! ```text
//! kernel [axpy(x, y)]    =>    the same, with x read-only
//! ```

use crate::hash::{HashSet, IndexSet};
use crate::plan::{Home, Plan, Step, Touches, any, bodies, renamed};

pub(super) fn mark_read_only(plan: &mut Plan) {
    let mut written_anywhere = HashSet::default();
    plan.walk(|node| {
        written_anywhere.extend(node.task.accesses().into_iter().filter(|it| it.writes).map(|it| it.resource))
    });
    plan.for_each_program(|program, slots| {
        let (accesses, renamed) = (program.accesses(), renamed(&program.steps));
        let written: HashSet<_> = accesses.iter().filter(|it| it.writes).map(|it| it.resource).collect();
        // A kernel that starts early overlaps earlier ones.
        let written = if program.starts_early { &written_anywhere } else { &written };
        let is_read_only = |slot: &_| {
            matches!(slots.home(*slot), Home::Bound | Home::Arena(_))
                && !written.contains(slot)
                && !renamed.contains(slot)
        };
        let read_only: IndexSet<_> = accesses.iter().map(|it| it.resource).filter(is_read_only).collect();
        program.read_only = read_only.into_iter().collect();
    });
}

pub(super) fn can_fail(plan: &Plan) -> bool {
    let can_fail = |step: &Step| {
        matches!(step, Step::Loop { iterations: None, .. } | Step::Decide { repeats: true, .. } | Step::Message(_))
            || step.pass().is_some_and(|pass| pass.has_mail())
            || step.sends()
            || step.has_checks()
    };
    let mut programs = plan.nodes().into_iter().filter_map(|node| node.kernel());
    programs.any(|program| any(&program.steps, can_fail) || bodies(&program.steps).iter().any(|body| body.can_panic))
}

//! Alternating the direction of passes over more data than the cache holds, so that each starts with what is still there.
//!
//! ```text
//! pass over x; pass over x; pass over x    =>    forwards; backwards; forwards
//! ```

use crate::cost;
use crate::plan::{Fetch, Plan, Step, any, for_each_pass};

pub(super) fn alternate(plan: &mut Plan) {
    let (mut went_forward, abilities) = (false, plan.options.abilities);
    plan.for_each_program(|program, slots| {
        // Mirroring changes an element's owner, which any other step could rely on.
        let is_alone = matches!(program.steps[..], [Step::Pass(_)]);
        // Rows that are evicted first are not there next time, and fetches are for the first elements.
        let evicts_rows = program.evicts_rows;
        let preloads = any(&program.steps, |step| step.fetches().iter().any(Fetch::is_preload));
        for_each_pass(&mut program.steps, |pass| {
            if pass.is_tiled()
                && !preloads
                && !(evicts_rows && pass.team() > 1 && pass.streams_rows())
                && cost::outgrows_cache(pass, slots, abilities)
            {
                let is_reversed = went_forward && !pass.is_ordered();
                (pass.tiling.is_reversed, pass.tiling.is_mirrored, went_forward) =
                    (is_reversed, is_reversed && is_alone, !is_reversed);
            }
        });
    });
}

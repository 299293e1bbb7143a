//! Turning round every other pass over more data than the cache holds, so that it starts with what is still there.

use super::program::{Step, walk_mut};
use super::{Node, Slots, Task, cost};

pub(super) fn alternate(root: &mut [Node], slots: &Slots) {
    let mut went_forward = false;
    let mut visit = |step: &mut Step| {
        let Step::Pass(pass) = step else { return };
        let (is_large, is_ordered) = (cost::outgrows_cache(pass, slots), pass.is_ordered());
        if let Some(tiling) = pass.tiling.as_mut().filter(|_| is_large) {
            tiling.is_reversed = went_forward && !is_ordered;
            went_forward = !tiling.is_reversed;
        }
    };
    for node in root {
        node.walk_mut(&mut |node| {
            if let Task::Kernel(program) = &mut node.task {
                walk_mut(&mut program.steps, &mut visit);
            }
        });
    }
}

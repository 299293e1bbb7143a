//! Breaking a plan, so that tests can show that they would notice.

use super::{Executable, Prepared, Runner};
use crate::Result;
use crate::plan::program::Step;
use crate::plan::{Node, Plan, Task};

impl Executable {
    /// Plans the graph again, less the barrier of this number. Returns `false` if there are not that many.
    #[doc(hidden)]
    pub fn remove_barrier(&mut self, mut number: usize) -> Result<bool> {
        assert!(!self.device.is_gpu() || self.device.is_simulated(), "such a plan has a data race on a real GPU");
        let mut plan = Plan::new(&self.graph.checked, self.schedule, self.device.abilities());
        let is_removed = from_nodes(&mut plan.root, &mut number);
        let prepared = Prepared::of(plan, &self.device)?;
        self.runner = Some(Runner::new(prepared, &self.bindings, &self.device, self.shared.as_ref())?);
        Ok(is_removed)
    }
}

fn from_nodes(nodes: &mut [Node], left: &mut usize) -> bool {
    nodes.iter_mut().any(|node| match &mut node.task {
        Task::Kernel(program) => from_steps(&mut program.steps, left),
        Task::Conditional { bodies, .. } => bodies.iter_mut().any(|body| from_nodes(body, left)),
        _ => false,
    })
}

fn from_steps(steps: &mut Vec<Step>, left: &mut usize) -> bool {
    (0..steps.len()).any(|at| match &mut steps[at] {
        Step::Sync(_) if *left == 0 => matches!(steps.remove(at), Step::Sync(_)),
        Step::Sync(_) => {
            *left -= 1;
            false
        }
        step => step.blocks_mut().iter_mut().any(|block| from_steps(block, left)),
    })
}

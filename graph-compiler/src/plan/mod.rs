//! The plan: what runs. It is plain data, from which the GPU's kernels are written and which the CPU device interprets.
//!
//! A [`Plan`] is a CUDA graph of [`PlanNode`]s. Each of its kernels is a [`Program`] of [`Step`]s, the chief of which is a
//! [`Pass`] over elements. On the way there, a graph is first a list of [`Stage`]s, and then nodes whose kernels are
//! [`Draft`]s.

mod compare;
mod ends;
mod messages;
mod node;
mod pass;
mod program;
mod reason;
mod shaped;
mod shared;
mod slots;
mod stage;
mod step;

pub(crate) use ends::Ends;
pub use messages::{messages, stand_ins};
pub use node::{Control, Draft, PlanNode, Task, Touches};
pub use pass::{Pass, Replication};
pub use program::{Misfit, Program};
pub use reason::{Reason, Refusal};
pub use shaped::{Barrier, Reduction, Scope, Tally, TiledPass, Tiling};
pub use shared::{Part, SharedLayout};
pub use slots::{Home, Slots};
pub use stage::{Stage, StageKind};
pub use step::{
    Condition, Decision, DraftBarrier, DraftStep, Entry, Fetch, Method, Moment, Stamp, Step, accesses, any, bodies,
    has_loop, passes, renamed, statements, walk,
};
pub(crate) use step::{expand, for_each_pass, rename_all, walk_mut};

use crate::{Abilities, Site};

/// What a plan is for.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub abilities: Abilities,
    /// Whether statements may share passes and kernels. If not, each is a node.
    pub fuses: bool,
    /// Whether stencils may also share tiles, which only a GPU runs.
    pub tiles: bool,
    /// Whether the host reads each condition and launches the nodes one by one.
    pub host_decides: bool,
}

pub struct Plan {
    pub options: Options,
    pub slots: Slots,
    pub root: Vec<PlanNode>,
    /// The number of conditions that [`Task::Conditional`]s read.
    pub conditions: usize,
    /// The bytes that the temporaries take.
    pub arena: u64,
    /// Whether a launch can fail or be cancelled, so that every kernel has to look out for that.
    pub can_fail: bool,
    /// The loops of stencils that have no tiles.
    pub untiled: Vec<(Site, Refusal)>,
}

impl Plan {
    /// Every node, by its number.
    pub fn nodes(&self) -> Vec<&PlanNode> {
        let mut nodes = Vec::new();
        self.walk(|node| nodes.push(node));
        nodes
    }

    /// Calls `visit` on every node, each before the nodes inside it.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&'a PlanNode)) {
        self.root.iter().for_each(|node| node.walk(&mut visit));
    }

    pub(crate) fn for_each_program(&mut self, mut visit: impl FnMut(&mut Program, &Slots)) {
        for node in &mut self.root {
            node.walk_mut(&mut |node| node.kernel_mut().into_iter().for_each(|program| visit(program, &self.slots)));
        }
    }

    pub(crate) fn number_nodes(&mut self) {
        let mut numbers = 0..;
        for node in &mut self.root {
            node.walk_mut(&mut |node| node.number = numbers.next().unwrap_or_default());
        }
    }
}

//! What runs: a checked graph, turned into the nodes and kernels of one schedule for one kind of GPU.
//!
//! A plan is plain data, and both devices run it. Every schedule goes through the same passes:
//!
//! | Pass | Makes |
//! |---|---|
//! | [`swaps`], [`memory_nodes`] | the checked graph without needless swaps, or with CUDA's own `alloc` and `free` |
//! | [`extents`] | calls whose capacity is the most that their lengths can be |
//! | [`stage`] | stages: under `Optimized`, neighbouring calls of one extent share a pass |
//! | [`region`] | nodes: under `Optimized`, stages share a kernel where [`cost`] says that it pays, or by a [`repeat`] |
//! | [`program`] | each kernel's barriers, its shape, and what it keeps on the chip |
//! | [`arena`], [`edges`] | the places of temporaries, and the final edges |
//! | [`ahead`], [`turns`] | what is fetched during each wait, and which passes go backwards |

mod ahead;
pub(crate) mod arena;
mod compare;
mod cost;
mod describe;
mod draw;
mod edges;
mod extents;
mod memory_nodes;
pub(crate) mod program;
mod reason;
mod region;
mod repeat;
pub(crate) mod stack;
mod stage;
pub(crate) mod stamps;
mod swaps;
mod turns;
mod uses;

use std::collections::HashMap;

pub(crate) use program::Program;
use reason::Reason;

use crate::Abilities;
use crate::checked::{Access, Checked, Effect, Operand, Origin, SlotInfo, View};
use crate::site::Site;
use crate::term::Slot;

/// How a graph is run. All three give the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Schedule {
    /// A CUDA graph whose regions are fused kernels.
    #[default]
    Optimized,
    /// One CUDA node for each statement, and conditional nodes for control flow.
    AsWritten,
    /// One stream launch for each statement, with conditions read back by the host.
    Eager,
}

impl Schedule {
    /// Every schedule.
    pub const ALL: [Self; 3] = [Self::Optimized, Self::AsWritten, Self::Eager];
}

impl std::fmt::Display for Schedule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Optimized => "optimized",
            Self::AsWritten => "as-written",
            Self::Eager => "eager",
        })
    }
}

impl std::str::FromStr for Schedule {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        let unknown = || crate::Error::Usage(format!("{text:?} is not `optimized`, `as-written` or `eager`"));
        Self::ALL.into_iter().find(|schedule| schedule.to_string() == text).ok_or_else(unknown)
    }
}

pub(crate) struct Plan {
    pub schedule: Schedule,
    pub abilities: Abilities,
    pub slots: Slots,
    pub root: Vec<Node>,
    /// The number of conditions that [`Task::Conditional`]s read.
    pub conditions: usize,
    /// The bytes that the temporaries take.
    pub arena: u64,
}

/// The graph's slots, then those that planning added.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Slots(pub Vec<(SlotInfo, Home)>);

/// Where a slot's values are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Home {
    /// In a user's buffer, scalar or param.
    Bound,
    /// A temporary that no node stores.
    Nowhere,
    /// A temporary, at this offset in the executable's memory unless a [`Task::Alloc`] gives it CUDA's.
    Arena(u64),
    /// One value, of which every thread of a kernel keeps and updates its own copy.
    Uniform,
    /// In registers for a whole kernel, each element in those of its own thread.
    Held,
    /// In registers for the length of a pass.
    Passing,
    /// In the shared memory of a kernel of one block.
    Shared,
    /// In whichever buffer a table gives for this pass of a loop.
    Picked,
}

impl Slots {
    pub fn info(&self, slot: Slot) -> SlotInfo {
        self.0[slot.0].0
    }

    pub fn home(&self, slot: Slot) -> Home {
        self.0[slot.0].1
    }

    /// The size of one value, in bytes.
    pub fn size(&self, slot: Slot) -> u64 {
        self.info(slot).ty.size() as u64
    }

    pub fn is_pinned(&self, slot: Slot) -> bool {
        self.info(slot).origin == Origin::Pinned
    }

    /// Whether `view` is known now to cover all of its slot.
    fn is_whole(&self, view: &View) -> bool {
        view.as_fixed() == Some(0..self.info(view.slot).len)
    }

    fn add(&mut self, info: SlotInfo, home: Home) -> Slot {
        self.0.push((SlotInfo { origin: Origin::Temporary, ..info }, home));
        Slot(self.0.len() - 1)
    }
}

pub(crate) struct Node {
    /// Its position in [`Plan::walk`].
    pub number: usize,
    pub site: Site,
    /// Earlier nodes of the same block.
    pub after: Vec<usize>,
    pub task: Task,
    pub enabled: bool,
    /// Why it is not part of a larger kernel, under `Optimized`.
    pub reason: Option<Reason>,
}

pub(crate) enum Task {
    Kernel(Program),
    /// Between fixed views that are not empty.
    Memcpy {
        from: View,
        to: View,
    },
    /// Repeats the low `size` bytes of `pattern` over a fixed view that is not empty.
    Memset {
        to: View,
        pattern: u32,
        size: u32,
    },
    Conditional {
        kind: Control,
        condition: Condition,
        bodies: Vec<Vec<Node>>,
    },
    Alloc(Slot),
    Free(Slot),
    Empty,
    Effect(Effect),
}

/// A number that a kernel sets and one conditional node reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Condition(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Control {
    /// Runs the first body if the condition is not zero, and otherwise the second, if there is one.
    If,
    While,
    /// Runs the body that the condition numbers, or none.
    Switch,
}

impl Control {
    /// The body to run for a condition's `value`, which may be past the last.
    pub fn body(self, value: u32) -> usize {
        if self == Self::Switch { value as usize } else { usize::from(value == 0) }
    }
}

impl Plan {
    pub fn new(checked: &Checked, schedule: Schedule, mut abilities: Abilities) -> Self {
        if schedule == Schedule::Eager {
            // The host chooses the arm, so one condition serves whatever the driver.
            abilities.driver = Abilities::H100.driver;
        }
        let home = |info: &SlotInfo| if info.origin == Origin::Temporary { Home::Nowhere } else { Home::Bound };
        let mut slots = Slots(checked.slots.iter().map(|info| (*info, home(info))).collect());
        let fuse = schedule == Schedule::Optimized;
        let mut root = checked.root.clone();
        if fuse {
            swaps::cancel(&mut root, &slots);
        } else {
            root = memory_nodes::hoist(root);
        }
        extents::bound(&mut root, &slots);
        let stages = stage::stages(root, &slots, abilities, fuse);
        let (mut root, conditions) = region::nodes(stages, &mut slots, abilities, fuse);
        finish_programs(&mut root, &mut slots, abilities, fuse);
        let arena = arena::place(&mut root, &mut slots);
        edges::finish(&mut root, abilities, fuse);
        if fuse {
            ahead::fetch(&mut root, &slots, abilities);
        }
        turns::alternate(&mut root, &slots);
        let mut plan = Self { schedule, abilities, slots, root, conditions, arena };
        plan.number_nodes();
        plan
    }

    fn number_nodes(&mut self) {
        let mut numbers = 0..;
        for node in &mut self.root {
            node.walk_mut(&mut |node| node.number = numbers.next().unwrap_or_default());
        }
    }

    /// Every node, by its number.
    pub fn nodes(&self) -> Vec<&Node> {
        let mut nodes = Vec::new();
        self.walk(|node| nodes.push(node));
        nodes
    }

    /// Calls `visit` on every node, each before the nodes inside it.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&'a Node)) {
        self.root.iter().for_each(|node| node.walk(&mut visit));
    }
}

fn finish_programs(root: &mut [Node], slots: &mut Slots, abilities: Abilities, fuse: bool) {
    let mut users = HashMap::<Slot, usize>::new();
    for node in root.iter() {
        node.walk(&mut |node| node.slots().into_iter().for_each(|slot| *users.entry(slot).or_default() += 1));
    }
    let private = |slot: Slot| fuse && users.get(&slot) == Some(&1);
    for node in root {
        node.walk_mut(&mut |node| {
            if let Task::Kernel(program) = &mut node.task {
                *program = program::finish(std::mem::take(&mut program.steps), slots, abilities, &private);
            }
        });
    }
}

impl Node {
    fn new(site: Site, after: Vec<usize>, task: Task) -> Self {
        Self { number: 0, site, after, task, enabled: true, reason: None }
    }

    fn starts_early(&self) -> bool {
        matches!(&self.task, Task::Kernel(program) if program.starts_early)
    }

    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        if let Task::Conditional { bodies, .. } = &self.task {
            bodies.iter().flatten().for_each(|node| node.walk(visit));
        }
    }

    fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        if let Task::Conditional { bodies, .. } = &mut self.task {
            bodies.iter_mut().flatten().for_each(|node| node.walk_mut(visit));
        }
    }

    /// What the node itself touches, without the nodes inside it.
    pub fn accesses(&self) -> Vec<Access> {
        let whole = |slot: Slot, writes| Access { resource: slot, range: 0..u64::MAX, writes };
        match &self.task {
            Task::Kernel(program) => program::accesses(&program.steps),
            Task::Memcpy { from, to } => vec![whole(from.slot, false), whole(to.slot, true)],
            Task::Memset { to, .. } => vec![whole(to.slot, true)],
            Task::Alloc(slot) | Task::Free(slot) => vec![whole(*slot, true)],
            Task::Effect(effect) => effect.operands.iter().filter_map(Operand::access).collect(),
            Task::Conditional { .. } | Task::Empty => Vec::new(),
        }
    }

    /// The memory that the node itself touches, each slot once.
    pub fn slots(&self) -> indexmap::IndexSet<Slot> {
        self.accesses().into_iter().map(|access| access.resource).collect()
    }
}

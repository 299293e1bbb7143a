//! The graph: a workflow that has been checked against its real buffers, in the few forms that planning has to know.
//!
//! Child graphs are inlined, `repeat`, `do` and `break` are plain loops and flags, every bound has its check, and the
//! vertices of each block are numbered in an order that respects their edges. A path of edges orders any two vertices
//! that conflict.

mod access;
mod body;
mod boxes;
mod call;
mod cells;
mod footprint;
mod message;
mod rename;
pub mod tile;

pub use access::Access;
pub use boxes::Touch;
pub use call::{Call, Extent, LaunchShape, Operand, Reference, SMALL, Supplied, View, Work};
pub use cells::{Axis, Border, Cells, Usage};
pub use footprint::{Footprint, Passing};
pub use message::{Message, Receipt, Transfer};

use crate::Site;
use crate::term::{Slot, Term, Type};

#[derive(Clone)]
pub struct Graph {
    /// Its buffers, scalars and params.
    pub slots: Vec<SlotInfo>,
    pub root: Vec<Vertex>,
    /// Whether a write to one slot can change another, which is a cast of the same memory. The edges allow for that, and
    /// the phases that reason about slots are left out.
    pub has_aliases: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SlotInfo {
    pub ty: Type,
    pub len: u64,
    pub origin: Origin,
    pub label: Option<&'static str>,
}

impl SlotInfo {
    /// A scalar that the author did not write.
    pub fn scalar(ty: Type, label: &'static str) -> Self {
        Self { ty, len: 1, origin: Origin::Temporary, label: Some(label) }
    }
    pub fn bytes(&self) -> u64 {
        self.len.saturating_mul(self.ty.size() as u64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Device,
    Pinned,
    Temporary,
    Param,
}

#[derive(Clone)]
pub struct Vertex {
    pub site: Site,
    /// Earlier vertices of the same block.
    pub after: Vec<usize>,
    pub action: Action,
    /// A disabled vertex keeps its place and does nothing.
    pub enabled: bool,
}

#[derive(Clone)]
pub enum Action {
    Call(Call),
    Assign(Assign),
    Message(Message),
    /// Runs the arm that `selector`, a `u32`, numbers, or none.
    Branch {
        selector: Term,
        arms: Vec<Vec<Vertex>>,
    },
    /// Runs `body` if `enter`, and then while `again`.
    Loop {
        enter: Term,
        again: Term,
        body: Vec<Vertex>,
        count: Option<Count>,
    },
    /// Where a temporary's life starts. The vertex after it writes the zeros.
    Alloc(Slot),
    Free(Slot),
    Empty,
    Effect(Effect),
}

/// What is known of a loop with constant bounds and no `break`.
///
/// The one vertex that the loop follows gives `counter` the value `start`. The last of its body, which follows all the
/// others, adds to it.
#[derive(Clone)]
pub struct Count {
    pub counter: Slot,
    pub start: Term,
    pub iterations: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Assign {
    pub site: Site,
    pub slot: Slot,
    pub index: Term,
    pub value: Term,
    /// Whether the slot is a channel's, and the value goes to the host.
    pub sends: bool,
}

/// A statement whose work the planner cannot see into.
#[derive(Clone)]
pub struct Effect {
    pub kind: EffectKind,
    /// The number by which the caller knows its closure, event, recording or image.
    pub id: usize,
    /// Values, and references that reach anywhere. None of them depends on device memory.
    pub operands: Vec<Operand>,
}

#[derive(Clone)]
pub enum EffectKind {
    /// A closure on the host.
    Host,
    Record,
    Wait,
    /// A closure that queues work, which becomes a child graph.
    Capture,
    /// Work that has been captured already.
    Recorded,
    /// A kernel that was compiled elsewhere.
    Foreign(Box<LaunchShape>),
}

impl Vertex {
    pub fn new(site: Site, after: Vec<usize>, action: Action) -> Self {
        Self { site, after, action, enabled: true }
    }
}

impl Assign {
    pub fn scalar(site: Site, slot: Slot, value: Term) -> Self {
        Self { site, slot, index: Term::size(0), value, sends: false }
    }
}

/// Appends `part` to `vertices`, after the vertices in `after`. Returns a vertex that follows all of it.
pub fn splice(vertices: &mut Vec<Vertex>, part: Vec<Vertex>, mut after: Vec<usize>, site: Site) -> usize {
    if after.len() > 1 && part.iter().filter(|vertex| vertex.after.is_empty()).count() > 1 {
        vertices.push(Vertex::new(site, after, Action::Empty));
        after = vec![vertices.len() - 1];
    }
    let offset = vertices.len();
    let mut last = vec![true; part.len()];
    for mut vertex in part {
        vertex.after.iter().for_each(|&earlier| last[earlier] = false);
        vertex.after =
            if vertex.after.is_empty() { after.clone() } else { vertex.after.iter().map(|at| at + offset).collect() };
        vertices.push(vertex);
    }
    let last: Vec<_> = (0..last.len()).filter(|&at| last[at]).map(|at| at + offset).collect();
    if last.len() != 1 {
        vertices.push(Vertex::new(site, if last.is_empty() { after } else { last }, Action::Empty));
    }
    vertices.len() - 1
}

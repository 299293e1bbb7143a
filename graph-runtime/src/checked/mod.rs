//! A graph that has been checked against its real buffers, in the few forms that planning has to know.
//!
//! Child graphs are inlined, `repeat`, `do` and `break` are plain loops and flags, every bound has its check, and the
//! nodes of each block are numbered in an order that respects their edges.

mod access;
mod block;
mod call;
mod effect;
mod lower;
mod outline;
mod rename;
mod statement;

use std::hash::{Hash, Hasher};
use std::mem::{Discriminant, discriminant};
use std::ops::Range;

pub(crate) use access::Access;
use graph_device::abi::{Kernel, Reducer, Role};
pub(crate) use lower::{check, outline};

use crate::Event;
use crate::graph::lend::{CaptureClosure, HostClosure};
use crate::graph::source::LaunchShape;
use crate::graph::{Foreign, Recording};
use crate::site::Site;
use crate::term::{Slot, Term, Type};

pub(crate) struct Checked {
    /// The graph's inputs, then the scalars that checking added.
    pub slots: Vec<SlotInfo>,
    pub root: Vec<Node>,
    /// The names of the nodes that can be disabled.
    pub names: std::collections::HashSet<std::sync::Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SlotInfo {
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
pub(crate) enum Origin {
    Device,
    Pinned,
    Temporary,
    Param,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub site: Site,
    /// Earlier nodes of the same block.
    pub after: Vec<usize>,
    pub action: Action,
    /// A disabled node keeps its place and does nothing.
    pub enabled: bool,
}

#[derive(Clone)]
pub(crate) enum Action {
    Call(Call),
    Assign(Assign),
    /// Runs the arm that `selector`, a `u32`, numbers, or none.
    Branch {
        selector: Term,
        arms: Vec<Vec<Node>>,
    },
    /// Runs `body` if `enter`, and then while `again`.
    Loop {
        enter: Term,
        again: Term,
        body: Vec<Node>,
    },
    /// Where a temporary's life starts. The node after it writes the zeros.
    Alloc(Slot),
    Free(Slot),
    Empty,
    Effect(Effect),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Assign {
    pub site: Site,
    pub slot: Slot,
    pub index: Term,
    pub value: Term,
    /// Whether the slot is a channel's, and the value goes to the host.
    pub sends: bool,
}

/// Work on each element of an extent, or on each thread of a launch shape.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub site: Site,
    pub work: Work,
    pub extent: Extent,
    /// Only an `unsafe` kernel has one.
    pub shape: Option<Box<LaunchShape>>,
    /// Evaluated before the call, for the rules that they check.
    pub checks: Vec<Term>,
    /// One for each parameter.
    pub operands: Vec<Operand>,
}

#[derive(Clone, Copy)]
pub(crate) enum Work {
    Kernel(&'static Kernel),
    /// From a value or an element to an element.
    Copy,
    Swap,
}

impl Work {
    fn identity(self) -> (Discriminant<Self>, Option<*const Kernel>) {
        (discriminant(&self), if let Self::Kernel(kernel) = self { Some(kernel) } else { None })
    }
}

impl PartialEq for Work {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Work {}

impl Hash for Work {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Extent {
    pub len: Term,
    /// What `len` cannot exceed.
    pub capacity: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    /// The runtime supplies it: an index, a team or shared memory.
    Supplied,
    Value(Term),
    Element {
        view: View,
        writes: bool,
    },
    Row {
        view: View,
        width: Term,
        writes: bool,
    },
    Slice {
        view: View,
        writes: bool,
    },
    Reduce(Slot),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub slot: Slot,
    /// Evaluating this checks both bounds.
    pub start: Term,
    pub len: Term,
    /// Every position that the view could cover.
    pub reach: Range<u64>,
}

/// A statement whose work the planner cannot see into.
#[derive(Clone)]
pub(crate) struct Effect {
    pub kind: EffectKind,
    /// Values and slices, none of which depends on device memory.
    pub operands: Vec<Operand>,
}

#[derive(Clone)]
pub(crate) enum EffectKind {
    Host(HostClosure),
    Record(Event),
    Wait(Event),
    Capture(CaptureClosure),
    Recorded(Recording),
    Foreign(Foreign, Box<LaunchShape>),
}

impl Node {
    pub fn new(site: Site, after: Vec<usize>, action: Action) -> Self {
        Self { site, after, action, enabled: true }
    }
}

impl Assign {
    pub fn scalar(site: Site, slot: Slot, value: Term) -> Self {
        Self { site, slot, index: Term::size(0), value, sends: false }
    }
}

impl View {
    pub fn fixed(slot: Slot, range: Range<u64>) -> Self {
        Self { slot, start: Term::size(range.start), len: Term::size(range.end - range.start), reach: range }
    }

    /// The most values that it could cover.
    pub fn capacity(&self) -> u64 {
        self.reach.end - self.reach.start
    }

    /// `start..end`, with `_` for what is known only while the graph runs.
    pub fn bounds(&self) -> String {
        let start = self.start.unchecked().as_word().map_or("_".to_owned(), |start| start.to_string());
        self.as_fixed().map_or(format!("{start}.._"), |range| format!("{range:?}"))
    }

    /// The positions that it covers, if they are known now.
    pub fn as_fixed(&self) -> Option<Range<u64>> {
        self.start.as_word().and(self.len.as_word()).map(|_| self.reach.clone())
    }
}

impl Extent {
    pub fn fixed(len: u64) -> Self {
        Self { len: Term::size(len), capacity: len }
    }
}

impl Call {
    /// A copy, fill or swap, whose operands are known to be `len` long.
    pub fn fixed(site: Site, work: Work, len: u64, operands: [Operand; 2]) -> Self {
        Self { site, work, extent: Extent::fixed(len), shape: None, checks: Vec::new(), operands: operands.into() }
    }

    /// The host's side of the reduction in `parameter`.
    pub fn reducer(&self, parameter: usize) -> Reducer {
        match self.work {
            Work::Kernel(kernel) if let Role::Reduce(reducer) = kernel.parameters[parameter].role => reducer,
            _ => unreachable!("a call's operands match its kernel's parameters"),
        }
    }

    /// The number of threads that share an element.
    pub fn team(&self) -> u64 {
        match self.work {
            Work::Kernel(kernel) => kernel.team_size() as u64,
            Work::Copy | Work::Swap => 1,
        }
    }
}

//! What each form reads and writes.

use smallvec::{SmallVec, smallvec};

use super::{Action, Assign, Call, Effect, EffectKind, Node, Operand, View};
use crate::term::{Form, Slot, Term};

pub(crate) type Access = graph_topology::Access<Slot>;

fn at(slot: Slot, index: &Term, writes: bool) -> Access {
    Access { resource: slot, range: index.as_word().map_or(0..u64::MAX, |at| at..at + 1), writes }
}

impl Term {
    pub fn accesses(&self, into: &mut Vec<Access>) {
        self.walk(&mut |term| {
            if let Form::Load(slot, index) = &*term.form {
                into.push(at(*slot, index, false));
            }
        });
    }
}

impl Operand {
    pub fn view(&self) -> Option<(&View, bool)> {
        match self {
            Self::Element { view, writes } | Self::Row { view, writes, .. } | Self::Slice { view, writes } => {
                Some((view, *writes))
            }
            Self::Supplied | Self::Value(_) | Self::Reduce(_) => None,
        }
    }

    /// The memory that is passed, without what its terms read.
    pub fn access(&self) -> Option<Access> {
        match self {
            Self::Reduce(slot) => Some(Access { resource: *slot, range: 0..1, writes: true }),
            _ => self.view().map(|(view, writes)| Access { resource: view.slot, range: view.reach.clone(), writes }),
        }
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let own = match self {
            Self::Value(term) | Self::Row { width: term, .. } => Some(term),
            _ => None,
        };
        own.into_iter().chain(self.view().into_iter().flat_map(|(view, _)| [&view.start, &view.len]))
    }

    pub fn terms_mut(&mut self) -> SmallVec<[&mut Term; 3]> {
        match self {
            Self::Value(term) => smallvec![term],
            Self::Row { view, width, .. } => smallvec![width, &mut view.start, &mut view.len],
            Self::Element { view, .. } | Self::Slice { view, .. } => smallvec![&mut view.start, &mut view.len],
            Self::Supplied | Self::Reduce(_) => SmallVec::new(),
        }
    }

    pub fn view_mut(&mut self) -> Option<&mut View> {
        match self {
            Self::Element { view, .. } | Self::Row { view, .. } | Self::Slice { view, .. } => Some(view),
            Self::Supplied | Self::Value(_) | Self::Reduce(_) => None,
        }
    }
}

impl Call {
    /// Everything that is evaluated before the call.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let shape = self.shape.iter().flat_map(|shape| shape.terms());
        self.operands.iter().flat_map(Operand::terms).chain(&self.checks).chain([&self.extent.len]).chain(shape)
    }

    /// The terms that can read memory.
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        self.operands.iter_mut().flat_map(Operand::terms_mut).chain(&mut self.checks).chain([&mut self.extent.len])
    }

    pub fn accesses(&self, into: &mut Vec<Access>) {
        into.extend(self.operands.iter().filter_map(Operand::access));
        self.terms().for_each(|term| term.accesses(into));
    }
}

impl Assign {
    pub fn target(&self) -> Access {
        at(self.slot, &self.index, true)
    }

    pub fn accesses(&self, into: &mut Vec<Access>) {
        into.push(self.target());
        self.index.accesses(into);
        self.value.accesses(into);
    }
}

impl Effect {
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let shape = match &self.kind {
            EffectKind::Foreign(_, shape) => Some(shape.terms()),
            _ => None,
        };
        self.operands.iter().flat_map(Operand::terms).chain(shape.into_iter().flatten())
    }
}

impl Node {
    /// With those of the blocks inside it.
    pub fn accesses(&self, into: &mut Vec<Access>) {
        self.walk(&mut |node| match &node.action {
            Action::Call(call) => call.accesses(into),
            Action::Assign(assign) => assign.accesses(into),
            Action::Branch { selector, .. } => selector.accesses(into),
            Action::Loop { enter, again, .. } => [enter, again].iter().for_each(|term| term.accesses(into)),
            Action::Alloc(slot) | Action::Free(slot) => {
                into.push(Access { resource: *slot, range: 0..u64::MAX, writes: true });
            }
            Action::Effect(effect) => into.extend(effect.operands.iter().filter_map(Operand::access)),
            Action::Empty => {}
        });
    }

    /// Calls `visit` on this node and on every node inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match &self.action {
            Action::Branch { arms, .. } => arms.iter().flatten().for_each(|node| node.walk(visit)),
            Action::Loop { body, .. } => body.iter().for_each(|node| node.walk(visit)),
            _ => {}
        }
    }
}

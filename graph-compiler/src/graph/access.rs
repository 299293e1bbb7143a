//! What each form reads and writes.

use smallvec::{SmallVec, smallvec};

use super::{Action, Assign, Call, Effect, EffectKind, Operand, Reference, Vertex, View};
use crate::term::{Form, Slot, Term};

pub type Access = graph_topology::Access<Slot>;

fn at(slot: Slot, index: &Term, writes: bool) -> Access {
    Access { resource: slot, range: index.as_word().map_or(0..u64::MAX, |at| at..at + 1), writes }
}

impl Term {
    #[inline]
    pub fn accesses(&self, into: &mut Vec<Access>) {
        if matches!(*self.form, Form::Constant(_)) {
            return;
        }
        self.walk(&mut |term| {
            if let Form::Load(slot, index) = &*term.form {
                into.push(at(*slot, index, false));
            }
        });
    }
}

impl View {
    pub fn access(&self, writes: bool) -> Access {
        Access { resource: self.slot, range: self.reach.clone(), writes }
    }
}

impl Reference {
    pub fn access(&self) -> Access {
        self.view.access(self.writes)
    }
}

impl Operand {
    /// The memory that is passed, without what its terms read.
    pub fn access(&self) -> Option<Access> {
        self.reference().map(Reference::access)
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let mut terms = SmallVec::<[_; 3]>::new();
        self.visit_terms(&mut |term| terms.push(term));
        terms.into_iter()
    }

    fn visit_terms<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        match self {
            Self::Value(term) => visit(term),
            Self::Position(lens) => lens.iter().for_each(visit),
            Self::Reference(_) | Self::Supplied(_) => {
                if let Some(Reference { view, footprint, .. }) = self.data() {
                    footprint.visit_terms(visit);
                    visit(&view.start);
                    visit(&view.len);
                }
            }
        }
    }

    pub fn terms_mut(&mut self) -> SmallVec<[&mut Term; 3]> {
        match self {
            Self::Value(term) => smallvec![term],
            Self::Reference(Reference { view, footprint, .. }) => {
                footprint.terms_mut().into_iter().chain([&mut view.start, &mut view.len]).collect()
            }
            Self::Position(lens) => lens.iter_mut().collect(),
            Self::Supplied(_) => SmallVec::new(),
        }
    }
}

impl Call {
    /// Everything that is evaluated before the call.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let mut terms = Vec::new();
        self.visit_terms(&mut |term| terms.push(term));
        terms.into_iter()
    }

    /// The same with no allocation. Planning spends much of its time here.
    pub fn visit_terms<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        self.operands.iter().for_each(|operand| operand.visit_terms(visit));
        self.checks.iter().for_each(&mut *visit);
        visit(&self.extent.len);
        if let Some(shape) = &self.shape {
            shape.terms().for_each(visit);
        }
    }

    /// The terms that can read memory.
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        self.operands.iter_mut().flat_map(Operand::terms_mut).chain(&mut self.checks).chain([&mut self.extent.len])
    }

    pub fn accesses(&self, into: &mut Vec<Access>) {
        self.visit_terms(&mut |term| term.accesses(into));
        into.extend(self.operands.iter().filter_map(Operand::access));
    }
}

impl Assign {
    pub fn target(&self) -> Access {
        at(self.slot, &self.index, true)
    }

    pub fn accesses(&self, into: &mut Vec<Access>) {
        self.index.accesses(into);
        self.value.accesses(into);
        into.push(self.target());
    }
}

impl Effect {
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let shape = match &self.kind {
            EffectKind::Foreign(shape) => Some(shape.terms()),
            _ => None,
        };
        self.operands.iter().flat_map(Operand::terms).chain(shape.into_iter().flatten())
    }
}

impl Vertex {
    /// With those of the blocks inside it.
    pub fn accesses(&self, into: &mut Vec<Access>) {
        self.walk(&mut |vertex| match &vertex.action {
            Action::Call(call) => call.accesses(into),
            Action::Assign(assign) => assign.accesses(into),
            Action::Message(message) => message.accesses(into),
            Action::Branch { selector, .. } => selector.accesses(into),
            Action::Loop { enter, again, .. } => [enter, again].iter().for_each(|term| term.accesses(into)),
            Action::Alloc(slot) | Action::Free(slot) => {
                into.push(Access { resource: *slot, range: 0..u64::MAX, writes: true });
            }
            Action::Effect(effect) => into.extend(effect.operands.iter().filter_map(Operand::access)),
            Action::Empty => {}
        });
    }

    /// Calls `visit` on this vertex and on every vertex inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        match &self.action {
            Action::Branch { arms, .. } => arms.iter().flatten().for_each(|vertex| vertex.walk(visit)),
            Action::Loop { body, .. } => body.iter().for_each(|vertex| vertex.walk(visit)),
            _ => {}
        }
    }
}

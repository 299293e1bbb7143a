//! Replacing the slots that a form names.

use super::{Action, Assign, Call, Node, Operand};
use crate::term::{Slot, Term};

impl Term {
    pub fn rename(&mut self, to: &impl Fn(Slot) -> Slot) {
        if self.reads_memory() {
            *self = self.map(&|&slot| to(slot));
        }
    }
}

impl Call {
    pub fn rename(&mut self, to: &impl Fn(Slot) -> Slot) {
        self.operands.iter_mut().filter_map(Operand::slot_mut).for_each(|slot| *slot = to(*slot));
        self.terms_mut().for_each(|term| term.rename(to));
    }
}

impl Assign {
    pub fn rename(&mut self, to: &impl Fn(Slot) -> Slot) {
        self.slot = to(self.slot);
        self.index.rename(to);
        self.value.rename(to);
    }
}

impl Node {
    /// Leaves effects and the lives of temporaries as they are.
    pub fn rename(&mut self, to: &impl Fn(Slot) -> Slot) {
        match &mut self.action {
            Action::Call(call) => call.rename(to),
            Action::Assign(assign) => assign.rename(to),
            Action::Branch { selector, arms } => {
                selector.rename(to);
                arms.iter_mut().flatten().for_each(|node| node.rename(to));
            }
            Action::Loop { enter, again, body } => {
                enter.rename(to);
                again.rename(to);
                body.iter_mut().for_each(|node| node.rename(to));
            }
            Action::Alloc(_) | Action::Free(_) | Action::Empty | Action::Effect(_) => {}
        }
    }
}

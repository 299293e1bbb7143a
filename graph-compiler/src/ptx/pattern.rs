//! All that a kernel's text follows from. Where statements repeat on other buffers, their nodes share the text.

use std::cell::RefCell;

use super::{Argument, Arguments};
use crate::graph::{Operand, SlotInfo};
use crate::hash::IndexSet;
use crate::plan::{Home, Program, Slots, for_each_pass};
use crate::term::{Form, Slot, Term};

/// A program whose slots are numbered in the order of their first use. What the host works out for a call, such as
/// the count of an unrolled loop, is a param beyond those.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Pattern {
    pub program: Program,
    pub slots: Slots,
}

/// What the slots of a pattern stand for in one program.
pub(super) struct Meanings {
    slots: IndexSet<Slot>,
    values: Vec<Term>,
}

impl Pattern {
    pub fn of(program: &Program, slots: &Slots) -> (Self, Meanings) {
        let (mut program, used) = (program.clone(), RefCell::new(IndexSet::default()));
        program.rename(&|slot| Slot(used.borrow_mut().insert_full(slot).0));
        let (used, mut values) = (used.into_inner(), Vec::new());
        for_each_pass(&mut program.steps, |pass| {
            for operand in pass.pass.calls.iter_mut().flat_map(|call| &mut call.operands) {
                if let Operand::Value(term) = operand
                    && term.is_argument()
                    && !matches!(*term.form, Form::Constant(_) | Form::Param(_))
                {
                    let param = Term::new(term.ty, Form::Param(Slot(used.len() + values.len())));
                    values.push(std::mem::replace(term, param));
                }
            }
        });
        let describe = |&slot: &Slot| {
            let home = if let Home::Arena(_) = slots.home(slot) { Home::Arena(0) } else { slots.home(slot) };
            (SlotInfo { label: None, ..slots.info(slot) }, home)
        };
        (Self { program, slots: used.iter().map(describe).collect() }, Meanings { slots: used, values })
    }
}

impl Meanings {
    /// The program's arguments, from those of its pattern.
    pub fn arguments(&self, of_pattern: &Arguments) -> Arguments {
        let (mut list, to) = (of_pattern.list.clone(), |slot: Slot| self.slots[slot.0]);
        for (_, argument) in &mut list {
            match argument {
                Argument::Value(term) => {
                    if let Form::Param(Slot(at)) = *term.form
                        && let Some(at) = at.checked_sub(self.slots.len())
                    {
                        *term = self.values[at].clone();
                    }
                    term.rename(&to);
                }
                Argument::Address(slot, _) => *slot = to(*slot),
                Argument::Status | Argument::Scratch | Argument::Site(_) | Argument::Condition(_) => {}
            }
        }
        Arguments { list, ..*of_pattern }
    }
}

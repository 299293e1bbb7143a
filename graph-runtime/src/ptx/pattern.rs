//! All that a kernel's text follows from. Where statements repeat on other buffers, their nodes share the text.

use std::cell::RefCell;
use std::collections::HashSet;

use indexmap::IndexSet;

use crate::checked::SlotInfo;
use crate::plan::program::{accesses, rename_all};
use crate::plan::{Home, Program, Slots};
use crate::term::Slot;

/// A program whose slots are numbered in the order of their first use.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Pattern {
    pub program: Program,
    pub slots: Slots,
    /// Whether each slot can be written while the kernel runs.
    pub written: Vec<bool>,
}

impl Pattern {
    /// Also returns the plan's slot for each of the pattern's.
    pub fn of(program: &Program, slots: &Slots, written_by_any_node: &HashSet<Slot>) -> (Self, IndexSet<Slot>) {
        let (mut program, used) = (program.clone(), RefCell::new(IndexSet::new()));
        rename_all(&mut program.steps, &|slot| Slot(used.borrow_mut().insert_full(slot).0));
        let used = used.into_inner();
        // A kernel that starts early overlaps earlier ones.
        let mut written: Vec<_> =
            used.iter().map(|it| program.starts_early && written_by_any_node.contains(it)).collect();
        accesses(&program.steps).into_iter().for_each(|access| written[access.resource.0] |= access.writes);
        let describe = |&slot: &Slot| {
            let home = if let Home::Arena(_) = slots.home(slot) { Home::Arena(0) } else { slots.home(slot) };
            (SlotInfo { label: None, ..slots.info(slot) }, home)
        };
        (Self { program, slots: Slots(used.iter().map(describe).collect()), written }, used)
    }
}

//! The steps of a kernel, and walking through them.

use super::Pass;
use crate::checked::{Access, Assign, Call, Operand, View};
use crate::plan::{Condition, Slots};
use crate::site::Site;
use crate::term::{Form, Slot, Term};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Pass(Pass),
    /// Done by every thread if the target is [uniform](crate::plan::Home::Uniform), and otherwise by the first.
    Assign(Assign),
    Sync(Sync),
    Branch {
        site: Site,
        selector: Term,
        arms: Vec<Vec<Step>>,
    },
    Loop {
        site: Site,
        enter: Term,
        again: Term,
        body: Vec<Step>,
        /// How many passes it makes, if that is known.
        passes: Option<u64>,
    },
    /// Exchanges the addresses of two buffers.
    Rename([Slot; 2]),
    /// Gives each slot the entry of its column that `row` numbers: a constant's value, or a fixed view's address.
    Pick {
        row: Term,
        columns: Vec<(Slot, Vec<Operand>)>,
    },
    /// Sets conditions from a `u32`. It `repeats` at the end of a loop's body, where a launch can be cancelled.
    Decide {
        site: Site,
        selector: Term,
        decisions: Vec<Decision>,
        repeats: bool,
    },
    /// Starts to bring memory closer. The next pass waits for it.
    Fetch(Vec<Fetch>),
    /// Waits for the kernel at the other end of a programmatic edge. Only fetches and loads of scalars can come before it.
    Wait,
    /// Logs the time, for a [profile](crate::plan::stamps).
    Stamp {
        log: View,
        mark: u64,
    },
}

/// A barrier, at which the reductions since the last one land in their scalars.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Sync {
    /// Whether other threads will read what was written before it.
    pub publishes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Decision {
    pub condition: Condition,
    /// The condition is whether the selector equals this, or else the selector itself.
    pub when: Option<u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Fetch {
    pub view: View,
    /// How many bytes each block takes, after those of the blocks before it. With `None`, each needs them all.
    pub each_block: Option<u64>,
    /// Whether the kernel uses a copy in shared memory from then on. If not, this is a hint to the cache.
    pub into_shared: bool,
}

impl Fetch {
    /// The bytes that one access moves, and their alignment.
    pub const UNIT: u64 = 16;

    /// Whether `view` can be copied to shared memory.
    pub fn can_stage(view: &View, slots: &Slots) -> bool {
        let is_aligned =
            [view.reach.start, view.reach.end].iter().all(|at| (at * slots.size(view.slot)).is_multiple_of(Self::UNIT));
        view.as_fixed().is_some() && slots.info(view.slot).len > 1 && !slots.is_pinned(view.slot) && is_aligned
    }

    /// The most bytes that one block needs.
    pub fn bytes(&self, slots: &Slots) -> u64 {
        self.each_block.unwrap_or(self.view.capacity() * slots.size(self.view.slot))
    }
}

impl Step {
    pub fn pass(&self) -> Option<&Pass> {
        if let Self::Pass(pass) = self { Some(pass) } else { None }
    }

    pub fn blocks(&self) -> &[Vec<Step>] {
        match self {
            Self::Branch { arms, .. } => arms,
            Self::Loop { body, .. } => std::slice::from_ref(body),
            _ => &[],
        }
    }

    pub fn blocks_mut(&mut self) -> &mut [Vec<Step>] {
        match self {
            Self::Branch { arms, .. } => arms,
            Self::Loop { body, .. } => std::slice::from_mut(body),
            _ => &mut [],
        }
    }

    /// A statement that it comes from.
    pub fn site(&self) -> Option<Site> {
        match self {
            Self::Pass(pass) => Some(pass.calls[0].site),
            Self::Assign(Assign { site, .. })
            | Self::Branch { site, .. }
            | Self::Loop { site, .. }
            | Self::Decide { site, .. } => Some(*site),
            Self::Sync(_) | Self::Rename(_) | Self::Pick { .. } | Self::Fetch(_) | Self::Wait | Self::Stamp { .. } => {
                None
            }
        }
    }

    /// Its terms that are not constants, without those of the steps inside it.
    pub fn terms(&self) -> Vec<&Term> {
        let mut terms = Vec::new();
        let mut add = |term| terms.extend(Some(term).filter(|term: &&Term| !matches!(*term.form, Form::Constant(_))));
        match self {
            Self::Pass(pass) => pass.calls.iter().flat_map(Call::terms).for_each(add),
            Self::Assign(Assign { index: a, value: b, .. }) | Self::Loop { enter: a, again: b, .. } => {
                [a, b].into_iter().for_each(add)
            }
            Self::Branch { selector, .. } | Self::Decide { selector, .. } | Self::Pick { row: selector, .. } => {
                add(selector)
            }
            Self::Sync(_) | Self::Rename(_) | Self::Fetch(_) | Self::Wait | Self::Stamp { .. } => {}
        }
        terms
    }

    /// What it touches, without the steps inside it.
    fn accesses(&self, into: &mut Vec<Access>) {
        self.terms().into_iter().for_each(|term| term.accesses(into));
        match self {
            Self::Pass(pass) => into.extend(pass.operands().filter_map(Operand::access)),
            Self::Assign(assign) => into.push(assign.target()),
            Self::Stamp { log, .. } => into.push(Access { resource: log.slot, range: log.reach.clone(), writes: true }),
            Self::Pick { columns, .. } => into.extend(columns.iter().flat_map(|it| &it.1).filter_map(Operand::access)),
            _ => {}
        }
    }
}

/// Calls `visit` on each step, before the steps inside it.
pub(crate) fn walk<'a>(steps: &'a [Step], visit: &mut impl FnMut(&'a Step)) {
    for step in steps {
        visit(step);
        step.blocks().iter().for_each(|block| walk(block, visit));
    }
}

pub(crate) fn walk_mut(steps: &mut [Step], visit: &mut impl FnMut(&mut Step)) {
    for step in steps {
        visit(step);
        step.blocks_mut().iter_mut().for_each(|block| walk_mut(block, visit));
    }
}

/// Replaces each step that holds no others with what `expand` makes of it.
pub(super) fn expand(steps: &mut Vec<Step>, into: &mut impl FnMut(Step, &mut Vec<Step>)) {
    for mut step in std::mem::take(steps) {
        step.blocks_mut().iter_mut().for_each(|block| expand(block, into));
        into(step, steps);
    }
}

pub(crate) fn passes(steps: &[Step]) -> Vec<&Pass> {
    let mut passes = Vec::new();
    walk(steps, &mut |step| passes.extend(step.pass()));
    passes
}

/// The statements that its passes run.
pub(crate) fn statements(steps: &[Step]) -> Vec<Site> {
    Site::written(passes(steps).into_iter().flat_map(|pass| &pass.calls).map(|call| call.site))
}

/// Whether `test` holds for a step at any depth.
pub(crate) fn any(steps: &[Step], test: fn(&Step) -> bool) -> bool {
    steps.iter().any(|step| test(step) || step.blocks().iter().any(|block| any(block, test)))
}

pub(crate) fn has_loop(steps: &[Step]) -> bool {
    any(steps, |step| matches!(step, Step::Loop { .. }))
}

pub(crate) fn accesses(steps: &[Step]) -> Vec<Access> {
    let mut accesses = Vec::new();
    walk(steps, &mut |step| step.accesses(&mut accesses));
    accesses
}

pub(crate) fn rename_all(steps: &mut [Step], to: &impl Fn(Slot) -> Slot) {
    walk_mut(steps, &mut |step| match step {
        Step::Pass(pass) => pass.calls.iter_mut().for_each(|call| call.rename(to)),
        Step::Assign(assign) => assign.rename(to),
        Step::Branch { selector, .. } | Step::Decide { selector, .. } => selector.rename(to),
        Step::Loop { enter, again, .. } => [enter, again].into_iter().for_each(|term| term.rename(to)),
        Step::Rename(pair) => *pair = pair.map(to),
        Step::Pick { row, columns } => {
            row.rename(to);
            for (slot, entries) in columns {
                *slot = to(*slot);
                entries.iter_mut().for_each(|entry| entry.rename(to));
            }
        }
        Step::Fetch(fetches) => fetches.iter_mut().for_each(|fetch| fetch.view.rename(to)),
        Step::Stamp { log, .. } => log.rename(to),
        Step::Sync(_) | Step::Wait => {}
    });
}

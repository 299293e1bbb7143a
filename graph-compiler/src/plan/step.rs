//! The steps of a kernel, which all of its threads take together, and walking through them.
//!
//! Control flow is the same in every thread, because each thread repeats the scalar arithmetic.

use std::borrow::{Borrow, BorrowMut};
use std::collections::BTreeSet;

use super::{Barrier, Part, Pass, Slots, TiledPass};
use crate::Site;
use crate::graph::{Access, Assign, Call, Message, View};
use crate::kernel::KernelBody;
use crate::term::{Form, Slot, Term};

/// A step before its kernel is shaped: no element has an owner, and no barrier a scope.
pub type DraftStep = Step<Pass, DraftBarrier>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Step<P = TiledPass, B = Barrier> {
    Pass(P),
    /// Done by every thread if the target is [uniform](super::Home::Uniform), and otherwise by the first.
    Assign(Assign),
    Message(Message),
    /// The reductions since the last one land in their scalars here.
    Barrier(B),
    Branch {
        site: Site,
        selector: Term,
        arms: Vec<Vec<Self>>,
    },
    Loop {
        site: Site,
        enter: Term,
        again: Term,
        body: Vec<Self>,
        /// How many it makes, if that is known. Any other loop looks out for a cancellation.
        iterations: Option<u64>,
    },
    /// Exchanges the addresses of two buffers.
    Rename([Slot; 2]),
    /// Gives each slot the entry of its column that `row` numbers.
    Pick {
        row: Term,
        columns: Vec<(Slot, Vec<Entry>)>,
    },
    /// Sets conditions from a `u32`. It `repeats` at the end of a WHILE node's body, where a launch can be cancelled.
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
    /// Logs the time, for a [profile](crate::stamps).
    Stamp(Stamp),
}

/// Each block numbers its stamps, and an entry of the log keeps the latest time that any block has for that number.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// How many stamps each block has made, and the entries for as many of them as have room.
    pub counts: View,
    pub log: View,
    /// Which of its kernel's stamps it is.
    pub mark: u64,
    pub moment: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Moment {
    /// When the first block starts.
    Start,
    /// When each block's first thread arrives.
    Arrival,
    /// When all of each block's threads have arrived.
    Completion,
    /// When the one block that is left arrives. This replaces the time of the stamp before.
    Postponement,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DraftBarrier {
    /// Whether other threads will read what was written before it, other than to shared memory.
    pub publishes: bool,
}

/// A number that a kernel sets and one conditional node reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition(pub usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Decision {
    pub condition: Condition,
    /// The condition is whether the selector equals this, or else the selector itself.
    pub when: Option<u32>,
}

/// What one iteration of a rerolled loop finds in a column of its table.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Entry {
    Constant(Term),
    /// A fixed view, and whether the loop writes it.
    Address(View, bool),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Fetch {
    pub view: View,
    /// How many bytes each block takes, after those of the blocks before it. With `None`, each needs them all.
    pub each_block: Option<u64>,
    pub method: Method,
    /// Where the kernel has its copy from then on. A hint and registers have none.
    pub copy: Option<Part>,
}

/// How a fetch is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// One thread asks the cache for it.
    Hint,
    /// One thread starts a bulk copy. A kernel that is still running would queue up behind loads, but not behind this.
    Bulk,
    /// Each thread makes the first loads of its first element, up to this many bytes, and holds them for the body. Unlike a
    /// copy in shared memory, that takes nothing from the processor's cache, in which a running kernel's loads wait.
    Registers(u64),
    /// All threads load and store it.
    Threads,
    /// It is an output that a team writes through an address, perhaps not all of it. So each thread copies the columns
    /// that it owns in the background, and waits for them only before it stores.
    Columns,
    /// It is an output that is overwritten, so it only gets its place.
    Reserve,
    /// The same, and nothing looks for it in memory, so it is never stored.
    Private,
}

impl Fetch {
    /// The bytes that one access moves, and their alignment.
    pub const UNIT: u64 = 16;

    pub fn is_preload(&self) -> bool {
        matches!(self.method, Method::Registers(_))
    }

    /// Whether a thread can copy a value of `size` bytes in the background, as it does for [`Method::Columns`].
    pub fn has_columns(size: u64) -> bool {
        matches!(size, 4 | 8 | 16)
    }

    /// Whether `view` can be copied to shared memory.
    pub fn can_stage(view: &View, slots: &Slots) -> bool {
        let is_aligned =
            [view.reach.start, view.reach.end].iter().all(|at| (at * slots.size(view.slot)).is_multiple_of(Self::UNIT));
        view.as_fixed().is_some() && slots.info(view.slot).len > 1 && !slots.is_pinned(view.slot) && is_aligned
    }
}

impl<P: Borrow<Pass>, B> Step<P, B> {
    pub fn pass(&self) -> Option<&P> {
        if let Self::Pass(pass) = self { Some(pass) } else { None }
    }

    pub fn fetches(&self) -> &[Fetch] {
        if let Self::Fetch(all) = self { all } else { &[] }
    }

    pub fn pass_mut(&mut self) -> Option<&mut P> {
        if let Self::Pass(pass) = self { Some(pass) } else { None }
    }

    pub fn is_barrier(&self) -> bool {
        matches!(self, Self::Barrier(_))
    }

    pub fn blocks(&self) -> &[Vec<Self>] {
        match self {
            Self::Branch { arms, .. } => arms,
            Self::Loop { body, .. } => std::slice::from_ref(body),
            _ => &[],
        }
    }

    pub fn blocks_mut(&mut self) -> &mut [Vec<Self>] {
        match self {
            Self::Branch { arms, .. } => arms,
            Self::Loop { body, .. } => std::slice::from_mut(body),
            _ => &mut [],
        }
    }

    /// A statement that it comes from.
    pub fn site(&self) -> Option<Site> {
        match self {
            Self::Pass(pass) => Some(pass.borrow().site()),
            Self::Assign(Assign { site, .. })
            | Self::Message(Message { site, .. })
            | Self::Branch { site, .. }
            | Self::Loop { site, .. }
            | Self::Decide { site, .. } => Some(*site),
            Self::Barrier(_) | Self::Rename(_) | Self::Pick { .. } | Self::Fetch(_) | Self::Wait | Self::Stamp(_) => {
                None
            }
        }
    }

    /// Its terms that are not constants, without those of the steps inside it.
    pub fn terms(&self) -> Vec<&Term> {
        let mut terms = Vec::new();
        let mut add = |term| terms.extend(Some(term).filter(|term: &&Term| !matches!(*term.form, Form::Constant(_))));
        match self {
            Self::Pass(pass) => pass.borrow().calls.iter().for_each(|call| call.visit_terms(&mut add)),
            Self::Message(message) => message.terms().into_iter().for_each(add),
            Self::Assign(Assign { index: a, value: b, .. }) | Self::Loop { enter: a, again: b, .. } => {
                [a, b].into_iter().for_each(add)
            }
            Self::Branch { selector, .. } | Self::Decide { selector, .. } | Self::Pick { row: selector, .. } => {
                add(selector)
            }
            Self::Barrier(_) | Self::Rename(_) | Self::Fetch(_) | Self::Wait | Self::Stamp(_) => {}
        }
        terms
    }

    /// Whether one of its own terms can break a rule.
    pub fn has_checks(&self) -> bool {
        let in_tile = self.pass().and_then(|pass| pass.borrow().tile()).into_iter().flat_map(|tile| tile.terms());
        self.terms().into_iter().chain(in_tile).any(Term::can_fail)
    }

    /// What it touches, without the steps inside it.
    pub fn accesses(&self, into: &mut Vec<Access>) {
        match self {
            Self::Pass(pass) => pass.borrow().calls.iter().for_each(|call| call.accesses(into)),
            Self::Assign(assign) => assign.accesses(into),
            Self::Message(message) => message.accesses(into),
            Self::Stamp(stamp) => into.extend([stamp.counts.access(true), stamp.log.access(true)]),
            Self::Pick { row, columns } => {
                row.accesses(into);
                into.extend(columns.iter().flat_map(|it| &it.1).filter_map(|entry| match entry {
                    Entry::Address(view, writes) => Some(view.access(*writes)),
                    Entry::Constant(_) => None,
                }))
            }
            _ => self.terms().into_iter().for_each(|term| term.accesses(into)),
        }
    }

    /// The same with other passes and barriers, which are made in the order in which they stand.
    pub fn map<Q, C>(self, pass: &mut impl FnMut(P) -> Q, barrier: &mut impl FnMut(B) -> C) -> Step<Q, C> {
        let mut block = |steps: Vec<Self>| steps.into_iter().map(|step| step.map(pass, barrier)).collect();
        match self {
            Self::Branch { site, selector, arms } => {
                Step::Branch { site, selector, arms: arms.into_iter().map(block).collect() }
            }
            Self::Loop { site, enter, again, body, iterations } => {
                Step::Loop { site, enter, again, body: block(body), iterations }
            }
            Self::Pass(it) => Step::Pass(pass(it)),
            Self::Barrier(it) => Step::Barrier(barrier(it)),
            Self::Assign(assign) => Step::Assign(assign),
            Self::Message(message) => Step::Message(message),
            Self::Rename(pair) => Step::Rename(pair),
            Self::Pick { row, columns } => Step::Pick { row, columns },
            Self::Decide { site, selector, decisions, repeats } => Step::Decide { site, selector, decisions, repeats },
            Self::Fetch(fetches) => Step::Fetch(fetches),
            Self::Wait => Step::Wait,
            Self::Stamp(stamp) => Step::Stamp(stamp),
        }
    }
}

/// Calls `visit` on each step, before the steps inside it.
pub fn walk<'a, P: Borrow<Pass>, B>(steps: &'a [Step<P, B>], visit: &mut impl FnMut(&'a Step<P, B>)) {
    for step in steps {
        visit(step);
        step.blocks().iter().for_each(|block| walk(block, visit));
    }
}

pub(crate) fn walk_mut<P: Borrow<Pass>, B>(steps: &mut [Step<P, B>], visit: &mut impl FnMut(&mut Step<P, B>)) {
    for step in steps {
        visit(step);
        step.blocks_mut().iter_mut().for_each(|block| walk_mut(block, visit));
    }
}

pub(crate) fn for_each_pass<P: Borrow<Pass>, B>(steps: &mut [Step<P, B>], mut visit: impl FnMut(&mut P)) {
    walk_mut(steps, &mut |step| step.pass_mut().into_iter().for_each(&mut visit));
}

/// Replaces each step with what `into` makes of it, after the steps inside it.
pub(crate) fn expand(steps: &mut Vec<DraftStep>, into: &mut impl FnMut(DraftStep, &mut Vec<DraftStep>)) {
    for mut step in std::mem::take(steps) {
        step.blocks_mut().iter_mut().for_each(|block| expand(block, into));
        into(step, steps);
    }
}

pub fn passes<P: Borrow<Pass>, B>(steps: &[Step<P, B>]) -> Vec<&P> {
    let mut passes = Vec::new();
    walk(steps, &mut |step| passes.extend(step.pass()));
    passes
}

/// The statements that its passes run.
pub fn statements<P: Borrow<Pass>, B>(steps: &[Step<P, B>]) -> Vec<Site> {
    Site::written(passes(steps).into_iter().flat_map(|pass| &pass.borrow().calls).flat_map(Call::sites))
}

/// Whether `test` holds for a step at any depth.
pub fn any<P: Borrow<Pass>, B>(steps: &[Step<P, B>], test: fn(&Step<P, B>) -> bool) -> bool {
    steps.iter().any(|step| test(step) || step.blocks().iter().any(|block| any(block, test)))
}

pub fn has_loop<P: Borrow<Pass>, B>(steps: &[Step<P, B>]) -> bool {
    any(steps, |step| matches!(step, Step::Loop { .. }))
}

pub fn accesses<P: Borrow<Pass>, B>(steps: &[Step<P, B>]) -> Vec<Access> {
    let mut accesses = Vec::new();
    walk(steps, &mut |step| step.accesses(&mut accesses));
    accesses
}

/// The buffers that exchange names.
pub fn renamed<P: Borrow<Pass>, B>(steps: &[Step<P, B>]) -> BTreeSet<Slot> {
    let mut renamed = BTreeSet::new();
    walk(steps, &mut |step| renamed.extend(if let Step::Rename(pair) = step { &pair[..] } else { &[] }));
    renamed
}

/// Every body that `steps` inline: those of calls, of their reductions, and of the functions in terms.
pub fn bodies(steps: &[Step]) -> Vec<&'static KernelBody> {
    let mut kernels = Vec::new();
    walk(steps, &mut |step| {
        kernels.extend(step.pass().into_iter().flat_map(|pass| &pass.calls).flat_map(Call::kernels));
        step.terms().into_iter().for_each(|term| kernels.extend(term.device_functions()));
    });
    kernels.dedup();
    kernels.into_iter().flat_map(|kernel| kernel.bodies()).collect()
}

/// Replaces each slot that the steps name, other than in a barrier's landings.
pub(crate) fn rename_all<P: BorrowMut<Pass>, B>(steps: &mut [Step<P, B>], to: &impl Fn(Slot) -> Slot) {
    walk_mut(steps, &mut |step| match step {
        Step::Pass(pass) => pass.borrow_mut().calls.iter_mut().for_each(|call| call.rename(to)),
        Step::Assign(assign) => assign.rename(to),
        Step::Message(message) => message.rename(to),
        Step::Branch { selector, .. } | Step::Decide { selector, .. } => selector.rename(to),
        Step::Loop { enter, again, .. } => [enter, again].into_iter().for_each(|term| term.rename(to)),
        Step::Rename(pair) => *pair = pair.map(to),
        Step::Pick { row, columns } => {
            row.rename(to);
            for (slot, entries) in columns {
                *slot = to(*slot);
                for entry in entries {
                    if let Entry::Address(view, _) = entry {
                        view.rename(to);
                    }
                }
            }
        }
        Step::Fetch(fetches) => fetches.iter_mut().for_each(|fetch| fetch.view.rename(to)),
        Step::Stamp(Stamp { counts, log, .. }) => [counts, log].into_iter().for_each(|view| view.rename(to)),
        Step::Barrier(_) | Step::Wait => {}
    });
}

//! Checking a kernel's barriers against the final owners of its elements.
//!
//! The steps are run on sets of *open* accesses: those that no barrier has closed yet. A branch leaves open whatever
//! any arm does. The kernel is run twice, and the second time each loop's body starts with what it left open the first.

use crate::graph::{Access, Call, Reference};
use crate::hash::{HashMap, HashSet};
use crate::plan::{Ends, Home, Program, Replication, Scope, Slots, Step, TiledPass, walk};
use crate::term::Slot;

/// Which thread makes an access to each value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    /// Any thread might, and so might several.
    Anyone,
    /// The first thread of the first block, or of the last once only that one is left.
    First(bool),
    /// Value `start + stride * i` belongs to element `i`, which `Dealing` gives to one thread.
    Element { start: u64, stride: u64, dealing: Dealing },
}

/// All that decides which thread gets element `i` of a pass.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Dealing {
    width: u64,
    /// How many runs of neighbouring elements a block has before the next block's.
    runs: u64,
    share: Option<u64>,
    first_block: u64,
    is_mirrored: bool,
}

/// An access, its thread, whether it is to the shared memory of that thread's own block, and its ends until they move.
type Touch = (Access, Owner, bool, Option<Ends>);

#[derive(Clone, Default)]
struct Open {
    accesses: HashSet<Touch>,
    /// The targets of the reductions that have not landed.
    pending: Vec<Slot>,
    is_last_block: bool,
    /// Whether a pass has run since the last barrier, and since this iteration began.
    is_working: bool,
}

impl Open {
    fn pass_by(&mut self, step: &Step) {
        let kept = |(access, owner, is_near, ends): Touch| (access, owner, is_near, ends.filter(|it| it.outlast(step)));
        self.accesses = std::mem::take(&mut self.accesses).into_iter().map(kept).collect();
    }
}

struct Checker<'a> {
    program: &'a Program,
    slots: &'a Slots,
    /// Each buffer that exchanges names, with the lower of its pair. Either name may mean either buffer.
    aliases: HashMap<Slot, Slot>,
    /// The one way in which each held slot has been dealt out.
    held: HashMap<Slot, Owner>,
    /// What an iteration of each loop leaves open for the next, by the address of its step.
    carried: HashMap<*const Step, HashSet<Touch>>,
}

pub(super) fn check(program: &Program, slots: &Slots) -> Result<(), String> {
    let mut checker =
        Checker { program, slots, aliases: HashMap::default(), held: HashMap::default(), carried: HashMap::default() };
    walk(&program.steps, &mut |step| {
        if let Step::Rename([a, b]) = *step {
            checker.aliases.insert(a.max(b), a.min(b));
        }
    });
    (0..2).try_for_each(|_| checker.block(&program.steps, &mut Open::default()))
}

fn owner(pass: &TiledPass, Reference { view, footprint, .. }: &Reference) -> Owner {
    let tiling = pass.tiling;
    let dealing = Dealing {
        width: tiling.width,
        runs: tiling.runs(),
        share: tiling.share,
        first_block: tiling.first_block,
        is_mirrored: tiling.is_mirrored,
    };
    let has_one_thread = footprint.is_exclusive() && pass.team() == 1 && pass.replication == Replication::Once;
    match view.start.unchecked().as_word().zip(footprint.stride()).filter(|_| has_one_thread) {
        Some((start, stride)) => Owner::Element { start, stride, dealing },
        None => Owner::Anyone,
    }
}

impl Checker<'_> {
    fn block(&mut self, steps: &[Step], open: &mut Open) -> Result<(), String> {
        for step in steps {
            self.touch(step, open)?;
            open.pass_by(step);
            match step {
                Step::Barrier(barrier) => {
                    // Across blocks, only a barrier that publishes makes a write visible, unless it is a near one.
                    // A buffer that has no chunks yet is taken to get suitable ones.
                    let is_undecided = |slot| self.slots.home(slot) == Home::Shared && self.program.chunks.is_empty();
                    let is_enough = barrier.publishes || barrier.scope == Scope::Block;
                    open.accesses.retain(|(it, _, is_near, _)| {
                        it.writes && !(is_enough || *is_near || is_undecided(it.resource))
                    });
                    open.pending.clear();
                    open.is_working = false;
                    open.is_last_block |= barrier.scope == Scope::LastBlock;
                }
                Step::Branch { arms, .. } => {
                    let before = open.clone();
                    for arm in arms {
                        let mut inside = before.clone();
                        self.block(arm, &mut inside)?;
                        open.accesses.extend(inside.accesses);
                        open.is_working |= inside.is_working;
                    }
                }
                Step::Loop { body, .. } => {
                    let mut inside = open.clone();
                    inside.accesses.extend(self.carried.remove(&std::ptr::from_ref(step)).unwrap_or_default());
                    self.block(body, &mut inside)?;
                    self.touch(step, &mut inside)?;
                    inside.pass_by(step);
                    self.carried.insert(step, inside.accesses.clone());
                    open.is_working |= inside.is_working;
                    open.accesses.extend(inside.accesses);
                }
                _ => {}
            }
        }
        if open.pending.is_empty() { Ok(()) } else { Err("a reduction never lands".to_owned()) }
    }

    /// Whether each block of a cluster reaches only its own chunk through `reference`.
    fn is_near(&self, pass: &TiledPass, Reference { view, footprint, .. }: &Reference) -> bool {
        let (program, size) = (self.program, self.slots.size(view.slot));
        let (Some(chunk), Some(start), Some(stride), true) =
            (program.chunk(view.slot), view.start.unchecked().as_word(), footprint.stride(), footprint.is_exclusive())
        else {
            return false;
        };
        let (each, elements) = (pass.tiling.lanes(program.threads) / pass.team(), pass.extent().capacity);
        let byte = |element: u64| (start + element.min(elements) * stride).min(view.reach.end) * size;
        (0..elements.div_ceil(each)).all(|run| {
            let block = run % program.blocks;
            let (first, end) = (byte(run * each), byte((run + 1) * each));
            first == end || block * chunk <= first && end <= (block + 1) * chunk
        })
    }

    /// Checks and opens the accesses of the step itself.
    fn touch(&mut self, step: &Step, open: &mut Open) -> Result<(), String> {
        let fault =
            |text: &str| Err(format!("{} {text}", step.site().map_or("a step".to_owned(), |site| site.to_string())));
        let is_by_first = match step {
            Step::Assign(assign) => self.slots.home(assign.slot) != Home::Uniform,
            step => matches!(step, Step::Decide { .. }),
        };
        let (by, mut reads) = (if is_by_first { Owner::First(open.is_last_block) } else { Owner::Anyone }, Vec::new());
        step.terms().into_iter().for_each(|term| term.accesses(&mut reads));
        let mut own: Vec<_> = reads.into_iter().map(|read| (read, by, false, None)).collect();
        match step {
            Step::Assign(assign) => {
                let is_near = self.program.chunk(assign.slot) >= Some(self.slots.info(assign.slot).bytes());
                own.push((assign.target(), by, is_near, Ends::of_target(assign, self.slots)));
            }
            Step::Message(message) => own.extend(message.operands().map(|it| (it, Owner::Anyone, false, None))),
            Step::Pass(pass) => {
                // What every block repeats goes to the block's own copy, which a barrier of the pass's own follows.
                let references = pass
                    .calls
                    .iter()
                    .flat_map(Call::references)
                    .filter(|it| !pass.is_in_every_block() || !pass.outputs().contains(&it.view));
                own.extend(references.map(|it| {
                    (it.access(), owner(pass, it), self.is_near(pass, it), Ends::of_operand(it, self.slots))
                }));
            }
            _ => {}
        }

        if own.iter().any(|(access, ..)| open.pending.contains(&access.resource))
            || !open.pending.is_empty() && !step.blocks().is_empty()
        {
            return fault("comes before the barrier at which a reduction lands");
        }
        if step.sends() && open.is_working {
            return fault("sends before a pass above it has finished");
        }
        // The moves that planning adds are no work that the host could be told of.
        open.is_working |=
            step.pass().is_some_and(|pass| pass.is_tiled() && pass.calls.iter().any(|it| !it.site.is_move()));
        open.pending.extend(step.pass().into_iter().flat_map(|pass| pass.reductions()).map(|(.., target)| target));
        for &(Access { resource, .. }, owner, ..) in
            own.iter().filter(|it| self.slots.home(it.0.resource) == Home::Held)
        {
            if owner == Owner::Anyone || *self.held.entry(resource).or_insert(owner) != owner {
                return fault("uses a held element in another thread than the one that has it");
            }
        }
        own.retain(|(access, ..)| !self.slots.home(access.resource).is_in_registers());
        for (access, ..) in &mut own {
            access.resource = self.aliases.get(&access.resource).copied().unwrap_or(access.resource);
        }
        let crosses = |(a, first, _, a_ends): &Touch, (b, second, _, b_ends): &Touch| {
            a.conflicts_with(b) && (first != second || *first == Owner::Anyone) && !Ends::adjoin(a_ends, b_ends)
        };
        if own.iter().any(|access| open.accesses.iter().any(|earlier| crosses(earlier, access))) {
            return fault("needs a barrier before it");
        }
        open.accesses.extend(own);
        Ok(())
    }
}

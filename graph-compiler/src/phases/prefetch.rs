//! Prefetching: a kernel fetches what it will read while its predecessor, or another block, is still busy.
//!
//! ```text
//! kernel [matvec(w, x, y)], overlapping    =>    kernel [fetch w; wait; fetch x; matvec(w, x, y)]
//! ```
//!
//! Passes that stream rows spend their time waiting for memory, and rows that nothing is writing can be asked for at
//! any time. Short ones are copied to shared memory. For long ones, the body's own first loads run before the wait, and
//! stay in registers. A kernel starts as soon as a processor has room for it, which is when those before it stop loading,
//! so these loads fill the time in which memory would idle. None of this changes a value, so the CPU device skips it.
//!
//! A body that walks its row with few loads in flight gains from a copy or a hint even if nothing runs before it.

use super::kernel::layout;
use crate::abi::ALIGNMENT;
use crate::graph::{Access, Call, Footprint, Origin, Reference, View};
use crate::hash::{HashSet, IndexMap};
use crate::plan::{
    Fetch, Home, Method, Part, Pass, PlanNode, Program, Replication, Scope, Slots, Step, Task, TiledPass, Touches,
    passes,
};
use crate::term::{Form, Slot};
use crate::{Abilities, cost};

/// Adds the waits of the kernels in `block` that start early, and the fetches of all.
pub(super) fn fetch(block: &mut [PlanNode], slots: &Slots, abilities: Abilities) {
    let caches = cost::caches_touched(block, slots, abilities);
    let mut planner = Planner { slots, abilities, is_cold: caches > 1.0, unsettled: HashSet::default() };
    for node in block {
        if let Task::Kernel(program) = &mut node.task {
            program.evicts_rows = caches > cost::EVICTING_CACHES;
            program.reads_rows_once = program.evicts_rows
                && abilities.has_async_copies()
                && program.first_pass().is_some_and(|pass| cost::loads_in_batches(pass));
        }
        match &mut node.task {
            Task::Conditional { bodies, .. } => bodies.iter_mut().for_each(|body| fetch(body, slots, abilities)),
            Task::Kernel(program) if program.scope == Scope::Grid => {
                let mut steps = std::mem::take(&mut program.steps);
                planner.before_barriers(&mut steps, program);
                program.steps = steps;
            }
            Task::Kernel(program) => planner.at_start(program),
            _ => {}
        }
    }
}

struct Planner<'a> {
    slots: &'a Slots,
    abilities: Abilities,
    /// Whether the block's data outgrows the cache, so that it has left by the time that it is used again.
    is_cold: bool,
    /// What the kernels so far may still be writing when a later one starts.
    unsettled: HashSet<Slot>,
}

/// What one block reads of a view.
#[derive(Clone)]
struct Wanted {
    view: View,
    each_block: Option<u64>,
    /// Whether a copy in shared memory could stand for the view.
    can_stage: bool,
}

impl Wanted {
    fn bytes(&self, slots: &Slots) -> u64 {
        self.each_block.unwrap_or(slots.bytes(&self.view))
    }

    fn by(self, method: Method, slots: &Slots) -> Fetch {
        let copy = (!matches!(method, Method::Hint | Method::Registers(_)))
            .then(|| Part::Staged { number: 0, bytes: self.bytes(slots) });
        Fetch { view: self.view, each_block: self.each_block, method, copy }
    }
}

impl Planner<'_> {
    fn at_start(&mut self, program: &mut Program) {
        let accesses = program.accesses();
        let written: HashSet<_> = accesses.iter().filter(|it| it.writes).map(|it| it.resource).collect();
        let (mut early, mut late, all) = (Vec::new(), Vec::new(), self.wanted(program));
        let is_output = |wanted: &Wanted| program.repeated_outputs().any(|view| *view == wanted.view);
        let room_for = |wanted: &Wanted| wanted.bytes(self.slots).next_multiple_of(ALIGNMENT);
        // The outputs have no choice, and bulk copies need their counter.
        let outputs: u64 = all.iter().map(|it| &it.0).filter(|it| is_output(it)).map(room_for).sum();
        let mut room = cost::staging_room(program, self.abilities).saturating_sub(outputs + ALIGNMENT);
        let is_starved = self.is_cold && program.first_pass().is_some_and(|pass| cost::starves(pass));
        let preloaded = if is_starved { Vec::new() } else { self.preloaded(program, &all, &written, room) };
        for (mut wanted, is_reused) in all {
            // The cache may still be asked for the rest of a slice.
            if preloaded.iter().any(|it| it.view == wanted.view) {
                if wanted.each_block.is_some() {
                    continue;
                }
                wanted.can_stage = false;
            }
            let (slot, bytes) = (wanted.view.slot, room_for(&wanted));
            let is_early = match program.starts_early {
                true => !self.unsettled.contains(&slot),
                false => is_starved && wanted.each_block.is_some(),
            };
            let is_reused = is_reused && program.blocks > 1 && bytes <= cost::LARGEST_REUSED_COPY;
            let pays = wanted.can_stage && (is_early || is_reused) && bytes <= room;
            let method = match program.repeated().filter(|_| is_output(&wanted)) {
                Some(pass) => self.keeping(pass, &wanted.view),
                None if written.contains(&slot) => continue,
                None if pays => {
                    if is_early {
                        Method::Bulk
                    } else {
                        Method::Threads
                    }
                }
                None if (program.starts_early || is_early)
                    && self.is_worth_a_hint(&wanted)
                    && self.stays_in_cache(&wanted, program) =>
                {
                    Method::Hint
                }
                None => continue,
            };
            room -= if matches!(method, Method::Bulk | Method::Threads) && !is_output(&wanted) { bytes } else { 0 };
            if matches!(method, Method::Bulk | Method::Hint) { &mut early } else { &mut late }
                .push(wanted.by(method, self.slots));
        }
        for (copy, at) in early.iter_mut().chain(&mut late).filter_map(|fetch| fetch.copy.as_mut()).zip(0..) {
            *copy = Part::Staged { number: at, bytes: copy.bytes() };
        }
        early.splice(0..0, preloaded);
        let has_fetches = !early.is_empty() || !late.is_empty();
        let fetch = |fetches: Vec<_>| (!fetches.is_empty()).then_some(Step::Fetch(fetches));
        let start = [fetch(early), program.starts_early.then_some(Step::Wait), fetch(late)];
        let is_ready = |step: &mut Step| program.starts_early && self.loads_settled(step, &accesses);
        let leading = program.steps.iter().take_while(|step| matches!(step, Step::Assign(_))).count();
        let loads: Vec<_> = program.steps.extract_if(..leading, is_ready).collect();
        program.steps.splice(0..0, loads.into_iter().chain(start.into_iter().flatten()));
        if has_fetches {
            program.shared = layout::of(program, self.slots);
        }
        if program.releases_early {
            self.unsettled.extend(written);
        }
    }

    /// What the kernel's first call should start to load into registers: its rows, or with none, a large batch from its slices.
    ///
    /// Short rows go to shared memory instead, if that has `room`: a block then has all of them, and its threads stay light.
    /// Those of warps do not, if they are past the cache and fit the registers whole.
    fn preloaded(&self, program: &Program, all: &[(Wanted, bool)], written: &HashSet<Slot>, room: u64) -> Vec<Fetch> {
        let Some(pass) = program.first_pass().filter(|_| program.starts_early) else { return Vec::new() };
        let (call, most) = (&pass.calls[0], cost::preloading_room(program, self.abilities));
        let is_settled = |it: &&Wanted| !self.unsettled.contains(&it.view.slot) && !written.contains(&it.view.slot);
        let read_as = |test: fn(&Footprint) -> bool| {
            let is_read = |it: &&Wanted| call.data().any(|data| data.view == it.view && test(&data.footprint));
            Vec::from_iter(all.iter().map(|it| &it.0).filter(is_settled).filter(is_read))
        };
        let rows = read_as(|it| it.is_streamed());
        let copies: u64 = rows.iter().map(|it| it.bytes(self.slots)).sum();
        let most_copied = room.min(cost::STAGED_ROW_BYTES / program.blocks.div_ceil(self.abilities.processors.into()));
        // A block's copy from memory comes in one burst, which holds up the loads of the kernel that is running.
        let early = |views: &[&Wanted]| call.early_bytes(|it| views.iter().any(|own| own.view == it.view), most);
        let fits_warps = program.evicts_rows && pass.has_warp_rows() && early(&rows) * program.threads >= copies;
        let (chosen, least) = match rows.is_empty() {
            true => (read_as(|it| it.is_shared()), cost::BATCH_BYTES),
            false if !fits_warps && copies <= most_copied && rows.iter().all(|it| it.can_stage) => return Vec::new(),
            false => (rows, 1),
        };
        if chosen.is_empty() || early(&chosen) < least {
            return Vec::new();
        }
        chosen.into_iter().map(|it| it.clone().by(Method::Registers(most), self.slots)).collect()
    }

    /// How a block gets those old values of an `output` of the `repeated` pass which that may leave as they are.
    fn keeping(&self, repeated: &Pass, output: &View) -> Method {
        let size = self.slots.size(output.slot);
        let fills = |call: &Call| {
            let is_output =
                |at: &usize| call.operands[*at].reference().is_some_and(|it| it.writes && it.view == *output);
            (0..call.operands.len()).filter(is_output).any(|at| call.fills_row(at, size))
        };
        match () {
            _ if !repeated.writes_by_address(output) || repeated.calls.iter().any(fills) => Method::Reserve,
            _ if Fetch::has_columns(size) => Method::Columns,
            _ => Method::Threads,
        }
    }

    /// Whether `step` only loads a scalar into registers that is not about to change.
    fn loads_settled(&self, step: &Step, accesses: &[Access]) -> bool {
        let writes = |slot| accesses.iter().filter(|it| it.writes && it.resource == slot).count();
        let Step::Assign(assign) = step else { return false };
        let Form::Load(from, index) = &*assign.value.form else { return false };
        self.slots.home(assign.slot) == Home::Uniform
            && self.slots.home(*from) != Home::Uniform
            && index.as_word().is_some()
            && !self.unsettled.contains(from)
            && writes(*from) == 0
            && writes(assign.slot) == 1
    }

    /// What a kernel of passes with teams, rows or loops over a slice reads, and whether several threads of a block will
    /// read each value.
    fn wanted(&self, program: &Program) -> Vec<(Wanted, bool)> {
        let passes = passes(&program.steps);
        let loops_over = |pass: &Pass, view: &View| cost::loops_over(pass, view, program.threads, self.slots);
        let gains = passes.iter().any(|pass| {
            pass.team() > 1
                || pass.streams_rows()
                || pass.is_in_every_block()
                || pass.data().any(|it| it.footprint.is_shared() && loops_over(pass, &it.view))
        });
        if !gains
            || program.scope == Scope::Cluster
            || !self.abilities.has_async_copies()
            || program.blocks == 1 && passes.len() > 1 && program.repeated_outputs().next().is_none()
        {
            return Vec::new();
        }
        let mut all = IndexMap::<&View, (Wanted, bool)>::default();
        for pass in passes {
            for reference in pass.data() {
                let Some(wanted) = self.first_round(program, pass, reference) else { continue };
                // If the block has to wait for old values anyway, its inputs come with them.
                let is_reused = match pass.is_in_every_block() {
                    true => pass.outputs().into_iter().any(|output| self.keeping(pass, output) == Method::Threads),
                    false => wanted.each_block.is_none() && pass.streams_rows(),
                };
                let (known, was_reused) = all.entry(&reference.view).or_insert((wanted.clone(), is_reused));
                *was_reused |= loops_over(pass, &reference.view);
                if known.each_block != wanted.each_block {
                    *known =
                        Wanted { each_block: None, can_stage: Fetch::can_stage(&wanted.view, self.slots), ..wanted };
                }
            }
        }
        all.into_values().collect()
    }

    /// What the block's first round of `pass` reads through a reference.
    fn first_round(
        &self,
        program: &Program,
        pass: &TiledPass,
        Reference { view, footprint, .. }: &Reference,
    ) -> Option<Wanted> {
        let is_in_memory = matches!(self.slots.home(view.slot), Home::Bound | Home::Arena(_) | Home::Picked);
        if !is_in_memory || self.slots.is_pinned(view.slot) || view.capacity() == 0 || pass.tile().is_some() {
            return None;
        }
        let stride = footprint.stride().filter(|_| footprint.is_exclusive() && pass.replication == Replication::Once);
        let elements = pass.tiling.lanes(program.threads) / pass.team();
        let each_block = stride.map(|stride| elements * stride * self.slots.size(view.slot));
        let has_all = each_block.is_none_or(|bytes| {
            bytes.is_multiple_of(Fetch::UNIT) && pass.extent().capacity <= program.blocks * elements
        });
        Some(Wanted { view: view.clone(), each_block, can_stage: has_all && Fetch::can_stage(view, self.slots) })
    }

    /// Whether all that the blocks ask for would still be in the cache when the kernel before them has ended.
    fn stays_in_cache(&self, wanted: &Wanted, program: &Program) -> bool {
        let whole = self.slots.bytes(&wanted.view);
        whole.min(wanted.bytes(self.slots) * program.blocks) <= cost::LARGEST_EARLY_HINT
    }

    /// Whether the cache should be asked for it, and the kernel can tell where it is without waiting.
    fn is_worth_a_hint(&self, wanted: &Wanted) -> bool {
        let (len, mut is_known) = (wanted.view.len.without_checks(), true);
        len.walk(&mut |term| {
            is_known &= term.function().is_none();
            if let Form::Load(slot, index) = &*term.form {
                is_known &= index.as_word().is_some()
                    && !self.unsettled.contains(slot)
                    && self.slots.home(*slot) != Home::Uniform;
            }
        });
        // A temporary has been written just now.
        let is_old = self.slots.home(wanted.view.slot) == Home::Picked
            || self.slots.info(wanted.view.slot).origin == Origin::Device;
        let is_small = wanted.each_block.is_some() || wanted.bytes(self.slots) <= cost::LARGEST_HINT;
        is_known
            && !len.can_fail()
            && wanted.view.start.unchecked().as_word().is_some()
            && is_old
            && is_small
            && self.is_cold
            && self.abilities.has_bulk_prefetch()
    }

    fn before_barriers(&self, steps: &mut Vec<Step>, program: &Program) {
        for at in (0..steps.len()).rev() {
            steps[at].blocks_mut().iter_mut().for_each(|block| self.before_barriers(block, program));
            let [Step::Barrier(_), rest @ ..] = &steps[at..] else { continue };
            let passes = rest.iter().take_while(|step| matches!(step, Step::Pass(_) | Step::Assign(_)));
            let rows = passes
                .filter_map(Step::pass)
                .flat_map(|pass| pass.rows().filter_map(|row| self.first_round(program, pass, row)));
            let hints = rows.filter(|it| it.view.as_fixed().is_some() && self.is_worth_a_hint(it));
            let hints: Vec<_> = hints.map(|wanted| wanted.by(Method::Hint, self.slots)).collect();
            if !hints.is_empty() {
                steps.insert(at, Step::Fetch(hints));
            }
        }
    }
}

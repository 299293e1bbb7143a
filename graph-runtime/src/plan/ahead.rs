//! Working during the wait: a kernel fetches what it will read while its predecessor, or another block, is still busy.
//!
//! Passes that stream rows spend their time waiting for memory, and rows that nothing is writing can be asked for at
//! any time. None of this changes a value, so the CPU device skips it.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::program::{Fetch, Pass, Program, Scope, Step, Tiling};
use super::{Home, Node, Slots, Task, cost};
use crate::Abilities;
use crate::checked::{Access, Operand, Origin, View};
use crate::term::{Form, Slot};

/// Adds the waits of the kernels in `block` that start early, and the fetches of all.
pub(super) fn fetch(block: &mut [Node], slots: &Slots, abilities: Abilities) {
    let touched: HashSet<_> = block.iter().flat_map(Node::slots).collect();
    let caches = touched.into_iter().map(|slot| slots.info(slot).bytes() as f64).sum::<f64>() / cost::CACHE_BYTES;
    let mut planner = Planner { slots, abilities, is_cold: caches > 1.0, unsettled: HashSet::new() };
    for node in block {
        if let Task::Kernel(program) = &mut node.task {
            program.evicts_rows = caches > 4.0;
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

impl Planner<'_> {
    fn at_start(&mut self, program: &mut Program) {
        let accesses = super::program::accesses(&program.steps);
        let written: HashSet<_> = accesses.iter().filter(|it| it.writes).map(|it| it.resource).collect();
        let (mut early, mut late) = (Vec::new(), Vec::new());
        let mut room = cost::staging_room(program, self.abilities);
        for (fetch, is_reused) in self.wanted(program) {
            let slot = fetch.view.slot;
            let is_early = program.starts_early && !self.unsettled.contains(&slot);
            let bytes = fetch.bytes(self.slots);
            let is_output = program.repeated_outputs().any(|view| *view == fetch.view);
            let pays = !written.contains(&slot) && (is_early || is_reused && program.blocks > 1) && bytes <= room;
            if is_output || pays && fetch.into_shared {
                room = room.saturating_sub(bytes);
                if is_early && !is_output { &mut early } else { &mut late }.push(fetch);
            } else if program.starts_early && !written.contains(&slot) && self.is_worth_a_hint(&fetch) {
                early.push(Fetch { into_shared: false, ..fetch });
            }
        }
        let fetch = |fetches: Vec<_>| (!fetches.is_empty()).then_some(Step::Fetch(fetches));
        let start = [fetch(early), program.starts_early.then_some(Step::Wait), fetch(late)];
        let is_ready = |step: &mut Step| program.starts_early && self.loads_settled(step, &accesses);
        let leading = program.steps.iter().take_while(|step| matches!(step, Step::Assign(_))).count();
        let loads: Vec<_> = program.steps.extract_if(..leading, is_ready).collect();
        program.steps.splice(0..0, loads.into_iter().chain(start.into_iter().flatten()));
        if program.releases_early {
            self.unsettled.extend(written);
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

    /// What a kernel of passes with teams or rows reads, and whether several threads of a block will read each value.
    fn wanted(&self, program: &Program) -> Vec<(Fetch, bool)> {
        let passes = super::program::passes(&program.steps);
        let gains = passes.iter().any(|pass| pass.team() > 1 || pass.streams_rows() || pass.is_in_every_block());
        if !gains
            || !self.abilities.has_async_copies()
            || program.blocks == 1 && passes.len() > 1 && program.repeated_outputs().next().is_none()
        {
            return Vec::new();
        }
        let mut wanted = IndexMap::<&View, (Fetch, bool)>::new();
        for pass in passes {
            for operand in pass.operands() {
                let Some(fetch) = self.of_operand(program, pass, operand) else { continue };
                let is_reused = fetch.each_block.is_none() && pass.streams_rows() && !pass.is_in_every_block();
                let (known, _) =
                    wanted.entry(operand.view().expect("it is memory").0).or_insert((fetch.clone(), is_reused));
                if known.each_block != fetch.each_block {
                    *known =
                        Fetch { each_block: None, into_shared: Fetch::can_stage(&fetch.view, self.slots), ..fetch };
                }
            }
        }
        wanted.into_values().collect()
    }

    /// What the block's first round of `pass` reads of `operand`.
    fn of_operand(&self, program: &Program, pass: &Pass, operand: &Operand) -> Option<Fetch> {
        let ((view, _), tiling) =
            (operand.view()?, pass.tiling.unwrap_or(Tiling { is_in_every_block: true, ..Tiling::PLAIN }));
        let is_in_memory = matches!(self.slots.home(view.slot), Home::Bound | Home::Arena(_) | Home::Picked);
        let width = match operand {
            _ if !is_in_memory || self.slots.is_pinned(view.slot) || view.capacity() == 0 => return None,
            _ if tiling.is_in_every_block => None,
            Operand::Element { .. } => Some(1),
            Operand::Row { width, .. } => width.as_word(),
            _ => None,
        };
        let elements = program.threads * tiling.width * tiling.runs() / pass.team();
        let each_block = width.map(|width| elements * width * self.slots.size(view.slot));
        let has_all = each_block.is_none_or(|bytes| {
            bytes.is_multiple_of(Fetch::UNIT) && pass.extent().capacity <= program.blocks * elements
        });
        Some(Fetch { view: view.clone(), each_block, into_shared: has_all && Fetch::can_stage(view, self.slots) })
    }

    /// Whether the cache should be asked for it, and the kernel can tell where it is without waiting.
    fn is_worth_a_hint(&self, fetch: &Fetch) -> bool {
        let (len, mut is_known) = (fetch.view.len.without_checks(), true);
        len.walk(&mut |term| {
            is_known &= term.function().is_none();
            if let Form::Load(slot, index) = &*term.form {
                is_known &= index.as_word().is_some()
                    && !self.unsettled.contains(slot)
                    && self.slots.home(*slot) != Home::Uniform;
            }
        });
        // A temporary has been written just now.
        let is_old = self.slots.home(fetch.view.slot) == Home::Picked
            || self.slots.info(fetch.view.slot).origin == Origin::Device;
        let is_small = fetch.each_block.is_some() || fetch.bytes(self.slots) <= 4 << 20;
        is_known
            && !len.can_fail()
            && fetch.view.start.unchecked().as_word().is_some()
            && is_old
            && is_small
            && self.is_cold
            && self.abilities.has_bulk_prefetch()
    }

    fn before_barriers(&self, steps: &mut Vec<Step>, program: &Program) {
        for at in (0..steps.len()).rev() {
            steps[at].blocks_mut().iter_mut().for_each(|block| self.before_barriers(block, program));
            let [Step::Sync(_), rest @ ..] = &steps[at..] else { continue };
            let passes = rest.iter().take_while(|step| matches!(step, Step::Pass(_) | Step::Assign(_)));
            let rows = passes.filter_map(Step::pass).flat_map(|pass| {
                let rows = pass.operands().filter(|it| matches!(it, Operand::Row { writes: false, .. }));
                rows.filter_map(|row| self.of_operand(program, pass, row))
            });
            let hints = rows.filter(|it| it.view.as_fixed().is_some() && self.is_worth_a_hint(it));
            let hints: Vec<_> = hints.map(|fetch| Fetch { into_shared: false, ..fetch }).collect();
            if !hints.is_empty() {
                steps.insert(at, Step::Fetch(hints));
            }
        }
    }
}

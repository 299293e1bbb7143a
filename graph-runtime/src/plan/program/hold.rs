//! Keeping elements in the registers of the threads that own them.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::{Pass, Program, Step, Tiling, accesses, copy, has_loop, passes, walk, walk_mut};
use crate::checked::{Call, Operand, Origin, SlotInfo, View};
use crate::plan::{Home, Slots};
use crate::term::Slot;

/// The registers of a whole block that held elements may take: a third of a processor's.
const BLOCK_REGISTERS: u64 = 22 << 10;
const THREAD_REGISTERS: u64 = 96;

/// Takes the memory away from each temporary that one pass makes and uses up, element by element.
pub(super) fn within_passes(steps: &mut [Step], slots: &mut Slots, private: &dyn Fn(Slot) -> bool) {
    let mut uses = HashMap::<Slot, usize>::new();
    accesses(steps).into_iter().for_each(|access| *uses.entry(access.resource).or_default() += 1);
    let renamed = renamed(steps);
    walk_mut(steps, &mut |step| {
        let Step::Pass(pass) = step else { return };
        let mut here = IndexMap::<Slot, usize>::new();
        for view in pass.operands().filter_map(element).filter(|view| slots.is_whole(view)) {
            *here.entry(view.slot).or_default() += 1;
        }
        // A temporary's first use is its zeros, so a pass that has all of its uses needs no earlier value.
        for (slot, count) in here {
            if count == uses[&slot] && private(slot) && slots.home(slot) == Home::Nowhere && !renamed.contains(&slot) {
                let passing = slots.add(slots.info(slot), Home::Passing);
                pass.calls.iter_mut().for_each(|call| call.rename(&|it| if it == slot { passing } else { it }));
            }
        }
    });
}

/// How a kernel uses one buffer.
struct Usage {
    /// The view that its element operands name, and their tiling.
    view: View,
    tiling: Tiling,
    passes: usize,
    elements: usize,
    element_writes: usize,
    /// Whether all of those agree.
    regular: bool,
}

/// Loads the buffers that many passes use element by element once, and stores them once. Where other threads read
/// such a buffer, each write also goes to memory. Only a thread's own elements move, so no barrier is added.
pub(super) fn across_passes(program: &mut Program, slots: &mut Slots, private: &dyn Fn(Slot) -> bool) {
    let Some(site) = program.steps.iter().find_map(Step::site) else { return };
    let loops = program.steps.iter().map(std::slice::from_ref).filter(|step| has_loop(step));
    let repeated: HashSet<_> = loops.flat_map(accesses).map(|access| access.resource).collect();
    let (all, renamed) = (accesses(&program.steps), renamed(&program.steps));
    let mut room = (BLOCK_REGISTERS / program.threads).min(THREAD_REGISTERS);
    let mut usages = usages(program);
    usages.retain(|slot, usage| repeated.contains(slot) || usage.passes > 2);
    usages.sort_by(|_, a, _, b| b.elements.cmp(&a.elements));
    let (mut loads, mut stores) = (IndexMap::new(), IndexMap::new());
    for (slot, usage) in usages {
        let info = slots.info(slot);
        let registers = slots.size(slot).div_ceil(4) * usage.tiling.width * usage.tiling.depth;
        let uses = || all.iter().filter(|access| access.resource == slot);
        let others_write = uses().filter(|access| access.writes).count() > usage.element_writes;
        let in_memory =
            matches!(slots.home(slot), Home::Bound | Home::Nowhere | Home::Shared) && info.origin != Origin::Pinned;
        if !usage.regular || others_write || !in_memory || renamed.contains(&slot) || registers > room {
            continue;
        }
        room -= registers;
        let others_read = uses().count() > usage.elements;
        let len = usage.view.capacity();
        let held = View::fixed(slots.add(SlotInfo { len, ..info }, Home::Held), 0..len);
        let store = copy(site, held.clone(), usage.view.clone());
        redirect(&mut program.steps, slot, &held, others_read.then_some(&store));
        if !private(slot) {
            add(&mut loads, copy(site, usage.view, held), usage.tiling);
            if usage.element_writes > 0 && !others_read {
                add(&mut stores, store, usage.tiling);
            }
        }
    }
    program.steps.splice(0..0, loads.into_values().map(Step::Pass));
    // Under `Scope::LastBlock`, the other blocks end at the barrier.
    let last_pass =
        program.steps.iter().rposition(|step| passes(std::slice::from_ref(step)).iter().any(|it| it.tiling.is_some()));
    let end = last_pass.map_or(0, |at| at + 1);
    program.steps.splice(end..end, stores.into_values().map(Step::Pass));
}

fn add(passes: &mut IndexMap<u64, Pass>, call: Call, tiling: Tiling) {
    passes.entry(call.extent.capacity).or_insert(Pass::tiled(Vec::new(), Some(tiling))).calls.push(call);
}

fn usages(program: &Program) -> IndexMap<Slot, Usage> {
    let mut usages = IndexMap::<Slot, Usage>::new();
    for pass in passes(&program.steps) {
        let Some(tiling) = pass.tiling.filter(|tiling| !tiling.is_in_every_block) else { continue };
        let fits = program.takes_at_once(pass, tiling);
        let mut seen = HashSet::new();
        for operand in pass.operands() {
            let Operand::Element { view, writes } = operand else { continue };
            let first =
                || Usage { view: view.clone(), tiling, passes: 0, elements: 0, element_writes: 0, regular: true };
            let usage = usages.entry(view.slot).or_insert_with(first);
            usage.passes += usize::from(seen.insert(view.slot));
            usage.elements += 1;
            usage.element_writes += usize::from(*writes);
            usage.regular &= fits && view.as_fixed().is_some_and(|range| !range.is_empty()) && *view == usage.view;
        }
    }
    usages
}

/// Points the element operands on `slot` at `held`, and ends each pass that writes it with `write_through`.
fn redirect(steps: &mut [Step], slot: Slot, held: &View, write_through: Option<&Call>) {
    walk_mut(steps, &mut |step| {
        let Step::Pass(pass) = step else { return };
        let mut written = false;
        for operand in pass.calls.iter_mut().flat_map(|call| &mut call.operands) {
            if let Operand::Element { view, writes } = operand
                && view.slot == slot
            {
                *view = held.clone();
                written |= *writes;
            }
        }
        pass.calls.extend(write_through.filter(|_| written).cloned());
    });
}

fn element(operand: &Operand) -> Option<&View> {
    matches!(operand, Operand::Element { .. }).then(|| operand.view())?.map(|(view, _)| view)
}

pub(crate) fn renamed(steps: &[Step]) -> HashSet<Slot> {
    let mut renamed = HashSet::new();
    walk(steps, &mut |step| {
        if let Step::Rename(pair) = step {
            renamed.extend(pair);
        }
    });
    renamed
}

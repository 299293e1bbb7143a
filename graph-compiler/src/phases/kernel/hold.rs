//! Privatization: keeping elements in the registers of the threads that own them.
//!
//! ```text
//! pass [add(x, y, t), axpy(t, y)]    =>    t is never stored
//! loop { pass [axpy(p, x)] }         =>    move(x, x'); loop { pass [axpy(p, x')] }; move(x', x)
//! ```

use std::ops::Range;

use crate::cost;
use crate::graph::{Call, Origin, Reference, SlotInfo, View};
use crate::hash::{HashMap, HashSet, IndexMap};
use crate::plan::{
    DraftStep, Home, Pass, Program, Replication, Slots, Step, TiledPass, Tiling, accesses, for_each_pass, has_loop,
    passes, renamed,
};
use crate::term::Slot;

/// Takes the memory away from each temporary that one pass makes and uses up, element by element.
pub(super) fn within_passes(steps: &mut [DraftStep], slots: &mut Slots, private: &dyn Fn(Slot) -> bool) {
    let mut uses = HashMap::<Slot, usize>::default();
    accesses(steps).into_iter().for_each(|access| *uses.entry(access.resource).or_default() += 1);
    let renamed = renamed(steps);
    for_each_pass(steps, |pass| {
        let mut here = IndexMap::<Slot, usize>::default();
        for Reference { view, .. } in pass.data().filter(|it| it.footprint.is_by_value() && slots.is_whole(&it.view)) {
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
struct Holding {
    /// The view that its element operands name, and their tiling.
    view: View,
    tiling: Tiling,
    passes: usize,
    elements: usize,
    /// Whether a call looks at the values that they have.
    is_read: bool,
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
    let mut room = cost::holding_room(program);
    let written: HashSet<_> = all.iter().filter(|it| it.writes).map(|it| it.resource).collect();
    let mut usages = usages(program, &written);
    usages.retain(|(slot, _), usage| repeated.contains(slot) || usage.passes >= cost::HOLDING_PASSES);
    usages.sort_by(|_, a, _, b| b.elements.cmp(&a.elements));
    let (mut loads, mut stores) = (IndexMap::default(), IndexMap::default());
    for ((slot, _), usage) in usages {
        let info = slots.info(slot);
        let registers = slots.size(slot).div_ceil(4) * usage.tiling.width * usage.tiling.depth;
        let uses = || all.iter().filter(|access| access.resource == slot);
        let others_write = uses().filter(|access| access.writes).count() > usage.element_writes;
        let in_memory =
            matches!(slots.home(slot), Home::Bound | Home::Nowhere | Home::Shared) && info.origin != Origin::Pinned;
        let others_read = uses().count() > usage.elements;
        let is_useless = others_read && !usage.is_read;
        if !usage.regular || others_write || is_useless || !in_memory || renamed.contains(&slot) || registers > room {
            continue;
        }
        room -= registers;
        program.held_registers += registers;
        let len = usage.view.capacity();
        let held = View::fixed(slots.add(SlotInfo { len, ..info }, Home::Held), 0..len);
        let store = Call::moving(site, held.clone(), usage.view.clone());
        redirect(&mut program.steps, &usage.view, &held, others_read.then_some(&store));
        if !private(slot) {
            add(&mut loads, Call::moving(site, usage.view, held), usage.tiling);
            if usage.element_writes > 0 && !others_read {
                add(&mut stores, store, usage.tiling);
            }
        }
    }
    program.steps.splice(0..0, loads.into_values().map(Step::Pass));
    // Under `Scope::LastBlock`, the other blocks end at the barrier.
    let last_pass =
        program.steps.iter().rposition(|step| passes(std::slice::from_ref(step)).iter().any(|it| it.is_tiled()));
    let end = last_pass.map_or(0, |at| at + 1);
    program.steps.splice(end..end, stores.into_values().map(Step::Pass));
}

fn add(passes: &mut IndexMap<u64, TiledPass>, call: Call, tiling: Tiling) {
    passes.entry(call.extent.capacity).or_insert(TiledPass::new(Pass::new(Vec::new()), tiling)).pass.calls.push(call);
}

/// Each view of a slot that is not `written` has a usage of its own.
fn usages(program: &Program, written: &HashSet<Slot>) -> IndexMap<(Slot, Option<Range<u64>>), Holding> {
    let mut usages = IndexMap::<_, Holding>::default();
    for pass in passes(&program.steps).into_iter().filter(|pass| pass.replication == Replication::Once) {
        let (tiling, fits) = (pass.tiling, program.takes_at_once(pass));
        let mut seen = HashSet::default();
        let operands =
            pass.calls.iter().flat_map(|call| call.operands.iter().enumerate().map(move |(at, it)| (call, at, it)));
        for (call, at, operand) in operands {
            let Some(Reference { view, writes, .. }) = operand.data().filter(|it| it.footprint.is_by_value()) else {
                continue;
            };
            let first = || Holding {
                view: view.clone(),
                tiling,
                passes: 0,
                elements: 0,
                is_read: false,
                element_writes: 0,
                regular: true,
            };
            let key = (view.slot, (!written.contains(&view.slot)).then(|| view.reach.clone()));
            let usage = usages.entry(key.clone()).or_insert_with(first);
            usage.passes += usize::from(seen.insert(key));
            usage.elements += 1;
            usage.is_read |= call.reads(at);
            usage.element_writes += usize::from(*writes);
            usage.regular &= fits && view.as_fixed().is_some_and(|range| !range.is_empty()) && *view == usage.view;
        }
    }
    usages
}

/// Points the references by value to `view` at `held`, and ends each pass that writes it with `write_through`.
fn redirect(steps: &mut [Step], view: &View, held: &View, write_through: Option<&Call>) {
    for_each_pass(steps, |TiledPass { pass, .. }| {
        let mut is_written = false;
        for reference in pass.references_mut().filter(|it| it.footprint.is_by_value() && it.view == *view) {
            reference.view = held.clone();
            is_written |= reference.writes;
        }
        pass.calls.extend(write_through.filter(|_| is_written).cloned());
    });
}

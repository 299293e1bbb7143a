//! Scalar promotion: scalars live in every thread's registers, so that scalar arithmetic needs no barrier.
//!
//! ```text
//! pass [dot(x, x, total)]; n = n + 1    =>    n' = n; pass [dot(x, x, total')]; n' = n' + 1; total = total'; n = n'
//! ```

use crate::graph::{Assign, Call, Origin, Reference};
use crate::hash::{HashMap, HashSet, IndexMap};
use crate::plan::{
    DraftStep, Home, Pass, Replication, Slots, Step, accesses, expand, for_each_pass, has_loop, messages, passes,
    rename_all,
};
use crate::term::{Slot, Term};

/// Afterwards, the target of every reduction is uniform. With `all`, so is a scalar that is read only once.
pub(super) fn promote(steps: &mut Vec<DraftStep>, slots: &mut Slots, private: &dyn Fn(Slot) -> bool, all: bool) {
    let Some(site) = steps.iter().find_map(Step::site) else { return };
    let candidates = candidates(steps, slots);
    let all = all || has_loop(steps);
    let in_passes: HashSet<_> = passes(steps).into_iter().flat_map(Pass::data).map(|it| it.view.slot).collect();
    let mut copies = IndexMap::default();
    for (&slot, &written) in &candidates {
        if written || all || in_passes.contains(&slot) {
            copies.insert(slot, slots.add(slots.info(slot), Home::Uniform));
        }
    }
    let overwritten = overwritten_first(steps);
    rename_all(steps, &|slot| copies.get(&slot).copied().unwrap_or(slot));
    for_each_pass(steps, |pass| {
        if is_repeatable(pass, |slot| slots.home(slot) == Home::Uniform) {
            pass.replication = Replication::EveryThread;
        }
    });
    land_reductions(steps, slots);

    let assign = |to: Slot, from: Slot| Step::Assign(Assign::scalar(site, to, Term::scalar(slots.info(from).ty, from)));
    let loads = copies.iter().filter(|(slot, _)| !overwritten.contains(slot) && !private(**slot));
    steps.splice(0..0, loads.map(|(&slot, &copy)| assign(copy, slot)));
    let stores = copies.iter().filter(|(slot, _)| candidates[*slot] && !private(**slot));
    steps.extend(stores.map(|(&slot, &copy)| assign(slot, copy)));
}

/// The scalars whose address no kernel needs, and whether each is written.
fn candidates(steps: &[DraftStep], slots: &Slots) -> IndexMap<Slot, bool> {
    let mut candidates = IndexMap::<Slot, bool>::default();
    for access in accesses(steps) {
        let info = slots.info(access.resource);
        if info.len == 1 && info.origin != Origin::Pinned && slots.home(access.resource) != Home::Uniform {
            *candidates.entry(access.resource).or_default() |= access.writes;
        }
    }
    messages(steps).into_iter().flat_map(|it| it.memory()).for_each(|slot| _ = candidates.shift_remove(&slot));
    let passes = passes(steps);
    loop {
        let mut in_memory = HashSet::default();
        for pass in &passes {
            let repeatable = is_repeatable(pass, |slot| candidates.contains_key(&slot));
            in_memory
                .extend(pass.data().filter(|it| !repeatable || it.footprint.is_by_address()).map(|it| it.view.slot));
        }
        let before = candidates.len();
        candidates.retain(|slot, _| !in_memory.contains(slot));
        if candidates.len() == before {
            return candidates;
        }
    }
}

/// Whether every thread can run `pass` for itself, with the same result.
fn is_repeatable(pass: &Pass, is_uniform: impl Fn(Slot) -> bool) -> bool {
    pass.extent().len.as_word() == Some(1)
        && pass.team() == 1
        && !pass.prints()
        && pass.calls.iter().flat_map(Call::references).all(|Reference { view, footprint, writes }| {
            match footprint.is_by_value() {
                true => view.as_fixed().is_some() && is_uniform(view.slot),
                false => !writes,
            }
        })
}

/// The scalars whose old value nothing can read.
fn overwritten_first(steps: &[DraftStep]) -> HashSet<Slot> {
    let mut first = HashMap::default();
    for step in steps {
        let replaced: Vec<_> = match step {
            Step::Assign(assign) => vec![assign.slot],
            Step::Pass(pass) => pass.reductions().map(|(_, _, slot)| slot).collect(),
            _ => Vec::new(),
        };
        // All of a step's reads count as coming before its writes, whichever call of a pass makes them.
        let (writes, reads): (Vec<_>, Vec<_>) =
            accesses(std::slice::from_ref(step)).into_iter().partition(|it| it.writes);
        for access in reads.into_iter().chain(writes) {
            first.entry(access.resource).or_insert(access.writes && replaced.contains(&access.resource));
        }
    }
    first.into_iter().filter_map(|(slot, overwritten)| overwritten.then_some(slot)).collect()
}

/// Sends each reduction whose target stayed in memory through a uniform scalar.
fn land_reductions(steps: &mut Vec<DraftStep>, slots: &mut Slots) {
    expand(steps, &mut |mut step, out| {
        let mut stores = Vec::new();
        if let Step::Pass(pass) = &mut step {
            for call in &mut pass.calls {
                let reductions = call
                    .operands
                    .iter_mut()
                    .filter_map(|it| it.reference_mut())
                    .filter(|it| it.footprint.is_reduction());
                for target in reductions.map(|it| &mut it.view.slot) {
                    if slots.home(*target) != Home::Uniform {
                        let (info, total) = (slots.info(*target), slots.add(slots.info(*target), Home::Uniform));
                        let target = std::mem::replace(target, total);
                        stores.push(Step::Assign(Assign::scalar(call.site, target, Term::scalar(info.ty, total))));
                    }
                }
            }
        }
        out.push(step);
        out.extend(stores);
    });
}

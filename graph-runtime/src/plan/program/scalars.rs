//! Keeping scalars in every thread's registers, so that scalar arithmetic needs no barrier.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::{Pass, Step, accesses, expand, has_loop, passes, rename_all, walk_mut};
use crate::checked::{Assign, Operand, Origin};
use crate::plan::{Home, Slots};
use crate::term::{Slot, Term};

/// Afterwards, the target of every reduction is uniform. With `all`, so is a scalar that is read only once.
pub(super) fn promote(steps: &mut Vec<Step>, slots: &mut Slots, private: &dyn Fn(Slot) -> bool, all: bool) {
    let Some(site) = steps.iter().find_map(Step::site) else { return };
    let candidates = candidates(steps, slots);
    let all = all || has_loop(steps);
    let in_passes: HashSet<_> =
        passes(steps).into_iter().flat_map(Pass::operands).filter_map(Operand::view).map(|it| it.0.slot).collect();
    let mut copies = IndexMap::new();
    for (&slot, &written) in &candidates {
        if written || all || in_passes.contains(&slot) {
            copies.insert(slot, slots.add(slots.info(slot), Home::Uniform));
        }
    }
    let overwritten = overwritten_first(steps);
    rename_all(steps, &|slot| copies.get(&slot).copied().unwrap_or(slot));
    walk_mut(steps, &mut |step| {
        if let Step::Pass(pass) = step
            && is_repeatable(pass, |slot| slots.home(slot) == Home::Uniform)
        {
            pass.tiling = None;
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
fn candidates(steps: &[Step], slots: &Slots) -> IndexMap<Slot, bool> {
    let mut candidates = IndexMap::<Slot, bool>::new();
    for access in accesses(steps) {
        let info = slots.info(access.resource);
        if info.len == 1 && info.origin != Origin::Pinned && slots.home(access.resource) != Home::Uniform {
            *candidates.entry(access.resource).or_default() |= access.writes;
        }
    }
    let passes = passes(steps);
    loop {
        let mut in_memory = HashSet::new();
        for pass in &passes {
            let repeatable = is_repeatable(pass, |slot| candidates.contains_key(&slot));
            let addressed =
                pass.operands().filter(|operand| !repeatable || !matches!(operand, Operand::Element { .. }));
            in_memory.extend(addressed.filter_map(Operand::view).map(|(view, _)| view.slot));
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
        && pass.operands().all(|operand| match operand {
            Operand::Supplied | Operand::Value(_) => true,
            Operand::Element { view, .. } => view.as_fixed().is_some() && is_uniform(view.slot),
            Operand::Slice { writes, .. } | Operand::Row { writes, .. } => !writes,
            Operand::Reduce(_) => false,
        })
}

/// The scalars whose old value nothing can read.
fn overwritten_first(steps: &[Step]) -> HashSet<Slot> {
    let mut first = HashMap::new();
    for step in steps {
        let replaced: Vec<_> = match step {
            Step::Assign(assign) => vec![assign.slot],
            Step::Pass(pass) => pass.reductions().map(|(_, _, slot)| slot).collect(),
            _ => Vec::new(),
        };
        // A step's reads come before its writes.
        for access in accesses(std::slice::from_ref(step)) {
            first.entry(access.resource).or_insert(access.writes && replaced.contains(&access.resource));
        }
    }
    first.into_iter().filter_map(|(slot, overwritten)| overwritten.then_some(slot)).collect()
}

/// Sends each reduction whose target stayed in memory through a uniform scalar.
fn land_reductions(steps: &mut Vec<Step>, slots: &mut Slots) {
    expand(steps, &mut |mut step, out| {
        let mut stores = Vec::new();
        if let Step::Pass(pass) = &mut step {
            for call in &mut pass.calls {
                for operand in &mut call.operands {
                    if let Operand::Reduce(target) = operand
                        && slots.home(*target) != Home::Uniform
                    {
                        let info = slots.info(*target);
                        let total = slots.add(info, Home::Uniform);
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

//! Moving the buffers through which the threads of one block talk into its shared memory.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{ALIGNMENT, Pass, Step, accesses, copy, has_loop, passes, rename_all};
use crate::Abilities;
use crate::checked::{Operand, Origin, View};
use crate::plan::swaps::whole_swap;
use crate::plan::{Home, Slots};
use crate::term::Slot;

/// What buffers may take of a block's shared memory: half, which leaves the rest to teams, reductions and the cache.
const SHARE: u32 = 2;

pub(super) fn buffers(steps: &mut Vec<Step>, slots: &mut Slots, abilities: Abilities, private: &dyn Fn(Slot) -> bool) {
    let passes = passes(steps);
    // Copying in and out has to be paid for.
    if passes.len() < 4 && !has_loop(steps) {
        return;
    }
    let Some(site) = passes.first().map(|pass| pass.calls[0].site) else { return };
    let written: HashSet<_> =
        accesses(steps).into_iter().filter(|access| access.writes).map(|access| access.resource).collect();
    let sliced =
        passes.iter().flat_map(|pass| pass.operands()).filter(|operand| matches!(operand, Operand::Slice { .. }));
    let mut wanted: Vec<_> =
        sliced.filter_map(Operand::view).map(|it| it.0.slot).filter(|slot| written.contains(slot)).collect();
    let swaps = passes.iter().flat_map(|pass| &pass.calls).filter_map(|call| whole_swap(call, slots));
    let partners: Vec<_> = swaps.filter(|pair| pair.iter().any(|slot| wanted.contains(slot))).flatten().collect();
    wanted.extend(partners);

    let mut room = u64::from(abilities.shared_memory / SHARE);
    let mut copies = IndexMap::new();
    for slot in wanted {
        let info = slots.info(slot);
        let in_memory = matches!(slots.home(slot), Home::Bound | Home::Nowhere) && info.origin != Origin::Pinned;
        if in_memory && info.len > 0 && info.bytes().next_multiple_of(ALIGNMENT) <= room && !copies.contains_key(&slot)
        {
            room -= info.bytes().next_multiple_of(ALIGNMENT);
            copies.insert(slot, slots.add(info, Home::Shared));
        }
    }
    rename_all(steps, &|slot| copies.get(&slot).copied().unwrap_or(slot));
    for (slot, shared) in copies.into_iter().filter(|(slot, _)| !private(*slot)) {
        let [memory, shared] = [slot, shared].map(|it| View::fixed(it, 0..slots.info(it).len));
        steps.insert(0, Step::Pass(Pass::new(vec![copy(site, memory.clone(), shared.clone())])));
        steps.push(Step::Pass(Pass::new(vec![copy(site, shared, memory)])));
    }
}

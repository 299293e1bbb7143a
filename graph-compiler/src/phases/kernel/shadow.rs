//! Double buffering: removing the barrier between a pass that reads a buffer anywhere and the next, which overwrites it.
//!
//! ```text
//! loop { pass [stencil(u, v)]; pass [copy(v, u)] }    =>    loop { pass [stencil(u, v), copy(v, shadow)]; swap(u, shadow) }
//! ```
//!
//! In a loop, the second pass writes to a *shadow* of the buffer instead. The two can then be one pass, after which the
//! buffer and its shadow exchange names.

use std::collections::HashSet;

use crate::cost::{Load, SHADOW_BYTES};
use crate::graph::{Call, Operand, SlotInfo, Work};
use crate::phases::uses::Uses;
use crate::plan::{DraftStep, Home, Pass, Slots, Step, passes, walk_mut};
use crate::term::Slot;

pub(super) fn buffers(steps: &mut [DraftStep], slots: &mut Slots) {
    let calls = passes(steps).into_iter().flat_map(|pass| &pass.calls);
    // A buffer exchanges names with only one other.
    let mut swapped: HashSet<_> = calls.filter_map(|call| slots.whole_swap(call)).flatten().collect();
    let mut room = SHADOW_BYTES;
    walk_mut(steps, &mut |step| {
        let Step::Loop { body, .. } = step else { return };
        for at in 1..body.len() {
            let [Step::Pass(first), Step::Pass(second)] = &mut body[at - 1..=at] else { continue };
            let Some(slot) = overwritten(first, second, slots) else { continue };
            if slots.info(slot).bytes() <= room && !swapped.contains(&slot) && join(first, second, slot, slots) {
                room -= slots.info(slot).bytes();
                swapped.insert(slot);
            }
        }
    });
}

/// A buffer that `first` reads anywhere, and all of which `second` writes element by element.
fn overwritten(first: &Pass, second: &Pass, slots: &Slots) -> Option<Slot> {
    let alike = first.extent() == second.extent() && [first, second].iter().all(|it| it.team() == 1 && it.is_tiled());
    let is_read = |slot| first.data().any(|it| it.footprint.is_shared() && !it.writes && it.view.slot == slot);
    let written =
        second.data().filter(|it| alike && it.writes && it.footprint.is_by_value() && slots.is_whole(&it.view));
    written.map(|it| it.view.slot).find(|&slot| is_read(slot) && !slots.is_pinned(slot))
}

/// Moves the calls of `second` into `first` and leaves a swap in their place, if nothing else keeps them apart.
fn join(first: &mut Pass, second: &mut Pass, slot: Slot, slots: &mut Slots) -> bool {
    let (info, site) = (slots.info(slot), second.calls[0].site);
    let mut with_shadow = slots.clone();
    let shadow = with_shadow.add(SlotInfo { label: Some("shadow"), ..info }, Home::Nowhere);
    let [buffer, spare] = [slot, shadow].map(|it| with_shadow.whole(it));
    let mut moved = second.calls.clone();
    moved.iter_mut().for_each(|call| call.rename(&|it| if it == slot { shadow } else { it }));
    moved.insert(0, Call::moving(site, buffer.clone(), spare.clone()));
    let mut uses = Uses::of(&first.calls);
    let fits = moved.iter().all(|call| {
        let is_allowed = uses.allows(call);
        uses.add(call);
        is_allowed
    });
    if !fits || !Load::of(&first.calls).has_room_for(&moved, &Load::of(&moved), &with_shadow) {
        return false;
    }
    *slots = with_shadow;
    first.calls.extend(moved);
    second.calls =
        vec![Call::fixed(site, Work::Swap, info.len, [buffer, spare].map(|view| Operand::element(view, true)))];
    true
}

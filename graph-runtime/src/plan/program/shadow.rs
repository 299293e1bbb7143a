//! Removing the barrier between a pass that reads a buffer anywhere and the next, which overwrites it.
//!
//! In a loop, the second pass writes to a shadow of the buffer instead. The two can then be one pass, after which the
//! buffer and its shadow exchange names.

use std::collections::HashSet;

use super::{Pass, Step, copy, passes, walk_mut};
use crate::checked::{Call, Operand, SlotInfo, View, Work};
use crate::plan::cost::Load;
use crate::plan::swaps::whole_swap;
use crate::plan::uses::Uses;
use crate::plan::{Home, Slots};
use crate::term::Slot;

/// The most memory that the shadows of one kernel take.
const MOST_BYTES: u64 = 1 << 20;

pub(super) fn buffers(steps: &mut [Step], slots: &mut Slots) {
    let calls = passes(steps).into_iter().flat_map(|pass| &pass.calls);
    // A buffer exchanges names with only one other.
    let mut swapped: HashSet<_> = calls.filter_map(|call| whole_swap(call, slots)).flatten().collect();
    let mut room = MOST_BYTES;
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
    let alike =
        first.extent() == second.extent() && [first, second].iter().all(|it| it.team() == 1 && it.tiling.is_some());
    let is_read =
        |slot| first.operands().any(|it| matches!(it, Operand::Slice { view, writes: false } if view.slot == slot));
    let written = second.operands().filter_map(|operand| match operand {
        Operand::Element { view, writes: true } if slots.is_whole(view) => Some(view.slot),
        _ => None,
    });
    written.filter(|_| alike).find(|&slot| is_read(slot) && !slots.is_pinned(slot))
}

/// Moves the calls of `second` into `first` and leaves a swap in their place, if nothing else keeps them apart.
fn join(first: &mut Pass, second: &mut Pass, slot: Slot, slots: &mut Slots) -> bool {
    let (info, site) = (slots.info(slot), second.calls[0].site);
    let shadow = slots.add(SlotInfo { label: Some("shadow"), ..info }, Home::Nowhere);
    let [buffer, spare] = [slot, shadow].map(|it| View::fixed(it, 0..info.len));
    let mut moved = second.calls.clone();
    moved.iter_mut().for_each(|call| call.rename(&|it| if it == slot { shadow } else { it }));
    moved.insert(0, copy(site, buffer.clone(), spare.clone()));
    let mut uses = Uses::of(&first.calls);
    let fits = moved.iter().all(|call| {
        let is_allowed = uses.allows(call);
        uses.add(call);
        is_allowed
    });
    if !fits || !Load::of(&first.calls).has_room_for(&moved, &Load::of(&moved), slots) {
        slots.0.pop();
        return false;
    }
    first.calls.extend(moved);
    second.calls = vec![Call::fixed(
        site,
        Work::Swap,
        info.len,
        [buffer, spare].map(|view| Operand::Element { view, writes: true }),
    )];
    true
}

//! Removing pairs of swaps: between two swaps of the same buffers, the nodes can exchange the names instead.

use std::collections::HashMap;

use super::Slots;
use crate::checked::{Action, Call, Node, Operand, Work};
use crate::term::Slot;

/// The two buffers, the lower slot first, if `call` swaps all of both.
pub(super) fn whole_swap(call: &Call, slots: &Slots) -> Option<[Slot; 2]> {
    let whole = |operand: &Operand| {
        let (view, _) = operand.view()?;
        slots.is_whole(view).then_some(view.slot)
    };
    let Work::Swap = call.work else { return None };
    let [a, b] = [whole(&call.operands[0])?, whole(&call.operands[1])?];
    (a != b && !slots.is_pinned(a) && !slots.is_pinned(b)).then_some([a.min(b), a.max(b)])
}

pub(super) fn cancel(block: &mut [Node], slots: &Slots) {
    // For each slot, the last swap of it that a second one could still cancel.
    let mut open = HashMap::<Slot, usize>::new();
    for at in 0..block.len() {
        let mut opaque = false;
        block[at].walk(&mut |node| opaque |= matches!(node.action, Action::Effect(_)));
        if opaque {
            open.clear();
        }
        match &mut block[at] {
            Node { action: Action::Branch { arms, .. }, .. } => arms.iter_mut().for_each(|arm| cancel(arm, slots)),
            Node { action: Action::Loop { body, .. }, .. } => cancel(body, slots),
            Node { action: Action::Call(call), enabled: true, .. } if let Some([a, b]) = whole_swap(call, slots) => {
                match (open.remove(&a), open.remove(&b)) {
                    (Some(first), Some(also)) if first == also => {
                        let exchange = |slot: Slot| [a, b].into_iter().find(|&it| it != slot && [a, b].contains(&slot));
                        block[first..at]
                            .iter_mut()
                            .for_each(|node| node.rename(&|slot| exchange(slot).unwrap_or(slot)));
                        block[first].action = Action::Empty;
                        block[at].action = Action::Empty;
                    }
                    _ => open.extend([(a, at), (b, at)]),
                }
            }
            _ => {}
        }
    }
}

//! Dead store elimination for the zeros of a temporary, where calls overwrite all that they go on to read.
//!
//! ```text
//! t = zeros; scale(x, t[..64]); scale(y, t[64..]); sum(t)    =>    the same without the zeros
//! ```
//!
//! Zeros that the first call overwrites all at once stay. They share its pass, in which they cost nothing, unless the
//! pass of some teams comes between. A temporary scalar loses any value that is replaced unread, as by a reduction.

use std::ops::Range;

use crate::graph::{Action, Assign, Call, Operand, Origin, Vertex};
use crate::plan::Slots;
use crate::term::Slot;

pub(super) fn drop_dead(block: &mut [Vertex], slots: &Slots) {
    for at in 0..block.len() {
        match &mut block[at].action {
            Action::Branch { arms, .. } => arms.iter_mut().for_each(|arm| drop_dead(arm, slots)),
            Action::Loop { body, .. } => drop_dead(body, slots),
            &mut Action::Assign(Assign { slot, ref index, ref value, .. }) => {
                let is_pure = index.as_word() == Some(0) && !value.can_fail();
                if is_pure && is_replaced(slot, &block[at + 1..], slots) {
                    block[at].action = Action::Empty;
                }
            }
            Action::Call(_) => {
                if let [earlier] = block[at].after[..]
                    && let Action::Alloc(slot) = block[earlier].action
                    && (is_replaced(slot, &block[at + 1..], slots) || are_dead(slot, &block[at + 1..], slots))
                {
                    block[at].action = Action::Empty;
                }
            }
            _ => {}
        }
    }
}

/// Whether `slot` is a temporary scalar, and the first of `later` to touch it only gives it a value.
fn is_replaced(slot: Slot, later: &[Vertex], slots: &Slots) -> bool {
    let (info, mut accesses) = (slots.info(slot), Vec::new());
    let mut touches = |vertex: &Vertex| {
        vertex.accesses(&mut accesses);
        accesses.drain(..).filter(|it| it.resource == slot).count()
    };
    let replaces = |(vertex, touches): (&Vertex, usize)| match &vertex.action {
        _ if touches > 1 || !vertex.enabled => false,
        Action::Assign(it) => it.slot == slot,
        Action::Call(call) => call.references().any(|it| it.view.slot == slot && it.footprint.is_reduction()),
        _ => false,
    };
    let mut users = later.iter().take(crate::cost::ZEROS_LOOKAHEAD).map(|it| (it, touches(it))).filter(|it| it.1 > 0);
    info.len == 1 && info.origin == Origin::Temporary && users.next().is_some_and(replaces)
}

/// Edges order all that conflicts, so a read finds the same writes before it in every order in which `later` can run.
fn are_dead(slot: Slot, later: &[Vertex], slots: &Slots) -> bool {
    let (mut written, mut accesses, len) = (Vec::<Range<u64>>::new(), Vec::new(), slots.info(slot).len);
    let covers = |written: &[Range<u64>], range: &Range<u64>| {
        let extend = |end, part: &Range<u64>| if part.start <= end { part.end.max(end) } else { end };
        written.iter().fold(range.start, extend) >= range.end.min(len)
    };
    let mut is_near = true;
    for vertex in later.iter().take(crate::cost::ZEROS_LOOKAHEAD) {
        let overwritten = match &vertex.action {
            Action::Free(freed) if *freed == slot => return true,
            Action::Call(call) if vertex.enabled => overwritten(call, slot, slots),
            _ => Vec::new(),
        };
        is_near &= !matches!(&vertex.action, Action::Call(call) if call.extent.capacity != len && (call.team() > 1 || overwritten.contains(&(0..len))));
        if is_near && written.is_empty() && overwritten.contains(&(0..len)) {
            return false;
        }
        vertex.accesses(&mut accesses);
        let mut unseen = overwritten.clone();
        for access in accesses.drain(..).filter(|it| it.resource == slot) {
            match unseen.iter().position(|range| access.writes && *range == access.range) {
                Some(at) => drop(unseen.swap_remove(at)),
                None if covers(&written, &access.range) => {}
                None => return false,
            }
        }
        written.extend(overwritten);
        written.sort_by_key(|range| range.start);
        if covers(&written, &(0..len)) {
            return true;
        }
    }
    false
}

/// The ranges of `slot` whose every value `call` replaces without looking at it.
pub(super) fn overwritten(call: &Call, slot: Slot, slots: &Slots) -> Vec<Range<u64>> {
    let range = |(parameter, operand): (usize, &Operand)| {
        let own = operand.reference().filter(|it| it.view.slot == slot && it.writes)?;
        let (range, len) = (own.view.as_fixed()?, call.extent.len.as_word()? * own.footprint.stride()?);
        let replaces = || match own.footprint.is_by_value() {
            true => !call.reads(parameter),
            false => call.fills_row(parameter, slots.size(slot)),
        };
        (len == range.end - range.start && replaces()).then_some(range)
    };
    call.operands.iter().enumerate().filter_map(range).collect()
}

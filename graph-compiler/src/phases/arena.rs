//! Placing the temporaries that are stored, so that those whose lives do not overlap can share space.
//!
//! ```text
//! kernel [t]; kernel [s]    =>    t at 0; s at 0, after the kernel of t
//! ```
//!
//! Sharing orders the second after the first, which can cost parallelism, so it starts only once the arena is large.

use std::collections::BTreeMap;

use crate::abi::ARENA_ALIGNMENT;
use crate::cost::FRESH_ARENA_BYTES;
use crate::hash::{HashMap, IndexSet};
use crate::plan::{Home, PlanNode, Slots};
use crate::term::Slot;

/// Space whose last holder has died.
struct Vacancy {
    offset: u64,
    /// The nodes that used it.
    users: Vec<usize>,
}

/// Gives each temporary its offset, adds the edges that sharing needs, and returns the arena's size.
pub(super) fn place(root: &mut [PlanNode], slots: &mut Slots) -> u64 {
    let mut users = HashMap::<Slot, Vec<usize>>::default();
    let touched: Vec<_> = (root.iter().enumerate())
        .map(|(at, node)| {
            let mut touched = IndexSet::default();
            node.walk(&mut |node| {
                touched.extend(node.slots().into_iter().filter(|&it| slots.home(it) == Home::Nowhere))
            });
            touched.iter().for_each(|&slot| users.entry(slot).or_default().push(at));
            touched
        })
        .collect();

    let mut end = 0_u64;
    let mut vacancies = BTreeMap::<(u64, usize), Vacancy>::new();
    let mut sizes = HashMap::default();
    for (at, touched) in touched.iter().enumerate() {
        for &slot in touched.iter().filter(|slot| users[slot][0] == at) {
            let info = slots.info(slot);
            let wanted = info.bytes().max(1).checked_next_multiple_of(ARENA_ALIGNMENT).unwrap_or(u64::MAX);
            // A scalar keeps its own space, so that a `bool` is a valid one even after a failed launch.
            let shares = info.len > 1 && end.saturating_add(wanted) > FRESH_ARENA_BYTES;
            let fit = vacancies.range((wanted, 0)..).next().map(|(key, _)| *key).filter(|_| shares);
            let last = vacancies
                .iter()
                .next_back()
                .filter(|(key, it)| shares && it.offset + key.0 == end)
                .map(|(key, _)| *key);
            let (offset, size) = match fit.or(last).and_then(|key| vacancies.remove_entry(&key)) {
                Some(((size, _), vacancy)) => {
                    users[&slot].iter().for_each(|&user| root[user].after.extend(&vacancy.users));
                    (vacancy.offset, size.max(wanted))
                }
                None => (end, wanted),
            };
            end = end.max(offset.saturating_add(size));
            sizes.insert(slot, (offset, size));
            slots.set_home(slot, Home::Arena(offset));
        }
        for &slot in touched.iter().filter(|slot| users[slot].last() == Some(&at) && slots.info(**slot).len > 1) {
            let (offset, size) = sizes[&slot];
            vacancies.insert((size, slot.0), Vacancy { offset, users: users[&slot].clone() });
        }
    }
    end
}

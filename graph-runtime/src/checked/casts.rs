//! Which of a graph's inputs are the same memory.
//!
//! Inputs that have the same bytes and values of one size share a slot, so the planner sees through such a cast. A slot
//! has one size of value, so the other casts keep their own, and the planner takes those to be disjoint. The checker
//! therefore orders statements by their accesses [in bytes](Casts::in_bytes), and a graph that writes such memory is
//! planned with no fusion, which keeps every edge and every statement apart.

use std::collections::HashMap;

use graph_compiler::graph::Access;
use graph_compiler::term::Slot;

use crate::source::{Bound, Input};

/// For each slot whose memory another slot has too: the first of those slots, and the size of its own values.
pub(super) struct Casts(HashMap<Slot, (Slot, u64)>);

impl Casts {
    /// Also returns the slot that stands for each input. Rebinding, too, can give two inputs one buffer.
    pub fn of(inputs: &[Bound]) -> (Self, Vec<Slot>) {
        let (mut by_size, mut by_memory, mut casts) = (HashMap::new(), HashMap::new(), HashMap::new());
        let mut slots = Vec::with_capacity(inputs.len());
        for (at, Bound { input, .. }) in inputs.iter().enumerate() {
            let memory = input.bytes_identity();
            let size = if let Input::Memory(memory) = input { memory.ty.size() as u64 } else { 0 };
            let slot = *by_size.entry((memory, size)).or_insert(Slot(at));
            let (first, first_size) = *by_memory.entry(memory).or_insert((slot, size));
            if first != slot {
                casts.extend([(first, (first, first_size)), (slot, (first, size))]);
            }
            slots.push(slot);
        }
        (Self(casts), slots)
    }

    /// `access` in a form that conflicts with the accesses to the same bytes through any slot.
    pub fn in_bytes(&self, access: Access) -> Access {
        let Some(&(resource, size)) = self.0.get(&access.resource) else { return access };
        Access {
            resource,
            range: access.range.start.saturating_mul(size)..access.range.end.saturating_mul(size),
            ..access
        }
    }

    /// Whether `access` can change what another slot holds.
    pub fn writes_through(&self, access: &Access) -> bool {
        access.writes && self.0.contains_key(&access.resource)
    }
}

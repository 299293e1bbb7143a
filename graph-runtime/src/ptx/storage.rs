//! Where a kernel finds each slot: in registers, in its shared memory, or at an address that is an argument.

use std::collections::HashMap;

use ptx_ir::rewrite::Memory;
use ptx_ir::{Global, Item, Linkage, Reg, Space, Type, Variable, op};

use super::arguments::Argument;
use super::code::{Code, Value};
use super::place::Place;
use crate::checked::View;
use crate::plan::program::ALIGNMENT;
use crate::plan::{Home, Slots};
use crate::term::Slot;

/// The name of a kernel's dynamic shared memory.
const SHARED: &str = "graph_shared";

/// What a part of shared memory is for.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Part {
    Buffer(Slot),
    /// A parameter of the team kernel at this address.
    Team(usize, usize),
    /// The warps' results for one of the reductions that wait for a barrier, with their size.
    Partials(usize, u64),
    Totals(usize, u64),
    /// The counts of one of a pass's tallies, with the size of one and of all.
    Tally(usize, u64, u64),
    /// The copy of one of the views that are fetched.
    Staged(usize),
    /// What counts the bytes of bulk copies.
    Arrivals,
}

pub(super) struct Storage<'a> {
    pub slots: &'a Slots,
    /// Whether each slot can be written while the kernel runs.
    written: &'a [bool],
    /// Uniform scalars, held elements, and the addresses of buffers that are renamed or picked.
    registers: HashMap<Slot, Vec<Value>>,
    parts: HashMap<Part, u64>,
    pub shared_bytes: u64,
    /// The start of shared memory, once it is in a register for good.
    pinned_start: Option<Reg>,
    /// The views that have been fetched, each with where it would start if the block had all of it.
    pub staged: Vec<(&'a View, Place)>,
}

impl<'a> Storage<'a> {
    pub fn new(slots: &'a Slots, written: &'a [bool]) -> Self {
        Self {
            slots,
            written,
            registers: HashMap::new(),
            parts: HashMap::new(),
            shared_bytes: 0,
            pinned_start: None,
            staged: Vec::new(),
        }
    }

    pub fn declaration() -> Item {
        let variable = Variable::bytes(Space::Shared, 0, ALIGNMENT);
        Item::Variable(Global { name: SHARED.into(), linkage: Linkage::External, variable, values: Vec::new() })
    }

    pub fn has(&self, part: &Part) -> bool {
        self.parts.contains_key(part)
    }

    pub fn part(&mut self, code: &mut Code, part: Part, bytes: u64) -> Place {
        let size = &mut self.shared_bytes;
        let offset = *self
            .parts
            .entry(part)
            .or_insert_with(|| std::mem::replace(size, *size + bytes.next_multiple_of(ALIGNMENT)));
        self.shared_start(code).plus(offset)
    }

    pub fn shared_start(&self, code: &mut Code) -> Place {
        let address = self.pinned_start.unwrap_or_else(|| code.copy(Type::U64, SHARED));
        Place { memory: Memory::Shared, address, offset: 0, alignment: ALIGNMENT }
    }

    /// Hides where shared memory starts from the driver, which would read a slow special register for it in each
    /// iteration of a loop.
    pub fn pin_shared_start(&mut self, code: &mut Code) {
        let start = code.copy(Type::U32, SHARED);
        let start = code.compute(op!(shfl.sync.idx.b32), (start, 0, 31, -1));
        self.pinned_start = Some(code.resize(start, 64));
    }

    /// From here on, `slot` has this value, or is at this address.
    pub fn bind(&mut self, slot: Slot, value: Value) {
        self.registers.insert(slot, vec![value]);
    }

    /// Exchanges the addresses of two buffers that have been [bound](Self::bind).
    pub fn rename(&self, code: &mut Code, pair: [Slot; 2]) {
        let [a, b] = pair.map(|slot| &self.registers[&slot][0]);
        code.swap(a, b);
    }

    /// The start of a slot that is in memory.
    pub fn buffer(&mut self, code: &mut Code, slot: Slot) -> Place {
        let memory = match self.slots.home(slot) {
            Home::Shared => Memory::Shared,
            _ if self.written[slot.0] || self.registers.contains_key(&slot) => Memory::Global,
            _ => Memory::ReadOnly,
        };
        let address = match self.registers.get(&slot) {
            Some(bound) => bound[0][0],
            None if memory == Memory::Shared => {
                return self.part(code, Part::Buffer(slot), self.slots.info(slot).bytes());
            }
            None => code.argument(Argument::Address(slot, 0)),
        };
        Place { memory, address, offset: 0, alignment: ALIGNMENT }
    }

    /// The registers of the `count` elements of a buffer that this thread holds.
    pub fn held(&mut self, code: &mut Code, slot: Slot, count: u64) -> &[Value] {
        let size = self.slots.size(slot);
        self.registers.entry(slot).or_insert_with(|| (0..count).map(|_| code.value(size)).collect())
    }

    /// The registers of a uniform scalar.
    pub fn uniform(&mut self, code: &mut Code, slot: Slot) -> Value {
        self.held(code, slot, 1)[0].clone()
    }
}

//! Addresses, loads and stores.

use std::collections::HashMap;

use super::code::{Reg, Value, When, emit, word};
use super::{Argument, Emitter};
use crate::checked::View;
use crate::plan::Home;
use crate::plan::program::{ALIGNMENT, renamed};
use crate::term::{Slot, Term};

/// The name of a kernel's dynamic shared memory.
pub(super) const SHARED: &str = "graph_shared";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    /// Global memory that nothing writes while the kernel runs.
    ReadOnly,
    /// The same, for what will have left the cache before it is read again.
    Streamed,
    Shared,
}

impl Space {
    /// The qualifier of an `operation` on it.
    pub fn qualifier(self, operation: &str) -> &'static str {
        match self {
            Self::ReadOnly if operation == "ld" => ".global.nc",
            Self::Streamed if operation == "ld" => ".global.cs",
            Self::Global | Self::ReadOnly | Self::Streamed => ".global",
            Self::Shared => ".shared",
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub space: Space,
    pub address: Reg,
    pub offset: u64,
    /// A power of two that divides `address + offset`.
    pub alignment: u64,
}

/// The greatest power of two that divides both.
fn aligned(alignment: u64, offset: u64) -> u64 {
    1 << (alignment | offset).trailing_zeros()
}

impl Place {
    pub fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, alignment: aligned(self.alignment, bytes), ..self }
    }
}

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

#[derive(Default)]
pub(super) struct SharedMemory {
    parts: HashMap<Part, u64>,
    start: Option<Reg>,
    pub size: u64,
}

impl SharedMemory {
    pub fn has(&self, part: &Part) -> bool {
        self.parts.contains_key(part)
    }
}

impl Emitter<'_> {
    pub(super) fn shared_part(&mut self, part: Part, bytes: u64) -> Place {
        let SharedMemory { parts, size, .. } = &mut self.shared;
        let offset =
            *parts.entry(part).or_insert_with(|| std::mem::replace(size, *size + bytes.next_multiple_of(ALIGNMENT)));
        self.shared_start().plus(offset)
    }

    pub(super) fn shared_start(&mut self) -> Place {
        let address = self.shared.start.unwrap_or_else(|| self.code.compute(8, "mov.u64", SHARED));
        Place { space: Space::Shared, address, offset: 0, alignment: ALIGNMENT }
    }

    /// Hides where shared memory starts from the driver, which would read a slow special register for it in each pass
    /// of a loop.
    pub(super) fn pin_shared_start(&mut self) {
        let start = self.code.compute(4, "mov.u32", SHARED);
        let start = self.code.compute(4, "shfl.sync.idx.b32", format_args!("{start}, 0, 31, -1"));
        self.shared.start = Some(self.code.resize(start, 64));
    }

    /// Puts the addresses of the buffers that exchange names into registers.
    pub(super) fn start_renaming(&mut self) {
        let mut slots: Vec<_> = renamed(&self.program.steps).into_iter().collect();
        slots.sort();
        for slot in slots {
            let place = self.buffer(slot);
            let address = self.flatten(place);
            self.registers.insert(slot, vec![[address].into_iter().collect()]);
        }
    }

    pub(super) fn rename(&mut self, pair: [Slot; 2]) {
        let [a, b] = pair.map(|slot| self.registers[&slot][0].clone());
        self.code.swap(&a, &b);
    }

    /// The start of a slot that is in memory.
    fn buffer(&mut self, slot: Slot) -> Place {
        let space = match self.slots.home(slot) {
            Home::Shared => Space::Shared,
            _ if self.written[slot.0] || self.registers.contains_key(&slot) => Space::Global,
            _ => Space::ReadOnly,
        };
        let address = match self.registers.get(&slot) {
            Some(renamed) => renamed[0][0],
            None if space == Space::Shared => {
                return self.shared_part(Part::Buffer(slot), self.slots.info(slot).bytes());
            }
            None => self.argument(Argument::Address(slot, 0)),
        };
        Place { space, address, offset: 0, alignment: ALIGNMENT }
    }

    pub(super) fn element(&mut self, slot: Slot, index: &Term) -> Place {
        let (start, size) = (self.buffer(slot), self.slots.size(slot));
        if index.as_word() == Some(0) {
            return start;
        }
        // The text depends on a fixed position only through its alignment.
        let step = index.unchecked().as_word().map_or(size, |at| aligned(16, at.wrapping_mul(size)).max(word(size)));
        let index = self.length(index, self.slots.info(slot).len);
        Place { alignment: aligned(ALIGNMENT, step), ..self.advance(start, index, size) }
    }

    pub(super) fn view(&mut self, view: &View) -> Place {
        self.staged.place(view).unwrap_or_else(|| self.stored_view(view))
    }

    /// Where `view` is, even if the block has a copy.
    pub(super) fn stored_view(&mut self, view: &View) -> Place {
        self.element(view.slot, &view.start)
    }

    /// The same place, with its alignment plain to the driver, which then merges neighbouring accesses.
    pub(super) fn show_alignment(&mut self, place: Place) -> Place {
        let address = self.flatten(place);
        Place {
            address: self.code.compute(8, "and.b64", format_args!("{address}, -{}", place.alignment)),
            offset: 0,
            ..place
        }
    }

    /// Does `work` once in the block for each number below `len`.
    pub(super) fn share_out(&mut self, len: Reg, work: impl FnOnce(&mut Self, Reg)) {
        let (at, next, done) = (self.code.compute(4, "mov.b32", self.thread), self.code.label(), self.code.label());
        self.code.mark(next);
        let past = self.code.test("ge.u32", at, len);
        emit!(self, "@{past} bra {done}");
        work(self, at);
        emit!(self, "add.u32 {at}, {at}, {}", self.program.threads);
        emit!(self, "bra {next}");
        self.code.mark(done);
    }

    /// The place `index` steps of `step` bytes after `place`.
    pub(super) fn advance(&mut self, place: Place, index: Reg, step: u64) -> Place {
        let operation = if index.bits() == 32 { "mul.wide.u32" } else { "mul.lo.u64" };
        let bytes = self.code.compute(8, operation, format_args!("{index}, {step}"));
        let address = self.code.compute(8, "add.u64", format_args!("{}, {bytes}", place.address));
        Place { address, alignment: aligned(place.alignment, step), ..place }
    }

    /// A place's address in its own space, as one register.
    pub(super) fn flatten(&mut self, place: Place) -> Reg {
        self.code.add(place.address, place.offset)
    }

    pub(super) fn load(&mut self, place: Place, size: u64) -> Value {
        let value = self.code.value(size);
        self.transfer("ld", place, &value, word(size), When(None));
        value
    }

    pub(super) fn store(&mut self, place: Place, value: &[Reg], size: u64, when: When) {
        self.transfer("st", place, value, word(size), when);
    }

    /// Loads or stores neighbouring `words` of `word` bytes, with the widest accesses that the alignment allows.
    pub(super) fn transfer(&mut self, operation: &str, place: Place, words: &[Reg], word: u64, when: When) {
        let unit = aligned(aligned(16, place.alignment), words.len() as u64 * word).max(word);
        // An instruction holds an offset of 31 bits.
        let place =
            if place.offset < 1 << 30 { place } else { Place { address: self.flatten(place), offset: 0, ..place } };
        let unit = if unit < 4 { word } else { unit };
        let packs = word < 4 && unit >= 4;
        for (group, number) in words.chunks((unit / word) as usize).zip(0..) {
            let parts = match (packs, operation) {
                (false, _) => group.to_vec(),
                (true, "ld") => (0..unit / 4).map(|_| self.code.compute(4, "mov.b32", 0)).collect(),
                (true, _) => self.code.pack(group, word),
            };
            let list = parts.iter().map(Reg::to_string).collect::<Vec<_>>().join(", ");
            let (vector, list) = if parts.len() > 1 {
                (format!(".v{}", parts.len()), format!("{{{list}}}"))
            } else {
                (String::new(), list)
            };
            let opcode = format!(
                "{when}{operation}{}{vector}.b{}",
                place.space.qualifier(operation),
                8 * unit / parts.len() as u64
            );
            let address = format!("[{}+{}]", place.address, place.offset + number * unit);
            if operation == "ld" {
                emit!(self, "{opcode} {list}, {address}");
                if packs {
                    self.code.unpack(group, word, &parts, when);
                }
            } else {
                emit!(self, "{opcode} {address}, {list}");
            }
        }
    }

    /// The registers of a uniform scalar, or of the `count` elements of a buffer that this thread holds.
    pub(super) fn resident(&mut self, slot: Slot, count: u64) -> Vec<Value> {
        let size = self.slots.size(slot);
        self.registers.entry(slot).or_insert_with(|| (0..count).map(|_| self.code.value(size)).collect()).clone()
    }

    pub(super) fn uniform(&mut self, slot: Slot) -> Value {
        self.resident(slot, 1).swap_remove(0)
    }
}

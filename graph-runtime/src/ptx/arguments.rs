//! A kernel's arguments: one block of bytes, which the host fills in from this description.

use super::Emitter;
use super::code::{Reg, Value, emit, word};
use crate::checked::Operand;
use crate::plan::Condition;
use crate::site::Site;
use crate::term::{Slot, Term};

/// CUDA's limit on the arguments of a kernel.
const INLINE_BYTES: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Argument {
    /// Reads no memory and cannot fail.
    Value(Term),
    /// This many bytes into a slot.
    Address(Slot, u64),
    /// The address of the executable's [`Status`](crate::health::Status).
    Status,
    /// The address of the kernel's own scratch memory.
    Scratch,
    Site(Site),
    /// The handle of a conditional node.
    Condition(Condition),
}

impl Argument {
    fn size(&self) -> u64 {
        match self {
            Self::Value(term) => term.ty.size() as u64,
            Self::Site(_) => 4,
            Self::Address(..) | Self::Status | Self::Scratch | Self::Condition(_) => 8,
        }
    }
}

pub(crate) struct Arguments {
    /// Each with its offset.
    pub list: Vec<(u64, Argument)>,
    pub size: u64,
    /// Whether they are in a table in device memory, whose address is then the kernel's only argument.
    pub in_table: bool,
}

impl Arguments {
    pub(super) fn new(in_table: bool) -> Self {
        Self { list: Vec::new(), size: 8, in_table }
    }

    pub(super) fn renamed(&self, to: &impl Fn(Slot) -> Slot) -> Self {
        let mut list = self.list.clone();
        for (_, argument) in &mut list {
            match argument {
                Argument::Value(term) => term.rename(to),
                Argument::Address(slot, _) => *slot = to(*slot),
                Argument::Status | Argument::Scratch | Argument::Site(_) | Argument::Condition(_) => {}
            }
        }
        Self { list, ..*self }
    }

    pub(super) fn fit_inline(&self) -> bool {
        self.size <= INLINE_BYTES
    }

    pub(super) fn declaration(&self) -> String {
        format!(".param .align 8 .b8 arguments[{}]", if self.in_table { 8 } else { self.size })
    }

    fn add(&mut self, argument: Argument) -> u64 {
        let end = self.list.last().map_or(0, |(offset, last)| offset + last.size());
        let offset = end.next_multiple_of(word(argument.size()));
        self.size = self.size.max(offset + argument.size());
        self.list.push((offset, argument));
        offset
    }
}

impl Emitter<'_> {
    /// A word that other uses share.
    pub(super) fn argument(&mut self, argument: Argument) -> Reg {
        let size = argument.size();
        let offset = self.offsets.get(&argument).copied().unwrap_or_else(|| self.arguments.add(argument.clone()));
        self.offsets.insert(argument, offset);
        self.read_argument(offset, size, None)[0]
    }

    /// A value in a place of its own, so that the text does not depend on which values happen to be equal.
    pub(super) fn own_argument(&mut self, argument: Argument) -> Value {
        let size = argument.size();
        let offset = self.arguments.add(argument);
        self.read_argument(offset, size, None)
    }

    /// Sets the registers of each slot from one row of its column.
    pub(super) fn pick(&mut self, row: &Term, columns: &[(Slot, Vec<Operand>)]) {
        let (row, slots) = (self.number(row), self.slots);
        let argument = |entry: &Operand| match entry {
            Operand::Slice { view, .. } => Argument::Address(view.slot, view.reach.start * slots.size(view.slot)),
            Operand::Value(term) => Argument::Value(term.clone()),
            _ => unreachable!("a table holds slices and values"),
        };
        for (slot, entries) in columns {
            let offsets: Vec<_> = entries.iter().map(|entry| self.arguments.add(argument(entry))).collect();
            let value = self.read_argument(offsets[0], argument(&entries[0]).size(), Some(row));
            self.registers.insert(*slot, vec![value]);
        }
    }

    /// The argument at `offset`, or the one that is `row` places of its size after that.
    fn read_argument(&mut self, offset: u64, size: u64, row: Option<Reg>) -> Value {
        let (space, mut base) = match self.arguments.in_table {
            true => ("global.nc", self.code.compute(8, "ld.param.b64", "[arguments]").to_string()),
            false => ("param", "arguments".to_owned()),
        };
        if let Some(row) = row {
            let first = self.code.compute(8, "mov.u64", base);
            base = self.code.compute(8, "mad.wide.u32", format_args!("{row}, {size}, {first}")).to_string();
        }
        let value = self.code.value(size);
        for (register, at) in value.iter().zip(0..) {
            emit!(self, "ld.{space}.b{} {register}, [{base}+{}]", 8 * word(size), offset + at * word(size));
        }
        value
    }
}

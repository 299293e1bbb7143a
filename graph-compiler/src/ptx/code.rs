//! The code of an entry kernel as it is written, and values that are made of several registers.

use std::ops::{Deref, DerefMut};

use ptx_ir::Comparison::{Eq, Ge};
use ptx_ir::{Body, Guard, Label, Operand, Reg, Special, Statement, Type, op};
use smallvec::SmallVec;

use super::arguments::{Argument, Arguments, Reader};
use crate::abi::word;
use crate::term::Bits;

/// The words of one value. A word of one byte is in a 16-bit register, whose upper half is unspecified.
pub(super) type Value = SmallVec<[Reg; 2]>;

/// The type of the register that holds a word of `size` bytes.
pub(super) fn word_type(size: u64) -> Type {
    Type::untyped(8 * size.max(2) as u32)
}

/// It dereferences to the [`Body`] that instructions are added to.
pub(super) struct Code {
    body: Body,
    /// The paths that end the thread, which go after everything else.
    cold: Vec<Statement>,
    arguments: Reader,
    /// This thread's number in its block, and that block's in the grid.
    pub thread: Reg,
    pub block: Reg,
    /// How many there are of each.
    pub threads: u64,
    pub blocks: u64,
}

impl Deref for Code {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

impl DerefMut for Code {
    fn deref_mut(&mut self) -> &mut Body {
        &mut self.body
    }
}

impl Code {
    pub fn new(blocks: u64, threads: u64, arguments_in_table: bool) -> Self {
        let mut body = Body::default();
        let arguments = Reader::new(&mut body, arguments_in_table);
        let thread = body.copy(Type::U32, Special::TidX);
        let block = body.copy(Type::U32, if blocks == 1 { Operand::Integer(0) } else { Special::CtaidX.into() });
        Self { body, cold: Vec::new(), arguments, thread, block, threads, blocks }
    }

    /// Puts the paths that end the thread after the rest, which has to be complete.
    pub fn add_cold_paths(&mut self) {
        self.body.statements.append(&mut self.cold);
    }

    /// The whole body, its one parameter, and what the host has to put in that.
    pub fn finish(mut self) -> (Body, Operand, Arguments) {
        let (parameter, arguments) = self.arguments.finish(&mut self.body);
        (self.body, parameter, arguments)
    }

    /// An argument of one word, which other uses share.
    pub fn argument(&mut self, argument: Argument) -> Reg {
        let (size, offset) = (argument.size(), self.arguments.shared(argument));
        self.read_argument(offset, size, None)[0]
    }

    /// An argument in a place of its own, so that the text does not depend on which values happen to be equal.
    pub fn own_argument(&mut self, argument: Argument) -> Value {
        let (size, offset) = (argument.size(), self.arguments.add(argument));
        self.read_argument(offset, size, None)
    }

    /// The one of `entries` that `row` numbers. They have one size.
    pub fn indexed_argument(&mut self, entries: Vec<Argument>, row: Reg) -> Value {
        let size = entries[0].size();
        let offsets: Vec<_> = entries.into_iter().map(|entry| self.arguments.add(entry)).collect();
        self.read_argument(offsets[0], size, Some(row))
    }

    fn read_argument(&mut self, offset: u64, size: u64, row: Option<Reg>) -> Value {
        let (load, mut base) = self.arguments.start(&mut self.body);
        if let Some(row) = row {
            let first = self.copy(Type::U64, base);
            base = self.compute(op!(mad.wide.u32), (row, size, first)).into();
        }
        let (value, load) = (self.value(size), load.with(Type::untyped(8 * word(size) as u32)));
        for (&register, at) in value.iter().zip(0..) {
            self.emit(load.clone(), (register, Operand::address(base.clone(), offset + at * word(size))));
        }
        value
    }

    /// Writes code that starts at `label` and ends the thread, out of the way of the rest.
    pub fn in_cold_path(&mut self, label: Label, write: impl FnOnce(&mut Self)) {
        let hot = std::mem::take(&mut self.body.statements);
        self.mark(label);
        write(self);
        self.emit(op!(exit), ());
        self.cold.extend(std::mem::replace(&mut self.body.statements, hot));
    }

    /// A predicate that is false when the kernel starts.
    pub fn flag(&mut self) -> Reg {
        let flag = self.register(Type::Pred);
        self.statements.insert(0, ptx_ir::Instruction::new(op!(mov.pred), (flag, 0)).into());
        flag
    }

    /// Skips the code up to the label that is returned, in the threads for which `guard` holds.
    pub fn skip_if(&mut self, guard: impl Into<Guard>) -> Label {
        let label = self.label();
        self.jump_if(guard, label);
        label
    }

    /// Whether this is the first thread of its block, or with `of_grid`, of all blocks.
    pub fn is_first(&mut self, of_grid: bool) -> Reg {
        let (thread, block) = (self.thread, self.block);
        let number = if of_grid { self.compute(op!(or.b32), (thread, block)) } else { thread };
        self.test(number, Eq, 0)
    }

    /// Does `work` once in the block for each number below `len`.
    pub fn share_out(&mut self, len: Reg, work: impl FnOnce(&mut Self, Reg)) {
        let (thread, threads) = (self.thread, self.threads);
        let (at, next) = (self.copy(Type::B32, thread), self.label());
        self.mark(next);
        let is_past = self.test(at, Ge, len);
        let done = self.skip_if(is_past);
        work(self, at);
        self.emit(op!(add.u32), (at, at, threads));
        self.jump(next);
        self.mark(done);
    }

    pub fn add(&mut self, register: Reg, more: u64) -> Reg {
        self.compute(op!(add.{register.unsigned()}), (register, more))
    }

    /// Registers for a value of `size` bytes.
    pub fn value(&mut self, size: u64) -> Value {
        (0..size / word(size)).map(|_| self.register(word_type(word(size)))).collect()
    }

    /// A value that is written into the text.
    pub fn literal(&mut self, bytes: &[u8]) -> Value {
        let size = word(bytes.len() as u64);
        bytes.chunks(size as usize).map(|word| self.copy(word_type(size), Bits::new(word).word())).collect()
    }

    /// New registers with the words of `value`.
    pub fn duplicate(&mut self, value: &[Reg]) -> Value {
        value.iter().map(|&word| self.copy(word.ty(), word)).collect()
    }

    pub fn assign_all(&mut self, to: &[Reg], from: &[Reg]) {
        to.iter().zip(from).for_each(|(&to, &from)| self.assign(to, from));
    }

    pub fn swap(&mut self, a: &[Reg], b: &[Reg]) {
        let spare = self.duplicate(a);
        self.assign_all(a, b);
        self.assign_all(b, &spare);
    }

    /// Packs `words` of `word` bytes into as few 32-bit registers as hold them.
    pub fn pack(&mut self, words: &[Reg], word: u64) -> Vec<Reg> {
        if word == 8 {
            let halves = |&whole: &Reg| {
                let halves = [(); 2].map(|()| self.register(Type::B32));
                self.emit(op!(mov.b64), (Operand::vector(halves), whole));
                halves
            };
            return words.iter().flat_map(halves).collect();
        }
        let insert = |group: &[Reg]| {
            let first = self.resize(group[0], 32);
            group.iter().zip(0..).skip(1).fold(first, |packed, (&next, at): (_, u64)| {
                let next = self.resize(next, 32);
                self.compute(op!(bfi.b32), (next, packed, 8 * word * at, 8 * word))
            })
        };
        words.chunks(4 / word as usize).map(insert).collect()
    }

    /// The inverse of [`pack`](Self::pack).
    pub fn unpack(&mut self, words: &[Reg], word: u64, packed: &[Reg], when: Option<Guard>) {
        for (at, &target) in words.iter().enumerate() {
            let byte = at * word as usize;
            match word {
                8 => {
                    self.emit_when(when, op!(mov.b64), (target, Operand::vector([packed[2 * at], packed[2 * at + 1]])))
                }
                4 => self.emit_when(when, op!(mov.b32), (target, packed[at])),
                _ => {
                    let shifted = self.compute(op!(shr.u32), (packed[byte / 4], 8 * (byte % 4)));
                    self.emit_when(when, op!(cvt.u16.u32), (target, shifted));
                }
            }
        }
    }
}

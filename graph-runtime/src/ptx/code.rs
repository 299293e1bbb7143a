//! PTX text, with its registers and labels. Their names cannot clash with those in a pasted body.

use std::fmt::{self, Display, Formatter};

use graph_device::abi::word_size;
use smallvec::SmallVec;

/// The prefix and type of each class of register: predicates, then 2, 4 and 8 bytes.
const CLASSES: [(&str, &str); 4] = [("xp", "pred"), ("xh", "b16"), ("xw", "b32"), ("xd", "b64")];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reg {
    class: usize,
    number: u32,
}

impl Reg {
    /// Its width. A one-byte word is in a 16-bit register, whose upper half is unspecified.
    pub fn bits(self) -> u64 {
        8 << self.class
    }
}

impl Display for Reg {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "%{}{}", CLASSES[self.class].0, self.number)
    }
}

/// The words of one value.
pub(super) type Value = SmallVec<[Reg; 2]>;

#[derive(Clone, Copy)]
pub(super) struct Label(u32);

impl Display for Label {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "$X{}", self.0)
    }
}

/// What stands before an instruction that only some threads run.
#[derive(Clone, Copy)]
pub(super) struct When(pub Option<Reg>);

impl Display for When {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |predicate| write!(f, "@{predicate} "))
    }
}

#[derive(Default)]
pub(super) struct Code {
    /// What goes before everything else.
    pub start: String,
    pub text: String,
    /// Paths that end the thread, which go after everything else.
    pub cold: String,
    registers: [u32; 4],
    labels: u32,
}

/// Adds an instruction.
macro_rules! emit {
    ($emitter:expr, $($format:tt)*) => {{
        $emitter.code.write(format_args!($($format)*));
        $emitter.code.text.push_str(";\n");
    }};
}
pub(super) use emit;

impl Code {
    pub fn write(&mut self, text: fmt::Arguments) {
        fmt::Write::write_fmt(&mut self.text, text).expect("a string takes any text");
    }

    pub fn predicate(&mut self) -> Reg {
        self.of_class(0)
    }

    /// A register for a word of `size` bytes.
    pub fn reg(&mut self, size: u64) -> Reg {
        self.of_class(size.max(2).ilog2() as usize)
    }

    fn of_class(&mut self, class: usize) -> Reg {
        self.registers[class] += 1;
        Reg { class, number: self.registers[class] - 1 }
    }

    /// Registers for a value of `size` bytes.
    pub fn value(&mut self, size: u64) -> Value {
        (0..size / word(size)).map(|_| self.reg(word(size))).collect()
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    pub fn mark(&mut self, label: Label) {
        self.write(format_args!("{label}:\n"));
    }

    /// `operation target, operands` into a new register of `size` bytes.
    pub fn compute(&mut self, size: u64, operation: impl Display, operands: impl Display) -> Reg {
        let target = self.reg(size);
        self.write(format_args!("{operation} {target}, {operands};\n"));
        target
    }

    /// `setp.comparison` into a new predicate.
    pub fn test(&mut self, comparison: impl Display, a: impl Display, b: impl Display) -> Reg {
        let target = self.predicate();
        self.write(format_args!("setp.{comparison} {target}, {a}, {b};\n"));
        target
    }

    pub fn copy(&mut self, to: &[Reg], from: &[Reg]) {
        for (to, from) in to.iter().zip(from) {
            self.write(format_args!("mov.b{} {to}, {from};\n", to.bits()));
        }
    }

    pub fn swap(&mut self, a: &[Reg], b: &[Reg]) {
        let spare: Value = a.iter().map(|word| self.reg(word.bits() / 8)).collect();
        self.copy(&spare, a);
        self.copy(a, b);
        self.copy(b, &spare);
    }

    pub fn add(&mut self, register: Reg, more: u64) -> Reg {
        self.compute(register.bits() / 8, format_args!("add.u{}", register.bits()), format_args!("{register}, {more}"))
    }

    /// A value that is written into the text.
    pub fn literal(&mut self, bytes: &[u8]) -> Value {
        let size = word(bytes.len() as u64);
        let number = |word: &[u8]| crate::term::Bits::new(word).word();
        bytes
            .chunks(size as usize)
            .map(|it| self.compute(size, format_args!("mov.b{}", 8 * size.max(2)), number(it)))
            .collect()
    }

    /// An unsigned register as one of `bits`.
    pub fn resize(&mut self, from: Reg, bits: u64) -> Reg {
        if from.bits() == bits {
            from
        } else {
            self.compute(bits / 8, format_args!("cvt.u{bits}.u{}", from.bits()), from)
        }
    }

    /// Packs the words of a value into as few 32-bit registers as hold them.
    pub fn pack(&mut self, words: &[Reg], word: u64) -> Vec<Reg> {
        if word == 8 {
            let halves = |whole: &Reg| {
                let [low, high] = [self.reg(4), self.reg(4)];
                self.write(format_args!("mov.b64 {{{low}, {high}}}, {whole};\n"));
                [low, high]
            };
            return words.iter().flat_map(halves).collect();
        }
        let insert = |group: &[Reg]| {
            let first = self.resize(group[0], 32);
            group.iter().zip(0..).skip(1).fold(first, |packed, (&next, at): (_, u64)| {
                let next = self.resize(next, 32);
                self.compute(4, "bfi.b32", format_args!("{next}, {packed}, {}, {}", 8 * word * at, 8 * word))
            })
        };
        words.chunks(4 / word as usize).map(insert).collect()
    }

    /// The inverse of [`pack`](Self::pack).
    pub fn unpack(&mut self, words: &[Reg], word: u64, packed: &[Reg], when: When) {
        for (at, target) in words.iter().enumerate() {
            let byte = at * word as usize;
            let line = match word {
                8 => format!("{when}mov.b64 {target}, {{{}, {}}};\n", packed[byte / 4], packed[byte / 4 + 1]),
                4 => format!("{when}mov.b32 {target}, {};\n", packed[at]),
                _ => {
                    let shifted = self.compute(4, "shr.u32", format_args!("{}, {}", packed[byte / 4], 8 * (byte % 4)));
                    format!("{when}cvt.u16.u32 {target}, {shifted};\n")
                }
            };
            self.text += &line;
        }
    }
}

/// The size of each word of a value of `size` bytes.
pub(super) fn word(size: u64) -> u64 {
    word_size(size as usize) as u64
}

impl Display for Code {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for ((prefix, ty), count) in CLASSES.iter().zip(self.registers) {
            writeln!(f, ".reg .{ty} %{prefix}<{}>;", count.max(1))?;
        }
        write!(f, "{}{}{}", self.start, self.text, self.cold)
    }
}

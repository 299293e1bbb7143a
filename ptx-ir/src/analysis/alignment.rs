//! Alignment: what is known of the low bits of each register.
//!
//! The analysis ignores control flow: it finds what holds after every write of a register.

use crate::{Body, Effects, Instruction, Modifier, Opcode, Operand, Port, Reg, RegisterMap, Type};

/// The most low bits that are tracked. No integer type is narrower, so conversions keep them.
const BITS: u32 = 8;

/// The numbers whose lowest `bits` are those of `value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residue {
    bits: u32,
    value: u64,
}

impl Residue {
    /// Any number.
    pub const ANY: Self = Self { bits: 0, value: 0 };

    fn new(bits: u32, value: u64) -> Self {
        Self { bits: bits.min(BITS), value: value % (1 << bits.min(BITS)) }
    }

    /// Just this number.
    pub fn exactly(value: u64) -> Self {
        Self::new(BITS, value)
    }

    /// The multiples of `factor`.
    pub fn multiples_of(factor: u64) -> Self {
        Self::new(factor.trailing_zeros(), 0)
    }

    /// Whether each of its numbers, plus `offset`, is a multiple of `size`, a power of two.
    pub fn is_aligned(self, offset: i64, size: u64) -> bool {
        size <= 1 << self.bits && self.value.wrapping_add_signed(offset).is_multiple_of(size)
    }

    fn zeros(self) -> u32 {
        self.value.trailing_zeros().min(self.bits)
    }

    fn join(self, other: Self) -> Self {
        Self::new(self.bits.min(other.bits).min((self.value ^ other.value).trailing_zeros()), self.value)
    }

    /// For an operation in which no bit of the result depends on a higher bit of an operand.
    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self::new(self.bits.min(other.bits), operation(self.value, other.value))
    }

    fn times(self, other: Self) -> Self {
        Self::new((self.bits + other.zeros()).min(other.bits + self.zeros()), self.value * other.value)
    }

    fn and(self, other: Self) -> Self {
        Self::new(self.bits.min(other.bits).max(self.zeros()).max(other.zeros()), self.value & other.value)
    }
}

/// The residue of each register of a body.
pub struct Alignments(RegisterMap<Option<Residue>>);

impl Alignments {
    /// `of_port` gives those of the body's arguments.
    pub fn of(body: &Body, of_port: impl Fn(Port) -> Residue) -> Self {
        // A register that nothing writes can be anything, and the others start with no value at all.
        let mut residues = RegisterMap::new(&body.registers, Some(Residue::ANY));
        body.instructions().flat_map(Instruction::writes).for_each(|register| residues[register] = None);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for instruction in body.instructions() {
                let residue = match instruction.port() {
                    Some((_, port)) => Some(of_port(port)),
                    None => result(instruction, &residues),
                };
                for (register, residue) in instruction.writes().filter_map(|register| Some((register, residue?))) {
                    let joined = Some(residues[register].map_or(residue, |known| known.join(residue)));
                    has_changed |= std::mem::replace(&mut residues[register], joined) != joined;
                }
            }
        }
        Self(residues)
    }

    /// That of `register`.
    pub fn get(&self, register: Reg) -> Residue {
        self.0[register].unwrap_or(Residue::ANY)
    }
}

/// The residue of what `instruction` writes, once those of its sources are known.
fn result(instruction: &Instruction, residues: &RegisterMap<Option<Residue>>) -> Option<Residue> {
    let Instruction { operation, .. } = instruction;
    let is_plain = instruction.result().is_some()
        && instruction.effects() == Effects::NONE
        && operation.types().all(|ty| !ty.is_float() && ty != Type::Pred)
        && operation.modifiers().all(|it| matches!(it, Modifier::Lo | Modifier::Wide));
    if !is_plain {
        return Some(Residue::ANY);
    }
    let source = |at: usize| match instruction.sources().get(at) {
        Some(&Operand::Register(register)) => residues[register],
        Some(&Operand::Integer(value)) => Some(Residue::exactly(value as u64)),
        _ => Some(Residue::ANY),
    };
    Some(match (operation.opcode, instruction.sources().get(1)) {
        (Opcode::Mov | Opcode::Cvt, None) => source(0)?,
        (Opcode::Add, _) => source(0)?.combine(source(1)?, u64::wrapping_add),
        (Opcode::Sub, _) => source(0)?.combine(source(1)?, u64::wrapping_sub),
        (Opcode::Or, _) => source(0)?.combine(source(1)?, |a, b| a | b),
        (Opcode::And, _) => source(0)?.and(source(1)?),
        (Opcode::Mul, _) => source(0)?.times(source(1)?),
        (Opcode::Mad, _) => source(0)?.times(source(1)?).combine(source(2)?, u64::wrapping_add),
        (Opcode::Shl, Some(&Operand::Integer(by @ 0..64))) => source(0)?.times(Residue::exactly(1 << by)),
        (Opcode::Selp, _) => match (source(0), source(1)) {
            (Some(a), Some(b)) => a.join(b),
            (a, b) => a.or(b)?,
        },
        _ => Residue::ANY,
    })
}

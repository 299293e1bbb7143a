//! The one table of what each instruction reads, writes and does. Analyses and rewrites ask it, and nothing else.
//!
//! An instruction that is not in the table may read and write all of its registers, and has every effect.

use std::ops::BitOr;

use crate::{Instruction, Modifier, Opcode, Operand, Operation, Reg, Special, Type};

/// A set of things that an instruction does besides computing its results from its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects(u16);

impl Effects {
    /// Its results follow from its operands, and it cannot fault.
    pub const NONE: Self = Self(0);
    /// It reads memory.
    pub const LOADS: Self = Self(1);
    /// It writes memory.
    pub const STORES: Self = Self(1 << 1);
    /// It goes to a label.
    pub const BRANCHES: Self = Self(1 << 2);
    /// It leaves the function, or ends the thread.
    pub const LEAVES: Self = Self(1 << 3);
    /// It calls a function.
    pub const CALLS: Self = Self(1 << 4);
    /// It waits for other threads, or exchanges values with them.
    pub const MEETS: Self = Self(1 << 5);
    /// It reads or writes the carry flag.
    pub const CARRIES: Self = Self(1 << 6);
    /// It orders other accesses, or depends on when or where it runs.
    pub const ORDERS: Self = Self(1 << 7);
    /// It takes a value from a port, or gives one to it.
    pub const TRANSFERS: Self = Self(1 << 8);
    /// Everything.
    pub const ALL: Self = Self(u16::MAX);

    /// Whether any of `others` is among these.
    pub const fn any_of(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    /// Whether all of these are among `others`.
    pub const fn within(self, others: Self) -> bool {
        self.0 & !others.0 == 0
    }
}

impl BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// A row of the table.
pub(crate) struct Row {
    /// Whether the first operand is a result.
    pub has_result: bool,
    /// The least and the greatest number of operands, results included.
    pub operands: [usize; 2],
    pub effects: Effects,
}

pub(crate) fn row(operation: &Operation) -> Row {
    use Opcode::*;
    let (loads, stores, orders) = (Effects::LOADS, Effects::STORES, Effects::ORDERS);
    let meets = Effects::MEETS | orders;
    let computes = if operation.has(Modifier::Cc) { Effects::CARRIES } else { Effects::NONE };
    let (has_result, operands, effects) = match operation.opcode {
        Abs | Bfind | Brev | Clz | Cnot | Cos | Cvta | Ex2 | Isspacep | Lg2 | Mov | Neg | Not | Popc | Rcp | Rsqrt
        | Sin | Sqrt | Tanh | Testp => (true, [2, 2], computes),
        Cvt => (true, [2, 4], computes),
        Createpolicy => (true, [1, 4], computes),
        Add | And | Bmsk | Copysign | Div | Mul | Or | Rem | Shl | Shr | Sub | Szext | Xor => (true, [3, 3], computes),
        Mapa => (true, [3, 3], computes),
        Max | Min | Set | Setp => (true, [3, 4], computes),
        Least | Greatest => (true, [3, 3], computes),
        Bfe | Dp2a | Dp4a | Fma | Mad | Prmt | Selp | Shf => (true, [4, 4], computes),
        Bfi | Lop3 => (true, [5, 5], computes),
        Addc | Subc => (true, [3, 3], Effects::CARRIES),
        Madc => (true, [4, 4], Effects::CARRIES),

        Ld if operation.has(Modifier::Acquire) => (true, [2, 3], loads | orders),
        Ld => (true, [2, 3], loads),
        St if operation.has(Modifier::Release) => (false, [2, 3], stores | orders),
        St => (false, [2, 3], stores),
        Atom => (true, [3, 5], loads | stores),
        Red => (false, [2, 3], loads | stores),
        Cp => (false, [0, 6], loads | stores | orders),
        Mbarrier => {
            (operation.has(Modifier::Arrive) || operation.has(Modifier::TryWait), [1, 4], loads | stores | meets)
        }
        Fence | Membar | Griddepcontrol => (false, [0, 0], orders),
        Nanosleep | Prefetch => (false, [1, 1], orders),

        Barrier if operation.has(Modifier::Cluster) => (false, [0, 0], meets),
        Bar | Barrier => (operation.has(Modifier::Red), [1, 4], meets),
        Shfl | Multiply => (true, [5, 5], meets),
        Mma => (true, [4, 4], meets),
        Redux | Vote => (true, [3, 3], meets),
        Activemask => (true, [1, 1], meets),

        Bra => (false, [1, 1], Effects::BRANCHES),
        Brx => (false, [2, 2], Effects::BRANCHES),
        Ret | Exit | Trap => (false, [0, 0], Effects::LEAVES),
        Call => (false, [1, 4], Effects::CALLS | loads | stores | orders),

        In => (true, [3, 3], Effects::TRANSFERS),
        Out => (false, [3, 3], Effects::TRANSFERS),
        Panic => (false, [4, 4], Effects::CALLS | loads | stores | orders),
        Body => (false, [1, 1], Effects::NONE),
        Unknown => (false, [0, usize::MAX], Effects::ALL),
    };
    Row { has_result, operands, effects }
}

impl Operation {
    /// The type of its result, where its qualifiers tell. A `ld` or a `cvt` may extend that to a wider register.
    pub fn result_type(&self) -> Option<Type> {
        match self.opcode {
            Opcode::Setp | Opcode::Testp | Opcode::Isspacep => Some(Type::Pred),
            Opcode::Cvt | Opcode::Set => self.types().next(),
            Opcode::Clz | Opcode::Popc | Opcode::Bfind | Opcode::Dp2a | Opcode::Dp4a => Some(Type::U32),
            Opcode::Mbarrier | Opcode::Mma | Opcode::Multiply => None,
            _ if self.has(Modifier::Wide) => {
                self.ty().filter(|ty| matches!(ty.bits(), 16 | 32)).map(|ty| ty.resized(2 * ty.bits()))
            }
            _ => self.ty(),
        }
    }

    /// The type as which an operation that only computes reads the operand at `position`, counting its result as 0.
    pub fn source_type(&self, position: usize) -> Option<Type> {
        match (self.opcode, position) {
            (Opcode::Shl | Opcode::Shr, 2) | (Opcode::Bfe, 2 | 3) | (Opcode::Bfi, 3 | 4) => Some(Type::U32),
            (Opcode::Selp | Opcode::Setp | Opcode::Set, 3) => Some(Type::Pred),
            (Opcode::Mad, 3) => self.result_type(),
            (Opcode::Createpolicy, _) => None,
            _ => self.ty(),
        }
    }
}

impl Instruction {
    /// What it does besides computing its results from its operands.
    pub fn effects(&self) -> Effects {
        let is_timer = |operand: &Operand| match operand {
            Operand::Special(special) => matches!(special, Special::Clock | Special::Clock64 | Special::Globaltimer),
            Operand::Symbol(symbol) => symbol.starts_with('%'),
            _ => false,
        };
        row(&self.operation).effects | if self.operands.iter().any(is_timer) { Effects::ORDERS } else { Effects::NONE }
    }

    /// Whether no thread runs the next statement after it.
    pub fn never_goes_on(&self) -> bool {
        self.guard.is_none() && self.effects().any_of(Effects::BRANCHES | Effects::LEAVES)
    }

    /// How many of its first operands are results.
    pub(crate) fn result_count(&self) -> usize {
        let returns = self.opcode() == Opcode::Call && matches!(self.operands.first(), Some(Operand::List(_)));
        usize::from(row(&self.operation).has_result || returns).min(self.operands.len())
    }

    /// The operands that it reads.
    pub fn sources(&self) -> &[Operand] {
        &self.operands[self.result_count()..]
    }

    /// The registers that it may write.
    pub fn writes(&self) -> impl Iterator<Item = Reg> {
        let count = if self.opcode() == Opcode::Unknown { self.operands.len() } else { self.result_count() };
        self.operands[..count].iter().flat_map(Operand::registers)
    }

    /// The registers that it reads, with that of its guard.
    pub fn reads(&self) -> impl Iterator<Item = Reg> {
        self.sources().iter().flat_map(Operand::registers).chain(self.guard.map(|guard| guard.register))
    }

    /// Its result, if that is one register.
    pub fn result(&self) -> Option<Reg> {
        self.operands[..self.result_count()].first()?.register()
    }
}

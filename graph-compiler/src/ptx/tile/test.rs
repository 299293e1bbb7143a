//! Conditions on a thread's cells, of which many are known when the code is written.

use ptx_ir::Comparison::{Lt, Ne};
use ptx_ir::{Guard, Operand, Reg, Type, op};

use crate::ptx::code::Code;

/// A condition, which may be known now.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Test {
    Never,
    If(Reg),
    Always,
}

impl Test {
    pub fn known(holds: bool) -> Self {
        if holds { Self::Always } else { Self::Never }
    }

    /// Whether `value` is in `start..start + len`.
    pub fn within(code: &mut Code, value: Reg, start: impl Into<Operand>, len: impl Into<Operand>) -> Self {
        let distance = code.compute(op!(sub.u32), (value, start.into()));
        Self::If(code.test(distance, Lt, len))
    }

    pub fn and(self, code: &mut Code, other: Self) -> Self {
        match (self, other) {
            (Self::If(a), Self::If(b)) => Self::If(code.compute(op!(and.pred), (a, b))),
            (Self::Always, it) | (it, Self::Always) => it,
            _ => Self::Never,
        }
    }

    pub fn or(self, code: &mut Code, other: Self) -> Self {
        match (self, other) {
            (Self::If(a), Self::If(b)) => Self::If(code.compute(op!(or.pred), (a, b))),
            (Self::Never, it) | (it, Self::Never) => it,
            _ => Self::Always,
        }
    }

    pub fn not(self, code: &mut Code) -> Self {
        match self {
            Self::If(holds) => Self::If(code.compute(op!(not.pred), holds)),
            known => Self::known(known == Self::Never),
        }
    }

    pub fn all(code: &mut Code, tests: impl IntoIterator<Item = Self>) -> Self {
        tests.into_iter().fold(Self::Always, |all, it| all.and(code, it))
    }

    pub fn any(code: &mut Code, tests: impl IntoIterator<Item = Self>) -> Self {
        tests.into_iter().fold(Self::Never, |any, it| any.or(code, it))
    }

    pub fn guard(self, code: &mut Code) -> Option<Guard> {
        match self {
            Self::Never => Some(code.copy(Type::Pred, 0).into()),
            Self::If(holds) => Some(holds.into()),
            Self::Always => None,
        }
    }
}

/// A condition for each of some parts of a plane.
pub(super) enum Tests {
    Apart(Vec<Test>),
    /// As the bits of a register. A thread has too few predicates to keep them from one plane to the next.
    Packed(Reg),
}

impl Tests {
    /// Those that are `reused` are the same for many planes.
    pub fn new(code: &mut Code, tests: Vec<Test>, reused: bool) -> Self {
        let packs = reused && tests.len() <= 32 && tests.iter().filter(|it| matches!(it, Test::If(_))).count() > 1;
        let apart = Self::Apart(tests);
        if packs { Self::Packed(apart.bits(code)) } else { apart }
    }

    fn bits(&self, code: &mut Code) -> Reg {
        match self {
            Self::Packed(bits) => *bits,
            Self::Apart(tests) => {
                let bits = code.copy(Type::B32, 0);
                for (test, at) in tests.iter().zip(0..) {
                    let holds = test.guard(code);
                    code.emit_when(holds, op!(or.b32), (bits, bits, 1_u64 << at));
                }
                bits
            }
        }
    }

    pub fn and(&self, code: &mut Code, other: Test) -> Self {
        match self {
            Self::Apart(tests) => Self::Apart(tests.iter().map(|it| it.and(code, other)).collect()),
            &Self::Packed(bits) => {
                let other = other.guard(code);
                let kept = code.copy(Type::B32, 0);
                code.emit_when(other, op!(mov.b32), (kept, bits));
                Self::Packed(kept)
            }
        }
    }

    /// Each of these and its like in `others`, unless `excuse` holds.
    pub fn and_each(&self, code: &mut Code, others: &Self, excuse: Test) -> Self {
        if let (Self::Apart(tests), Self::Apart(others)) = (self, others) {
            return Self::Apart(
                tests.iter().zip(others).map(|(it, other)| other.or(code, excuse).and(code, *it)).collect(),
            );
        }
        let (bits, others, excuse) = (self.bits(code), others.bits(code), excuse.guard(code));
        let both = code.compute(op!(and.b32), (bits, others));
        code.emit_when(excuse, op!(mov.b32), (both, bits));
        Self::Packed(both)
    }

    pub fn any(&self, code: &mut Code) -> Test {
        match self {
            Self::Apart(tests) => Test::any(code, tests.iter().copied()),
            &Self::Packed(bits) => Test::If(code.test(bits, Ne, 0)),
        }
    }

    pub fn get(&self, code: &mut Code, at: usize) -> Test {
        match self {
            Self::Apart(tests) => tests[at],
            &Self::Packed(bits) => {
                let bit = code.compute(op!(and.b32), (bits, 1_u64 << at));
                Test::If(code.test(bit, Ne, 0))
            }
        }
    }
}

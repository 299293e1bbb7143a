//! Instructions and their operands.

use std::sync::Arc;

use crate::{Opcode, Operation, Reg, Special, Variable};

/// The name of a function or a variable at the top level of a module.
pub type Symbol = Arc<str>;

/// A place in one function's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(pub u32);

/// One of a function's own [variables](crate::Body::variables), by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableId(pub u32);

/// A predicate register, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    /// The register.
    pub register: Reg,
    /// Whether it holds when the register is false.
    pub is_negated: bool,
}

impl From<Reg> for Guard {
    fn from(register: Reg) -> Self {
        Self { register, is_negated: false }
    }
}

impl std::ops::Not for Guard {
    type Output = Self;

    fn not(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
    }
}

impl std::ops::Not for Reg {
    type Output = Guard;

    fn not(self) -> Guard {
        !Guard::from(self)
    }
}

/// The signature through which an indirect call is made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prototype {
    /// What the callee returns.
    pub results: Vec<Variable>,
    /// What it takes.
    pub parameters: Vec<Variable>,
    /// Whether it is `.noreturn`.
    pub never_returns: bool,
}

/// An operand of an instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    /// `%r1`
    Register(Reg),
    /// `!%p1`
    Not(Reg),
    /// An integer, modulo 2⁶⁴.
    Integer(i64),
    /// The bits of an `f32`: `0f3F800000`.
    F32(u32),
    /// The bits of an `f64`: `0d3FF0000000000000`, or `1.0`.
    F64(u64),
    /// `%tid.x`
    Special(Special),
    /// A function or a variable of the module.
    Symbol(Symbol),
    /// A variable or a parameter of this function.
    Variable(VariableId),
    /// `[base+offset]`, where the base is a register, a symbol, a variable or an integer.
    Address(Box<Operand>, i64),
    /// `{%r1, %r2}`
    Vector(Vec<Operand>),
    /// The results or the arguments of a call: `(a, b)`.
    List(Vec<Operand>),
    /// Two results: `%r1|%p1`.
    Pair(Box<[Operand; 2]>),
    /// A result that is dropped: `_`.
    Sink,
    /// The target of a `bra`.
    Label(Label),
    /// The targets of a `brx.idx`. The text declares them on a line of their own.
    Table(Vec<Label>),
    /// The last operand of an indirect call, which the text also declares on a line of its own.
    Prototype(Arc<Prototype>),
}

impl Operand {
    /// `[base+offset]`
    pub fn address(base: impl Into<Self>, offset: impl TryInto<i64>) -> Self {
        Self::Address(Box::new(base.into()), offset.try_into().ok().expect("an offset has at most 63 bits"))
    }

    /// A vector of `parts`, or the only one.
    pub fn vector<T: Into<Self>>(parts: impl IntoIterator<Item = T>) -> Self {
        let mut parts: Vec<_> = parts.into_iter().map(Into::into).collect();
        if parts.len() == 1 { parts.remove(0) } else { Self::Vector(parts) }
    }

    /// The register, if it is just that.
    pub fn register(&self) -> Option<Reg> {
        if let Self::Register(register) = self { Some(*register) } else { None }
    }

    /// The operands inside it.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Address(base, _) => std::slice::from_ref(base),
            Self::Vector(parts) | Self::List(parts) => parts,
            Self::Pair(parts) => &parts[..],
            _ => &[],
        }
    }

    /// The operands inside it, or itself if it holds none. No operand nests deeper than that.
    pub fn leaves(&self) -> &[Self] {
        if self.parts().is_empty() { std::slice::from_ref(self) } else { self.parts() }
    }

    /// See [`leaves`](Self::leaves).
    pub fn leaves_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Address(base, _) => std::slice::from_mut(base),
            Self::Vector(parts) | Self::List(parts) => parts,
            Self::Pair(parts) => &mut parts[..],
            leaf => std::slice::from_mut(leaf),
        }
    }

    /// The registers in it.
    pub fn registers(&self) -> impl Iterator<Item = Reg> {
        self.leaves().iter().filter_map(|leaf| match leaf {
            Self::Register(register) | Self::Not(register) => Some(*register),
            _ => None,
        })
    }

    /// The labels that it names.
    pub fn labels(&self) -> &[Label] {
        match self {
            Self::Label(label) => std::slice::from_ref(label),
            Self::Table(labels) => labels,
            _ => &[],
        }
    }
}

macro_rules! conversions {
    ($($from:ty => |$value:ident| $operand:expr,)*) => {$(
        impl From<$from> for Operand {
            fn from($value: $from) -> Self {
                $operand
            }
        }
    )*};
}

conversions! {
    Reg => |register| Self::Register(register),
    Guard => |guard| if guard.is_negated { Self::Not(guard.register) } else { Self::Register(guard.register) },
    Special => |special| Self::Special(special),
    Symbol => |symbol| Self::Symbol(symbol),
    &str => |symbol| Self::Symbol(symbol.into()),
    VariableId => |variable| Self::Variable(variable),
    Label => |label| Self::Label(label),
    i32 => |value| Self::Integer(value.into()),
    u32 => |value| Self::Integer(value.into()),
    i64 => |value| Self::Integer(value),
    u64 => |value| Self::Integer(value.cast_signed()),
    usize => |value| Self::Integer(value as i64),
}

/// The operands of an instruction: an array, a `Vec`, one operand, or a tuple of things that convert to operands.
pub trait Operands {
    /// Adds them to `list`.
    fn add_to(self, list: &mut Vec<Operand>);
}

impl<T: Into<Operand>> Operands for T {
    fn add_to(self, list: &mut Vec<Operand>) {
        list.push(self.into());
    }
}

impl Operands for Vec<Operand> {
    fn add_to(self, list: &mut Vec<Operand>) {
        list.extend(self);
    }
}

impl<T: Into<Operand>, const N: usize> Operands for [T; N] {
    fn add_to(self, list: &mut Vec<Operand>) {
        list.extend(self.map(Into::into));
    }
}

macro_rules! tuples {
    ($(($($type:ident $at:tt),*))*) => {$(
        impl<$($type: Operands),*> Operands for ($($type,)*) {
            fn add_to(self, _list: &mut Vec<Operand>) {
                $(self.$at.add_to(_list);)*
            }
        }
    )*};
}
tuples!(() (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

/// One word of one parameter of a body that has [markers](crate#markers).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Port {
    pub parameter: usize,
    pub word: usize,
}

/// An instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// It runs only in the threads for which this holds.
    pub guard: Option<Guard>,
    /// What it does.
    pub operation: Operation,
    /// As they are written, with the results first.
    pub operands: Vec<Operand>,
    /// Its line in the text that it was parsed from, from 1. It is 0 if it was built.
    pub line: u32,
}

impl Instruction {
    /// An instruction with no guard.
    pub fn new(operation: Operation, operands: impl Operands) -> Self {
        let mut list = Vec::with_capacity(4);
        operands.add_to(&mut list);
        Self { guard: None, operation, operands: list, line: 0 }
    }

    /// The same under another guard, or none.
    pub fn when(self, guard: Option<Guard>) -> Self {
        Self { guard, ..self }
    }

    /// The first word of its operation.
    pub fn opcode(&self) -> Opcode {
        self.operation.opcode
    }

    /// The base and the offset of its first address.
    pub fn address(&self) -> Option<(&Operand, i64)> {
        self.operands
            .iter()
            .find_map(|it| if let Operand::Address(base, at) = it { Some((&**base, *at)) } else { None })
    }

    /// The register and the port of an `In` or an `Out` marker.
    pub fn port(&self) -> Option<(Reg, Port)> {
        match (self.opcode(), &self.operands[..]) {
            (
                Opcode::In | Opcode::Out,
                &[Operand::Register(it), Operand::Integer(parameter), Operand::Integer(word)],
            ) => Some((it, Port { parameter: parameter as usize, word: word as usize })),
            _ => None,
        }
    }

    /// What a `call` calls: a symbol, or a register.
    pub fn callee(&self) -> Option<&Operand> {
        self.operands.iter().find(|it| !matches!(it, Operand::List(_))).filter(|_| self.opcode() == Opcode::Call)
    }

    /// The labels that it can branch to.
    pub fn labels(&self) -> impl Iterator<Item = Label> {
        self.operands.iter().flat_map(Operand::labels).copied()
    }

    /// Its operands, with vectors, lists and addresses taken apart.
    pub fn leaves(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().flat_map(Operand::leaves)
    }

    /// See [`leaves`](Self::leaves).
    pub fn leaves_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        self.operands.iter_mut().flat_map(Operand::leaves_mut)
    }
}

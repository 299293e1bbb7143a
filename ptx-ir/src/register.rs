//! Virtual registers. They have a width and no type, and each function numbers its own.

use std::ops::{Index, IndexMut};

use crate::Type;

/// The width of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Class {
    Pred,
    B8,
    B16,
    B32,
    B64,
    B128,
}

impl Class {
    /// Every class.
    pub const ALL: [Self; 6] = [Self::Pred, Self::B8, Self::B16, Self::B32, Self::B64, Self::B128];

    /// The class that holds exactly a `ty`.
    pub const fn of(ty: Type) -> Self {
        Self::ALL[(ty.bits().ilog2() as usize).saturating_sub(2)]
    }

    /// The type that its registers are declared with.
    pub const fn ty(self) -> Type {
        [Type::Pred, Type::B8, Type::B16, Type::B32, Type::B64, Type::B128][self as usize]
    }

    /// Whether a `mov` can give its registers a constant.
    pub(crate) const fn takes_constants(self) -> bool {
        !matches!(self, Self::B8 | Self::B128)
    }

    /// How the names of its registers start.
    pub(crate) const fn prefix(self) -> &'static str {
        ["%p", "%rb", "%rs", "%r", "%rd", "%rq"][self as usize]
    }
}

/// A register of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg {
    /// Its width.
    pub class: Class,
    /// Its number within that class, from 0.
    pub number: u32,
}

impl Reg {
    /// Its width.
    pub const fn bits(self) -> u32 {
        self.ty().bits()
    }

    /// The untyped bits of its width.
    pub const fn ty(self) -> Type {
        self.class.ty()
    }

    /// The unsigned integer of its width.
    pub const fn unsigned(self) -> Type {
        Type::unsigned(self.bits())
    }
}

/// How many registers of each class a function has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers([u32; 6]);

impl Registers {
    /// Adds `count` registers, and returns the first.
    pub fn add(&mut self, class: Class, count: u32) -> Reg {
        self.0[class as usize] += count;
        Reg { class, number: self.0[class as usize] - count }
    }

    /// How many there are of one class.
    pub fn count(&self, class: Class) -> u32 {
        self.0[class as usize]
    }

    /// The bytes that all of them would take in memory.
    pub fn bytes(&self) -> u64 {
        Class::ALL.iter().map(|&class| u64::from(self.count(class)) * u64::from(class.ty().bits().div_ceil(8))).sum()
    }
}

/// A value for each register of a function.
#[derive(Clone, Debug)]
pub struct RegisterMap<T>([Vec<T>; 6]);

impl<T: Clone> RegisterMap<T> {
    /// Gives each of `registers` this `value`.
    pub fn new(registers: &Registers, value: T) -> Self {
        Self(registers.0.map(|count| vec![value.clone(); count as usize]))
    }

    /// The value for `register`, unless that was added after the map was made.
    pub fn get(&self, register: Reg) -> Option<&T> {
        self.0[register.class as usize].get(register.number as usize)
    }
}

impl<T> Index<Reg> for RegisterMap<T> {
    type Output = T;

    fn index(&self, register: Reg) -> &T {
        &self.0[register.class as usize][register.number as usize]
    }
}

impl<T> IndexMut<Reg> for RegisterMap<T> {
    fn index_mut(&mut self, register: Reg) -> &mut T {
        &mut self.0[register.class as usize][register.number as usize]
    }
}

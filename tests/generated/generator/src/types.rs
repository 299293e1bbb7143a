//! The types of values and of elements, and random values of them.

use std::fmt;

use fastrand::Rng;

use crate::{chance, pick};

/// An integer or a float.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Number {
    /// As Rust spells it.
    pub name: &'static str,
    /// Its width.
    pub bits: u32,
    /// What the bits mean.
    pub class: Class,
}

/// What the bits of a [`Number`] mean.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Class {
    Unsigned,
    Signed,
    Float { fraction_bits: u32 },
}

macro_rules! numbers {
    ($($constant:ident $name:literal $bits:literal $class:expr;)*) => {
        #[allow(missing_docs)]
        impl Number {
            $(pub const $constant: Self = Self { name: $name, bits: $bits, class: { use Class::*; $class } };)*
            const ALL: &[Self] = &[$(Self::$constant),*];
        }
    };
}

numbers! {
    U8 "u8" 8 Unsigned; U16 "u16" 16 Unsigned; U32 "u32" 32 Unsigned; U64 "u64" 64 Unsigned; U128 "u128" 128 Unsigned;
    I8 "i8" 8 Signed; I16 "i16" 16 Signed; I32 "i32" 32 Signed; I64 "i64" 64 Signed; I128 "i128" 128 Signed;
    USIZE "usize" 64 Unsigned; ISIZE "isize" 64 Signed;
    F16 "f16" 16 Float { fraction_bits: 10 }; BF16 "bf16" 16 Float { fraction_bits: 7 };
    F32 "f32" 32 Float { fraction_bits: 23 }; F64 "f64" 64 Float { fraction_bits: 52 };
}

impl Number {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|number| number.name == name)
    }

    /// An integer type of at most 64 bits.
    pub(crate) fn word(random: &mut Rng) -> Self {
        let usual = [Self::U32, Self::U64, Self::I32, Self::I64, Self::USIZE];
        let rare = [Self::U8, Self::I8, Self::U16, Self::I16, Self::ISIZE];
        let types = if chance(random, 65) { usual } else { rare };
        pick(random, &types)
    }

    pub(crate) fn integer(random: &mut Rng) -> Self {
        if chance(random, 5) { pick(random, &[Self::U128, Self::I128]) } else { Self::word(random) }
    }

    pub(crate) fn float(random: &mut Rng) -> Self {
        pick(random, &[Self::F32, Self::F32, Self::F64])
    }

    /// A type that can be passed by value and reduced.
    pub(crate) fn primitive(random: &mut Rng) -> Self {
        if chance(random, 25) { Self::float(random) } else { Self::word(random) }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self.class, Class::Float { .. })
    }

    /// Between a float and 128 bits, LLVM needs a library function that the GPU does not have.
    pub(crate) fn casts_to(self, other: Self) -> bool {
        self.is_float() == other.is_float() || self.bits.max(other.bits) < 128
    }

    /// The type that expressions hold it in: `f32` for the floats of 16 bits, and otherwise itself.
    pub(crate) fn widened(self) -> Self {
        if self.is_float() && self.bits == 16 { Self::F32 } else { self }
    }

    /// Whether `bits` are a NaN of this type.
    pub fn is_nan(self, bits: u128) -> bool {
        let Class::Float { fraction_bits } = self.class else { return false };
        let magnitude = self.ones() >> 1;
        bits & magnitude > magnitude >> fraction_bits << fraction_bits
    }

    fn ones(self) -> u128 {
        u128::MAX >> (128 - self.bits)
    }

    /// The bits of a random value, which is often small or at an edge.
    pub fn value(self, random: &mut Rng) -> u128 {
        let noise = random.u128(..) & self.ones();
        let Class::Float { fraction_bits } = self.class else {
            let value = match random.u32(..8) {
                0 => noise % 10,
                1 => (noise % 10).wrapping_neg(),
                2 => (1_u128 << pick(random, &[7, 8, 15, 16, 32, 63, 64])).wrapping_sub(noise % 3),
                3 => (1_u128 << pick(random, &[self.bits - 1, 31, 28])).wrapping_sub(noise % 2),
                4 => noise >> random.u32(..self.bits),
                _ => noise,
            };
            return value & self.ones();
        };
        let (sign, fraction) = (noise & 1 << (self.bits - 1), noise & ((1 << fraction_bits) - 1));
        let top = self.ones() >> 1 >> fraction_bits;
        let near_one = top / 2 - 6 + random.u128(..16);
        let (exponent, fraction) = match random.u32(..64) {
            0..=1 => (0, 0),
            2..=3 => (0, fraction),
            4 => (top, 0),
            5 => (top, fraction | 1 << (fraction_bits - 1)),
            6..=11 => (random.u128(1..top), fraction),
            12..=23 => (near_one, fraction >> (fraction_bits - 3) << (fraction_bits - 3)),
            _ => (near_one, fraction),
        };
        sign | exponent << fraction_bits | fraction
    }

    /// A constant with these bits.
    pub(crate) fn literal(self, bits: u128) -> String {
        let unused = 128 - self.bits;
        match self.class {
            Class::Unsigned => format!("{bits}_{self}"),
            Class::Signed => format!("({}_{self})", bits.cast_signed() << unused >> unused),
            Class::Float { .. } => format!("{self}::from_bits({bits:#x})"),
        }
    }

    /// A constant that nothing overflows when divided by.
    pub(crate) fn divisor(self, random: &mut Rng) -> String {
        let bits = if random.bool() { random.u128(2..100) } else { self.value(random) };
        self.literal(if bits == 0 || bits == self.ones() { 7 } else { bits })
    }
}

/// What a buffer holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    /// One number.
    Number(Number),
    /// This many of them.
    Array(Number, usize),
    /// The kernel crate's `Record`.
    Record,
}

impl Element {
    pub(crate) fn draw(random: &mut Rng) -> Self {
        match random.u32(..20) {
            0..=1 => Self::Number(pick(random, &[Number::F16, Number::F16, Number::BF16])),
            2 => pick(random, &[Self::Array(Number::U8, 3), Self::Array(Number::I16, 3), Self::Array(Number::F32, 4)]),
            3 => Self::Record,
            4..=7 => Self::Number(Number::float(random)),
            _ => Self::Number(Number::integer(random)),
        }
    }

    /// The numbers that it consists of, in the order of their addresses. There is no padding.
    pub fn fields(self) -> Vec<Number> {
        match self {
            Self::Number(number) => vec![number],
            Self::Array(number, len) => vec![number; len],
            Self::Record => vec![Number::U32, Number::I16, Number::U8, Number::I8, Number::F32],
        }
    }

    /// For each field, the suffix that reads it from an element, and the type that this gives.
    pub(crate) fn readers(self) -> Vec<(String, Number)> {
        let suffix = |at, field: Number| match self {
            Self::Number(_) if field != field.widened() => ".widen()".to_owned(),
            Self::Number(_) => String::new(),
            Self::Array(..) => format!("[{at}]"),
            Self::Record => format!(".{at}"),
        };
        self.fields().into_iter().enumerate().map(|(at, field)| (suffix(at, field), field.widened())).collect()
    }

    /// An element made of one expression for each of [`readers`](Self::readers).
    pub(crate) fn construct(self, fields: &[String]) -> String {
        let fields = fields.join(", ");
        match self {
            Self::Number(number) if number != number.widened() => format!("{number}::narrow({fields})"),
            Self::Number(_) => fields,
            Self::Array(..) => format!("[{fields}]"),
            Self::Record => format!("Record({fields})"),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Array(number, len) => write!(f, "[{number}; {len}]"),
            Self::Record => f.write_str("Record"),
        }
    }
}

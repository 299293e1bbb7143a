//! The types and values of terms.

use std::any::TypeId;
use std::ops::Deref;

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    Integer {
        signed: bool,
        size: usize,
    },
    Float {
        size: usize,
    },
    /// Any other value, which can be moved but not computed with.
    Opaque {
        size: usize,
    },
}

impl Type {
    /// `usize`: the type of indices and lengths.
    pub const SIZE: Self = Self::Integer { signed: false, size: 8 };
    pub const U32: Self = Self::Integer { signed: false, size: 4 };

    pub fn of<T: 'static>() -> Self {
        const { assert!(size_of::<T>() > 0, "a graph cannot hold a zero-sized type") };
        macro_rules! is {
            ($($type:ty)|*) => { [$(TypeId::of::<$type>()),*].contains(&TypeId::of::<T>()) };
        }
        let size = size_of::<T>();
        if is!(bool) {
            Self::Bool
        } else if is!(u8 | u16 | u32 | u64 | usize | i8 | i16 | i32 | i64 | isize) {
            Self::Integer { signed: is!(i8 | i16 | i32 | i64 | isize), size }
        } else if is!(f32 | f64) {
            Self::Float { size }
        } else {
            Self::Opaque { size }
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::Integer { size, .. } | Self::Float { size } | Self::Opaque { size } => size,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Integer { signed: true, .. })
    }
}

/// The bytes of one value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bits(SmallVec<[u8; 16]>);

impl Bits {
    pub fn new(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }

    pub fn of<T: bytemuck::NoUninit>(value: &T) -> Self {
        Self::new(bytemuck::bytes_of(value))
    }

    pub fn zero(size: usize) -> Self {
        Self(SmallVec::from_elem(0, size))
    }

    pub fn from_word(word: u64, size: usize) -> Self {
        Self(SmallVec::from_buf_and_len(u128::from(word).to_le_bytes(), size))
    }

    pub fn part(&self, offset: usize, size: usize) -> Self {
        Self::new(&self[offset..offset + size])
    }

    pub fn join(&self, right: &Self) -> Self {
        Self(self.iter().chain(right.iter()).copied().collect())
    }

    /// The first 8 bytes, extended with zeros.
    pub fn word(&self) -> u64 {
        let of_few = || self.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        self.first_chunk().map_or_else(of_few, |bytes| u64::from_le_bytes(*bytes))
    }
}

impl Deref for Bits {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

//! The float formats, and rounding to them in any direction.
//!
//! Every narrower format is exact in an `f64`. A sum that is not exact there is *rounded to odd*, after which rounding
//! it again to a narrower format gives what rounding it once would have.

use ptx_ir::{Modifier, Operation, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Format {
    pub bits: u32,
    fraction: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    /// The direction that an operation names, for a float or for an integer.
    pub fn of(operation: &Operation) -> Self {
        let named = operation.modifiers().find_map(|modifier| match modifier {
            Modifier::Rz | Modifier::Rzi => Some(Self::Zero),
            Modifier::Rm | Modifier::Rmi => Some(Self::Down),
            Modifier::Rp | Modifier::Rpi => Some(Self::Up),
            _ => None,
        });
        named.unwrap_or(Self::Nearest)
    }

    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

impl Format {
    pub const F16: Self = Self { bits: 16, fraction: 10 };
    pub const BF16: Self = Self { bits: 16, fraction: 7 };
    pub const F32: Self = Self { bits: 32, fraction: 23 };
    pub const F64: Self = Self { bits: 64, fraction: 52 };

    /// That of a float, or of each half of a pair.
    pub fn of(ty: Type) -> Option<Self> {
        match ty {
            Type::F16 | Type::F16x2 => Some(Self::F16),
            Type::Bf16 | Type::Bf16x2 => Some(Self::BF16),
            Type::F32 => Some(Self::F32),
            Type::F64 => Some(Self::F64),
            _ => None,
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The NaN that the GPU's arithmetic gives in every format but `f64`.
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    fn infinity(self) -> u64 {
        self.nan() >> self.fraction << self.fraction
    }

    /// The exponent of the least normal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.bits - self.fraction - 2))
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        (1..1 << self.fraction).contains(&(bits & self.nan()))
    }

    /// Whether `value` is below the normal numbers when it is rounded to the full precision.
    pub fn is_tiny(self, value: f64, rounding: Rounding) -> bool {
        self.round(2.0 * value, rounding) & self.nan() < 2 << self.fraction
    }

    /// Makes a subnormal number a zero of the same sign, if `flushes`.
    pub fn flush(self, bits: u64, flushes: bool) -> u64 {
        if flushes && self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// The quiet NaN of another format with the sign of this one, and as much of its payload as fits.
    pub fn carry_nan(self, bits: u64, to: Self) -> u64 {
        let payload = bits << (64 - self.fraction) >> (64 - to.fraction);
        (u64::from(bits & self.sign() != 0) * to.sign()) | to.infinity() | 1 << (to.fraction - 1) | payload
    }

    #[inline(always)]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::BF16 => f32::from_bits((bits as u32) << 16).into(),
            _ => half::f16::from_bits(bits as u16).to_f64(),
        }
    }

    /// The bits of `value`, rounded to this format.
    #[inline(always)]
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            _ if value.is_nan() => self.nan(),
            Self::F32 if rounding == Rounding::Nearest => (value as f32).to_bits().into(),
            _ => self.round_slowly(value, rounding),
        }
    }

    fn round_slowly(self, value: f64, rounding: Rounding) -> u64 {
        let is_negative = value.is_sign_negative();
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(self.least_exponent());
        let units = rounding.to_integer(value * 2_f64.powi(self.fraction as i32 - exponent.min(512))).abs();
        // A normal number's leading bit adds one to the exponent's field, and so does a carry out of the fraction.
        let magnitude = (((exponent - self.least_exponent()) as u64) << self.fraction).saturating_add(units as u64);
        let away = if is_negative { Rounding::Down } else { Rounding::Up };
        let overflows = value.is_infinite() || rounding == Rounding::Nearest || rounding == away;
        (u64::from(is_negative) * self.sign()) | magnitude.min(self.infinity() - u64::from(!overflows))
    }
}

/// `a + b`, rounded to odd. A sum of zero has the sign that `rounding` gives it.
pub(crate) fn odd_sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sum = if rounding == Rounding::Down { -(-a - b) } else { a + b };
    let error = (a - (sum - (sum - a))) + (b - (sum - a));
    match sum.to_bits() & 1 {
        0 if error > 0.0 => sum.next_up(),
        0 if error < 0.0 => sum.next_down(),
        _ => sum,
    }
}

/// The bits of the `f64` result of an operation on `inputs`. A NaN is the first one among them, made quiet.
///
/// Callers list them in the order that an H100 prefers, though the driver is free to exchange operands.
#[inline(always)]
pub(crate) fn double(result: f64, inputs: &[u64]) -> u64 {
    const QUIET: u64 = 1 << 51;
    const INVALID: u64 = 0xfff8 << 48;
    if !result.is_nan() {
        return result.to_bits();
    }
    inputs.iter().find(|&&bits| f64::from_bits(bits).is_nan()).map_or(INVALID, |bits| bits | QUIET)
}

//! Random numbers that are a function of a seed and a counter, so that no state is kept between elements.

use core::convert::Infallible;

use crate::math::{self, Float};

/// A stream of random numbers, which has the same bits on every device and schedule.
///
/// It is Philox4x64-10, from "Parallel random numbers: as easy as 1, 2, 3" (Salmon, Moraes, Dror and Shaw, 2011), with the
/// key `[seed, 0]` and the counters `[0, index, step, 0]`, `[1, index, step, 0]` and so on. So no two streams overlap. It is
/// also a `rand_core::Rng`, which `rand` and `rand_distr` take. It is not for cryptography.
#[derive(Clone, Debug)]
pub struct Random {
    seed: u64,
    counter: [u64; 4],
    /// The first `left` of these come next. They move up as they are used, since an index would put them in local memory.
    words: [u64; 4],
    left: u32,
}

impl Random {
    /// The stream of one element in one step of a simulation. Any two numbers will do that no other stream has.
    #[inline(always)]
    pub const fn new(seed: u64, [step, index]: [u64; 2]) -> Self {
        Self { seed, counter: [0, index, step, 0], words: [0; 4], left: 0 }
    }

    /// The next 64 bits.
    #[inline(always)]
    pub fn bits(&mut self) -> u64 {
        if self.left == 0 {
            (self.words, self.left) = (philox(self.counter, [self.seed, 0]), 4);
            self.counter[0] = self.counter[0].wrapping_add(1);
        }
        let [next, a, b, c] = self.words;
        (self.words, self.left) = ([a, b, c, 0], self.left - 1);
        next
    }

    /// A value from 0 up to but not including 1: a multiple of 2⁻²⁴ as an `f32`, and of 2⁻⁵³ as an `f64`.
    #[inline(always)]
    pub fn uniform<T: Float>(&mut self) -> T {
        let digits = if is_single::<T>() { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        fraction(self.bits() >> (64 - digits), digits)
    }

    /// A value of the standard normal distribution, by the Box-Muller transform.
    #[inline(always)]
    pub fn normal<T: Float>(&mut self) -> T {
        let bits = self.bits();
        // The radius is never of zero, and is finest near it, where the tails come from.
        let (radius, angle): (T, T) = match is_single::<T>() {
            true => (fraction(bits >> 32 | 1, 32), fraction(bits & u64::from(u32::MAX), 32)),
            false => (fraction(bits | 1, 64), self.uniform()),
        };
        math::sqrt(T::of(-2.0) * logarithm(radius)) * sine((angle - T::of(0.5)) * T::of(core::f64::consts::PI))
    }
}

impl rand_core::TryRng for Random {
    type Error = Infallible;

    #[inline(always)]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok((self.bits() >> 32) as u32)
    }

    #[inline(always)]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.bits())
    }

    #[inline(always)]
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}

const fn is_single<T>() -> bool {
    size_of::<T>() == size_of::<f32>()
}

/// The nearest value to `numerator` over 2 to the power `bits`.
#[inline(always)]
fn fraction<T: Float>(numerator: u64, bits: u32) -> T {
    let numerator = if is_single::<T>() { f64::from(numerator as u32 as f32) } else { numerator as f64 };
    T::of(numerator) * T::of(1.0 / (1_u128 << bits) as f64)
}

/// The natural logarithm of a value that is positive and normal. For an `f32`, that takes a third of what `math::ln` does.
#[inline(always)]
fn logarithm<T: Float>(value: T) -> T {
    /// The Chebyshev interpolant of (ln(1 + x) − x) / x² for x from √½ − 1 to √2 − 1, with the highest power first.
    const SERIES: [f32; 8] =
        [0.087872654, -0.14159647, 0.14834787, -0.16588488, 0.1997205, -0.25001147, 0.3333367, -0.49999997];
    let Ok(bits) = bytemuck::try_cast::<T, i32>(value) else { return math::ln(value) };
    let exponent = bits.wrapping_sub(core::f32::consts::FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let x = f32::from_bits(bits.wrapping_sub(exponent << 23).cast_unsigned()) - 1.0;
    let series = SERIES[1..].iter().fold(SERIES[0], |rest, &factor| math::mul_add(rest, x, factor));
    T::of(math::mul_add(exponent as f32, core::f32::consts::LN_2, math::mul_add(x * x, series, x)).into())
}

/// The sine of an angle within ±π/2, by its Taylor series. `math::sin` would bring in the code that reduces any angle.
#[inline(always)]
fn sine<T: Float>(angle: T) -> T {
    /// For the powers 3, 5, 7 and so on.
    const SERIES: [f64; 10] = {
        let (mut series, mut at) = ([-1.0 / 6.0; 10], 1);
        while at < series.len() {
            series[at] = -series[at - 1] / ((2 * at + 2) * (2 * at + 3)) as f64;
            at += 1;
        }
        series
    };
    let (last, square) = (if is_single::<T>() { 5 } else { 9 }, angle * angle);
    let series = (0..last).rev().fold(T::of(SERIES[last]), |rest, at| math::mul_add(rest, square, T::of(SERIES[at])));
    math::mul_add(angle * square, series, angle)
}

#[inline(always)]
fn philox(mut counter: [u64; 4], mut key: [u64; 2]) -> [u64; 4] {
    const MULTIPLIERS: [u128; 2] = [0xD2E7_470E_E14C_6C93, 0xCA5A_8263_9512_1157];
    const KEY_STEPS: [u64; 2] = [0x9E37_79B9_7F4A_7C15, 0xBB67_AE85_84CA_A73B];
    for _ in 0..10 {
        let (first, second) = (MULTIPLIERS[0] * u128::from(counter[0]), MULTIPLIERS[1] * u128::from(counter[2]));
        let (first_high, second_high) = ((first >> 64) as u64, (second >> 64) as u64);
        counter = [second_high ^ counter[1] ^ key[0], second as u64, first_high ^ counter[3] ^ key[1], first as u64];
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    counter
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_gives_its_authors_known_answers() {
        assert_eq!(
            philox([0; 4], [0; 2]),
            [0x1655_4d9e_ca36_314c, 0xdb20_fe9d_672d_0fdc, 0xd7e7_72ce_e186_176b, 0x7e68_b68a_ec7b_a23b]
        );
        let pi = [0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344, 0xa409_3822_299f_31d0, 0x082e_fa98_ec4e_6c89];
        assert_eq!(
            philox(pi, [0x4528_21e6_38d0_1377, 0xbe54_66cf_34e9_0c6c]),
            [0xa528_f454_03e6_1d95, 0x38c7_2dbd_566e_9788, 0xa5a1_610e_72fd_18b5, 0x57bd_43b5_e52b_7fe6]
        );
    }

    #[test]
    fn a_stream_is_the_blocks_of_its_counters() {
        let mut random = Random::new(7, [8, 9]);
        let words: [u64; 8] = core::array::from_fn(|_| random.bits());
        assert_eq!(words, *[philox([0, 9, 8, 0], [7, 0]), philox([1, 9, 8, 0], [7, 0])].as_flattened());
    }

    #[test]
    fn the_logarithm_is_right_to_its_last_places() {
        for value in (fraction::<f32>(1, 32).to_bits()..=1_f32.to_bits()).rev().step_by(997).map(f32::from_bits) {
            let exact = math::ln(f64::from(value));
            assert!((f64::from(logarithm(value)) - exact).abs() <= 1.5 * f64::from(f32::EPSILON) * -exact, "{value}");
        }
    }

    #[test]
    fn the_sine_is_right_to_its_last_places() {
        for angle in (-100..=100).map(|step| f64::from(step) / 100.0 * core::f64::consts::FRAC_PI_2) {
            assert!((sine(angle) - math::sin(angle)).abs() <= 2.0 * f64::EPSILON);
            assert!((sine(angle as f32) - math::sin(angle as f32)).abs() <= 2.0 * f32::EPSILON);
        }
    }
}

use graph_device::math::mul_add;

/// e to the power `x`, to a relative 3e-7. It is 0 below -87, and infinite above 88.
///
/// `math::exp` is a call with branches, so the GPU could not overlap several.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // Adding this rounds to an integer, which is then the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    const LN_2_REST: f32 = (core::f64::consts::LN_2 - core::f32::consts::LN_2 as f64) as f32;

    let rounded = mul_add(x, core::f32::consts::LOG2_E, ROUNDER);
    let twos = rounded - ROUNDER;
    let rest = mul_add(twos, -LN_2_REST, mul_add(twos, -core::f32::consts::LN_2, x));
    let series =
        [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].iter().fold(1.0 / 720.0, |sum, &it| mul_add(sum, rest, it));
    let value = series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    let value = if x > 88.0 { f32::INFINITY } else { value };
    if x < -87.0 { 0.0 } else { value }
}

//! Explicit steps of the heat equation.

use graph_device::prelude::*;

/// One step on a plate. It is stable for a `rate` of up to a quarter.
#[kernel(f32, f64)]
pub fn diffuse2<T: Float>(rate: T, u: Near<T, 2>, v: &mut T) {
    let kept = T::ONE - (rate + rate + rate + rate);
    *v = kept * u[[0, 0]] + rate * (u[[0, -1]] + u[[0, 1]] + u[[-1, 0]] + u[[1, 0]]);
}

/// One step in a solid. It is stable for a `rate` of up to a sixth.
#[kernel]
pub fn diffuse3(rate: f32, u: Near<f32, 3>, v: &mut f32) {
    let sides = u[[0, 0, -1]] + u[[0, 0, 1]] + u[[0, -1, 0]] + u[[0, 1, 0]] + u[[-1, 0, 0]] + u[[1, 0, 0]];
    *v = rate.mul_add(sides, (1.0 - 6.0 * rate) * u[[0, 0, 0]]);
}

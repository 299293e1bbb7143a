//! The lattice Boltzmann method in two dimensions, with nine velocities and one rate of relaxation.

use core::array::from_fn;

use graph_device::prelude::*;

/// How much of a cell's fluid moves with each of the [`VELOCITIES`].
pub type Populations = [f32; 9];

/// Each is `[y, x]`.
pub const VELOCITIES: [[i32; 2]; 9] = [[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0], [1, 1], [1, -1], [-1, -1], [-1, 1]];
const OPPOSITES: [usize; 9] = [0, 3, 4, 1, 2, 7, 8, 5, 6];
const WEIGHTS: [f32; 9] = [4. / 9., 1. / 9., 1. / 9., 1. / 9., 1. / 9., 1. / 36., 1. / 36., 1. / 36., 1. / 36.];

/// The density and the velocity.
#[inline(always)]
pub fn moments(f: &Populations) -> (f32, [f32; 2]) {
    let density = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8];
    let (rising, falling, volume) = (f[5] - f[7], f[6] - f[8], 1.0 / density);
    (density, [(f[2] - f[4] + rising + falling) * volume, (f[1] - f[3] + rising - falling) * volume])
}

/// The populations of a fluid that has settled at this density and velocity.
#[inline(always)]
pub fn equilibrium((density, [y, x]): (f32, [f32; 2])) -> Populations {
    let along = [0.0, x, y, -x, -y, x + y, y - x, -(x + y), -(y - x)];
    let at_rest = x.mul_add(x, y * y).mul_add(-1.5, 1.0);
    let share = |q: usize| if q == 0 { at_rest } else { along[q].mul_add(along[q].mul_add(4.5, 3.0), at_rest) };
    from_fn(|q| WEIGHTS[q] * density * share(q))
}

/// Takes what streams in from each neighbour. That relaxes at the rate `omega`, or in a `solid` cell, bounces back.
#[kernel]
pub fn stream_and_collide(omega: f32, solid: &u8, f: Near<Populations, 2>, next: &mut Populations) {
    let arrived: Populations = from_fn(|q| f[[-VELOCITIES[q][0], -VELOCITIES[q][1]]][q]);
    let (density, velocity) = moments(&arrived);
    let settled = equilibrium((omega * density, velocity));
    let relax = |q: usize| (1.0 - omega).mul_add(arrived[q], settled[q]);
    *next = if *solid == 0 { from_fn(relax) } else { from_fn(|q| arrived[OPPOSITES[q]]) };
}

/// How fast the fluid turns.
#[kernel]
pub fn vorticity(f: Near<Populations, 2>, curl: &mut f32) {
    let velocity = |offset: [i32; 2]| moments(&f[offset]).1;
    *curl = 0.5 * ((velocity([0, 1])[0] - velocity([0, -1])[0]) - (velocity([1, 0])[1] - velocity([-1, 0])[1]));
}

//! Kernels on grids. Those of `u32`s wrap, so that they cannot panic, and every bit of each input shows in the result.

use graph_device::prelude::*;

#[inline]
pub fn stir(so_far: u32, value: u32) -> u32 {
    (so_far.rotate_left(5) ^ value).wrapping_mul(0x9e37_79b1)
}

/// `distance` along one axis.
#[inline(always)]
fn along<const D: usize>(axis: usize, distance: isize) -> [isize; D] {
    core::array::from_fn(|at| if at == axis { distance } else { 0 })
}

macro_rules! of_axes {
    ($($axes:literal: $blend:ident $sweep:ident;)*) => {$(
        /// Reads a lopsided set of neighbours, with a corner among them.
        #[kernel(1, 2)]
        pub fn $blend<const R: usize>(salt: u32, u: Near<u32, $axes, R>, v: &mut u32) {
            let corner: [isize; $axes] = core::array::from_fn(|axis| if axis == 0 { -1 } else { R as isize });
            let sides = (0..$axes).fold(salt, |all, axis| stir(stir(all, u[along(axis, -(R as isize))]), u[along(axis, 1)]));
            *v = stir(stir(sides, u[corner]), u[[0; $axes]]);
        }

        /// Reads the nearest neighbour on either side along each axis.
        #[kernel]
        pub fn $sweep(f: &u32, mut u: NearMut<u32, $axes>) {
            let sides = (0..$axes).fold(*f, |all, axis| stir(stir(all, u[along(axis, -1)]), u[along(axis, 1)]));
            u.set(stir(sides, u[[0; $axes]]));
        }
    )*};
}
of_axes! {
    1: blend1 sweep1;
    2: blend2 sweep2;
    3: blend3 sweep3;
}

#[kernel]
pub fn stir_in(i: Index, x: &u32, y: &mut u32) {
    *y = stir(stir(*y, *x), i.get() as u32);
}

#[kernel]
pub fn gauge(x: &u32, greatest: Max<u32>, total: Sum<u32>) {
    greatest.add(*x);
    total.add(*x);
}

/// The position and the shape, in decimal digits.
#[kernel]
pub fn place2(at: Index2, y: &mut u32) {
    let ([row, column], [rows, columns]) = (at.get(), at.shape());
    *y = [rows, columns, row, column].into_iter().fold(0_u32, |all, it| all.wrapping_mul(100).wrapping_add(it as u32));
}

#[kernel]
pub fn place3(at: Index3, y: &mut u32) {
    *y = at.get().into_iter().chain(at.shape()).fold(*y, |all, it| stir(all, it as u32));
}

#[kernel]
pub fn transposed(at: Index2, x: GridRef<u32, 2>, y: &mut u32) {
    let [row, column] = at.get();
    *y = x[[column, row]];
}

#[kernel]
pub fn neighbour_at(down: i32, right: i32, u: Near<u32, 2>, v: &mut u32) {
    *v = u[[down, right]];
}

#[kernel]
pub fn take_neighbour(down: i32, right: i32, mut u: NearMut<u32, 2>) {
    u.set(u[[down, right]]);
}

/// Adds `extra` to a mixture of its neighbours, all of which must be even.
#[kernel]
pub fn keep_even(extra: u32, u: Near<u32, 2>, v: &mut u32) {
    assert!((u[[0, -1]] | u[[1, 0]]).is_multiple_of(2) && u[[-1, 1]] != 0);
    *v = (stir(stir(u[[0, -1]], u[[1, 0]]), u[[-1, 1]]) & !1 | 2).wrapping_add(extra);
}

/// A warp for each cell.
#[kernel]
pub fn warp_below(warp: Warp, u: Near<u32, 2>, v: &mut u32) {
    *v = v.wrapping_add(warp.sum(u[[1, 0]]));
}

#[kernel(f32, f64)]
pub fn diffuse<T: Float>(rate: T, u: Near<T, 2>, v: &mut T) {
    let towards = |offset: [i32; 2]| u[offset] - u[[0, 0]];
    *v = u[[0, 0]] + rate * (towards([-1, 0]) + towards([1, 0]) + towards([0, -1]) + rate * towards([0, 1]));
}

/// Takes the new value, and finds the least and the greatest change.
#[kernel(f32, f64)]
pub fn accept<T: Float>(v: &T, u: &mut T, least: Min<T>, greatest: Max<T>) {
    least.add(*v - *u);
    greatest.add(*v - *u);
    *u = *v;
}

#[kernel]
pub fn life(u: Near<u8, 2>, v: &mut u8) {
    let row = |y: i32| u[[y, -1]].wrapping_add(u[[y, 0]]).wrapping_add(u[[y, 1]]);
    let all = row(-1).wrapping_add(row(0)).wrapping_add(row(1));
    *v = u8::from(all == 3 || all == 4 && u[[0, 0]] == 1);
}

/// Each of a cell's three words comes from another side.
#[kernel]
pub fn slide(u: Near<[u32; 3], 2>, v: &mut [u32; 3]) {
    *v = [stir(u[[-1, 0]][0], u[[0, 0]][1]), u[[0, 1]][1], stir(u[[1, -1]][2], u[[0, 0]][0])];
}

/// Counts in a cell's first word, and panics at `limit`.
#[kernel]
pub fn count_below(limit: u32, u: Near<[u32; 3], 2>, v: &mut [u32; 3]) {
    assert!(u[[0, 1]][0] != limit);
    *v = [u[[0, 0]][0].wrapping_add(1), stir(u[[-1, 0]][1], u[[0, -1]][2]), u[[1, 0]][1]];
}

/// Types of a user's that have the names of parameters.
pub mod own_names {
    use graph_device::prelude::*;

    #[derive(Clone, Copy, Pod, Zeroable)]
    #[bytemuck(crate = "graph_device::bytemuck")]
    #[repr(C)]
    pub struct Near {
        pub distance: u32,
    }

    #[kernel]
    pub fn add_distance(near: Near, x: &mut u32) {
        *x += near.distance;
    }
}

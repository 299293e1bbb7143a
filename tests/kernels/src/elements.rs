//! One kernel for each way of touching memory. They stay finite under any sequence of calls.

use graph_device::prelude::*;

/// Keeps a value within -1,000 to 1,000, and depends on its every bit.
pub fn tame(x: f64) -> f64 {
    x - 1000.0 * math::trunc(x * 0.001)
}

#[kernel]
pub fn mix(a: f64, x: &f64, y: &mut f64) {
    *y = tame(*y * 1.1 + a * x + 0.7);
}

#[kernel]
pub fn stamp(i: Index, a: f64, y: &mut f64) {
    *y = tame(a + 0.37 * i.get() as f64);
}

#[kernel]
pub fn trade(x: &mut f64, y: &mut f64) {
    (*x, *y) = (*y, tame(*x + 1.0));
}

/// Reads far from its own element.
#[kernel]
pub fn reach(i: Index, x: &[f64], y: &mut f64) {
    if !x.is_empty() {
        *y = tame(*y + x[(i.get() * 7 + 3) % x.len()] - 0.5 * x[x.len() - 1 - i.get() % x.len()]);
    }
}

#[kernel]
pub fn total(x: &f64, sum: Sum<f64>) {
    sum.add(x * 0.1);
}

#[kernel]
pub fn extremes(x: &f64, low: Min<f64>, high: Max<f64>) {
    low.add(*x);
    high.add(*x);
}

#[kernel]
pub fn roll(x: Row<f64>, mut y: RowMut<f64>) {
    for (at, y) in y.iter_mut().enumerate() {
        *y = tame(*y + x[(at + 1) % x.len()]);
    }
}

#[kernel]
pub fn tally(x: &f64, counts: &[Atomic<u32>]) {
    counts[(math::abs(*x) as usize) % counts.len()].fetch_add(1);
}

#[kernel]
pub fn neighbours(i: Index, x: &[f64], y: &mut f64) {
    let i = i.get();
    *y = tame(if i > 0 && i + 1 < x.len() { x[i - 1] - 0.9 * x[i + 1] } else { x[i] });
}

#[kernel]
pub fn count_tenths(i: Index, sum: Sum<f64>) {
    sum.add(i.get() as f64 * 0.1);
}

pub struct Xor;

impl Reduction for Xor {
    type Value = u64;
    const IDENTITY: u64 = 0;

    fn combine(a: u64, b: u64) -> u64 {
        a ^ b
    }
}

#[kernel]
pub fn parity(x: &f64, bits: Reduce<Xor>) {
    bits.add((x * 1e6) as i64 as u64);
}

/// Index arithmetic that comes near the limits of 32 bits, and goes below zero.
#[kernel]
pub fn arithmetic(i: Index, offset: usize, divisor: usize, x: &[u32], out: &mut [u64; 6]) {
    let (at, before) = (i.get() + offset, i.get().wrapping_sub(offset));
    let near = x.get(before).map_or(7, |&value| value as usize);
    *out = [at / divisor, (at + 3) % divisor, before.min(at), before.max(divisor), at * divisor, near.wrapping_sub(at)]
        .map(|it| it as u64);
}

#[kernel]
pub fn count_up(x: &mut u32) {
    *x += 1;
}

#[kernel(u8, u16, u32, u64, [u8; 3], [f32; 3], [u16; 8], [f64; 40])]
pub fn reverse_bytes<T: Pod + Send + Sync>(x: &T, y: &mut T) {
    *y = *x;
    graph_device::bytemuck::bytes_of_mut(y).reverse();
}

#[kernel]
pub fn count_indices(i: Index, sum: Sum<u64>) {
    sum.add(i.get() as u64);
}

/// Appends the positions of the positive values to `found`, in any order.
#[kernel]
pub fn find_positive(i: Index, x: &f64, count: &[Atomic<u32>], found: &[Atomic<u32>]) {
    if *x > 0.0 {
        found[count[0].fetch_add(1) as usize].store(i.get() as u32);
    }
}

#[kernel]
pub fn atomics(i: Index, ints: &[Atomic<i64>], floats: &[Atomic<f32>]) {
    let value = i.get() as i64 - 100;
    ints[0].fetch_add(value);
    ints[1].fetch_min(value);
    ints[2].fetch_max(value);
    ints[3].update(|old| old ^ value);
    floats[0].fetch_add(0.5);
    floats[1].fetch_min(value as f32);
    floats[2].fetch_max(value as f32);
}

/// Takes `rounds` dependent steps to write `value`.
#[kernel]
pub fn slowly(rounds: u32, value: f32, y: &mut f32) {
    *y = value + (0..rounds).fold(0.0, |zero: f32, _| math::sqrt(zero));
}

/// Returns at once for most elements.
#[kernel]
pub fn rarely(i: Index, x: &[f32], y: &mut f32) {
    if i.get() == usize::MAX >> 1 {
        *y = x[0];
    }
}

#[kernel]
pub fn mirror(i: Index, x: &[f32], y: &mut f32) {
    *y = x[x.len() - 1 - i.get()];
}

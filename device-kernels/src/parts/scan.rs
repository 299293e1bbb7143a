//! Prefix sums of any length, and lists of the elements that a flag keeps.
//!
//! A warp takes each *tile*, and [`SCAN_GROUP`] tiles make a *group*. The sum before a value is that of the groups before
//! its own, plus the tiles before its own in the group, plus the values before it in the tile. None of that depends on
//! what follows the value.

use graph_device::prelude::*;

use super::loads::{add_all, run_of, spaced};

const ROUNDS: usize = 4;
/// The neighbouring values that a thread takes in each round.
const RUN: usize = 4;
pub const SCAN_TILE: usize = ROUNDS * RUN * Warp::SIZE;
pub const SCAN_GROUP: usize = 4 * Warp::SIZE;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Aligned<T>([T; RUN]);

/// The sum of each run of `width` values. The last run can be shorter.
#[kernel(f32, f64, u32, u64)]
pub fn tile_sums<T: Number>(warp: Warp, i: Index, width: usize, x: &[T], total: &mut T) {
    let (tile, mut sum, mut first) = (run_of(x, i.get(), width), T::ZERO, 0);
    while first < tile.len() {
        let runs = load_tile(warp, &tile[first..]);
        sum = add_all(sum, runs.map(|run| add_all(T::ZERO, run)));
        first += SCAN_TILE;
    }
    *total = warp.sum(sum);
}

/// Takes one tile of `x`. `tiles` has the sum of each, and `groups` the sum before each group. The first tile needs neither,
/// and the first group no `groups`.
#[kernel(f32, f64, u32, u64)]
pub fn scan_tiles<T: AtomicValue>(
    warp: Warp,
    i: Index,
    is_inclusive: bool,
    x: &[T],
    tiles: &[T],
    groups: &[T],
    y: &[Atomic<T>],
) {
    let (x, y, group) = (run_of(x, i.get(), SCAN_TILE), run_of(y, i.get(), SCAN_TILE), i.get() / SCAN_GROUP);
    let earlier = &tiles[group * SCAN_GROUP..i.get()];
    let earlier = spaced::<T, { SCAN_GROUP / Warp::SIZE }>(earlier, warp.rank(), Warp::SIZE, T::ZERO);
    let [start] = spaced(if group > 0 { groups } else { &groups[..0] }, group, 1, T::ZERO);
    scan_tile(warp, x, y, is_inclusive, || T::wrapping_sum(start, warp.sum(add_all(T::ZERO, earlier))));
}

/// The sum before each count in a row, and the sum of all.
#[kernel]
pub fn scan_counts(warp: Warp, i: Index, counts: Row<u32>, starts: &[Atomic<u32>], total: &mut u32) {
    let starts = run_of(starts, i.get(), counts.len());
    let tiles = counts.chunks(SCAN_TILE).zip(starts.chunks(SCAN_TILE));
    *total = tiles.fold(0, |carry, (counts, starts)| scan_tile(warp, counts, starts, false, || carry));
}

/// Stores the prefix sums of a tile, which count on from `start`, and returns the last inclusive one.
#[inline(always)]
fn scan_tile<T: AtomicValue>(warp: Warp, x: &[T], y: &[Atomic<T>], is_inclusive: bool, start: impl Fn() -> T) -> T {
    let mut runs = load_tile(warp, x);
    let mut carry = start();
    unroll! { for round in 0..ROUNDS {
        let mut sum = T::ZERO;
        let within = runs[round].map(|value| {
            let before = sum;
            sum = T::wrapping_sum(sum, value);
            if is_inclusive { sum } else { before }
        });
        let before = warp.sum_before(sum);
        runs[round] = within.map(|within| T::wrapping_sum(T::wrapping_sum(carry, before), within));
        carry = T::wrapping_sum(carry, warp.broadcast(T::wrapping_sum(before, sum), Warp::SIZE - 1));
    } }
    let (to, number) = (y.as_ptr().cast::<Aligned<T>>().cast_mut(), |round| round * Warp::SIZE + warp.rank());
    if (y.len() >= SCAN_TILE) & to.is_aligned() {
        // SAFETY: the run is aligned and in range. An atomic has its value's layout, and no other thread touches these.
        unroll! { for round in 0..ROUNDS { unsafe { to.add(number(round)).write(Aligned(runs[round])) }; } }
    } else {
        unroll! { for at in 0..ROUNDS * RUN {
            if let Some(y) = y.get(number(at / RUN) * RUN + at % RUN) {
                y.store(runs[at / RUN][at % RUN]);
            }
        } }
    }
    carry
}

/// This thread's runs of the first tile of `x`, with zeros past the end.
#[inline(always)]
fn load_tile<T: Number>(warp: Warp, x: &[T]) -> [[T; RUN]; ROUNDS] {
    let (from, number) = (x.as_ptr().cast::<Aligned<T>>(), |round| round * Warp::SIZE + warp.rank());
    let mut runs = [[T::ZERO; RUN]; ROUNDS];
    if (x.len() >= SCAN_TILE) & from.is_aligned() {
        // SAFETY: the run is aligned and in range.
        unroll! { for round in 0..ROUNDS { runs[round] = unsafe { from.add(number(round)).read().0 }; } }
    } else {
        unroll! { for round in 0..ROUNDS { runs[round] = spaced(x, number(round) * RUN, 1, T::ZERO); } }
    }
    runs
}

#[kernel]
pub fn count_kept(keep: &u32, one: &mut u32, count: Sum<u32>) {
    *one = u32::from(*keep != 0);
    count.add(*one);
}

#[kernel]
pub fn list_kept(i: Index, one: &u32, place: &u32, list: &[Atomic<u32>]) {
    if *one != 0 {
        list[*place as usize].store(i.get() as u32);
    }
}

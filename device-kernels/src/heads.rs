//! Attention for one new position, with a block for each head.
//!
//! A few neighbouring threads share a position, and each has a *chunk* of the head's values. They keep a running
//! softmax over their own positions, and the block combines those at the end.

use core::array::from_fn;

use graph_device::prelude::*;

use crate::exp::exp;
use crate::groups::sums_over;

const THREADS: usize = 512;
const WARPS: usize = THREADS / Warp::SIZE;
/// The values in a full chunk, which make one access.
const CHUNK: usize = 8;
/// The positions that a thread has in flight.
const BATCH: usize = 4;
/// For each thread, its weighted sums and the sum of its weights.
const PARTS: usize = (1 + CHUNK) * THREADS;

/// `y = softmax(q Kᵀ / sqrt(size)) V` for each head, where a row of `q` and `y` is one head of `size` values.
///
/// `keys` and `values` are the cache so far, with `width` values for each position: its heads side by side. Each of
/// them serves `group` neighbouring heads of `q`. `size` is a multiple of 8 up to 256, or else at most 32.
///
/// `attention(1, width, &q.rows(size), &keys[..len * width], &values[..len * width], &mut y.rows(size))`
#[kernel(f32, f16, bf16)]
pub fn attention<T: Stored>(
    block: Block<THREADS>,
    head: Index,
    group: usize,
    width: usize,
    q: Row<f32>,
    keys: &[T],
    values: &[T],
    y: RowMut<f32>,
    parts: Shared<f32, PARTS>,
) {
    let (size, first) = (q.len(), head.get() / group * q.len());
    assert!((y.width() == size) & (values.len() == keys.len()), "the arguments differ in size");
    assert!(width.is_multiple_of(size) & (first < width), "the cache does not have this head");
    assert!(
        keys.len().is_multiple_of(width) & !keys.is_empty(),
        "the cache must have whole positions, and at least one"
    );
    let cache = Cache { keys, values, width, first };
    match size % CHUNK {
        0 => combine::<CHUNK>(block, attend::<T, CHUNK>(block, &q, cache), parts, y),
        _ => combine::<1>(block, attend::<T, 1>(block, &q, cache), parts, y),
    }
}

type Parts<'a> = Shared<'a, f32, PARTS, Block<THREADS>>;

/// Brings the threads' sums to one scale, and adds them up: within each warp, and then across the warps.
#[inline(always)]
fn combine<const N: usize>(
    block: Block<THREADS>,
    own: Running<N>,
    mut parts: Parts,
    mut y: RowMut<f32, Block<THREADS>>,
) {
    let (lanes, scale) = ((y.width() / N).next_power_of_two(), exp(own.top - block.max(own.top)));
    let [total] = sums_over(block.warp(), lanes, Warp::SIZE, [own.total * scale]);
    let sums = sums_over(block.warp(), lanes, Warp::SIZE, own.sums.map(|sum| sum * scale));
    // An index that is not a constant would take the array out of registers.
    let parts = parts
        .write(block, |at| (0..N).fold(total, |found, part| if at / THREADS == part { sums[part] } else { found }));
    for (at, y) in y.own() {
        // Any thread with this chunk will do, and different ones are in different banks.
        let lane = (at / N + lanes * (at % N)) % Warp::SIZE;
        let sum =
            |part: usize| (0..WARPS).fold(0.0, |sum, warp| sum + parts.get(part * THREADS + warp * Warp::SIZE + lane));
        *y = sum(at % N) / sum(CHUNK);
    }
}

#[derive(Clone, Copy)]
struct Cache<'a, T> {
    keys: &'a [T],
    values: &'a [T],
    width: usize,
    /// Where the head starts in each position.
    first: usize,
}

/// A softmax over some positions.
struct Running<const N: usize> {
    /// The greatest score, to which the weights are relative.
    top: f32,
    /// The sum of the weights.
    total: f32,
    /// The weighted sums of the chunk's values.
    sums: [f32; N],
}

/// Goes through this thread's positions, with chunks of `N` values.
#[inline(always)]
fn attend<T: Stored, const N: usize>(block: Block<THREADS>, q: &[f32], cache: Cache<T>) -> Running<N> {
    let (warp, positions, factor) = (block.warp(), cache.keys.len() / cache.width, 1.0 / math::sqrt(q.len() as f32));
    let (q, keys) = (q.as_chunks::<N>().0, cache.keys.as_chunks::<N>().0);
    let values = &cache.values.as_chunks::<N>().0[..keys.len()];
    assert!((1..=Warp::SIZE).contains(&q.len()), "a head's size must be a multiple of 8 up to 256, or at most 32");
    // Addresses take a third of the instructions in 32 bits.
    assert!((1..1 << 31).contains(&keys.len()), "the cache is too long");
    let lanes = q.len().next_power_of_two();
    let (lane, at_once) = (warp.rank() % lanes, Warp::SIZE / lanes);
    let chunk = lane.min(q.len() - 1);
    let (q, factor) = (q[chunk], if lane == chunk { factor } else { 0.0 });

    let mut running = Running { top: f32::MIN, total: 0.0, sums: [0.0; N] };
    let mut start = block.rank() / Warp::SIZE * BATCH * at_once;
    while start < positions {
        let position = |round: usize| start + round * at_once + warp.rank() / lanes;
        let at = |round| {
            ((position(round) * (cache.width / N) + cache.first / N + chunk) as u32).min(keys.len() as u32 - 1) as usize
        };
        let rows: [_; BATCH] = from_fn(|round| (keys[at(round)], values[at(round)]));
        let products = rows.map(|(key, _)| (0..N).fold(0.0, |sum, at| math::mul_add(q[at], key[at].widen(), sum)));
        let scores = sums_over(warp, 1, lanes, products.map(|product| product * factor));
        let scores: [_; BATCH] =
            from_fn(|round| if (position(round) as u32) < positions as u32 { scores[round] } else { f32::LOWEST });

        let top = scores.into_iter().fold(running.top, f32::max);
        let kept = exp(running.top - top);
        running = Running { top, total: running.total * kept, sums: running.sums.map(|sum| sum * kept) };
        for round in 0..BATCH {
            let weight = exp(scores[round] - top);
            running.total += weight;
            running.sums = from_fn(|at| math::mul_add(weight, rows[round].1[at].widen(), running.sums[at]));
        }
        start += WARPS * BATCH * at_once;
    }
    running
}

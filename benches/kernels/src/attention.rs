//! The kernels before and after the softmax of attention that is not fused. Each reads 16 bytes at a time.

use graph_device::prelude::*;

/// The size of a head.
pub const HEAD: usize = 64;

/// One head's score for one position.
#[kernel]
pub fn score(i: Index, heads: usize, positions: usize, q: &[f32], keys: &[f16], score: &mut f32) {
    let (head, position) = (i.get() / positions, i.get() % positions);
    let (q, key) = (&q.as_chunks::<HEAD>().0[head], &keys.as_chunks::<HEAD>().0[position * heads + head]);
    *score = (0..HEAD).fold(0.0, |sum, at| math::mul_add(q[at], key[at].widen(), sum)) / math::sqrt(HEAD as f32);
}

/// Eight neighbouring values of the result.
#[kernel]
pub fn weigh(
    block: Block,
    i: Index,
    heads: usize,
    positions: usize,
    weights: &[f32],
    values: &[f16],
    mut y: RowMut<f32>,
) {
    let (weights, mut sums) = (&weights[i.get() / (HEAD / 8) * positions..][..positions], [0.0; 8]);
    for position in block.share(positions) {
        let values = values.as_chunks::<8>().0[position * heads * (HEAD / 8) + i.get()];
        sums = core::array::from_fn(|at| math::mul_add(weights[position], values[at].widen(), sums[at]));
    }
    let sums = block.reduce::<Eight>(sums);
    y.own().for_each(|(at, y)| *y = sums[at]);
}

struct Eight;

impl Reduction for Eight {
    type Value = [f32; 8];
    const IDENTITY: [f32; 8] = [0.0; 8];

    #[inline(always)]
    fn combine(a: [f32; 8], b: [f32; 8]) -> [f32; 8] {
        core::array::from_fn(|at| a[at] + b[at])
    }
}

//! The layers of a network at batch size 1. Weights are `f32`, `f16` or `bf16`, and all else is `f32`.

use graph_device::prelude::*;

use crate::exp::exp;

/// `y` is row `token` of a `table` with rows of `width`.
#[kernel(f32, f16, bf16)]
pub fn embedding<T: Stored>(i: Index, token: u32, width: usize, table: &[T], y: &mut f32) {
    assert!(i.get() < width, "the vector is longer than the table is wide");
    *y = table[token as usize * width + i.get()].widen();
}

/// `y = W x`, for weights with a row for each output: `project(&w.rows(x.len()), &x, &mut y)`.
#[kernel(f32, f16, bf16)]
pub fn project<T: Stored>(warp: Warp, row: Row<T>, x: &[f32], y: &mut f32) {
    /// The runs of a long row that a warp has in flight.
    const BATCH: usize = 16;
    assert!(x.len() == row.len(), "the vector's length is not the matrix's width");
    // Four neighbours make one access, and have a sum each.
    let ((runs, row_rest), (x_runs, x_rest)) = (row.as_chunks::<128>(), x[..row.len()].as_chunks::<128>());
    let mut sums = [0.0; 4];
    let mut add = |weights: [T; 4], x: &[f32; 128]| {
        let x = x.as_chunks::<4>().0[warp.rank()];
        sums = core::array::from_fn(|at| math::mul_add(weights[at].widen(), x[at], sums[at]));
    };
    let ((batches, runs), (x_batches, x_runs)) = (runs.as_chunks::<BATCH>(), x_runs.as_chunks::<BATCH>());
    for (batch, x) in batches.iter().zip(x_batches) {
        unroll! { for run in 0..BATCH { add(batch[run].as_chunks().0[warp.rank()], &x[run]); } }
    }
    runs.iter().zip(x_runs).for_each(|(run, x)| add(run.as_chunks().0[warp.rank()], x));
    let sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    *y = warp.sum(warp.share(row_rest.len()).fold(sum, |sum, at| math::mul_add(row_rest[at].widen(), x_rest[at], sum)));
}

/// `y = W x + bias`
#[kernel(f32, f16, bf16)]
pub fn linear<T: Stored>(warp: Warp, row: Row<T>, bias: &T, x: &[f32], y: &mut f32) {
    project(warp, row, x, y);
    *y += bias.widen();
}

/// Gives each row a mean of 0 and a variance of 1, then applies `gain` and `shift`. `epsilon` is added to the variance.
#[kernel(f32, f16, bf16)]
pub fn layer_norm<T: Stored>(block: Block, epsilon: f32, x: Row<f32>, gain: &[T], shift: &[T], mut y: RowMut<f32>) {
    const KEPT: usize = 4;
    let width = y.width();
    assert!(
        (x.len() == width) & (gain.len() == width) & (shift.len() == width),
        "the rows and weights differ in width"
    );
    // The first columns stay in registers, since a load that follows a store has to wait for it.
    let load = |at: usize| [x[at], gain[at].widen(), shift[at].widen()];
    let (column, mut kept) = (|round: usize| round * <Block>::SIZE + block.rank(), [[0.0; 3]; KEPT]);
    // Measured from one of the values, the variance survives the subtraction, so one reduction serves.
    let origin = if width > 0 { x[0] } else { 0.0 };
    unroll! { for round in 0..KEPT {
        kept[round] = if column(round) < width { load(column(round)) } else { [origin; 3] };
    } }
    let add = |[sum, squares]: [f32; 2], x: f32| [sum + (x - origin), math::mul_add(x - origin, x - origin, squares)];
    let mut own = [0.0; 2];
    unroll! { for round in 0..KEPT {
        own = if round * <Block>::SIZE < width { add(own, kept[round][0]) } else { own };
    } }
    let sums = block.reduce::<Both>(block.share(width).skip(KEPT).map(|at| x[at]).fold(own, add));
    let [mean, mean_square] = sums.map(|sum| sum * (1.0 / width as f32));
    let (centre, scale) = (origin + mean, 1.0 / math::sqrt(math::mul_add(-mean, mean, mean_square).max(0.0) + epsilon));
    let result = |[x, gain, shift]: [f32; 3]| math::mul_add((x - centre) * scale, gain, shift);
    unroll! { for round in 0..KEPT {
        y.get_own(column(round)).into_iter().for_each(|y| *y = result(kept[round]));
    } }
    y.own().skip(KEPT).for_each(|(at, y)| *y = result(load(at)));
}

/// Divides each row by its root mean square, then applies `gain`. `epsilon` is added to the mean square.
#[kernel(f32, f16, bf16)]
pub fn rms_norm<T: Stored>(block: Block, epsilon: f32, x: Row<f32>, gain: &[T], mut y: RowMut<f32>) {
    let width = y.width();
    assert!((x.len() == width) & (gain.len() == width), "the rows and weights differ in width");
    let squares = block.sum(block.share(width).fold(0.0, |sum, at| math::mul_add(x[at], x[at], sum)));
    let scale = 1.0 / math::sqrt(squares * (1.0 / width as f32) + epsilon);
    y.own().for_each(|(at, y)| *y = x[at] * scale * gain[at].widen());
}

/// Two sums at once.
struct Both;

impl Reduction for Both {
    type Value = [f32; 2];
    const IDENTITY: [f32; 2] = [0.0; 2];

    #[inline(always)]
    fn combine(a: [f32; 2], b: [f32; 2]) -> [f32; 2] {
        [a[0] + b[0], a[1] + b[1]]
    }
}

/// GELU in its tanh form, as GPT-2 has it.
#[kernel]
pub fn gelu(x: &mut f32) {
    const TWICE_ROOT_OF_2_OVER_PI: f32 = core::f32::consts::SQRT_2 * core::f32::consts::FRAC_2_SQRT_PI;
    *x /= 1.0 + exp(-TWICE_ROOT_OF_2_OVER_PI * math::mul_add(0.044_715 * *x, *x * *x, *x));
}

/// Each row of `y` is `exp` of that of `x`, divided by its sum.
#[kernel]
pub fn softmax(block: Block, x: Row<f32>, mut y: RowMut<f32>) {
    assert!(x.len() == y.width(), "the rows differ in width");
    let top = block.max(block.share(x.len()).fold(f32::LOWEST, |top, at| top.max(x[at])));
    let scale = 1.0 / block.sum(block.share(x.len()).fold(0.0, |sum, at| sum + exp(x[at] - top)));
    y.own().for_each(|(at, y)| *y = exp(x[at] - top) * scale);
}

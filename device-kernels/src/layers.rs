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
    assert!(x.len() == row.len(), "the vector's length is not the matrix's width");
    // Four neighbours make one access, and have a sum each.
    let ((runs, row_rest), (x_runs, x_rest)) = (row.as_chunks::<128>(), x[..row.len()].as_chunks::<128>());
    let mut sums = [0.0; 4];
    for (run, x) in runs.iter().zip(x_runs) {
        let (weights, x) = (run.as_chunks::<4>().0[warp.rank()], x.as_chunks::<4>().0[warp.rank()]);
        sums = core::array::from_fn(|at| math::mul_add(weights[at].widen(), x[at], sums[at]));
    }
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
    let width = y.width();
    assert!(
        (x.len() == width) & (gain.len() == width) & (shift.len() == width),
        "the rows and weights differ in width"
    );
    let centre = mean(block, width, |at| x[at]);
    let scale = inverse_rms(block, width, epsilon, |at| x[at] - centre);
    y.own().for_each(|(at, y)| *y = math::mul_add((x[at] - centre) * scale, gain[at].widen(), shift[at].widen()));
}

/// Divides each row by its root mean square, then applies `gain`. `epsilon` is added to the mean square.
#[kernel(f32, f16, bf16)]
pub fn rms_norm<T: Stored>(block: Block, epsilon: f32, x: Row<f32>, gain: &[T], mut y: RowMut<f32>) {
    let width = y.width();
    assert!((x.len() == width) & (gain.len() == width), "the rows and weights differ in width");
    let scale = inverse_rms(block, width, epsilon, |at| x[at]);
    y.own().for_each(|(at, y)| *y = x[at] * scale * gain[at].widen());
}

#[inline(always)]
fn mean(block: Block, len: usize, value: impl Fn(usize) -> f32) -> f32 {
    block.sum(block.share(len).fold(0.0, |sum, at| sum + value(at))) * (1.0 / len as f32)
}

#[inline(always)]
fn inverse_rms(block: Block, len: usize, epsilon: f32, value: impl Fn(usize) -> f32) -> f32 {
    1.0 / math::sqrt(mean(block, len, |at| value(at) * value(at)) + epsilon)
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

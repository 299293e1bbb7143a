use core::marker::PhantomData;

use graph_device::prelude::*;

/// The sum of `x`. Integers wrap.
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn sum<T: Number>(x: &T, total: Sum<T>) {
    total.add(*x);
}

/// The sum of `x * y`.
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn dot<T: Number>(x: &T, y: &T, total: Sum<T>) {
    total.add(*x * *y);
}

/// The least value, or NaN if there is one.
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn min<T: Number>(x: &T, least: Min<T>) {
    least.add(*x);
}

/// The greatest value, or NaN if there is one.
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn max<T: Number>(x: &T, greatest: Max<T>) {
    greatest.add(*x);
}

/// The 1-norm: the sum of `|x|`.
#[kernel(f32, f64)]
pub fn norm1<T: Float>(x: &T, total: Sum<T>) {
    total.add(math::abs(*x));
}

/// The square of the 2-norm. Take `sqrt(total)` where the norm is used.
#[kernel(f32, f64)]
pub fn norm2_squared<T: Float>(x: &T, total: Sum<T>) {
    total.add(*x * *x);
}

/// The maximum norm: the greatest `|x|`, or NaN if there is one. It is minus infinity for no values.
#[kernel(f32, f64)]
pub fn norm_max<T: Float>(x: &T, greatest: Max<T>) {
    greatest.add(math::abs(*x));
}

/// The greatest `|x - y|`, or NaN if there is one.
#[kernel(f32, f64)]
pub fn max_difference<T: Float>(x: &T, y: &T, greatest: Max<T>) {
    greatest.add(math::abs(*x - *y));
}

/// A value and its position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Located<T> {
    /// The position, or `u64::MAX` if there were no values.
    pub index: u64,
    /// The value.
    pub value: T,
}

/// The reduction to the first NaN, or else to the first of the greatest values.
pub struct ArgMax<T>(PhantomData<T>);

impl<T: Number> Reduction for ArgMax<T> {
    type Value = Located<T>;
    const IDENTITY: Located<T> = Located { index: u64::MAX, value: T::LOWEST };

    #[inline(always)]
    fn combine(a: Located<T>, b: Located<T>) -> Located<T> {
        let (x, y) = (a.value, b.value);
        let is_nan = |value: T| value.partial_cmp(&value).is_none();
        let beats = |x: T, y: T| (x > y) | (is_nan(x) & !is_nan(y));
        if beats(x, y) | (!beats(y, x) & (a.index <= b.index)) { a } else { b }
    }
}

/// The first of the greatest values, with its position. A NaN beats every number.
///
/// In a graph: `let best = Located::default(); arg_max(&x, &mut best); position(&best, &mut index);`.
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn arg_max<T: Number>(i: Index, x: &T, best: Reduce<ArgMax<T>>) {
    best.add(Located { index: i.get() as u64, value: *x });
}

/// The position of what [`arg_max`](fn@arg_max) found, as a scalar that expressions can use.
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn position<T: Number>(best: &Located<T>, index: &mut u64) {
    *index = best.index;
}

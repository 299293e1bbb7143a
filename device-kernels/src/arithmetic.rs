use graph_device::prelude::*;

/// `z = x + y`
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn add<T: Number>(x: &T, y: &T, z: &mut T) {
    *z = *x + *y;
}

/// `z = x - y`
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn sub<T: Number>(x: &T, y: &T, z: &mut T) {
    *z = *x - *y;
}

/// `z = x * y`
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn mul<T: Number>(x: &T, y: &T, z: &mut T) {
    *z = *x * *y;
}

/// `z = x / y`
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn div<T: Number>(x: &T, y: &T, z: &mut T) {
    *z = *x / *y;
}

/// `y = a * x`
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn scale<T: Number>(a: T, x: &T, y: &mut T) {
    *y = a * *x;
}

/// `x = a * x + b`
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn affine<T: Number>(a: T, b: T, x: &mut T) {
    *x = a * *x + b;
}

/// `y += a * x`
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn axpy<T: Number>(a: T, x: &T, y: &mut T) {
    *y += a * *x;
}

/// `y = x + b * y`
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn xpby<T: Number>(x: &T, b: T, y: &mut T) {
    *y = *x + b * *y;
}

/// Brings `x` into the range from `low` to `high`. NaN stays NaN.
#[kernel(f32, f64, i32, u32, i64, u64)]
pub fn clamp<T: Number>(low: T, high: T, x: &mut T) {
    if *x < low {
        *x = low;
    } else if *x > high {
        *x = high;
    }
}

/// `x[i] = start + i * step`
#[kernel(f32, f64)]
pub fn ramp<T: Float>(i: Index, start: T, step: T, x: &mut T) {
    *x = start + T::of(i.get() as f64) * step;
}

/// Converts stored values to `f32`.
#[kernel(f32, f16, bf16)]
pub fn widen<T: Stored>(x: &T, y: &mut f32) {
    *y = x.widen();
}

/// Rounds `f32` values to the type that stores them.
#[kernel(f32, f16, bf16)]
pub fn narrow<T: Stored>(x: &f32, y: &mut T) {
    *y = T::narrow(*x);
}

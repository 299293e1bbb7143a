//! The functions of scalar expressions. As kernels, they have one implementation for every device.

use graph_device::prelude::*;

macro_rules! functions {
    ($($name:ident($($more:ident: $type:ty)?);)*) => {$(
        #[kernel(f32, f64)]
        pub fn $name<T: Float>(x: T, $($more: $type,)? result: &mut T) {
            *result = math::$name(x $(, $more)?);
        }
    )*};
}

#[kernel(f32, f64)]
pub fn at_least<T: Float>(x: T, low: T, result: &mut T) {
    *result = if x < low { low } else { x };
}

#[kernel(f32, f64)]
pub fn at_most<T: Float>(x: T, high: T, result: &mut T) {
    *result = if x > high { high } else { x };
}

functions! {
    exp();
    ln();
    sin();
    cos();
    tanh();
    floor();
    ceil();
    round();
    powf(power: T);
    powi(power: i32);
}

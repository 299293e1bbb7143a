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

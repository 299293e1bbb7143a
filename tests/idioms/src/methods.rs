use graph_device::prelude::*;

#[kernel]
pub fn exact_methods(x: &f32, y: &f32, results: &mut [f32; 10]) {
    let (x, y) = (*x, *y);
    *results = [
        x.sqrt(),
        x.floor(),
        x.ceil(),
        x.trunc(),
        x.round(),
        x.round_ties_even(),
        x.fract(),
        x.mul_add(y, 0.1),
        x.div_euclid(y),
        x.rem_euclid(y),
    ];
}

#[kernel]
pub fn inexact_methods(x: &f64, y: &f64, results: &mut [f64; 26]) {
    let (x, y) = (*x, *y);
    *results = [
        x.acos(),
        y.acosh(),
        x.asin(),
        y.asinh(),
        x.atan(),
        x.atan2(y),
        x.atanh(),
        y.cbrt(),
        y.cos(),
        y.cosh(),
        y.exp(),
        y.exp2(),
        x.exp_m1(),
        x.hypot(y),
        y.ln(),
        x.ln_1p(),
        y.log(3.0),
        y.log10(),
        y.log2(),
        y.powf(x),
        y.powi(-5),
        y.sin(),
        y.sin_cos().1,
        y.sinh(),
        y.tan(),
        x.tanh(),
    ];
}

/// Not a float, so its `exp` is to be left alone.
struct Count(u32);

impl Count {
    fn exp(self) -> f32 {
        self.0 as f32
    }
}

/// Receivers of each form: a reference, a mutable one, a chain in a closure, a macro's argument, and another type.
#[kernel]
pub fn receivers(x: &f32, y: &mut f32) {
    assert!((*x).exp() == math::exp(*x));
    *y = x.exp() + y.exp() + [*x].map(|x| (-x).exp().ln_1p())[0] + Count(2).exp();
}

#[kernel(f32)]
pub fn generic_methods<T: Float>(x: &T, y: &mut T) {
    *y = x.exp() + softplus::of(*y).sqrt();
}

mod softplus {
    use graph_device::math::{Float, Methods};

    pub fn of<T: Float>(x: T) -> T {
        x.exp().ln_1p()
    }
}

pub mod beside_num_traits {
    use graph_device::prelude::*;
    use num_traits::Float;

    #[kernel]
    pub fn other_trait(x: &f32, y: &mut f32) {
        *y = Float::trunc(*x) + <f32 as Float>::floor(*x) + f32::ceil(*x) + (*x * *x).sqrt();
    }
}

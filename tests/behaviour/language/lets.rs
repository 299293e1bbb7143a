//! A `let` is a host value where host code needs one, and otherwise a scalar on the device.

use cuda_graph::kernels::{axpy, scale, sum};
use cuda_graph::prelude::*;
use graph_device::math;

use crate::setup::each;

struct Layer {
    weights: Buffer<f64>,
    gain: f64,
}

#[test]
fn a_let_sizes_a_buffer_and_a_for() {
    each(|it| {
        let (sizes, mut totals) = ([1, 3], it.device.zeros::<u32>(2)?);
        it.run(&cuda_graph! {
            for i in 0..sizes.len() {
                let quarter = sizes[i];
                let n = quarter * 4;
                let passes: u32 = 2;
                let t = alloc::<u32>(n);
                for _ in 0..passes { t[n - 1] += n as u32; }
                sum(&t, &mut totals[i]);
            }
        }?)?;
        assert_eq!(totals.to_vec()?, [8, 24]);
        Ok(())
    });
}

#[test]
fn a_let_names_a_reference_or_takes_a_pattern() {
    each(|it| {
        let layer = |gain| Ok::<_, cuda_graph::Error>(Layer { weights: it.device.upload(&[1.0, 2.0])?, gain });
        let (mut layers, mut y) = (vec![layer(2.0)?, layer(3.0)?], it.device.zeros::<f64>(2)?);
        let shape = || (1, 10.0);
        it.run(&cuda_graph! {
            for i in 0..2 {
                let layer = &layers[i];
                let (weights, gain) = (&layer.weights, &layer.gain);
                axpy(gain, weights, &mut y);
            }
            let (last, factor) = shape();
            let output = &mut layers[last].weights;
            scale(factor, &y, output);
            let before = last - 1;
            let Layer { weights, .. } = &layers[before];
            copy(&weights[..1], &mut y[..1]);
        }?)?;
        assert_eq!((y.to_vec()?, layers[1].weights.to_vec()?), (vec![1.0, 10.0], vec![50.0, 100.0]));
        Ok(())
    });
}

#[test]
fn a_tuple_can_hold_values_of_the_device() {
    each(|it| {
        let mut h = it.device.upload(&[3.0, 4.0])?;
        it.run(&cuda_graph! {
            let r = h[0].hypot(h[1]);
            let (c, s) = (h[0] / r, h[1] / r);
            h[0] = s;
            h[1] = c;
        }?)?;
        assert_eq!(h.to_vec()?, [0.8, 0.6]);
        Ok(())
    });
}

#[test]
fn a_let_that_host_code_does_not_need_has_the_arithmetic_of_the_device() {
    each(|it| {
        let (gains, mut out) = ([0.5, 1.5], it.device.zeros::<f32>(3)?);
        let differs = |x: &f32| math::exp(*x) != x.exp();
        let x = (1..10_000).map(|n| n as f32 / 128.0).find(differs).unwrap_or(1.0);
        it.run(&cuda_graph! {
            let (a, most, one) = (x, u8::MAX, 1);
            out[0] = a.exp();
            out[1] = (most + 2) as f32;
            out[2] = gains[one];
        }?)?;
        assert_eq!(out.to_vec()?, [math::exp(x), 1.0, 1.5]);
        Ok(())
    });
}

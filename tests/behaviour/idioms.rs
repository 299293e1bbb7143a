//! Everyday Rust in kernels: float methods, comparisons, `%`, 128-bit casts, unrolling, and well-known libraries.

use cuda_graph::prelude::*;
use cuda_graph::{Index, Pod, Row, Simulation, math};
use idiom_kernels::libraries::*;
use idiom_kernels::methods::beside_num_traits::other_trait;
use idiom_kernels::methods::*;
use idiom_kernels::operators::*;
use idiom_kernels::unrolled::*;

use crate::setup::{each, noise};

/// Compares floats by their bits, counting all NaNs as one.
#[track_caller]
fn assert_same<T: Pod + Into<f64>>(found: &[T], wanted: impl IntoIterator<Item = T>) {
    let bits = |value: T| Some(value.into()).filter(|value| !value.is_nan()).map(f64::to_bits);
    assert_eq!(Vec::from_iter(found.iter().copied().map(bits)), Vec::from_iter(wanted.into_iter().map(bits)));
}

/// Each pair of some values at the edges, and of some ordinary ones.
fn pairs() -> (Vec<f64>, Vec<f64>) {
    let edges = [0.0, -0.0, 0.1, 0.5, -2.5, 3.0, -7.0, 1e30, -1e300, 1e-40, 5e-324, f64::INFINITY, f64::NAN];
    let values = [&edges[..], &noise(3, 1)].concat();
    values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y))).unzip()
}

fn singles(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

#[test]
fn the_exact_methods_give_the_bits_of_std() {
    let (xs, ys) = pairs();
    let (xs, ys) = (singles(&xs), singles(&ys));
    each(|it| {
        let (x, y, mut results) = (it.device.upload(&xs)?, it.device.upload(&ys)?, it.device.zeros(xs.len())?);
        it.run(&cuda_graph! { exact_methods(&x, &y, &mut results); }?)?;
        let wanted = xs.iter().zip(&ys).flat_map(|(x, &y)| {
            [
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
            ]
        });
        assert_same(results.to_vec()?.as_flattened(), wanted);
        Ok(())
    });
}

#[test]
fn the_other_methods_give_the_bits_of_math_although_std_is_linked() {
    use math::*;

    let xs: Vec<_> = noise(64, 2).iter().map(|x| x / 100.0).collect();
    let ys: Vec<_> = noise(64, 3).iter().map(|y| y / 10.0 + 11.0).collect();
    each(|it| {
        let (x, y, mut results) = (it.device.upload(&xs)?, it.device.upload(&ys)?, it.device.zeros(xs.len())?);
        it.run(&cuda_graph! { inexact_methods(&x, &y, &mut results); }?)?;
        let wanted = xs.iter().zip(&ys).flat_map(|(&x, &y)| {
            [
                acos(x),
                acosh(y),
                asin(x),
                asinh(y),
                atan(x),
                atan2(x, y),
                atanh(x),
                cbrt(y),
                cos(y),
                cosh(y),
                exp(y),
                exp2(y),
                exp_m1(x),
                hypot(x, y),
                ln(y),
                ln_1p(x),
                ln(y) / ln(3.0),
                log10(y),
                log2(y),
                powf(y, x),
                powi(y, -5),
                sin(y),
                cos(y),
                sinh(y),
                tan(y),
                tanh(x),
            ]
        });
        assert_same(results.to_vec()?.as_flattened(), wanted);
        Ok(())
    });
}

#[test]
fn methods_work_on_references_in_generic_code_and_beside_num_traits() {
    use math::{exp, ln_1p};

    let xs: Vec<_> = singles(&noise(200, 4)).iter().map(|x| x / 50.0).collect();
    each(|it| {
        let upload = || it.device.upload(&xs);
        let (x, mut a, mut b, mut c) = (upload()?, upload()?, upload()?, upload()?);
        it.run(&cuda_graph! {
            receivers(&x, &mut a);
            generic_methods(&x, &mut b);
            other_trait(&x, &mut c);
        }?)?;
        assert_same(&a.to_vec()?, xs.iter().map(|&x| exp(x) + exp(x) + ln_1p(exp(-x)) + 2.0));
        assert_same(&b.to_vec()?, xs.iter().map(|&x| exp(x) + ln_1p(exp(x)).sqrt()));
        assert_same(&c.to_vec()?, xs.iter().map(|&x| x.trunc() + x.floor() + x.ceil() + (x * x).sqrt()));
        Ok(())
    });
}

#[test]
fn arrays_and_rows_are_compared() {
    each(|it| {
        let a = it.device.upload(&[[1_u32, 2, 3, 4, 5]; 3])?;
        let b = it.device.upload(&[[1, 2, 3, 4, 5], [0, 2, 3, 4, 5], [1, 2, 3, 4, 5 | 1 << 31]])?;
        let (left, right) = (it.device.upload(b"abcabcab\xffaab")?, it.device.upload(b"abcabdabcabz")?);
        let (mut same, mut orders) = (it.device.zeros(3)?, it.device.zeros(4)?);
        it.run(&cuda_graph! {
            same_arrays(&a, &b, &mut same);
            compare_rows(&left.rows(3), &right.rows(3), &mut orders);
        }?)?;
        assert_eq!(same.to_vec()?, [1, 0, 0]);
        assert_eq!(orders.to_vec()?, [[1, 0, 1], [0, 1, 1], [0, 0, 1], [0, 1, 0]]);
        Ok(())
    });
}

#[test]
fn the_remainder_of_floats_is_exact() {
    let (xs, ys) = pairs();
    each(|it| {
        let (x, y) = (it.device.upload(&xs)?, it.device.upload(&ys)?);
        let (mut double, mut single) = (it.device.zeros(xs.len())?, it.device.zeros(xs.len())?);
        it.run(&cuda_graph! { remainders(&x, &y, &mut double, &mut single); }?)?;
        assert_same(&double.to_vec()?, xs.iter().zip(&ys).map(|(x, y)| x % y));
        assert_same(&single.to_vec()?, xs.iter().zip(&ys).map(|(&x, &y)| x as f32 % y as f32));
        Ok(())
    });
}

#[test]
fn casts_between_floats_and_128_bits_round_and_saturate_as_on_the_host() {
    // At each size, the ties of both floats, and their neighbours.
    let ties = (0..128).flat_map(|top| [0, 24, 53].map(|precision| 1_u128 << top | 1 << top >> precision));
    let ns: Vec<_> = ties.flat_map(|n| [n - 1, n, n + 1, n.wrapping_neg()]).collect();
    let powers = (-2..131).flat_map(|power| [1.0, -1.0, 2_f64.next_down(), -1.7].map(|x| x * 2_f64.powi(power)));
    let xs: Vec<_> = powers.chain([0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]).collect();
    each(|it| {
        let (n, x) = (it.device.upload(&ns)?, it.device.upload(&xs)?);
        let (mut doubles, mut singles) = (it.device.zeros(ns.len())?, it.device.zeros(ns.len())?);
        let (mut unsigned, mut signed) = (it.device.zeros(xs.len())?, it.device.zeros(xs.len())?);
        it.run(&cuda_graph! {
            from_wide(&n, &mut doubles, &mut singles);
            to_wide(&x, &mut unsigned, &mut signed);
        }?)?;
        assert_same(doubles.to_vec()?.as_flattened(), ns.iter().flat_map(|&n| [n as f64, n as i128 as f64]));
        assert_same(singles.to_vec()?.as_flattened(), ns.iter().flat_map(|&n| [n as f32, n as i128 as f32]));
        assert_eq!(unsigned.to_vec()?, Vec::from_iter(xs.iter().map(|&x| [x as u128, x as f32 as u128])));
        assert_eq!(signed.to_vec()?, Vec::from_iter(xs.iter().map(|&x| [x as i128, x as f32 as i128])));
        Ok(())
    });
}

#[test]
fn an_unrolled_loop_keeps_its_array_out_of_local_memory() {
    let (all_weights, xs) = (singles(&noise(3 * 128, 5)), singles(&noise(70, 6)));
    each(|it| {
        let (weights, x) = (it.device.upload(&all_weights)?, it.device.upload(&xs)?);
        let (mut y, mut z) = (it.device.zeros(3)?, it.device.zeros(3)?);
        let graphs = [
            cuda_graph! { rolled(5, &weights.rows(128), &x, &mut y); }?,
            cuda_graph! { unrolled(5, &weights.rows(128), &x, &mut z); }?,
        ];
        graphs.iter().try_for_each(|graph| it.run(graph))?;
        let mut wanted = [[0.0; 2]; 3];
        all_weights.chunks(128).zip(&mut wanted).for_each(|(row, y)| rolled(5, Row::new(row), &xs, y));
        assert_eq!([y.to_vec()?, z.to_vec()?], [wanted; 2]);
        let ptx = graphs.map(|graph| graph.ptx(Simulation::GPUS[0], it.schedule).unwrap().concat());
        assert_eq!(ptx.map(|ptx| ptx.contains(".local")), [true, false]);
        Ok(())
    });
}

#[test]
fn an_unrolled_loop_can_break_continue_and_nest() {
    let stops = [0, 3, 5, 35, 40, 99];
    let steps = |stop: u32| (2..u64::from(stop).min(41)).filter(|i| i % 3 != 0).flat_map(|i| 3 * i..3 * i + 3);
    let wanted = stops.map(|stop| steps(stop).fold(0_u64, |trace, step| trace.wrapping_mul(31).wrapping_add(step)));
    each(|it| {
        let (stop, mut trace) = (it.device.upload(&stops)?, it.device.zeros(stops.len())?);
        it.run(&cuda_graph! { jumps::<3>(&stop, &mut trace); }?)?;
        assert_eq!(trace.to_vec()?, wanted);
        Ok(())
    });
}

#[test]
fn glam_nalgebra_and_num_complex_work() {
    each(|it| {
        let velocity = it.device.upload(&[[0.0_f32, -3.0, 4.0]])?.cast()?;
        let (start, number) = (it.device.upload(&[1e9_f32, 0.0, 6.5])?, it.device.upload(&[0.0, 2.0])?);
        let (mut position, mut z, angle) = (start.cast()?, number.cast()?, it.device.upload(&[0.5])?);
        let matrix = it.device.upload(&[[[0.0, 2.0, 0.0], [1.0, 0.0, 1.0], [0.0, 0.0, 4.0]]])?;
        let mut x = it.device.upload(&[[2.0, 2.0, 14.0]])?;
        it.run(&cuda_graph! {
            drift(7.0, &velocity, &mut position);
            solve(&matrix, &mut x);
            rotate(&angle, &mut z);
        }?)?;
        assert_eq!(start.to_vec()?, [6.0, 7.0 - 3.0 * 0.2, 6.5 + 4.0 * 0.2 - 7.0]);
        assert_eq!(x.to_vec()?, [[1.0, 2.0, 3.0]]);
        assert_eq!(number.to_vec()?, [-2.0 * math::sin(0.5), 2.0 * math::cos(0.5)]);
        Ok(())
    });
}

#[test]
fn rand_distr_gives_what_the_kernel_gives_as_a_plain_function() {
    let mut wanted = vec![0.0; 2000];
    wanted.iter_mut().enumerate().for_each(|(at, x)| gaussian(Index::new(at), 7, x));
    let moment = |power| wanted.iter().map(|x| x.powi(power)).sum::<f32>() / 2000.0;
    assert!(moment(1).abs() < 0.1 && (moment(2) - 1.0).abs() < 0.1);
    each(|it| {
        let mut x = it.device.zeros(wanted.len())?;
        it.run(&cuda_graph! { gaussian(7, &mut x); }?)?;
        assert_eq!(x.to_vec()?, wanted);
        Ok(())
    });
}

#[test]
fn the_recipe_shows_the_kernels_that_are_tested() {
    assert!(include_str!("../../docs/recipes.md").contains(include_str!("../idioms/src/libraries.rs")));
}

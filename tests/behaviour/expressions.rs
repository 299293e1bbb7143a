//! Scalar expressions mean what they do in Rust.

use cuda_graph::prelude::*;
use graph_device::math;

use crate::setup::{assert_mentions, each, message};

/// For each pair of `values`, compares each graph expression of `a` and `b` with a Rust one, both as `f64` and as bits.
macro_rules! compare {
    ($it:ident, $type:ty, $values:expr, |$a:ident, $b:ident| $([$($graph:tt)*] == $rust:expr),* $(,)?) => {{
        let values: Vec<$type> = $values;
        let expected: Vec<Vec<(f64, u64)>> = (values.iter())
            .flat_map(|&$a| values.iter().map(move |&$b| vec![$(($rust as f64, $rust as u64)),*]))
            .collect();
        let (n, width, inputs) = (values.len(), expected[0].len(), $it.device.upload(&values)?);
        let (mut reals, mut bits) = ($it.device.zeros::<f64>(n * n * width)?, $it.device.zeros::<u64>(n * n * width)?);
        $it.run(&cuda_graph! {
            let at = scalar(0_usize);
            repeat pair in 0..n * n {
                let $a = scalar(inputs[pair / n]);
                let $b = scalar(inputs[pair % n]);
                $(reals[at] = ($($graph)*) as f64; bits[at] = ($($graph)*) as u64; at += 1;)*
            }
        }?)?;
        let names = [$(stringify!($($graph)*)),*];
        for (at, (got, wanted)) in reals.to_vec()?.into_iter().zip(bits.to_vec()?).zip(expected.concat()).enumerate() {
            let (a, b) = (values[at / width / n], values[at / width % n]);
            let same = got == wanted || got.0.is_nan() && wanted.0.is_nan();
            assert!(same, "{} is {got:?}, not {wanted:?}, for {a:?} and {b:?}", names[at % width]);
        }
    }};
}

macro_rules! integers {
    ($($name:ident: $type:ty),*) => {$(
        #[test]
        #[allow(clippy::unnecessary_cast)]
        fn $name() {
            each(|it| {
                compare!(it, $type, vec![<$type>::MIN, <$type>::MAX, !0, 3, 100], |a, b|
                    [a + b] == a.wrapping_add(b),
                    [(a - b) * b] == a.wrapping_sub(b).wrapping_mul(b),
                    [if b != 0 { a / b } else { 0 }] == if b != 0 { a.wrapping_div(b) } else { 0 },
                    [if b == 0 { a } else { a % b }] == if b == 0 { a } else { a.wrapping_rem(b) },
                    [(a & b) ^ (!a | 5)] == ((a & b) ^ (!a | 5)),
                    [a << b] == a.wrapping_shl(b as u32),
                    [a >> b] == a.wrapping_shr(b as u32),
                    [a.min(b) ^ max(a, 7)] == (a.min(b) ^ a.max(7)),
                    [(a < b) as u8 + 2 * ((a >= b) as u8)] == (u8::from(a < b) + 2 * u8::from(a >= b)),
                    [a as i8] == a as i8,
                    [a as f32] == a as f32,
                );
                Ok(())
            });
        }
    )*};
}

integers!(of_u8: u8, of_i8: i8, of_i16: i16, of_u32: u32, of_i32: i32, of_u64: u64, of_i64: i64);

#[test]
fn a_constant_divides_sizes_of_all_64_bits() {
    const LARGE: usize = usize::MAX - 2;
    each(|it| {
        compare!(
            it,
            usize,
            vec![0, 6, 7, 30 << 40, (30 << 40) - 1, LARGE - 1, LARGE, usize::MAX],
            |a, b| [a / 7 + b % 7] == a / 7 + b % 7,
            [a / 30 + b % 30] == a / 30 + b % 30,
            [a / 4096 + b % 4096] == a / 4096 + b % 4096,
            [(a / LARGE) ^ (b % LARGE)] == ((a / LARGE) ^ (b % LARGE)),
        );
        Ok(())
    });
}

macro_rules! floats {
    ($($name:ident: $type:ty),*) => {$(
        #[test]
        #[allow(clippy::unnecessary_cast)]
        fn $name() {
            each(|it| {
                compare!(it, $type, vec![0.0, 0.1, -300.7, 3e30, <$type>::MIN_POSITIVE / 3.0, <$type>::NEG_INFINITY, <$type>::NAN], |a, b|
                    [a * b + a] == (a * b + a),
                    [-a / b - b] == (-a / b - b),
                    [sqrt(a) + b.abs()] == (a.sqrt() + b.abs()),
                    [a.min(b)] == a.min(b),
                    [a.max(b)] == a.max(b),
                    [(a <= b || a != a) as u8] == u8::from(a <= b || a.is_nan()),
                    [(a > b && a != b) as u8] == u8::from(a > b),
                    [a.clamp(-1.0, 0.5)] == a.clamp(-1.0, 0.5),
                    [a.is_nan() as u8 + 2 * (b.is_finite() as u8)] == (u8::from(a.is_nan()) + 2 * u8::from(b.is_finite())),
                    [a.exp() + b.ln()] == (math::exp(a) + math::ln(b)),
                    [a.sin() * b.cos() + a.tanh()] == (math::sin(a) * math::cos(b) + math::tanh(a)),
                    [a.floor() - b.ceil() + a.round()] == (a.floor() - b.ceil() + a.round()),
                    [a.powf(b)] == math::powf(a, b),
                    [a.powi(b as i32)] == math::powi(a, b as i32),
                    [a as i8] == a as i8,
                    [a as u16] == a as u16,
                    [a as i32] == a as i32,
                    [a as i64] == a as i64,
                    [a as f32] == a as f32,
                );
                Ok(())
            });
        }
    )*};
}

floats!(of_f32: f32, of_f64: f64);

#[test]
fn the_least_integer_is_its_own_negative() {
    each(|it| {
        let (mut a, mut b) = (it.device.scalar(i16::MIN)?, it.device.scalar(-5_i64)?);
        it.run(&cuda_graph! { a = abs(-a); b = b.abs() - -b; }?)?;
        assert_eq!((a.get()?, b.get()?), (i16::MIN, 0));
        Ok(())
    });
}

#[test]
fn only_the_chosen_side_can_fail() {
    each(|it| {
        let (x, mut found, i) = (it.device.upload(&[4_u32, 0])?, it.device.scalar(true)?, Param::new(5_i32));
        let mut guarded = it.instantiate(&cuda_graph! { found = i < 2 && 12 / x[i] == 3; }?)?;
        for (index, wanted) in [(5, false), (0, true)] {
            guarded.set(&i, index)?;
            guarded.launch()?.wait()?;
            assert_eq!(found.get()?, wanted);
        }
        for (index, cause) in [(1, "divided by zero"), (-1, "index is out of range: it is -1, and the length is 2")] {
            guarded.set(&i, index)?;
            assert_mentions(&message(guarded.launch()?.wait()), &[cause, file!()]);
        }
        Ok(())
    });
}

#[test]
fn an_argument_is_evaluated_before_the_call_that_overwrites_it() {
    each(|it| {
        let mut x = it.device.upload(&vec![3_u32; 100_000])?;
        it.run(&cuda_graph! { cuda_graph::kernels::affine(x[0], x[99_999], &mut x); }?)?;
        assert_eq!(x.to_vec()?, vec![12; 100_000]);
        Ok(())
    });
}

#[test]
fn a_let_keeps_the_value_that_it_had_and_functions_take_host_values_too() {
    each(|it| {
        let (mut count, mut results, rate) = (it.device.scalar(3)?, it.device.zeros::<f32>(3)?, Param::new(0.5_f32));
        it.run(&cuda_graph! {
            let before = count * 2;
            count += 10;
            results[0] = 2.0_f32.powi(before);
            results[1] = rate.powi(-2);
            results[2] = 9.0_f32.powf(0.5);
        }?)?;
        assert_eq!(results.to_vec()?, [64.0, 4.0, 3.0]);
        Ok(())
    });
}

#[test]
fn host_code_with_the_name_of_a_function_means_what_it_does_in_rust() {
    fn clamp(low: f32, high: f32, x: f32) -> f32 {
        x.clamp(low, high)
    }
    each(|it| {
        let (mut results, inputs) =
            (it.device.zeros::<f32>(203)?, (0..200).map(|at| at as f32 / 7.0).collect::<Vec<_>>());
        it.run(&cuda_graph! {
            for (at, x) in inputs.iter().enumerate() { results[at] = x.exp() + x.powf(0.3); }
            results[200] = clamp(2.0, 9.0, 1.0);
            let count = 12;
            results[201] = count.clamp(-3, 5) as f32;
            results[202] = results[7].clamp(0.0, 9.0).clamp(0.0, 8.0).clamp(0.0, 7.0).clamp(0.0, 6.0).clamp(0.0, 5.0).clamp(4.0, 5.0);
        }?)?;
        let expected = inputs.iter().map(|x| x.exp() + x.powf(0.3)).chain([2.0, 5.0, 4.0]);
        assert_eq!(results.to_vec()?, expected.collect::<Vec<_>>());
        Ok(())
    });
}

//! Assignments to whole buffers and ranges.

use cuda_graph::kernels::{axpy, dot};
use cuda_graph::prelude::*;

use crate::setup::{assert_mentions, brief, each, message, noise};

#[test]
fn a_buffer_is_assigned_element_by_element() {
    each(|it| {
        let (first, second) = (noise(3000, 1), noise(3000, 2));
        let (mut u, v, rate) = (it.device.upload(&first)?, it.device.upload(&second)?, Param::new(0.3));
        it.run(&cuda_graph! {
            u = v + 2.0 * u;
            u -= rate * v / u[0];
        }?)?;
        let step: Vec<_> = first.iter().zip(&second).map(|(u, v)| v + 2.0 * u).collect();
        assert_eq!(u.to_vec()?, Vec::from_iter(step.iter().zip(&second).map(|(u, v)| u - 0.3 * v / step[0])));
        Ok(())
    });
}

#[test]
fn ranges_can_overlap_their_target_and_move() {
    each(|it| {
        let (mut x, mut ids) = (it.device.upload(&[1.0_f32, 2.0, 4.0, 8.0])?, it.device.upload(&[1_u8, 2, 3])?);
        let mut y = it.device.zeros::<f32>(4)?;
        it.run(&cuda_graph! {
            x[1..3] = x[..2] + x[2..];
            ids[1..] = ids[..2];
            ids[..1] = 7;
            repeat j in 0..2 { let half = &mut y[2 * j..2 * j + 2]; half = x[..2] * (j + 1) as f32; }
            repeat j in 0..3 { y[..j] += 100.0; }
        }?)?;
        assert_eq!((x.to_vec()?, ids.to_vec()?), (vec![1.0, 5.0, 10.0, 8.0], vec![7, 1, 2]));
        assert_eq!(y.to_vec()?, [201.0, 105.0, 2.0, 10.0]);
        Ok(())
    });
}

macro_rules! like_scalars {
    ($it:ident, |$a:ident, $b:ident| $([$($value:tt)*])*) => {{
        let values = [0.0_f32, -0.0, 2.5, -0.75, f32::NAN, f32::INFINITY];
        let (lefts, rights) = (values.map(|it| [it; 6]).concat(), [values; 6].concat());
        let ($a, $b, n) = ($it.device.upload(&lefts)?, $it.device.upload(&rights)?, lefts.len());
        let len = n * [$(stringify!($($value)*)),*].len();
        let (mut whole, mut single) = ($it.device.zeros::<f32>(len)?, $it.device.zeros::<f32>(len)?);
        $it.run(&cuda_graph! {
            let at = 0;
            $(whole[at..at + n] = $($value)*; at += n;)*
            repeat i in 0..n {
                let ($a, $b, at) = ($a[i], $b[i], i);
                $(single[at] = $($value)*; at += n;)*
            }
        }?)?;
        let bits = |all: Vec<f32>| Vec::from_iter(all.iter().map(|it| (!it.is_nan()).then_some(it.to_bits())));
        assert_eq!(bits(whole.to_vec()?), bits(single.to_vec()?));
    }};
}

#[test]
fn each_function_has_the_bits_that_it_has_on_scalars() {
    each(|it| {
        like_scalars!(it, |a, b| [a.min(b)][max(a, b)][-a / b.abs()][a.clamp(-0.5, 1.0) - b.sqrt()][a.hypot(b)]
            [a.exp() + b.ln()][a.tanh() * b.powi(3)][a.floor() + b.ceil() * a.round()]);
        Ok(())
    });
}

#[test]
fn it_fuses_with_its_neighbours_and_needs_no_memory() -> cuda_graph::Result<()> {
    let device = Device::cpu();
    let (mut u, mut v, mut total) = (device.zeros::<f32>(1 << 20)?, device.zeros::<f32>(1 << 20)?, device.scalar(0.0)?);
    let graph = cuda_graph! { axpy(1.0, &u, &mut v); u = v + 2.0 * u; dot(&u, &v, &mut total); }?;
    let plan = graph.explain(cuda_graph::Simulation::GPUS[0], Schedule::Optimized);
    assert_mentions(&plan, &["| 0 bytes of arena"]);
    assert!(
        brief(&plan).lines().any(|line| ["axpy", "mul", "add", "dot"].iter().all(|it| line.contains(it))),
        "{plan}"
    );
    Ok(())
}

#[test]
fn what_it_cannot_do_is_an_error() -> cuda_graph::Result<()> {
    let device = Device::cpu();
    let (mut u, short, mut ids) = (device.zeros::<f32>(4)?, device.zeros::<f32>(3)?, device.zeros::<u32>(4)?);
    assert_mentions(&message(cuda_graph! { u = u + short; }), &["lengths differ", "`u`", "`short`"]);
    assert_mentions(&message(cuda_graph! { u = if u > 0.0 { u } else { 0.0 }; }), &["element-wise", "write a kernel"]);
    assert_mentions(&message(cuda_graph! { u = ids as f32; }), &["element-wise", "write a kernel"]);
    assert_mentions(&message(cuda_graph! { ids += 1; }), &["`f32` or `f64`"]);
    Ok(())
}

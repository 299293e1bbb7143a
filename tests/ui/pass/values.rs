//! Every form of scalar expression builds, with the types that Rust would infer.

use cuda_graph::builder::Numeric;
use cuda_graph::kernels::axpy;
use cuda_graph::{Device, Error, Expr, Graph, Param, Result, Scalar, cuda_graph};

#[test]
fn operators() -> Result<()> {
    cuda_graph! {
        let n = scalar(1u64);
        let f = scalar(1.0f32);
        let b = scalar(true);
        n = (n + 1 - 2 * n / 3 % 4) & !n | n ^ n << 2u8 >> n;
        n += 1; n -= 1; n *= 2; n /= 2; n %= 7; n &= 3; n |= 4; n ^= 5; n <<= 1; n >>= 1;
        b = n == 1 && n != 2 || !(f < 1.0) & (f <= 2.0) && 3.0 > f && f >= -4.0;
        f = -f.sqrt().abs().min(1.0).max(f) + sqrt(abs(min(1.0, max(f, 2.0))));
        n = if b { f as u64 } else if f > 0.0 { b as _ } else { 1 << 40 };
    }?;
    Ok(())
}

#[test]
fn literals_take_their_type_from_the_context() -> Result<()> {
    let device = Device::cpu();
    let (x, mut y) = (device.zeros::<f32>(8)?, device.zeros::<f32>(8)?);
    let (mut wide, mut narrow) = (device.scalar(0u64)?, device.scalar(0i8)?);
    let (half, tolerance) = (0.5, Param::new(1e-6));
    cuda_graph! {
        let later = scalar(0);
        wide = 5_000_000_000 + later;
        narrow = -128;
        axpy(2.0 * half + tolerance, &x, &mut y);
        repeat i in 0..3 { wide += i; }
    }?;
    let _: (f32, Param<f32>) = (half, tolerance);
    Ok(())
}

#[test]
fn host_leaves() -> Result<()> {
    const STEP: f64 = 0.25;
    struct Config {
        dt: f64,
        fast: Option<f64>,
    }
    let device = Device::cpu();
    let config = Config { dt: 0.1, fast: None };
    let (array, vector, table) = ([1.0, 2.0], Vec::from([3.0, 4.0]), [[5.0; 2]; 2]);
    let (mut scalars, params) = ([device.scalar(0.0)?, device.scalar(0.0)?], [Param::new(1.0)]);
    let (slice, formula) = (&vector[..], Expr::of(&params[0]) * 2.0);
    cuda_graph! {
        let s = scalar(config.dt + STEP + f64::EPSILON + "1.5".parse::<f64>().unwrap() + formula);
        s = { let dt = config.dt; dt.exp() } + if let Some(fast) = config.fast { fast.ln() } else { 0.0 };
        for k in 0..2 {
            scalars[k] = array[k] + vector[1 - k] + slice[k] + table[k][1] + params[0] + scalars[1 - k];
            s += if k > 0 && slice[k - 1].is_finite() { array[k - 1] } else { 0.0 };
        }
        for value in &vector { s *= value + *value; }
    }?;
    Ok(())
}

#[test]
fn a_condition_can_read_memory_through_an_expr() -> Result<()> {
    let mut steps = Device::cpu().scalar(0u32)?;
    let unfinished = Expr::of(&steps).lt(10);
    cuda_graph! { while unfinished { steps += 1; } }?;
    Ok(())
}

#[test]
fn a_bad_index_into_a_host_slice_is_an_error_at_its_line() {
    let table = [1.0, 2.0];
    let line = line!();
    let graph = cuda_graph! {
        let s = scalar(table[2]);
        repeat i in 0..2 { s += table[i]; }
    };
    let Err(Error::Invalid(faults)) = graph else { panic!("{graph:?}") };
    assert_eq!(Vec::from_iter(faults.iter().map(|fault| fault.site.location().line())), [line + 2, line + 3]);
    assert!(faults[0].message.contains("out of range") && faults[1].message.contains("not known"));
}

#[test]
fn a_generic_function() -> Result<()> {
    fn accumulate<T: Numeric>(total: &mut Scalar<T>, terms: &[T], factor: T) -> Result<Graph> {
        cuda_graph! { for k in 0..terms.len() { total += factor * terms[k]; } }
    }
    accumulate(&mut Device::cpu().scalar(0u32)?, &[1, 2], 3).map(drop)
}

//! The stock kernels against plain Rust.

use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use cuda_graph::{bf16, f16};

use crate::setup::{assert_mentions, each, message};

#[test]
fn arithmetic() {
    each(|it| {
        let (x, y, mut z) = (it.device.upload(&[6_i32, -8])?, it.device.upload(&[3, 2])?, it.device.zeros::<i32>(14)?);
        it.run(&cuda_graph! {
            add(&x, &y, &mut z[..2]);
            sub(&x, &y, &mut z[2..4]);
            mul(&x, &y, &mut z[4..6]);
            div(&x, &y, &mut z[6..8]);
            scale(5, &x, &mut z[8..10]);
            fill(&mut z[10..], 7);
            axpy(2, &x, &mut z[10..12]);
            xpby(&x, 2, &mut z[12..]);
            clamp(-20, 25, &mut z);
        }?)?;
        assert_eq!(z.to_vec()?, [9, -6, 3, -10, 18, -16, 2, -4, 25, -20, 19, -9, 20, 6]);
        Ok(())
    });
}

#[test]
fn conversions() {
    each(|it| {
        let (mut x, mut half, mut brain) =
            (it.device.zeros::<f32>(3)?, it.device.zeros::<f16>(3)?, it.device.zeros::<bf16>(3)?);
        it.run(&cuda_graph! { ramp(256.0, 0.6, &mut x); narrow(&x, &mut brain); narrow(&x, &mut half); widen(&half, &mut x); }?)?;
        assert_eq!(x.to_vec()?, [256.0, 256.5, 257.25]);
        assert_eq!(brain.to_vec()?, [256.0, 256.0, 258.0].map(bf16::from_f32));
        Ok(())
    });
}

#[test]
fn reductions() {
    each(|it| {
        let (x, y) = (it.device.upload(&[1.0_f32, -7.0, 4.0])?, it.device.upload(&[2.0, 2.0, -1.0])?);
        let mut results = it.device.zeros::<f32>(8)?;
        it.run(&cuda_graph! {
            let s = scalar(0.0_f32);
            sum(&x, &mut s); results[0] = s;
            dot(&x, &y, &mut s); results[1] = s;
            min(&x, &mut s); results[2] = s;
            max(&x, &mut s); results[3] = s;
            norm1(&x, &mut s); results[4] = s;
            norm2_squared(&y, &mut s); results[5] = sqrt(s);
            norm_max(&x, &mut s); results[6] = s;
            max_difference(&x, &y, &mut s); results[7] = s;
        }?)?;
        assert_eq!(results.to_vec()?, [-2.0, -16.0, -7.0, 4.0, 12.0, 3.0, 7.0, 9.0]);
        Ok(())
    });
}

#[test]
fn arg_max_finds_the_first_of_equals_and_any_nan() {
    each(|it| {
        for n in [50, 300_000] {
            let (mut x, mut found, mut best) =
                (it.device.zeros::<f32>(n)?, it.device.scalar(0)?, it.device.scalar(Located { index: 0, value: 0.0 })?);
            let last = Param::new(5.0);
            let mut executable = it.instantiate(&cuda_graph! {
                x[n / 3] = 5.0;
                x[n - 1] = last;
                arg_max(&x, &mut best);
                position(&best, &mut found);
            }?)?;
            executable.launch()?;
            assert_eq!(best.get()?, Located { index: n as u64 / 3, value: 5.0 });
            executable.set(&last, f32::NAN)?;
            executable.launch()?;
            assert_eq!(found.get()?, n as u64 - 1);
        }
        Ok(())
    });
}

#[test]
fn prefix_sums_of_one_row_and_of_many() {
    each(|it| {
        let values: Vec<u32> = (0..3000).map(|at| at * at % 101).collect();
        let wanted: Vec<u32> = values.iter().scan(0, |sum, x| Some(std::mem::replace(sum, *sum + x) + x)).collect();
        let (x, mut one, mut many) = (it.device.upload(&values)?, it.device.zeros(3000)?, it.device.zeros(3000)?);
        it.run(&cuda_graph! {
            prefix_sum(&x.rows(3000), &mut one.rows(3000));
            let sums = alloc::<u32>(5);
            let starts = alloc::<u32>(5);
            row_sums(&x.rows(600), &mut sums);
            exclusive_prefix_sum(&sums.rows(5), &mut starts.rows(5));
            prefix_sum_from(&starts, &x.rows(600), &mut many.rows(600));
        }?)?;
        assert_eq!((one.to_vec()?, many.to_vec()?), (wanted.clone(), wanted));
        Ok(())
    });
}

#[test]
fn a_prefix_sum_of_floats_has_the_same_bits_everywhere() {
    let values = crate::setup::noise(700, 3);
    let sums = |device: &Device, schedule| {
        let (x, mut y) = (device.upload(&values)?, device.zeros::<f64>(700)?);
        cuda_graph! { prefix_sum(&x.rows(700), &mut y.rows(700)); }?.instantiate_with(device, schedule)?.launch()?;
        y.to_vec()
    };
    let wanted = sums(&Device::cpu(), Schedule::Eager).unwrap();
    assert!((0..700).all(|last| (wanted[last] - values[..=last].iter().sum::<f64>()).abs() < 1e-9));
    each(|it| sums(&it.device, it.schedule).map(|found| assert_eq!(found, wanted)));
}

#[test]
fn gather_scatter_and_histogram() {
    each(|it| {
        let (indices, x) = (it.device.upload(&[2_u32, 0, 2, 3])?, it.device.upload(&[0.5_f64, f64::NAN, 9.99, 10.0])?);
        let (mut y, mut sums, mut bins) = (it.device.zeros(4)?, it.device.zeros(4)?, it.device.zeros::<u32>(5)?);
        it.run(&cuda_graph! {
            gather(&indices, &x, &mut y);
            scatter_add(&indices, &y, &mut sums);
            histogram(&x, 0.0, 10.0, &mut bins);
        }?)?;
        assert_eq!((y.to_vec()?, sums.to_vec()?), (vec![9.99, 0.5, 9.99, 10.0], vec![0.5, 0.0, 19.98, 10.0]));
        assert_eq!(bins.to_vec()?, [1, 0, 0, 0, 1]);
        Ok(())
    });
}

#[test]
fn many_values_are_counted_in_few_bins() {
    each(|it| {
        let n = 300_007;
        let keys: Vec<_> = (0..n as u64).map(|at| (at * at % 97) as u32).collect();
        let (indices, x) =
            (it.device.upload(&keys)?, it.device.upload(&keys.iter().map(|&key| key.into()).collect::<Vec<f64>>())?);
        let (amounts, len) = (it.device.upload(&vec![-(1_i64 << 33); n])?, it.device.scalar(97_u32)?);
        let (mut bins, mut sums) = (it.device.upload(&[5_u32; 100])?, it.device.zeros::<i64>(97)?);
        it.run(&cuda_graph! {
            histogram(&x, 0.0, 97.0, &mut bins[1..98]);
            repeat _i in 0..2 {
                histogram(&x, 0.0, 97.0, &mut bins[1..len + 1]);
                scatter_add(&indices, &amounts, &mut sums);
            }
        }?)?;
        let (mut wanted_bins, mut wanted_sums) = ([5; 100], [0; 97]);
        for &key in &keys {
            wanted_bins[1 + (f64::from(key) / 97.0 * 97.0) as usize] += 3;
            wanted_sums[key as usize] -= 1 << 34;
        }
        assert_eq!((bins.to_vec()?, sums.to_vec()?), (wanted_bins.to_vec(), wanted_sums.to_vec()));
        Ok(())
    });
}

#[test]
fn sparse_and_dense_products_agree() {
    each(|it| {
        let (rows, width) = (90, 300);
        let dense: Vec<f32> =
            (0..rows * width).map(|at| if at % 7 < at / width % 9 { (at % 5) as f32 - 2.0 } else { 0.0 }).collect();
        let vector: Vec<f32> = (0..width).map(|at| at as f32).collect();
        let wanted: Vec<f32> =
            dense.chunks(width).map(|row| row.iter().zip(&vector).map(|(a, x)| a * x).sum()).collect();
        let (cols, values): (Vec<_>, Vec<f32>) =
            dense.iter().enumerate().filter(|it| *it.1 != 0.0).map(|(at, a)| ((at % width) as u32, a)).unzip();
        let starts: Vec<_> =
            (0..=rows).map(|row| dense[..row * width].iter().filter(|a| **a != 0.0).count() as u32).collect();
        let (starts, cols, values) = (it.device.upload(&starts)?, it.device.upload(&cols)?, it.device.upload(&values)?);
        let (a, x, mut y) = (it.device.upload(&dense)?, it.device.upload(&vector)?, it.device.zeros(3 * rows)?);
        it.run(&cuda_graph! {
            spmv(&starts, &cols, &values, &x, &mut y[..rows]);
            spmv_warp(&starts, &cols, &values, &x, &mut y[rows..2 * rows]);
            matvec(&a.rows(width), &x, &mut y[2 * rows..]);
        }?)?;
        assert_eq!(y.to_vec()?, wanted.repeat(3));
        assert_mentions(
            &message(it.run(&cuda_graph! { matvec(&a.rows(width), &x[1..], &mut y[..rows]); }?)),
            &["matvec"],
        );
        Ok(())
    });
}

#[test]
fn stencils() {
    each(|it| {
        let u = it.device.upload(&(0..12).map(|at| f64::from(at * at)).collect::<Vec<_>>())?;
        let (mut line, mut grid) = (it.device.zeros(3)?, it.device.zeros(12)?);
        it.run(&cuda_graph! { stencil3(1.0, 10.0, 100.0, &u[1..4], &mut line); stencil5(4_usize, -4.0, 1.0, &u, &mut grid); }?)?;
        assert_eq!(line.to_vec()?, [411.0, 941.0, 994.0]);
        assert_eq!(grid.to_vec()?, [0.0, 1.0, 4.0, 9.0, 16.0, 34.0, 34.0, 49.0, 64.0, 81.0, 100.0, 121.0]);
        Ok(())
    });
}

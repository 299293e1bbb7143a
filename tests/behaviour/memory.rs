//! Views, run-time lengths and temporaries.

use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use test_kernels::{find_positive, mirror, roll};

use crate::setup::{assert_mentions, each, message, noise};

#[test]
fn a_length_can_be_zero_then_large_then_zero() {
    each(|it| {
        let (mut x, mut y, n) = (it.device.zeros::<u32>(1000)?, it.device.zeros::<u32>(1000)?, Param::new(0_usize));
        let (mut total, mut launches) = (it.device.scalar(7_u32)?, it.device.scalar(0)?);
        let mut executable = it.instantiate(&cuda_graph! {
            fill(&mut x[..n], 2);
            copy(&x[..n], &mut y[..n]);
            copy(&x[5..5], &mut y[..0]);
            sum(&y[..n], &mut total);
            launches += 1;
        }?)?;
        for (launch, len) in (1..).zip([0, 1000, 0]) {
            executable.set(&n, len)?;
            executable.launch()?.wait()?;
            assert_eq!((total.get()?, launches.get()?), (2 * len as u32, launch));
        }
        Ok(())
    });
}

#[test]
fn a_length_can_come_from_an_earlier_node() {
    each(|it| {
        let values = noise(10_000, 4);
        let (x, mut total) = (it.device.upload(&values)?, it.device.scalar(0_u32)?);
        it.run(&cuda_graph! {
            let count = scalar(0_u32);
            let found = alloc::<u32>(10_000);
            find_positive(&x, &mut count, &mut found);
            affine(1, 1, &mut found[..count]);
            sum(&found, &mut total);
        }?)?;
        assert_eq!(total.get()?, (1..).zip(values).filter(|(_, x)| *x > 0.0).map(|(at, _)| at).sum::<u32>());
        Ok(())
    });
}

#[test]
fn a_view_can_move_with_a_loop() {
    each(|it| {
        let n = 700_usize;
        let (mut basis, mut v) = (it.device.zeros::<f64>(4 * n)?, it.device.upload(&vec![1.0; n])?);
        it.run(&cuda_graph! {
            repeat j in 0..4_usize {
                copy(&v, &mut basis[j * n..(j + 1) * n]);
                axpy(2.0, &basis[j * n..(j + 1) * n], &mut v);
            }
        }?)?;
        assert_eq!(basis.to_vec()?, [1.0, 3.0, 9.0, 27.0].map(|value| vec![value; n]).concat());
        Ok(())
    });
}

#[test]
fn views_that_break_a_rule_at_run_time_are_errors() {
    each(|it| {
        let (x, mut y) = (it.device.zeros::<f64>(12)?, it.device.zeros::<f64>(12)?);
        let [start, end, width] = [0_i32, 12, 4].map(Param::new);
        let mut executable = it.instantiate(&cuda_graph! { roll(&x[start..end].rows(width), &mut y.rows(4)); }?)?;
        let cases = [
            ([0, 13, 4], "view is out of range"),
            ([9, 8, 4], "view is out of range"),
            ([-1, 11, 4], "view is out of range"),
            ([0, 8, 4], "lengths"),
            ([0, 12, 5], "row width"),
            ([0, 12, 0], "zero"),
        ];
        for (values, cause) in cases {
            [&start, &end, &width]
                .into_iter()
                .zip(values)
                .try_for_each(|(param, value)| executable.set(param, value))?;
            assert_mentions(&message(executable.launch()?.wait()), &["roll", file!(), cause]);
        }
        executable.set(&width, 4)?;
        executable.launch()?.wait()
    });
}

#[test]
fn temporaries_start_afresh_on_each_entry() {
    each(|it| {
        for n in [10, 20_000] {
            let mut total = it.device.scalar(0.0_f32)?;
            let mut executable = it.instantiate(&cuda_graph! {
                repeat i in 0..4_u32 {
                    if i != 2 {
                        let t = alloc::<f32>(n);
                        let mirrored = alloc::<f32>(n);
                        let s = scalar(100.0_f32);
                        total += s;
                        affine(1.0, 1.0, &mut t);
                        mirror(&t, &mut mirrored);
                        sum(&mirrored, &mut s);
                        total += s;
                    }
                }
            }?)?;
            executable.launch()?;
            executable.launch()?;
            assert_eq!(total.get()?, 6.0 * (100.0 + n as f32));
        }
        Ok(())
    });
}

#[test]
fn temporaries_that_share_space_keep_their_values_apart() {
    each(|it| {
        let n = 5 << 20;
        let mut ends = it.device.zeros::<f32>(3)?;
        it.run(&cuda_graph! {
            for k in 0..3_usize {
                let t = alloc::<f32>(n + k);
                affine(1.0, { k as f32 + 1.0 }, &mut t);
                mirror(&t, &mut ends[k..k + 1]);
                free(t);
            }
        }?)?;
        assert_eq!(ends.to_vec()?, [1.0, 2.0, 3.0]);
        Ok(())
    });
}

#[test]
fn host_reads_and_writes_keep_their_place_among_launches() {
    each(|it| {
        let (mut x, mut pinned) = (it.device.upload(&[1_u32; 4])?, it.device.host_buffer(&[0_u32; 4])?);
        let mut executable = it.instantiate(&cuda_graph! { affine(10, 0, &mut x); copy(&x, &mut pinned); }?)?;
        executable.launch()?;
        x.write(&[1, 2, 3, 4])?;
        assert_eq!(pinned.with_mut(|values| std::mem::take(&mut values[0]))?, 10);
        executable.launch()?;
        executable.launch()?;
        assert_eq!(pinned.to_vec()?, [100, 200, 300, 400]);
        assert_mentions(&message(x.write(&[1])), &["1 values", "has 4"]);
        Ok(())
    });
}

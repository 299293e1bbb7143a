//! Each kind of node.

use std::sync::mpsc;
use std::time::Duration;

use cuda_graph::Result;
use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use test_kernels::{mirror, rarely, slowly};

use crate::setup::{assert_mentions, each, message};

#[test]
fn edges_and_not_the_text_order_named_nodes() {
    each(|it| {
        let [mut x, mut y, mut z, mut w] = [(); 4].map(|()| it.device.zeros::<f32>(1000).unwrap());
        it.run(&cuda_graph! {
            node d = add(&y, &z, &mut w);
            node join = empty();
            node b = scale(2.0, &x, &mut y);
            node c = scale(3.0, &x, &mut z);
            node a = fill(&mut x, 1.0);
            edge a -> [b, c] -> join -> d;
        }?)?;
        assert_eq!(w.to_vec()?, [5.0; 1000]);
        Ok(())
    });
}

#[test]
fn copies_go_in_every_direction() {
    each(|it| {
        for n in [3, 500_000] {
            let values: Vec<u64> = (0..n as u64).collect();
            let (input, mut staged, mut output) =
                (it.device.host_buffer(&values)?, it.device.host_zeros(n)?, it.device.host_zeros(n + 1)?);
            let [mut a, mut b] = [it.device.zeros(n)?, it.device.zeros(n)?];
            it.run(&cuda_graph! {
                fill(&mut output, 9);
                repeat _i in 0..2 {
                    copy(&input, &mut staged);
                    copy(&staged, &mut a);
                    copy(&a, &mut b);
                    copy(&b, &mut output[1..]);
                }
            }?)?;
            assert_eq!(output.to_vec()?, [&[9], &values[..]].concat());
        }
        Ok(())
    });
}

#[test]
fn fill_takes_any_value() {
    each(|it| {
        let (mut bytes, mut shorts, mut reals) =
            (it.device.zeros::<u8>(9)?, it.device.zeros::<[u16; 3]>(3)?, it.device.zeros::<f64>(9000)?);
        it.run(&cuda_graph! {
            fill(&mut bytes[1..8], 7);
            fill(&mut shorts[1..], [258; 3]);
            fill(&mut shorts[..1], [1, 2, 3]);
            fill(&mut reals, 0.1);
            fill(&mut reals[..8999], 0.0);
        }?)?;
        assert_eq!(bytes.to_vec()?, [0, 7, 7, 7, 7, 7, 7, 7, 0]);
        assert_eq!(shorts.to_vec()?, [[1, 2, 3], [258; 3], [258; 3]]);
        assert_eq!(reals.to_vec()?, [&[0.0; 8999][..], &[0.1]].concat());
        Ok(())
    });
}

#[test]
fn a_host_closure_runs_between_device_nodes() {
    each(|it| {
        let (mut x, mut down, mut up) =
            (it.device.upload(&[3.0, 1.0, 2.0])?, it.device.host_zeros(3)?, it.device.host_zeros::<f64>(3)?);
        it.run(&cuda_graph! {
            affine(2.0, 0.0, &mut x);
            copy(&x, &mut down);
            host(|from: &[f64], to: &mut [f64]| { to.copy_from_slice(from); to.sort_by(f64::total_cmp); }, &down, &mut up);
            copy(&up, &mut x);
            affine(1.0, 0.5, &mut x);
        }?)?;
        assert_eq!(x.to_vec()?, [2.5, 4.5, 6.5]);
        Ok(())
    });
}

#[test]
fn events_enclose_the_work_between_them() {
    each(|it| {
        let [start, end] = [it.device.event()?, it.device.event()?];
        assert_mentions(&message(end.elapsed_since(&start)), &["must have been recorded"]);
        let pause = Duration::from_millis(20);
        it.instantiate(&cuda_graph! { record(&start); host(move || std::thread::sleep(pause)); record(&end); }?)?
            .launch()?;
        assert!(end.elapsed_since(&start)? >= pause);
        Ok(())
    });
}

#[test]
fn a_graph_waits_for_another_devices_event() {
    each(|it| {
        let (other, (sender, receiver)) = (Device::best()?, mpsc::channel());
        let (event, early) = (other.event()?, sender.clone());
        let first = cuda_graph! {
            host(move || { std::thread::sleep(Duration::from_millis(30)); early.send("first").unwrap(); });
            record(&event);
        }?;
        let mut first = first.instantiate_with(&other, it.schedule)?;
        let mut second =
            it.instantiate(&cuda_graph! { wait(&event); host(move || sender.send("second").unwrap()); }?)?;
        first.launch()?;
        second.launch()?.wait()?;
        assert_eq!(receiver.try_iter().collect::<Vec<_>>(), ["first", "second"]);
        Ok(())
    });
}

/// Halves `x` until its sum is at most 1.
fn shrink(x: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        let total = scalar(0.0_f64);
        do { affine(0.5, 0.0, &mut x); sum(&x, &mut total); } while total > 1.0;
    }
}

#[test]
fn a_child_graph_can_loop_be_reused_and_take_a_temporary() {
    each(|it| {
        let mut x = it.device.upload(&[16.0; 4])?;
        let child = shrink(&mut x)?;
        it.run(&cuda_graph! {
            graph(&child);
            repeat _i in 0..2 { graph(&child); }
            let t = alloc::<f64>(4);
            fill(&mut t, 3.0);
            graph(&shrink(&mut t)?);
            axpy(1.0, &t, &mut x);
        }?)?;
        assert_eq!(x.to_vec()?, [0.0625 + 0.1875; 4]);
        Ok(())
    });
}

#[test]
fn a_consumer_sees_all_of_a_slow_producer_through_a_kernel_that_returns_early() {
    each(|it| {
        let n = 8192;
        let [mut a, mut b, mut c] = [(); 3].map(|()| it.device.zeros::<f32>(n).unwrap());
        let (mut launch, mut errors) = (it.device.scalar(0.0_f32)?, it.device.zeros::<f32>(n)?);
        let mut executable = it.instantiate(&cuda_graph! {
            launch += 1.0;
            node first = slowly(50_u32, launch, &mut a);
            node second = rarely(&a, &mut b);
            node third = mirror(&a, &mut c);
            edge first -> second -> third;
            affine(1.0, -launch, &mut c);
            axpy(1.0, &c, &mut errors);
        }?)?;
        for _ in 0..if it.device.is_gpu() && !it.device.is_simulated() { 10_000 } else { 3 } {
            executable.launch()?;
        }
        assert_eq!(errors.to_vec()?, vec![0.0; n]);
        Ok(())
    });
}

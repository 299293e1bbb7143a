//! Failures are errors, and leave the executable and the device usable.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use cuda_graph::{Error, Fault};
use test_kernels::*;

use crate::setup::{assert_mentions, each, each_of, message};

#[test]
fn a_panic_in_a_loop_names_kernel_node_file_and_line() {
    each(|it| {
        for n in [10, 3000, 50_000, it.scaled(400_000)] {
            let (mut indices, mut x, mut y) =
                (it.device.zeros::<u32>(n)?, it.device.zeros::<f64>(n)?, it.device.zeros::<f64>(n)?);
            let (mut passes, jump) = (it.device.scalar(0_u32)?, Param::new(n as u32 / 3 + 1));
            let line = line!() + 6;
            let mut executable = it.instantiate(&cuda_graph! {
                let total = scalar(0.0_f64);
                passes = 0;
                fill(&mut indices, 0);
                while passes < 8 && total >= 0.0 {
                    node lookup = pick(&indices, &x, &mut y);
                    copy(&y, &mut x);
                    sum(&y, &mut total);
                    indices[n / 2] += jump;
                    passes += 1;
                }
            }?)?;
            let Err(Error::Failed { site, fault: Fault::Panic { file, line: kernel_line, .. } }) =
                executable.launch()?.wait()
            else {
                panic!("the launch should have failed");
            };
            assert_eq!((site.name().as_deref(), site.action(), site.location().line()), (Some("lookup"), "pick", line));
            assert_eq!((file.as_str(), kernel_line), ("tests/kernels/src/faults.rs", PICK_LINE));

            executable.set(&jump, 1)?;
            executable.launch()?.wait()?;
            assert_eq!(passes.get()?, 8);
        }
        Ok(())
    });
}

#[test]
fn later_kernels_and_closures_are_skipped() {
    each(|it| {
        let (indices, x, mut y) = (it.device.upload(&[9_u32])?, it.device.zeros::<f64>(2)?, it.device.zeros::<f64>(1)?);
        let (mut later, calls) = (it.device.zeros::<u32>(100_000)?, Arc::new(AtomicU32::new(0)));
        let counted = calls.clone();
        let graph = cuda_graph! {
            pick(&indices, &x, &mut y);
            host(move || { counted.fetch_add(1, SeqCst); });
            affine(1, 1, &mut later);
            repeat _i in 0..3 { affine(1, 1, &mut later); }
        }?;
        assert_mentions(&message(it.run(&graph)), &["pick"]);
        assert_eq!((calls.load(SeqCst), later.to_vec()?), (0, vec![0; 100_000]));
        Ok(())
    });
}

#[test]
fn a_panic_in_a_recursive_function_is_reported() {
    each(|it| {
        let mut n = it.device.upload(&[1_u32, 7, 12])?;
        let mut executable = it.instantiate(&cuda_graph! { node deep = fibonacci(&mut n); }?)?;
        executable.launch()?.wait()?;
        assert_eq!(n.to_vec()?, [1, 13, 144]);
        n.write(&[2, 14, 3])?;
        assert_mentions(&message(executable.launch()?.wait()), &["deep", "fibonacci", "faults.rs"]);
        Ok(())
    });
}

#[test]
fn a_team_does_not_wait_for_a_thread_that_panicked() {
    each(|it| {
        let (mut y, mut total, bad) = (it.device.zeros::<u32>(40)?, it.device.scalar(0_u32)?, Param::new(17_usize));
        let mut executable =
            it.instantiate(&cuda_graph! { repeat _i in 0..3 { desert(bad, &mut y); sum(&y, &mut total); } }?)?;
        assert_mentions(&message(executable.launch()?.wait()), &["desert"]);
        executable.set(&bad, 99)?;
        executable.launch()?.wait()?;
        assert_eq!(total.get()?, 40 * 256);
        Ok(())
    });
}

#[test]
fn overflow_panics_or_wraps_as_on_the_host() {
    each(|it| {
        let mut x = it.device.upload(&[100_u8])?;
        let result = it.run(&cuda_graph! { overflow(&mut x); }?);
        if cfg!(debug_assertions) {
            assert_mentions(&message(result), &["overflow", "faults.rs"]);
        } else {
            assert_eq!((result?, x.to_vec()?), ((), vec![44]));
        }
        Ok(())
    });
}

#[test]
fn the_cpu_device_gives_the_message_and_finds_divergent_teams() {
    each_of([Device::cpu()], |it| {
        let mut n = it.device.upload(&[13_u32])?;
        assert_mentions(&message(it.run(&cuda_graph! { fibonacci(&mut n); }?)), &["unlucky"]);
        assert_mentions(&message(it.run(&cuda_graph! { diverge(&mut n); }?)), &["diverge", "same barrier or shuffle"]);
        for scans in [false, true] {
            let graph = cuda_graph! { diverge_by_warps(scans, &mut n); }?;
            assert_mentions(&message(it.run(&graph)), &["diverge_by_warps", "same barrier or shuffle"]);
        }
        Ok(())
    });
}

#[test]
fn a_failure_that_nobody_waited_for_is_not_lost() {
    each(|it| {
        let (mut x, i) = (it.device.zeros::<u32>(3)?, Param::new(3_usize));
        let graph = cuda_graph! { x[i] = 1; }?;
        it.instantiate(&graph)?.launch()?;
        assert_mentions(&message(x.to_vec()), &["index is out of range"]);
        x.to_vec()?;

        let mut executable = it.instantiate(&graph)?;
        executable.launch()?;
        assert_mentions(&message(it.device.synchronize()), &["index is out of range"]);
        executable.set(&i, 2)?;
        executable.launch()?.wait()?;
        assert_eq!(x.to_vec()?, [0, 0, 1]);
        Ok(())
    });
}

#[test]
fn an_endless_loop_can_be_cancelled() {
    each(|it| {
        for n in [1, 2000, 60_000, 3_000_000].map(|n| it.scaled(n)) {
            let (mut x, mut passes, end) = (it.device.zeros::<f32>(n)?, it.device.scalar(0_u64)?, Param::new(u64::MAX));
            let with_barriers = cuda_graph! {
                let total = scalar(0.0_f32);
                passes = 0;
                while passes < end && total >= 0.0 { affine(0.5, 1.0, &mut x); sum(&x, &mut total); passes += 1; }
            }?;
            let without = cuda_graph! { passes = 0; while passes < end { affine(0.5, 1.0, &mut x); passes += 1; } }?;
            for graph in [with_barriers, without] {
                let mut executable = it.instantiate(&graph)?;
                let (canceller, launch) = (executable.canceller(), executable.launch()?);
                let thread = std::thread::spawn(move || {
                    std::thread::sleep(std::time::Duration::from_millis(10));
                    canceller.cancel();
                });
                assert!(matches!(launch.wait(), Err(Error::Cancelled)));
                thread.join().unwrap();

                executable.canceller().cancel();
                executable.set(&end, 3)?;
                executable.launch()?.wait()?;
                assert_eq!(passes.get()?, 3);
            }
        }
        Ok(())
    });
}

#[test]
fn a_host_closure_that_panics_or_uses_the_device_is_an_error() {
    each(|it| {
        let buffer = it.device.zeros::<u8>(1)?;
        let graph = cuda_graph! { node reader = host(move || { buffer.to_vec().unwrap(); }); }?;
        assert_mentions(&message(it.run(&graph)), &["reader", file!(), "cannot use a device"]);
        let pinned = it.device.host_zeros::<u8>(1)?;
        assert_mentions(&message(pinned.with(|_| it.device.synchronize())?), &["cannot use a device"]);
        Ok(())
    });
}

#[test]
fn too_little_memory_is_an_error() {
    each(|it| {
        for len in [1 << 50, usize::MAX] {
            assert!(matches!(it.device.zeros::<u64>(len), Err(Error::OutOfMemory(_))));
        }
        let mut total = it.device.scalar(0.0)?;
        let graph = cuda_graph! { let huge = alloc::<f64>(1 << 45); reach(&huge, &mut total); }?;
        assert!(matches!(it.run(&graph), Err(Error::OutOfMemory(_))));
        it.run(&cuda_graph! { total = 2.0; }?)?;
        assert_eq!(total.get()?, 2.0);
        Ok(())
    });
}

#[test]
fn an_index_out_of_range_fails_in_a_loop_that_would_repeat_it() {
    each(|it| {
        let (short, mut y) = (it.device.zeros::<f32>(99)?, it.device.zeros::<f32>(100)?);
        let graph =
            cuda_graph! { repeat _i in 0..5 { cuda_graph::kernels::stencil3(0.25, 0.5, 0.25, &short, &mut y); } }?;
        assert_mentions(&message(it.run(&graph)), &["stencil3", "stencil.rs"]);
        Ok(())
    });
}

/// The reduction's kernel also sets the loop's condition.
#[test]
fn a_loop_ends_though_its_last_kernel_would_fail_again() {
    each(|it| {
        let (x, end, mut total) = (it.device.zeros::<f32>(8)?, it.device.scalar(9_usize)?, it.device.scalar(0.0)?);
        let graph = cuda_graph! { while total < 1.0 { sum(&x[..end], &mut total); } }?;
        assert_mentions(&message(it.run(&graph)), &["sum", "9"]);
        Ok(())
    });
}

#[test]
fn a_kernel_that_shares_its_panics_tells_them_apart() {
    each(|it| {
        let (mut x, mut y) = (it.device.zeros::<f64>(300)?, it.device.zeros::<f64>(300)?);
        let (indices, bad) = (it.device.zeros::<u32>(300)?, it.device.upload(&[300_u32; 300])?);
        // Their lengths differ, so they are not rolled.
        let mut many = |from: usize| {
            cuda_graph! { for n in from..from + 45 { reach(&x[..n], &mut y[..n]); pick(&indices[..n], &y, &mut x[..n]); } }
        };
        let (before, after) = (many(100)?, many(200)?);
        let graph = cuda_graph! { graph(&before); node culprit = pick(&bad, &x, &mut y); graph(&after); }?;
        assert_mentions(&graph.explain(cuda_graph::Abilities::H100, Schedule::Optimized), &["shares its panics"]);
        assert_mentions(&message(it.run(&graph)), &["culprit", &format!("faults.rs:{}", test_kernels::PICK_LINE)]);
        Ok(())
    });
}

#[test]
fn a_panic_is_reported_from_every_kind_of_kernel() {
    each(|it| {
        for n in [1, 700, 40_000] {
            let (mut indices, x, mut y) = (it.device.zeros::<u32>(n)?, it.device.zeros::<f64>(n)?, it.device.zeros(n)?);
            let (mut z, mut total, bad) = (it.device.zeros::<f64>(n)?, it.device.scalar(0.0)?, Param::new(0_u32));
            let (mut teams, deserter) = (it.device.zeros::<u32>(n.min(20))?, Param::new(0_usize));
            let fails = cuda_graph! { indices[n / 2] = bad; node culprit = pick(&indices, &x, &mut y); }?;
            let graphs = [
                cuda_graph! { graph(&fails); sum(&y, &mut total); total += 1.0; },
                cuda_graph! { reach(&y, &mut z); reach(&z, &mut y); graph(&fails); reach(&y, &mut z); },
                cuda_graph! { for _k in 0..6 { graph(&fails); reach(&y, &mut z); } },
                cuda_graph! { sum(&z, &mut total); if total >= 0.0 { graph(&fails); } else { reach(&y, &mut z); } },
                cuda_graph! { repeat _i in 0..3 { graph(&fails); strided<<<4, 64>>>(&y, &mut z); } },
                cuda_graph! { repeat _i in 0..3 { node culprit = strided<<<(4, 1 + bad.min(1)), 64>>>(&y, &mut z); } },
            ];
            for graph in graphs {
                let mut executable = it.instantiate(&graph?)?;
                executable.set(&bad, u32::MAX)?;
                assert_mentions(&message(executable.launch()?.wait()), &["culprit", "panicked"]);
                executable.set(&bad, 0)?;
                executable.launch()?.wait()?;
            }
            let graph = cuda_graph! { desert(deserter, &mut teams); affine(1, 1, &mut teams); }?;
            assert_mentions(&message(it.run(&graph)), &["desert"]);
        }
        Ok(())
    });
}

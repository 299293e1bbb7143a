//! Branches and loops.

use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use test_kernels::is_small;

use crate::setup::each;

#[test]
fn a_loop_makes_zero_one_or_many_passes_in_every_launch() {
    each(|it| {
        let (mut x, mut passes, limit) = (it.device.zeros::<u32>(5000)?, it.device.scalar(99_u32)?, Param::new(0_u32));
        let mut executable = it.instantiate(&cuda_graph! {
            passes = 0;
            fill(&mut x, 0);
            while passes < limit {
                affine(1, 2, &mut x);
                passes += 1;
            }
        }?)?;
        for wanted in [0, 0, 1, 1, 37, 37, 0] {
            executable.set(&limit, wanted)?;
            executable.launch()?.wait()?;
            assert_eq!((passes.get()?, x.to_vec()?), (wanted, vec![2 * wanted; 5000]));
        }
        Ok(())
    });
}

#[test]
fn an_inner_loop_starts_again_in_each_outer_pass() {
    each(|it| {
        let mut visits = it.device.zeros::<u32>(12)?;
        let mut executable = it.instantiate(&cuda_graph! {
            repeat row in 0..3_usize {
                let column = scalar(0_usize);
                while column < 4 {
                    visits[row * 4 + column] += (10 * row + column) as u32;
                    column += 1;
                }
            }
        }?)?;
        for launch in 1..3 {
            executable.launch()?.wait()?;
            assert_eq!(visits.to_vec()?, [0, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22, 23].map(|it| it * launch));
        }
        Ok(())
    });
}

#[test]
fn exactly_one_arm_runs_even_if_it_changes_the_condition() {
    each(|it| {
        let (mut k, mut seen) = (it.device.scalar(0_i32)?, it.device.zeros::<u32>(3)?);
        let mut executable = it.instantiate(&cuda_graph! {
            fill(&mut seen, 0);
            match k {
                -1 => { seen[0] = 1; }
                0 | 2 => { seen[0] = 2; }
                1 => {}
                _ => { seen[0] = 3; }
            }
            if k < 0 { seen[1] = 1; } else if k == 0 {} else if k < 3 { seen[1] = 2; } else { seen[1] = 3; }
            if k > 0 { k = -k; seen[2] += 1; } else { k = 100; seen[2] += 10; }
        }?)?;
        for (start, wanted) in [(-1, [1, 1, 10]), (0, [2, 0, 10]), (1, [0, 2, 1]), (2, [2, 2, 1]), (7, [3, 3, 1])] {
            k.set(start)?;
            executable.launch()?.wait()?;
            assert_eq!(seen.to_vec()?, wanted, "for {start}");
        }
        Ok(())
    });
}

#[test]
fn do_while_makes_a_pass_before_it_tests() {
    each(|it| {
        let mut n = it.device.scalar(10_u8)?;
        it.run(&cuda_graph! { do { n += 1; } while n < 5; }?)?;
        assert_eq!(n.get()?, 11);
        Ok(())
    });
}

#[test]
fn break_skips_the_rest_of_the_pass_and_leaves_only_its_own_loop() {
    each(|it| {
        let mut counts = it.device.zeros::<u32>(3)?;
        it.run(&cuda_graph! {
            repeat outer in 0..4_u32 {
                repeat inner in 0..100_u32 {
                    counts[0] += 1;
                    if inner >= 1 {
                        if inner > outer { break; }
                    }
                    counts[1] += 1;
                }
                counts[2] += 1;
            }
        }?)?;
        assert_eq!(counts.to_vec()?, [2 + 3 + 4 + 5, 1 + 2 + 3 + 4, 4]);
        Ok(())
    });
}

#[test]
fn repeat_reads_its_bounds_once() {
    each(|it| {
        let (mut end, mut total) = (it.device.scalar(3_i64)?, it.device.scalar(0_i64)?);
        it.run(&cuda_graph! { repeat i in -2..end { end += 10; total += i * i * i + 100; } }?)?;
        assert_eq!((end.get()?, total.get()?), (53, 500));
        Ok(())
    });
}

#[test]
fn a_kernel_on_scalars_can_end_a_loop() {
    each(|it| {
        let (mut x, mut passes) = (it.device.upload(&vec![1.0; 20_000])?, it.device.scalar(0_u32)?);
        it.run(&cuda_graph! {
            let total = scalar(0.0_f64);
            let done = scalar(false);
            while !done {
                affine(0.5, 0.0, &mut x);
                sum(&x, &mut total);
                is_small(&total, &mut done);
                passes += 1;
            }
        }?)?;
        assert_eq!(passes.get()?, 15);
        Ok(())
    });
}

#[test]
fn for_repeats_statements_over_host_data() {
    each(|it| {
        let mut layers = (1..=20).map(|k| it.device.upload(&[k as f32; 10])).collect::<Result<Vec<_>, _>>()?;
        let mut x = it.device.zeros::<f32>(10)?;
        it.run(&cuda_graph! {
            for layer in &mut layers {
                axpy(2.0, &layer, &mut x);
                copy(&x, &mut layer);
            }
        }?)?;
        assert_eq!((layers[2].to_vec()?, x.to_vec()?), (vec![12.0; 10], vec![420.0; 10]));
        Ok(())
    });
}

#[test]
fn loops_in_parallel_branches_both_finish() {
    each(|it| {
        let n = it.scaled(300_000);
        let [mut a, mut b] = [it.device.zeros::<u64>(n)?, it.device.zeros(7)?];
        it.run(&cuda_graph! {
            node left = repeat _i in 0..30 { affine(1, 1, &mut a); };
            node right = repeat _i in 0..500 { affine(1, 2, &mut b); };
        }?)?;
        assert_eq!((a.to_vec()?, b.to_vec()?), (vec![30; n], vec![1000; 7]));
        Ok(())
    });
}

#[test]
fn a_swap_in_a_loop_leaves_the_contents_where_they_belong() {
    each(|it| {
        for n in [100, 9000] {
            let (mut u, mut v, passes) = (it.device.zeros::<f32>(n)?, it.device.zeros::<f32>(n)?, Param::new(0_usize));
            let mut executable = it.instantiate(&cuda_graph! {
                ramp(0.0, 1.0, &mut u);
                fill(&mut v, -1.0);
                repeat _pass in 0..passes {
                    stencil3(0.0, 0.0, 1.0, &u, &mut v);
                    swap(&mut u, &mut v);
                }
            }?)?;
            let shifted = |by: usize| (0..n).map(|i| (i + by).min(n - 1) as f32).collect::<Vec<_>>();
            for count in [1, 2, 5] {
                executable.set(&passes, count)?;
                executable.launch()?.wait()?;
                assert_eq!((u.to_vec()?, v.to_vec()?), (shifted(count), shifted(count - 1)));
            }
        }
        Ok(())
    });
}

#[test]
fn a_stencil_in_a_loop_follows_lengths_and_widths_that_change() {
    each(|it| {
        let first: Vec<_> = (0..900).map(|at| (at * at % 31) as f32).collect();
        let (mut u, mut v, widest) = (it.device.upload(&first)?, it.device.zeros::<f32>(900)?, Param::new(0_usize));
        let mut executable = it.instantiate(&cuda_graph! {
            repeat i in 0..3_usize {
                stencil5(widest, 0.5, 0.125, &u, &mut v);
                stencil5(widest - i, 0.5, 0.125, &v, &mut u);
                stencil5(widest, 0.5, 0.125, &u[..900 - 100 * i], &mut v[..900 - 100 * i]);
                copy(&v, &mut u);
            }
        }?)?;
        let sweep = |width: usize, u: &[f32], v: &mut [f32]| {
            for (i, v) in v.iter_mut().enumerate() {
                let inside = (1..width - 1).contains(&(i % width)) && (width..u.len() - width).contains(&i);
                *v = if inside {
                    0.5 * u[i] + 0.125 * (u[i - 1] + u[i + 1] + u[i - width] + u[i + width])
                } else {
                    u[i]
                };
            }
        };
        let (mut wanted, mut spare) = (first.clone(), first);
        for width in [30, 17] {
            executable.set(&widest, width)?;
            executable.launch()?;
            for i in 0..3 {
                sweep(width, &wanted, &mut spare);
                sweep(width - i, &spare, &mut wanted);
                sweep(width, &wanted[..900 - 100 * i], &mut spare[..900 - 100 * i]);
                wanted.clone_from(&spare);
            }
            assert_eq!(u.to_vec()?, wanted);
        }
        Ok(())
    });
}

/// Driver 580 can hang on conditional nodes that are side by side.
#[test]
fn independent_conditional_nodes_take_turns() {
    each(|it| {
        let mut counts: Vec<_> = (0..12).map(|_| it.device.zeros::<u32>(100)).collect::<Result<_, _>>()?;
        let graph = cuda_graph! {
            for part in counts.chunks_mut(4) {
                repeat i in 0..4 {
                    for x in part { if i % 2 == 0 { affine(1, 1, &mut x); } else { affine(1, 10, &mut x); } }
                }
            }
        }?;
        it.run(&graph)?;
        assert!(counts.iter().all(|x| x.to_vec().unwrap() == [22; 100]));
        let plan = graph.explain(it.device.abilities(), Schedule::AsWritten);
        let sets_first = |line: &&str| line.contains("kernel of 1 x 1 threads") && !line.contains("after");
        assert_eq!(
            plan.lines().filter(sets_first).count(),
            4,
            "only the first node of each block waits for none:\n{plan}"
        );
        Ok(())
    });
}

#[test]
fn an_inclusive_count_reaches_the_greatest_value_of_its_type() {
    each(|it| {
        let mut sums = it.device.zeros::<u32>(3)?;
        it.run(&cuda_graph! {
            repeat i in 250..=255_u8 { sums[0] += i as u32; }
            repeat i in 4..=4_i32 { sums[1] += i as u32; }
            repeat _ in 1..=0_u32 { sums[2] += 1; }
        }?)?;
        assert_eq!(sums.to_vec()?, [1515, 4, 0]);
        Ok(())
    });
}

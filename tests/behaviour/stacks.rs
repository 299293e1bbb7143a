//! Recursion and large local arrays get the stack that they need. Past a limit they are errors that name the kernel.

use cuda_graph::prelude::*;
use cuda_graph::{Error, Fault, Result};
use test_kernels::*;

use crate::setup::{Setup, assert_mentions, each, message};

#[test]
fn a_warp_meets_again_after_recursion() {
    each(|it| {
        let x: Vec<_> = (1..=256_u32).map(|at| at.wrapping_mul(0x9E37_79B9).rotate_left(23)).collect();
        let (on_device, mut y) = (it.device.upload(&x)?, it.device.zeros::<u32>(256)?);
        let graph = cuda_graph! { recurse_then_sum(&on_device, &mut y); }?;
        it.run(&graph)?;
        // Only the driver's compiler would show that the wait is missing, or that the function is private.
        assert_mentions(
            &graph.ptx(it.device.abilities(), it.schedule)?.concat(),
            &["activemask", "bar.warp.sync", ".visible .func"],
        );
        let sums = x.iter().map(|&x| (0..32).map(|rank| branching(scattered(x, rank))).sum::<u32>());
        assert_eq!(y.to_vec()?, sums.collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn rows_can_be_sorted() {
    each(|it| {
        let mut random = fastrand::Rng::with_seed(3);
        let mut values: Vec<_> = (0..8000).map(|_| random.u32(..)).collect();
        let mut x = it.device.upload(&values)?;
        it.run(&cuda_graph! { sort_row(&mut x.rows(1000)); }?)?;
        values.chunks_mut(1000).for_each(<[u32]>::sort_unstable);
        assert_eq!(x.to_vec()?, values);
        Ok(())
    });
}

fn recursion_has_a_limit(
    it: &Setup,
    name: &str,
    host: fn(u32) -> u32,
    graph: fn(&mut Buffer<u32>) -> Result<Graph>,
) -> Result<()> {
    let mut n = it.device.upload(&[3, 50_000_000])?;
    let mut executable = it.instantiate(&graph(&mut n)?)?;
    let Err(Error::Failed { site, fault }) = executable.launch()?.wait() else {
        panic!("the launch should have failed")
    };
    assert_eq!((site.action(), fault), (name, Fault::StackOverflow));

    n.write(&[3, 64])?;
    executable.launch()?.wait()?;
    assert_eq!(n.to_vec()?, [3, 64].map(host));
    Ok(())
}

#[test]
fn recursion_that_goes_too_deep_fails_and_the_device_lives_on() {
    each(|it| {
        recursion_has_a_limit(it, "go_down", descend, |n| cuda_graph! { go_down(&mut *n); })?;
        recursion_has_a_limit(it, "go_down_together", descend, |n| cuda_graph! { go_down_together(&mut *n); })?;
        recursion_has_a_limit(
            it,
            "go_down_through_pointers",
            bounce,
            |n| cuda_graph! { go_down_through_pointers(&mut *n); },
        )
    });
}

#[test]
fn fused_calls_share_the_space_of_their_arrays() {
    each(|it| {
        let mut y = it.device.upload(&[1_u32; 6])?;
        it.run(&cuda_graph! { for _ in 0..8 { large_array::<20_000>(&mut y); } }?)?;
        assert_eq!(y.to_vec()?[5], (0..8).fold(1, |y, _| through_array::<20_000>(5, y)));
        Ok(())
    });
}

/// A GPU sets aside the stack of every thread that it could run, and may not have that much memory.
#[test]
fn a_team_has_room_for_large_arrays_or_says_why_not() {
    each(|it| {
        let mut y = it.device.upload(&[1_u32; 2])?;
        match it.run(&cuda_graph! { large_array_in_team(&mut y); }?) {
            Err(Error::OutOfMemory(text)) if it.device.is_gpu() => {
                assert_mentions(&text, &["large_array_in_team", "stack"])
            }
            outcome => assert_eq!(outcome.and_then(|()| y.to_vec())?, [64, 64]),
        }
        Ok(())
    });
}

#[test]
fn an_array_that_no_gpu_has_room_for_is_refused() {
    each(|it| {
        let mut y = it.device.upload(&[1_u32; 2])?;
        let graph = cuda_graph! { large_array::<200_000>(&mut y); }?;
        assert_mentions(&message(graph.ptx(it.device.abilities(), it.schedule)), &["large_array", "bytes of stack"]);
        match it.run(&graph) {
            Err(error) if it.device.is_gpu() => assert_mentions(&error.to_string(), &["large_array", "bytes of stack"]),
            outcome => assert_eq!(outcome.and_then(|()| y.to_vec())?, [2, 2]),
        }
        Ok(())
    });
}

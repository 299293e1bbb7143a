//! A body means the same after it has been rewritten and inlined.

use cuda_graph::Abilities;
use cuda_graph::kernels::matvec;
use cuda_graph::prelude::*;
use test_kernels::*;

use crate::setup::{assert_mentions, each, message};

#[test]
fn the_high_half_of_a_product_bounds_a_slice() {
    each(|it| {
        let (x, t) = (it.device.upload(&[1_u64 << 32; 8])?, it.device.upload(&[4_u64; 8])?);
        let mut bins = it.device.zeros::<u32>(8)?;
        it.run(&cuda_graph! { bucket(&x, &t, &mut bins[..4]); }?)?;
        assert_eq!(bins.to_vec()?, [1, 1, 1, 1, 0, 0, 0, 0]);
        Ok(())
    });
}

#[test]
fn each_arm_of_a_match_keeps_its_own_value() {
    each(|it| {
        let (x, t) = (it.device.upload(&[99_u64; 1000])?, it.device.upload(&[2_u64; 1000])?);
        let mut y = it.device.upload(&[55_u64; 1000])?;
        it.run(&cuda_graph! { repeat _k in 0..2 { three_arms(&x, &t, &mut y); } }?)?;
        assert_eq!(y.to_vec()?, (0..1000).map(|at| [99, 2, 55][at % 3]).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn a_jump_table_survives_unrolling() {
    each(|it| {
        let mut y = it.device.zeros::<f32>(100)?;
        it.run(&cuda_graph! { wave(10, &mut y); }?)?;
        let sines = (0..100).map(|at| graph_device::math::sin((at % 10) as f32 * 0.1));
        assert_eq!(y.to_vec()?, sines.collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn a_body_without_branches_brings_its_table() {
    each(|it| {
        let x = it.device.upload(&[2_u32; 1000])?;
        let (mut t, mut y) = (it.device.zeros::<u32>(1000)?, it.device.zeros::<u32>(1000)?);
        it.run(&cuda_graph! { repeat _k in 0..2 { mix_with_next(&x, &mut t); digit_of_pi(&t, &mut y); } }?)?;
        assert_eq!(y.to_vec()?, [9; 1000]);
        Ok(())
    });
}

/// Under `Optimized`, every block of `linear` repeats the team first, and has more threads than that.
#[test]
fn a_team_in_a_larger_block_does_not_wait_for_a_warp_that_panicked() {
    each(|it| {
        let (x, w) = (it.device.upload(&[1_f32; 128])?, it.device.upload(&vec![1_f32; 128 * 2304])?);
        let (mut h, mut y, limit) = (it.device.zeros::<f32>(128)?, it.device.zeros::<f32>(2304)?, Param::new(32_usize));
        let graph = cuda_graph! {
            normalize_below(limit, &x.rows(128), &mut h.rows(128));
            matvec(&w.rows(128), &h, &mut y);
        }?;
        assert_mentions(
            &graph.explain(Abilities::H100, Schedule::Optimized),
            &["x 768 threads", "every block repeats"],
        );
        let mut executable = it.instantiate(&graph)?;
        assert_mentions(&message(executable.launch()?.wait()), &["normalize_below", "panicked"]);
        executable.set(&limit, 64)?;
        executable.launch()?.wait()?;
        assert_eq!(y.to_vec()?, [1.0; 2304]);
        Ok(())
    });
}

#[test]
fn atomic_sums_keep_subnormal_numbers() {
    let least = f32::from_bits(27 << 23);
    let cases = [
        [0.0, 1e-40],
        [1e-40, 0.0],
        [1e-40, -0.0],
        [-0.0, 0.0],
        [f32::MIN_POSITIVE, -1e-40],
        [1.5 * f32::MIN_POSITIVE, -f32::MIN_POSITIVE],
        [-f32::MIN_POSITIVE.next_down(), least],
        [-f32::MIN_POSITIVE.next_down(), least.next_down() / 4.0],
        [-least.next_down(), least],
        [1e-40, 1.0],
    ];
    each(|it| {
        let (mut cells, x) = (it.device.upload(&cases.map(|it| it[0]))?, it.device.upload(&cases.map(|it| it[1]))?);
        let (mut first, mut last) = (it.device.zeros::<f32>(cases.len())?, it.device.zeros::<f32>(cases.len())?);
        it.run(&cuda_graph! { add_to_own(&x, &mut cells, &mut first); }?)?;
        it.run(&cuda_graph! { repeat _k in 0..2 { add_to_own(&x, &mut cells, &mut last); } }?)?;
        for (buffer, times) in [(&first, 0), (&last, 2), (&cells, 3)] {
            let sums = cases.map(|[start, x]| (0..times).fold(start, |sum, _| sum + x).to_bits());
            assert_eq!(buffer.to_vec()?.into_iter().map(f32::to_bits).collect::<Vec<_>>(), sums);
        }
        Ok(())
    });
}

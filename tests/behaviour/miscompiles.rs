//! A body means the same after it has been rewritten and inlined.

use cuda_graph::prelude::*;
use test_kernels::*;

use crate::setup::each;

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

//! Team kernels, alone and inside loops, where they become part of a resident kernel.

use cuda_graph::prelude::*;
use test_kernels::*;

use crate::setup::{each, each_of, noise, simulated_gpus};

#[test]
fn a_warp_shuffles_and_scans() {
    each(|it| {
        let mut y = it.device.zeros::<[u64; 4]>(3 * 32)?;
        it.run(&cuda_graph! { shuffles(&mut y.rows(32)); }?)?;
        let own = |rank: u64| (rank % 32) << 40 | 7;
        let wanted = (0..96).map(|at| [own(at + 5), own(at ^ 3), own(9), (0..at % 32).map(own).sum()]);
        assert_eq!(y.to_vec()?, wanted.collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn the_cpu_device_sums_and_scans_a_block_in_a_gpus_order() {
    let values = [noise(1024, 5), vec![-0.0; 1024]].concat();
    let bits = |device: &Device, schedule| {
        let x = device.upload(&values)?;
        let (mut least, mut greatest) = (device.zeros::<[f64; 2]>(2048)?, device.zeros::<[f64; 2]>(2048)?);
        let graph = cuda_graph! {
            sums_of_least_block(&x.rows(32), &mut least.rows(32));
            sums_of_greatest_block(&x.rows(1024), &mut greatest.rows(1024));
        }?;
        graph.instantiate_with(device, schedule)?.launch()?;
        let sums = [least.to_vec()?, greatest.to_vec()?].concat();
        Ok::<Vec<_>, cuda_graph::Error>(sums.into_iter().map(|sums| sums.map(f64::to_bits)).collect())
    };
    let on_cpu = bits(&Device::cpu(), Schedule::Eager).unwrap();
    each_of(simulated_gpus(1), |it| bits(&it.device, it.schedule).map(|found| assert_eq!(found, on_cpu)));
}

#[test]
fn shared_memory_is_read_afresh_after_each_write() {
    each(|it| {
        let mut y = it.device.zeros::<u32>(50 * 32)?;
        it.run(&cuda_graph! { rotate_twice(&mut y.rows(32)); }?)?;
        assert_eq!(y.to_vec()?, (0..1600).map(|at| at / 32 * 100 + (at + 2) % 32).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn a_barrier_between_two_branches_on_one_condition_works() {
    each(|it| {
        let mut y = it.device.zeros::<u32>(20)?;
        it.run(&cuda_graph! { repeat _i in 0..2 { between_branches(&mut y.rows(2)); } }?)?;
        assert_eq!(y.to_vec()?, [1127, 0].repeat(10));
        Ok(())
    });
}

#[test]
fn block_kernels_run_in_a_loop_with_others() {
    each(|it| {
        for rows in [1, 150] {
            let mut wanted = noise(100 * rows, 2);
            let (mut x, mut y) = (it.device.upload(&wanted)?, it.device.zeros::<f64>(100 * rows)?);
            it.run(&cuda_graph! {
                repeat _i in 0..3 {
                    reverse_rows(&x.rows(100), &mut y.rows(100));
                    mix(0.5, &y, &mut x);
                }
            }?)?;
            for row in wanted.chunks_mut(100) {
                for _ in 0..3 {
                    let greatest = row.iter().copied().fold(f64::MIN, f64::max);
                    let reversed: Vec<_> = row.iter().rev().map(|x| tame(x + greatest)).collect();
                    reversed.iter().zip(&mut *row).for_each(|(y, x)| mix(0.5, y, x));
                }
            }
            assert_eq!(x.to_vec()?, wanted);
        }
        Ok(())
    });
}

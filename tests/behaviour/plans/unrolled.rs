//! Counted loops that no kernel can hold. An `unsafe` kernel in each makes sure of that at any size.

use std::collections::BTreeSet;

use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Error, Result};
use test_kernels::strided;

use super::count;
use crate::setup::{Setup, each_of, noise};

const LEN: usize = 40;

type Work<'a> = &'a dyn Fn(&mut Buffer<f64>, &mut Buffer<f64>) -> Result<Graph>;

/// Compares the results of `work` with those as written, and returns its plan.
fn plan(work: Work) -> String {
    let result = |it: &Setup| -> Result<_> {
        let (mut u, mut v) = (it.device.upload(&noise(LEN, 1))?, it.device.upload(&noise(LEN, 2))?);
        let graph = work(&mut u, &mut v)?;
        it.run(&graph)?;
        Ok(([u.to_vec()?, v.to_vec()?], graph.explain(Abilities::H100, Schedule::Optimized)))
    };
    let (wanted, plan) = result(&Setup { device: Device::cpu(), schedule: Schedule::AsWritten }).unwrap();
    for device in [Device::best().unwrap(), Device::cpu_shuffled(3)] {
        assert_eq!(result(&Setup { device, schedule: Schedule::Optimized }).unwrap().0, wanted, "{plan}");
    }
    crate::setup::brief(&plan)
}

#[test]
fn a_short_loop_leaves_no_node_no_branch_and_no_counter() {
    let plan = plan(&|u, v| {
        cuda_graph! {
            repeat i in -2..=3 {
                strided<<<1, 32>>>(&u, &mut v);
                if i % 2 == 0 { axpy(0.5, &v, &mut u); } else { if i > 0 { affine(0.5, 1.0 / i as f64, &mut u); } }
            }
        }
    });
    let counts = ["strided(", "axpy(", "affine(", " node", "assign"].map(|part| count(&plan, part));
    assert_eq!(counts, [6, 3, 2, 0, 0], "{plan}");
}

#[test]
fn iterations_that_differ_only_in_an_argument_share_their_kernels() -> Result<()> {
    let device = Device::cpu();
    let (mut u, mut v) = (device.zeros::<f64>(LEN)?, device.zeros::<f64>(LEN)?);
    let (table, mut row) = (device.zeros::<f32>(64)?, device.zeros::<f32>(4)?);
    let mut kernels = |passes: u32| {
        let graph = cuda_graph! {
            repeat i in 0..passes { strided<<<1, 32>>>(&u, &mut v); embedding(i, 4_usize, &table, &mut row); copy(&v, &mut u); }
        }?;
        Result::<_>::Ok(BTreeSet::from_iter(graph.ptx(Abilities::H100, Schedule::Optimized)?).len())
    };
    assert_eq!(kernels(3)?, kernels(9)?);
    Ok(())
}

#[test]
fn an_argument_learns_the_count_beside_what_it_reads() {
    let plan = plan(&|u, v| {
        cuda_graph! {
            repeat i in 0..3 { repeat j in 0..4 { strided<<<1, 32>>>(&u, &mut v); axpy(v[0].sin() / (4 * i + j + 9) as f64, &v, &mut u); } }
        }
    });
    assert_eq!(["axpy(", "assign i", "assign j"].map(|part| count(&plan, part)), [12, 0, 0], "{plan}");
}

#[test]
fn a_long_one_makes_many_iterations_at_a_time_and_cancels_their_swaps() {
    for passes in [1000_u32, 1009] {
        let plan = plan(&|u, v| {
            cuda_graph! { repeat _i in 0..passes { strided<<<1, 32>>>(&u, &mut v); affine(0.99, 1.0, &mut v); swap(&mut u, &mut v); } }
        });
        assert_eq!([count(&plan, "WHILE node"), count(&plan, "swap(")], [1, passes as usize % 2], "{plan}");
        assert!((16..64).contains(&count(&plan, "strided(")), "{plan}");
    }
}

#[test]
fn each_iteration_has_its_count_and_temporaries_of_its_own() {
    for passes in [5, 301_usize] {
        let plan = plan(&|u, v| {
            cuda_graph! {
                repeat i in 0..passes {
                    let t = alloc::<f64>(LEN);
                    strided<<<1, 32>>>(&u, &mut v);
                    repeat j in 0..2_usize {
                        let gain = 1.0 / (2 + i + j) as f64;
                        axpy(gain, &v[j..j + 1 + i % 7], &mut t[j..j + 1 + i % 7]);
                        strided<<<1, 32>>>(&t, &mut v);
                    }
                    axpy(0.5, &t, &mut u);
                }
            }
        });
        assert_eq!(count(&plan, "WHILE node"), usize::from(passes > 5), "{plan}");
    }
}

#[test]
fn copies_of_a_large_temporary_do_not_pile_up() -> Result<()> {
    let device = Device::cpu();
    let (mut u, mut v) = (device.zeros::<f64>(1 << 21)?, device.zeros::<f64>(1 << 21)?);
    let graph = cuda_graph! {
        repeat _i in 0..1000 {
            let t = alloc::<f64>(1 << 21);
            strided<<<1, 32>>>(&u, &mut t);
            strided<<<1, 32>>>(&t, &mut v);
            swap(&mut u, &mut v);
        }
    }?;
    assert_eq!(count(&graph.explain(Abilities::H100, Schedule::Optimized), "strided(u, t"), 1);
    Ok(())
}

#[test]
fn a_failure_comes_in_its_own_iteration() {
    each_of([Device::best().unwrap()], |it| {
        let (u, mut v) = (it.device.zeros::<f64>(LEN)?, it.device.zeros::<f64>(LEN)?);
        let mut marks = it.device.zeros::<u32>(3)?;
        let failed = it.run(&cuda_graph! { repeat i in 0..5_usize { strided<<<1, 32>>>(&u, &mut v); marks[i] = 7; } }?);
        assert!(matches!(failed, Err(Error::Failed { .. })), "{failed:?}");
        assert_eq!(marks.to_vec()?, [7; 3]);
        Ok(())
    });
}

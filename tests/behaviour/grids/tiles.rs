//! Loops that are tiled leave what they would as written, and the plan of one that is not says why.

use cuda_graph::kernels::{scale, sum};
use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Error, Grid, Pod, Result, Value};
use test_kernels::*;

use crate::setup::{Setup, assert_mentions, noise, simulated_gpus};

/// The GPU if there is one, and otherwise a simulated one that `seed` chooses.
pub(super) fn gpu(seed: u64) -> Device {
    let best = Device::best().unwrap();
    if best.is_gpu() && !best.is_simulated() { best } else { simulated_gpus(seed)[seed as usize % 3].clone() }
}

pub(super) fn words(it: f64) -> [u32; 3] {
    [1e3, 1e5, 1e7].map(|scale| (it.abs() * scale) as u32)
}

/// Runs the graph that `build` makes on two grids and a count, in tiles and then as written on the CPU device. Returns
/// how it ended, which must be the same, and the plan.
pub(super) fn compare<T: Pod + Value, const D: usize>(
    shape: [usize; D],
    value: impl Fn(f64) -> T,
    build: impl Fn(&mut [Grid<T, D>; 2], &mut Scalar<u32>) -> Result<Graph>,
) -> Result<(Result<u32, String>, String)> {
    let run = |it: Setup| -> Result<_> {
        let grid = |seed| {
            it.device
                .upload(&Vec::from_iter(noise(shape.iter().product(), seed).into_iter().map(&value)))?
                .into_grid(shape)
        };
        let (mut grids, mut count) = ([grid(1)?, grid(2)?], it.device.scalar(0)?);
        let mut executable = it.instantiate(&build(&mut grids, &mut count)?)?;
        let outcome = match executable.launch()?.wait() {
            Err(error @ Error::Failed { .. }) => Err(error.to_string().split(".rs:").take(2).collect()),
            other => Ok((
                other.and(count.get())?,
                bytemuck::pod_collect_to_vec::<T, u8>(&[grids[0].to_vec()?, grids[1].to_vec()?].concat()),
            )),
        };
        Ok((outcome, executable.explain()))
    };
    let (got, plan) = run(Setup { device: gpu(shape[0] as u64), schedule: Schedule::Optimized })?;
    let (wanted, _) = run(Setup { device: Device::cpu(), schedule: Schedule::AsWritten })?;
    assert_mentions(&plan, &["tiles of", "rim"]);
    assert!(got == wanted, "{:?} and {:?} from\n{plan}", got.map(|it| it.0), wanted.map(|it| it.0));
    Ok((got.map(|it| it.0), plan))
}

#[test]
fn cells_can_be_bytes_doubles_or_arrays() -> Result<()> {
    let alive = |it: f64| u8::from(it > 20.0);
    compare(
        [75, 131],
        alive,
        |[u, v], _| cuda_graph! { repeat _t in 0..14 { life(&u.wrapped(), &mut v); swap(&mut u, &mut v); } },
    )?
    .0
    .unwrap();
    compare(
        [70, 96],
        |it| it,
        |[u, v], _| cuda_graph! { repeat _t in 0..13 { diffuse(0.2, &u.padded(1.5), &mut v); copy(&v, &mut u); } },
    )?
    .0
    .unwrap();
    compare(
        [50, 100],
        words,
        |[u, v], _| cuda_graph! { for _ in 0..6 { slide(&u.clamped(), &mut v); slide(&v.wrapped(), &mut u); } },
    )?
    .0
    .unwrap();
    Ok(())
}

#[test]
fn a_loop_that_tests_a_reduction_stops_at_the_very_iteration() -> Result<()> {
    let mut counts = Vec::new();
    for (rows, tolerance) in [(60, 500.0_f32), (61, 40.0), (62, 9.0), (63, 4.0), (64, 2.5)] {
        let (count, _) = compare(
            [rows, 100],
            |it| it as f32,
            |[u, v], passes| {
                cuda_graph! {
                    let least = scalar(0.0_f32);
                    let greatest = scalar(0.0_f32);
                    do {
                        diffuse(0.1, &u.clamped(), &mut v);
                        accept(&v, &mut u, &mut least, &mut greatest);
                        passes += 1;
                    } while greatest - least > tolerance && passes < 500;
                }
            },
        )?;
        counts.push(count.unwrap());
    }
    assert!(counts[0] == 1 && counts.is_sorted() && (20..500).contains(&counts[4]), "{counts:?}");
    Ok(())
}

#[test]
fn a_break_ends_it_in_the_middle_of_an_iteration() -> Result<()> {
    let (count, _) = compare(
        [48, 128],
        |it| it.to_bits() as u32,
        |[u, v], passes| {
            let last = Param::new(21_u32);
            cuda_graph! {
                repeat t in 0..100_u32 {
                    blend2::<1>(t, &u.wrapped(), &mut v);
                    if t == last { break; }
                    swap(&mut u, &mut v);
                    passes += 1;
                }
            }
        },
    )?;
    assert_eq!(count, Ok(21));
    Ok(())
}

#[test]
fn the_bounds_of_its_views_can_come_at_run_time() -> Result<()> {
    let (start, end) = (Param::new(3_usize), Param::new(90_usize));
    let sweeps = |[u, v]: &mut [Grid<u32, 2>; 2], _: &mut _| {
        cuda_graph! { repeat t in 0..12_u32 { blend2::<2>(t, &u[2..40, start..end], &mut v[2..40, start..end]); swap(&mut u, &mut v); } }
    };
    compare([45, 128], |it| it.to_bits() as u32, sweeps)?.0.unwrap();
    // The rows above have no neighbours that far to the right.
    assert_mentions(&compare([45, 91], |it| it.to_bits() as u32, sweeps)?.0.unwrap_err(), &["blend2"]);
    Ok(())
}

#[test]
fn only_a_cell_that_really_panics_is_reported() -> Result<()> {
    // What is spoilt in a tile's rim would panic too.
    let run = |odd_from: u32| {
        compare(
            [66, 128],
            |it| it.to_bits() as u32 & !1 | 2,
            |[u, v], _| {
                cuda_graph! { repeat t in 0..15_u32 { keep_even((t >= odd_from) as u32, &u.wrapped(), &mut v); swap(&mut u, &mut v); } }
            },
        )
    };
    run(99)?.0.unwrap();
    assert_mentions(&run(4)?.0.unwrap_err(), &["keep_even", "panicked"]);
    Ok(())
}

#[test]
fn a_window_moves_through_a_large_solid_and_a_long_loop_keeps_its_node() -> Result<()> {
    let device = Device::cpu();
    let [mut u, mut v] = [device.grid::<u32, 3>([256; 3])?, device.grid([256; 3])?];
    let graph =
        cuda_graph! { repeat t in 0..100_000_u32 { blend3::<1>(t, &u.wrapped(), &mut v); swap(&mut u, &mut v); } }?;
    let plan = graph.explain(Abilities::H100, Schedule::Optimized);
    assert_mentions(&plan, &["moves through", "WHILE node"]);
    assert!(plan.matches("tiles of").count() < 300);
    Ok(())
}

#[test]
fn a_patch_of_a_large_grid_can_have_any_number_of_rows() -> Result<()> {
    let (word, processors) = (|it: f64| it.to_bits() as u32, gpu(0).abilities().processors as usize);
    let outcomes = [
        compare([105, 163 * processors], word, |[u, v], _| {
            cuda_graph! { repeat t in 0..5_u32 { blend2::<2>(t, &u.clamped(), &mut v); swap(&mut u, &mut v); } }
        })?,
        compare([15 * processors, 42, 56], word, |[u, v], _| {
            cuda_graph! { repeat t in 0..9_u32 { blend3::<1>(t, &u.clamped(), &mut v); swap(&mut u, &mut v); } }
        })?,
    ];
    for (outcome, plan) in outcomes {
        outcome.unwrap();
        let patch = Vec::from_iter(plan.split("a thread has [").nth(1).unwrap().split(']').next().unwrap().split(", "));
        // Which patch is best depends on the GPU.
        let rows: u32 = patch[patch.len() - 2].parse().unwrap();
        assert!(!rows.is_power_of_two() || !gpu(0).is_simulated(), "{patch:?}");
    }
    Ok(())
}

#[test]
fn thousands_of_steps_add_up() -> Result<()> {
    compare([4200], |it| it.to_bits() as u32, |[u, v], _| cuda_graph! { repeat t in 0..2001_u32 { blend1::<2>(t, &u.wrapped(), &mut v); swap(&mut u, &mut v); } })?.0.unwrap();
    Ok(())
}

#[test]
fn the_plan_says_why_a_loop_is_not_tiled() -> Result<()> {
    let device = Device::cpu();
    let [mut u, mut v] = [device.grid::<f32, 2>([512; 2])?, device.grid([512; 2])?];
    let [mut a, mut b, mut c] = [device.grid::<u32, 2>([512; 2])?, device.grid([512; 2])?, device.grid([512; 2])?];
    let ([mut solid, mut other], mut total) =
        ([device.grid::<u32, 3>([70; 3])?, device.grid([70; 3])?], device.scalar(0.0_f32)?);
    for (graph, reason) in [
        (
            cuda_graph! { while total < 1.0 { diffuse(0.1, &u.wrapped(), &mut v); swap(&mut u, &mut v); sum(&u, &mut total); } },
            "as a sum of floats",
        ),
        (
            cuda_graph! { repeat _t in 0..50 { diffuse(0.1, &u.wrapped(), &mut v); sum(&v, &mut total); scale(total, &v, &mut u); } },
            "reduction",
        ),
        (
            cuda_graph! { repeat t in 0..50_u32 { blend2::<1>(t, &a.wrapped(), &mut b); transposed(&b, &mut a); } },
            "other than at the cells near",
        ),
        (
            cuda_graph! { repeat t in 0..5000_u32 { blend2::<1>(t, &a.wrapped(), &mut b); if t % 3 == 0 { stir_in(&b, &mut c); } swap(&mut a, &mut b); } },
            "only in some iterations",
        ),
        (
            cuda_graph! { repeat _t in 0..50 { blend3::<2>(0, &solid.wrapped(), &mut other); swap(&mut solid, &mut other); } },
            "would take an estimated",
        ),
    ] {
        let plan = graph?.explain(Abilities::H100, Schedule::Optimized);
        assert_mentions(plan.lines().find(|line| line.contains("is not tiled")).expect(&plan), &[reason]);
    }
    Ok(())
}

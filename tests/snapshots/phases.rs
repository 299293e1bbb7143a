//! For each phase of planning, a small graph just before it and just after.

use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Result};
use example_kernels::heat::diffuse2;

/// Each phase's name with the text after it.
fn phases(graph: &Graph, abilities: Abilities, schedule: Schedule) -> Vec<(String, String)> {
    let trace = graph.explain_phases(abilities, schedule);
    let parts = trace.split("== after ").skip(1).map(|part| part.split_once('\n').unwrap());
    parts.map(|(phase, text)| (phase.to_owned(), text.to_owned())).collect()
}

fn compare(phase: &str, abilities: Abilities, schedule: Schedule, build: impl FnOnce(&Device) -> Result<Graph>) {
    let phases = phases(&build(&Device::cpu()).unwrap(), abilities, schedule);
    let change = phases.array_windows().find(|[before, after]| after.0 == phase && before.1 != after.1);
    let [before, after] = change.unwrap_or_else(|| panic!("`{phase}` changes nothing in {phases:#?}"));
    crate::compare(&format!("phase_{phase}"), &format!("== before\n{}== after\n{}", before.1, after.1));
}

fn with_watchdog() -> Abilities {
    let mut abilities = Abilities::H100;
    abilities.has_watchdog = true;
    abilities
}

macro_rules! phases {
    ($($phase:ident($abilities:expr, $schedule:ident) $build:expr;)*) => {
        const TESTED: &[&str] = &[$(stringify!($phase)),*];
        $(
            #[test]
            fn $phase() {
                compare(stringify!($phase), $abilities, Schedule::$schedule, $build);
            }
        )*
    };
}

const H100: Abilities = Abilities::H100;

fn pair(device: &Device, len: usize) -> Result<[Buffer<f32>; 2]> {
    Ok([device.zeros(len)?, device.zeros(len)?])
}

fn sweeps(device: &Device, len: usize) -> Result<Graph> {
    let [mut u, mut v] = pair(device, len)?;
    let passes = Param::new(100);
    cuda_graph! { repeat _i in 0..passes { stencil3(0.25, 0.5, 0.25, &u, &mut v); swap(&mut u, &mut v); } }
}

fn sum_and_scale(device: &Device) -> Result<Graph> {
    let (mut x, mut total) = (device.zeros::<f32>(1 << 14)?, device.scalar(0.0)?);
    cuda_graph! { while total < 1.0 { sum(&x, &mut total); affine(0.5, total, &mut x); } }
}

fn two_large_stencils(device: &Device) -> Result<Graph> {
    let [mut u, mut v] = pair(device, 1 << 23)?;
    cuda_graph! { stencil3(0.25, 0.5, 0.25, &u, &mut v); stencil3(0.25, 0.5, 0.25, &v, &mut u); }
}

fn counts_and_stencils(device: &Device) -> Result<Graph> {
    let ([mut u, mut v], mut all) = (pair(device, 1 << 26)?, device.zeros::<u32>(1 << 16)?);
    cuda_graph! {
        repeat _i in 0..2 {
            let bins = alloc::<u32>(1 << 16);
            histogram(&u, 0.0, 1.0, &mut bins);
            copy(&bins, &mut all);
            stencil3(0.25, 0.5, 0.25, &u, &mut v);
            stencil3(0.25, 0.5, 0.25, &v, &mut u);
        }
    }
}

phases! {
    unroll(H100, Optimized) |device| {
        let [mut u, mut v] = pair(device, 1 << 24)?;
        cuda_graph! { repeat i in 0..3 { if i == 1 { axpy(2.0, &u, &mut v); } stencil3(0.25, 0.5, 0.25, &v, &mut u); } }
    };
    swaps(H100, Optimized) |device| {
        let [mut u, mut v] = pair(device, 64)?;
        cuda_graph! { swap(&mut u, &mut v); axpy(2.0, &u, &mut v); swap(&mut u, &mut v); }
    };
    memory_nodes(H100, AsWritten) |device| {
        let (mut x, go) = (device.zeros::<f32>(64)?, device.scalar(true)?);
        cuda_graph! { if go { let t = alloc::<f32>(64); axpy(2.0, &t, &mut x); } }
    };
    zeros(H100, Optimized) |device| {
        let (x, mut y) = (device.zeros::<f32>(64)?, device.zeros::<f32>(128)?);
        cuda_graph! { let t = alloc::<f32>(128); copy(&x, &mut t[..64]); copy(&x, &mut t[64..]); axpy(2.0, &t, &mut y); }
    };
    lengths(H100, Optimized) |device| {
        let (mut x, mut y, n) = (device.zeros::<f32>(64)?, device.zeros::<f32>(128)?, device.scalar(0_usize)?);
        cuda_graph! { affine(2.0, 0.0, &mut x[..n]); affine(2.0, 0.0, &mut y[..n]); }
    };
    extents(H100, Optimized) |device| {
        let (mut x, at) = (device.zeros::<f32>(1 << 20)?, device.scalar(0_usize)?);
        cuda_graph! { affine(2.0, 0.0, &mut x[at..(at + 64).min(1 << 20)]); }
    };
    tile(H100, Optimized) |device| {
        let [mut u, mut v] = [device.grid::<f32, 2>([512; 2])?, device.grid([512; 2])?];
        cuda_graph! { repeat _i in 0..25 { diffuse2(0.1, &u.clamped(), &mut v); swap(&mut u, &mut v); } }
    };
    fuse(H100, Optimized) |device| {
        let [mut x, mut y] = pair(device, 64)?;
        cuda_graph! { affine(2.0, 0.0, &mut x); stencil3(0.25, 0.5, 0.25, &x, &mut y); affine(2.0, 0.0, &mut y); }
    };
    watchdog(with_watchdog(), Optimized) sum_and_scale;
    region(H100, Optimized) |device| {
        let (mut x, mut total) = (device.zeros::<f32>(1 << 24)?, device.scalar(0.0)?);
        cuda_graph! { while total < 1.0 { sum(&x, &mut total); affine(0.5, total, &mut x); } }
    };
    postpone(H100, Optimized) |device| {
        let ([mut x, mut p], r, mut rr) = (pair(device, 4096)?, device.zeros::<f32>(4096)?, device.scalar(0.0)?);
        cuda_graph! { repeat _i in 0..9 { axpy(2.0, &p, &mut x); dot(&r, &r, &mut rr); xpby(&r, rr, &mut p); } }
    };
    roll(H100, Optimized) |device| {
        let [mut u, mut v] = pair(device, 64)?;
        cuda_graph! { for _ in 0..8 { stencil3(0.25, 0.5, 0.25, &u, &mut v); stencil3(0.25, 0.5, 0.25, &v, &mut u); } }
    };
    scalars(H100, Optimized) sum_and_scale;
    shadow(H100, Optimized) |device| {
        let [mut u, mut v] = pair(device, 1 << 16)?;
        cuda_graph! { repeat _i in 0..100 { stencil3(0.25, 0.5, 0.25, &u, &mut v); scale(0.5, &v, &mut u); } }
    };
    share(H100, Optimized) |device| sweeps(device, 64);
    rename(H100, Optimized) |device| sweeps(device, 1 << 16);
    hold_within(H100, Optimized) |device| {
        let [x, mut y] = pair(device, 64)?;
        cuda_graph! { let t = alloc::<f32>(64); add(&x, &y, &mut t); axpy(0.5, &t, &mut y); }
    };
    barriers(H100, Optimized) sum_and_scale;
    shape(H100, Optimized) sum_and_scale;
    hold_across(H100, Optimized) sum_and_scale;
    distribute(H100, Optimized) |device| sweeps(device, 1 << 13);
    predicate(H100, Optimized) |device| sweeps(device, 1 << 16);
    reductions(H100, Optimized) sum_and_scale;
    layout(H100, Optimized) |device| sweeps(device, 64);
    tally(H100, Optimized) |device| {
        let (x, mut bins) = (device.zeros::<f32>(1 << 20)?, device.zeros::<u32>(8)?);
        cuda_graph! { histogram(&x, 0.0, 1.0, &mut bins); }
    };
    overlap(H100, Optimized) |device| {
        let [parts, mut total] = [device.zeros::<f32>(32 << 10)?, device.zeros(1 << 10)?];
        cuda_graph! { bench_kernels::add_parts(32, 1024, &parts, &mut total); }
    };
    assemble(H100, Optimized) two_large_stencils;
    fills(H100, Optimized) counts_and_stencils;
    arena(H100, Optimized) |device| {
        let mut x = device.zeros::<f32>(1 << 20)?;
        cuda_graph! { let t = alloc::<f32>(1 << 20); stencil3(0.25, 0.5, 0.25, &t, &mut x); }
    };
    edges(H100, Optimized) |device| {
        let [mut u, mut v] = pair(device, 1 << 16)?;
        cuda_graph! { stencil3(0.25, 0.5, 0.25, &u, &mut v); stencil3(0.25, 0.5, 0.25, &v, &mut u); }
    };
    prefetch(H100, Optimized) |device| {
        let (w, mut x, mut y) = (device.zeros::<f32>(64 << 13)?, device.zeros::<f32>(1 << 16)?, device.zeros::<f32>(1 << 13)?);
        cuda_graph! { affine(2.0, 0.0, &mut x); matvec(&w.rows(64), &x[..64], &mut y); }
    };
    turns(H100, Optimized) two_large_stencils;
    coherence(H100, Optimized) |device| {
        let [x, mut y] = pair(device, 64)?;
        cuda_graph! { axpy(2.0, &x, &mut y); }
    };
}

#[test]
fn every_phase_has_its_test() {
    let graph = sweeps(&Device::cpu(), 64).unwrap();
    let all = Schedule::ALL.into_iter().flat_map(|schedule| phases(&graph, with_watchdog(), schedule).split_off(1));
    let untested: Vec<_> = all.map(|it| it.0).filter(|phase| !TESTED.contains(&&**phase)).collect();
    assert!(untested.is_empty(), "{untested:?}");
}

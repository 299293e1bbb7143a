//! What the optimizer makes of typical graphs, for an H100.

mod clusters;
mod meetings;
mod overlaps;
mod repeats;
mod unrolled;

use cuda_graph::Result;
use cuda_graph::kernels::*;
use cuda_graph::prelude::*;

use crate::setup::{assert_mentions, brief, each, noise};

fn explain(build: impl FnOnce(&Device) -> Result<Graph>) -> String {
    let device = Device::cpu();
    brief(&build(&device).unwrap().instantiate(&device).unwrap().explain())
}

fn without_clusters() -> cuda_graph::Abilities {
    let mut abilities = cuda_graph::Abilities::H100;
    abilities.driver = (12, 6);
    abilities
}

fn count(text: &str, part: &str) -> usize {
    text.matches(part).count()
}

#[test]
fn a_chain_is_one_pass_that_never_stores_its_temporary() {
    let plan = explain(|device| {
        let (x, mut y) = (device.zeros::<f32>(1 << 20)?, device.zeros::<f32>(1 << 20)?);
        cuda_graph! {
            let t = alloc::<f32>(1 << 20);
            for _k in 0..20 { add(&x, &y, &mut t); axpy(0.5, &t, &mut y); }
        }
    });
    assert_eq!(
        [count(&plan, "kernel of"), count(&plan, "pass over"), count(&plan, "t@registers")],
        [1, 1, 41],
        "{plan}"
    );
}

#[test]
fn the_repeats_of_a_statement_share_an_argument_only_if_all_have_its_value() {
    each(|it| {
        let run = |shifts: &[f32]| -> Result<_> {
            let mut x = it.device.upload(&[1.0_f32; 100])?;
            let graph = cuda_graph! { for &shift in shifts { affine(2.0, shift, &mut x); } }?;
            it.run(&graph)?;
            assert_eq!(x.to_vec()?, [shifts.iter().fold(1.0, |x, shift| 2.0 * x + shift); 100]);
            Ok(graph.ptx(cuda_graph::Abilities::H100, Schedule::Optimized)?.concat())
        };
        let (equal, distinct) = (run(&[2.0; 4])?, run(&[1.0, 2.0, 3.0, 4.0])?);
        assert_eq!(count(&distinct, "ld.param"), count(&equal, "ld.param") + 3);
        assert_eq!(run(&[1.0, 1.0, 3.0, 1.0])?, distinct, "values that are equal by chance change no text");
        assert_eq!(run(&[5.0; 4])?, equal);
        Ok(())
    });
}

#[test]
fn conjugate_gradients_is_one_kernel_with_three_barriers_an_iteration() {
    let plan = explain(|device| {
        let n = 1 << 16;
        let (starts, cols, values) = (device.zeros(n + 1)?, device.zeros(5 * n)?, device.zeros::<f64>(5 * n)?);
        let [mut x, mut r, mut p] = [device.zeros(n)?, device.zeros(n)?, device.zeros(n)?];
        cuda_graph! {
            let q = alloc::<f64>(n);
            let rr = scalar(1.0_f64);
            while rr > 0.0 {
                let pq = scalar(0.0_f64);
                let old = scalar(rr);
                spmv(&starts, &cols, &values, &p, &mut q);
                dot(&p, &q, &mut pq);
                axpy(rr / pq, &p, &mut x);
                axpy(-rr / pq, &q, &mut r);
                dot(&r, &r, &mut rr);
                xpby(&r, rr / old, &mut p);
            }
        }
    });
    assert_eq!([count(&plan, "kernel of"), count(&plan, "barrier"), count(&plan, "publishing")], [1, 3, 1], "{plan}");
    assert_mentions(&plan, &["cooperative", "axpy(p@registers, x@registers), axpy(q@registers, r@registers)"]);
}

#[test]
fn a_small_stencil_loop_lives_in_shared_memory_and_swaps_names() {
    let plan = explain(|device| {
        let [mut u, mut v] = [device.zeros::<f32>(1024)?, device.zeros(1024)?];
        cuda_graph! { repeat _i in 0..100 { stencil3(0.3, 0.4, 0.3, &u, &mut v); swap(&mut u, &mut v); } }
    });
    assert_mentions(&plan, &["kernel of 1 x", "stencil3(u@shared, v@shared)", "exchange the names"]);
}

#[test]
fn a_chain_of_stencils_overlaps_its_kernels_and_needs_no_swap() {
    let plan = explain(|device| {
        let [mut u, mut v] = [device.zeros::<f32>(1 << 16)?, device.zeros(1 << 16)?];
        cuda_graph! { for _k in 0..10 { stencil3(0.3, 0.4, 0.3, &u, &mut v); swap(&mut u, &mut v); } }
    });
    assert_eq!([count(&plan, "kernel of"), count(&plan, "overlapping"), count(&plan, "swap")], [10, 9, 0], "{plan}");
}

#[test]
fn a_sweep_and_its_copy_back_are_one_pass_through_a_shadow() {
    let plan = explain(|device| {
        let [mut u, mut v] = [device.zeros::<f32>(1 << 17)?, device.zeros(1 << 17)?];
        cuda_graph! { repeat _i in 0..100 { stencil3(0.3, 0.4, 0.3, &u, &mut v); scale(0.5, &v, &mut u); } }
    });
    assert_mentions(
        &plan,
        &["stencil3(u, v@registers), move(u, shadow), scale(v@registers, shadow)", "exchange the names"],
    );
}

#[test]
fn a_large_sweep_that_is_copied_back_stores_each_value_once() -> Result<()> {
    use test_kernels::accept;

    let (device, len) = (Device::best()?, (1 << 19) + 3);
    let run = |device: &Device, schedule, sweeps: u32| -> Result<_> {
        let (mut u, mut v) = (device.upload(&noise(len, 1))?, device.upload(&noise(len, 2))?);
        let (mut least, mut greatest, mut left) = (device.scalar(0.0)?, device.scalar(0.0)?, device.scalar(sweeps)?);
        let graph = cuda_graph! {
            while left > 0 { stencil3(0.3, 0.4, 0.3, &u, &mut v); accept(&v, &mut u, &mut least, &mut greatest); left -= 1; }
        }?;
        let mut executable = graph.instantiate_with(device, schedule)?;
        executable.launch()?.wait()?;
        Ok(((u.to_vec()?, v.to_vec()?, greatest.get()?), graph.explain(cuda_graph::Abilities::H100, schedule)))
    };
    for sweeps in [0, 2, 3] {
        let (got, plan) = run(&device, Schedule::Optimized, sweeps)?;
        assert!(got == run(&Device::cpu(), Schedule::AsWritten, sweeps)?.0, "{sweeps} sweeps of\n{plan}");
        assert_mentions(
            &plan,
            &["stencil3(u, v@registers), move(u, shadow), accept(v@registers, shadow", "move(u, v)"],
        );
    }
    Ok(())
}

#[test]
fn repeated_steps_are_rolled_into_a_loop() {
    let plan = explain(|device| {
        let [mut u, mut v] = [device.zeros::<f32>(1024)?, device.zeros(1024)?];
        cuda_graph! { for _k in 0..50 { stencil3(0.3, 0.4, 0.3, &u, &mut v); stencil3(0.3, 0.4, 0.3, &v, &mut u); } }
    });
    assert_eq!([count(&plan, "kernel of"), count(&plan, "stencil3")], [1, 2], "{plan}");
}

#[test]
fn only_atomics_that_are_never_read_are_counted_by_each_block() -> Result<()> {
    let device = Device::cpu();
    let (x, mut bins, mut found) = (device.zeros::<f64>(1 << 20)?, device.zeros::<u32>(8)?, device.zeros::<u32>(8)?);
    let is_tallied = |graph: Graph| {
        Ok::<_, cuda_graph::Error>(graph.ptx(device.abilities(), Schedule::Optimized)?.concat().contains("atom.shared"))
    };
    assert!(is_tallied(cuda_graph! { histogram(&x, 0.0, 1.0, &mut bins); }?)?);
    assert!(!is_tallied(cuda_graph! { test_kernels::find_positive(&x, &mut bins, &mut found); }?)?);
    Ok(())
}

#[test]
fn one_block_with_more_work_than_threads_is_still_a_valid_block() {
    each(|it| {
        let (mut x, mut y) = (it.device.upload(&[1.0; 4097])?, it.device.upload(&[3.0; 4096])?);
        let graph = cuda_graph! {
            for _k in 0..4 { swap(&mut x[..4096], &mut y); stencil3(1.0, 0.0, 1.0, &x[..2048], &mut x[2048..4096]); }
        }?;
        let plan = graph.explain(without_clusters(), Schedule::Optimized);
        assert_mentions(&plan, &["kernel of 1 x 1024 threads"]);
        it.run(&graph)?;
        assert_eq!(x.to_vec()?[2047..2049], [1.0, 2.0]);
        Ok(())
    });
}

/// The driver's time to compile a kernel grows faster than its length.
#[test]
fn thousands_of_tiny_views_make_no_huge_kernel() -> Result<()> {
    let device = Device::cpu();
    let mut x = device.zeros::<u32>(2000)?;
    let graph = cuda_graph! { for k in 0..2000_usize { affine(1, 1, &mut x[k..k + 1]); } }?;
    let longest =
        graph.ptx(device.abilities(), Schedule::Optimized)?.iter().map(|text| text.matches(';').count()).max();
    assert!(matches!(longest, Some(1..45_000)), "{longest:?}");
    Ok(())
}

#[test]
fn small_passes_beside_a_large_one_get_blocks_of_their_own_and_keep_their_sums() {
    each(|it| {
        let values = [700, 1500, 60_000].map(|len| crate::setup::noise(len, 5));
        let [mut a, mut b, mut large] = [0, 1, 2].map(|at| it.device.upload(&values[at]).unwrap());
        let (mut first, mut second) = (it.device.scalar(0.0)?, it.device.scalar(0.0)?);
        let graph = cuda_graph! {
            repeat _ in 0..3 {
                affine(2.0, 0.0, &mut a);
                affine(2.0, 0.0, &mut b);
                sum(&a, &mut first);
                sum(&b, &mut second);
                affine(0.5, first + second, &mut large);
            }
        }?;
        let plan = graph.explain(without_clusters(), Schedule::Optimized);
        let first_block = |len: usize| {
            let owners = plan.split_once(&format!("pass over {len}: affine")).unwrap().1.lines().nth(1).unwrap();
            owners.split_once("from block ").map_or(0, |it| it.1.split(',').next().unwrap().parse::<u32>().unwrap())
        };
        // The first pass has 11 blocks of 64 elements, and the second, which has 24, gets the next aligned run of 32.
        assert_eq!([700, 1500].map(first_block), [0, 32], "{plan}");
        let profile = it.instantiate(&graph)?.profile()?.to_string();
        assert_eq!(profile.contains("barrier after affine, sum"), it.schedule == Schedule::Optimized, "{profile}");
        let sums = [0, 1].map(|at| 8.0 * crate::setup::ordered_sum(values[at].iter().copied()));
        assert_eq!([first.get()?, second.get()?], sums);
        Ok(())
    });
}

/// Moving `x` to shared memory would copy all of it back, over what the other node writes meanwhile.
#[test]
fn a_kernel_keeps_to_its_own_part_of_a_buffer() {
    each(|it| {
        let (mut x, mut y) = (it.device.upload(&[1.0; 128])?, it.device.zeros::<f64>(64)?);
        let sevens = it.device.upload(&[7.0; 64])?;
        let graph = cuda_graph! {
            repeat _ in 0..50 { stencil3(0.0, 1.0, 0.0, &x[..64], &mut y); stencil3(0.0, 1.0, 0.0, &y, &mut x[..64]); }
            test_kernels::strided<<<1, 64>>>(&sevens, &mut x[64..]);
        }?;
        let plan = graph.explain(it.device.abilities(), it.schedule);
        assert_eq!(
            ["x@shared", "y@shared"].map(|it| plan.contains(it)),
            [false, it.schedule == Schedule::Optimized],
            "{plan}"
        );
        it.run(&graph)?;
        assert_eq!(x.to_vec()?, [[1.0; 64], [-7.0; 64]].concat());
        Ok(())
    });
}

#[test]
fn many_long_rows_get_small_blocks_and_wide_loads() -> Result<()> {
    let device = Device::cpu();
    let (w, x, mut y) = (device.zeros::<cuda_graph::bf16>(2048 * 8192)?, device.zeros(2048)?, device.zeros(8192)?);
    let graph = cuda_graph! { project(&w.rows(2048), &x, &mut y); }?;
    assert_mentions(
        &graph.explain(device.abilities(), Schedule::Optimized),
        &["kernel of 1024 x 256 threads", "no limit on registers"],
    );
    let ptx = graph.ptx(device.abilities(), Schedule::Optimized)?.concat();
    assert_eq!([count(&ptx, "ld.global.nc.v2.b32"), count(&ptx, "ld.global.nc.b16")], [16, 0]);
    Ok(())
}

#[test]
fn a_download_at_a_moving_offset_leaves_no_gaps_in_a_warps_stores() -> Result<()> {
    let (device, n) = (Device::cpu(), 1 << 20);
    let (u, mut movie, k) = (device.zeros::<f32>(n)?, device.host_zeros::<f32>(2 * n)?, Param::new(1_usize));
    let aligned = cuda_graph! { copy(&u, &mut movie[k * n..(k + 1) * n]); }?;
    let ragged = cuda_graph! { copy(&u, &mut movie[k..k + n]); }?;
    assert_mentions(&aligned.ptx(device.abilities(), Schedule::Optimized)?.concat(), &["st.global.v4"]);
    assert_mentions(&ragged.explain(device.abilities(), Schedule::Optimized), &["width 1,"]);
    Ok(())
}

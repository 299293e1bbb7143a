//! What the blocks of one kernel can do between two barriers.

use cuda_graph::Result;
use cuda_graph::kernels::{affine, axpy, dot, matvec, stencil3, sum};
use cuda_graph::prelude::*;

use super::overlaps::plan;
use super::without_clusters;
use crate::setup::{Setup, assert_mentions, each, noise};

/// The results of `run` on each device under each schedule have the bits of those on the CPU device as written.
fn assert_agrees(run: impl Fn(&Setup) -> Result<Vec<f64>>) {
    let wanted = run(&Setup { device: Device::cpu(), schedule: Schedule::AsWritten }).unwrap();
    assert!(wanted.iter().all(|it| it.is_finite()));
    each(|it| run(it).map(|found| assert!(found == wanted)));
}

#[test]
fn the_next_row_is_written_while_the_finished_ones_are_read() {
    const N: usize = 2000;
    let build = |it: &Setup, is_moved: bool| -> Result<_> {
        let (mut rows, x) = (it.device.upload(&noise(9 * N, 1))?, it.device.upload(&noise(N, 2))?);
        let mut totals = it.device.zeros::<f64>(8)?;
        let graph = cuda_graph! {
            repeat j in 0..8_usize {
                let end = scalar((j + 1) * N);
                let total = scalar(0.0_f64);
                axpy(2.0, &x, &mut rows[end..end + N]);
                if is_moved { end += 1; }
                sum(&rows[..end], &mut total);
                totals[j] = total;
            }
        }?;
        Ok((graph, totals))
    };
    let cpu = Setup { device: Device::cpu(), schedule: Schedule::Optimized };
    for is_moved in [false, true] {
        let plan = plan(&build(&cpu, is_moved).unwrap().0);
        let between = plan.split_once(": axpy(").unwrap().1.split_once(": sum(").unwrap().0;
        assert_eq!(between.contains("barrier"), is_moved, "{plan}");
        assert_agrees(|it| build(it, is_moved).and_then(|(graph, totals)| it.run(&graph).and(totals.to_vec())));
    }
}

#[test]
fn a_sum_of_the_results_of_teams_shares_their_pass() {
    for rows in [1, 5, 30, 33] {
        assert_agrees(|it| {
            let (a, x) = (it.device.upload(&noise(rows * 300, 1))?, it.device.upload(&noise(300, 2))?);
            let (mut y, mut square) = (it.device.zeros::<f64>(rows)?, it.device.scalar(0.0)?);
            let graph = cuda_graph! { matvec(&a.rows(300), &x, &mut y); dot(&y, &y, &mut square); }?;
            assert_mentions(&plan(&graph), &["matvec(a, x, y), dot(y, y, square@"]);
            it.run(&graph)?;
            Ok([y.to_vec()?, vec![square.get()?]].concat())
        });
    }
}

#[test]
fn a_small_pass_beside_a_large_one_gets_blocks_of_its_own() {
    let build = |it: &Setup, len: usize| -> Result<_> {
        let (mut u, mut v) = (it.device.upload(&noise(len, 1))?, it.device.zeros::<f64>(len)?);
        let (mut few, mut totals) =
            (it.device.upload(&noise(30, 2))?, [it.device.scalar(0.0)?, it.device.scalar(0.0)?]);
        let [large, small] = &mut totals;
        let graph = cuda_graph! {
            repeat _t in 0..Param::new(3) {
                stencil3(0.25, 0.5, 0.25, &u, &mut v);
                sum(&v, &mut large);
                affine(0.5, large * 1e-6, &mut few);
                axpy(large * 1e-6, &v, &mut u);
                sum(&few, &mut small);
            }
        }?;
        Ok((graph, u, totals))
    };
    let cpu = Setup { device: Device::cpu(), schedule: Schedule::Optimized };
    let plan = build(&cpu, 1 << 16).unwrap().0.explain(without_clusters(), Schedule::Optimized);
    assert_mentions(&plan, &["kernel of 132 x", "from block 128"]);
    let run = |it: &Setup, len| {
        let (graph, u, [large, small]) = build(it, len)?;
        it.run(&graph)?;
        Ok([u.to_vec()?, vec![large.get()?, small.get()?]].concat())
    };
    assert_agrees(|it| run(it, 1 << 16));

    // Totals are combined in another way for each number of blocks.
    for (processors, blocks) in [(11, 10), (28, 24), (46, 40), (82, 80)] {
        let mut abilities = without_clusters();
        abilities.processors = processors;
        let best = Device::best().unwrap();
        let is_large = best.is_gpu() && best.abilities().processors >= processors;
        let device = if is_large { best.limited_to(abilities) } else { Device::simulated(abilities) };
        let gpu = Setup { device, schedule: Schedule::Optimized };
        let len = 1024 << processors.ilog2();
        let plan = gpu.instantiate(&build(&gpu, len).unwrap().0).unwrap().explain();
        assert_mentions(&plan, &[&format!("cooperative kernel of {blocks} x")]);
        assert!(run(&gpu, len).unwrap() == run(&cpu, len).unwrap(), "{plan}");
    }
}

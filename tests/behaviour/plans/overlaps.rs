//! Loads that are made before their turn, and kernels that are not started before theirs.

use cuda_graph::kernels::transformer::attend;
use cuda_graph::kernels::{affine, attention, gather, project, sort_by_key, spmv};
use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Result};
use test_kernels::{copy_picked, hash_column, hash_picked, hash_row};

use crate::setup::{assert_mentions, each, message};

fn scrambled(len: usize) -> Vec<u32> {
    (0..len as u32).map(|at| at.wrapping_mul(0x9e37_79b9)).collect()
}

fn hash(seed: u32, values: impl Iterator<Item = u32>) -> u32 {
    values.fold(seed, |hash, value| value ^ hash.rotate_left(5))
}

pub(super) fn plan(graph: &Graph) -> String {
    graph.explain(Abilities::H100, Schedule::Optimized)
}

#[test]
fn a_loop_in_batches_makes_each_iteration_once() {
    const WIDTH: usize = 40;
    each(|it| {
        let (values, rows) = (scrambled(26 * WIDTH), Param::new(0_usize));
        let (x, mut hashes) = (it.device.upload(&values)?, it.device.zeros::<u32>(WIDTH)?);
        let graph = cuda_graph! { hash_column(rows, WIDTH, &x, &mut hashes); }?;
        assert_mentions(&plan(&graph), &["loops in batches"]);
        let mut executable = it.instantiate(&graph)?;
        for count in [0, 1, 7, 8, 9, 15, 16, 17, 26] {
            executable.set(&rows, count)?;
            executable.launch()?.wait()?;
            let column = |first: usize| hash(0, values[first..].iter().copied().step_by(WIDTH).take(count));
            assert_eq!(hashes.to_vec()?, Vec::from_iter((0..WIDTH).map(column)), "{count} rows");
        }
        Ok(())
    });
}

#[test]
fn a_loop_in_batches_panics_where_it_would_have() {
    each(|it| {
        for len in [0, 3, 8, 11, 15] {
            let (x, mut result) = (it.device.zeros::<u32>(len)?, it.device.zeros::<u32>(1)?);
            assert_mentions(&message(it.run(&cuda_graph! { hash_column(16, 1, &x, &mut result); }?)), &["panicked at"]);
        }
        // A load that came before the check of its position would be far outside any allocation.
        for bad in [0, 5, 8, 15, 17] {
            let positions =
                it.device.upload(&Vec::from_iter((0..18).map(|at| if at == bad { u32::MAX } else { at })))?;
            let (x, mut result) = (it.device.zeros::<u32>(18)?, it.device.zeros::<u32>(1)?);
            assert_mentions(
                &message(it.run(&cuda_graph! { hash_picked(&positions, &x, &mut result); }?)),
                &["panicked at"],
            );
        }
        Ok(())
    });
}

#[test]
fn a_slice_that_all_threads_loop_over_is_copied_to_shared_memory() {
    each(|it| {
        let (values, picks, seeds) =
            (scrambled(97), Vec::from_iter(scrambled(44).iter().map(|it| it % 97)), scrambled(700));
        let (x, positions, mut hashes) =
            (it.device.upload(&values)?, it.device.upload(&picks)?, it.device.upload(&seeds)?);
        let graph = cuda_graph! { hash_picked(&positions, &x, &mut hashes); }?;
        assert_mentions(&plan(&graph), &["fetch positions@shared\n", "loops in batches"]);
        it.run(&graph)?;
        let wanted = seeds.iter().map(|&seed| hash(seed, picks.iter().map(|&at| values[at as usize])));
        assert_eq!(hashes.to_vec()?, Vec::from_iter(wanted));
        Ok(())
    });
}

#[test]
fn each_element_gets_what_was_loaded_ahead_for_it() {
    each(|it| {
        let (abilities, times) = (it.device.abilities(), Param::new(2));
        let len = (2048 << abilities.processors.ilog2()) + 99;
        let (values, positions) = (scrambled(len), it.device.upload(&Vec::from_iter((0..len as u32).rev()))?);
        let (x, mut y) = (it.device.upload(&values)?, it.device.zeros::<u32>(len)?);
        let mut copies =
            |known: usize| cuda_graph! { repeat _i in 0..times { copy_picked(&positions, &x[..known], &mut y); } };
        let (whole, short) = (copies(len)?, copies(len - 1)?);
        assert_mentions(&whole.explain(abilities, Schedule::Optimized), &["loads a round ahead"]);
        it.run(&whole)?;
        assert!(y.to_vec()? == values);
        assert_mentions(&message(it.run(&short)), &["panicked at"]);
        Ok(())
    });
}

/// The starts and the columns of a square matrix with rows of 0 to 13 entries.
fn ragged(rows: usize) -> (Vec<u32>, Vec<u32>) {
    let starts =
        Vec::from_iter((0..=rows as u32).map(|row| row / 14 * (0..14).sum::<u32>() + (0..row % 14).sum::<u32>()));
    let columns = scrambled(starts[rows] as usize).iter().map(|it| it % rows as u32).collect();
    (starts, columns)
}

#[test]
fn a_loop_keeps_only_the_loads_that_stay_the_same() {
    each(|it| {
        let mut abilities = it.device.abilities();
        abilities.compute = abilities.compute.min((8, 9));
        let (device, n, times) =
            (it.device.limited_to(abilities), 200 << abilities.processors.ilog2().max(3), Param::new(2));
        let (starts, columns) = ragged(n);
        let product = |x: Vec<f64>, value: f64| {
            let row = |ends: &[u32]| {
                columns[ends[0] as usize..ends[1] as usize].iter().map(|&at| value * x[at as usize]).sum()
            };
            Vec::from_iter(starts.windows(2).map(row))
        };
        let (rows, cols, mut y) = (device.upload(&starts)?, device.upload(&columns)?, device.zeros(n)?);
        let (mut values, mut x) = (device.upload(&vec![1.0; columns.len()])?, device.upload(&vec![1.0; n])?);
        let inner =
            cuda_graph! { repeat _i in 0..times { spmv(&rows, &cols, &values, &x, &mut y); copy(&y, &mut x); } }?;
        let outer = cuda_graph! { repeat _j in 0..times { graph(&inner); affine(2.0, 0.0, &mut values); } }?;
        assert_mentions(&inner.explain(abilities, Schedule::Optimized), &["keeps its first loads"]);
        let mut executable = inner.instantiate_with(&device, it.schedule)?;
        executable.launch()?.wait()?;
        outer.instantiate_with(&device, it.schedule)?.launch()?.wait()?;
        executable.launch()?.wait()?;
        assert!(x.to_vec()? == [1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 4.0, 4.0].into_iter().fold(vec![1.0; n], product));
        Ok(())
    });
}

#[test]
fn a_pass_that_would_leave_blocks_idle_gives_each_the_same_share() {
    each(|it| {
        let (abilities, times) = (it.device.abilities(), Param::new(3));
        let len = (2100 << abilities.processors.ilog2()) + 5;
        let (values, positions) = (scrambled(len), it.device.upload(&Vec::from_iter((0..len as u32).rev()))?);
        let (mut x, mut y) = (it.device.upload(&values)?, it.device.zeros::<u32>(len)?);
        let graph = cuda_graph! { repeat _i in 0..times { gather(&positions, &x, &mut y); hash_picked(&positions[..0], &x[..0], &mut y); copy(&y, &mut x); } }?;
        assert_mentions(&graph.explain(abilities, Schedule::Optimized), &["packed, 2112 a block"]);
        it.run(&graph)?;
        assert!(x.to_vec()?.into_iter().eq(values.into_iter().rev()));
        Ok(())
    });
}

#[test]
fn rows_that_come_from_memory_a_few_values_at_a_time_are_copied_first() {
    const WIDTH: usize = 32 * 90;
    each(|it| {
        let (values, mut hashes) = (scrambled(5 * WIDTH), it.device.zeros::<u32>(5)?);
        let x = it.device.upload(&values)?;
        let graph = cuda_graph! { hash_row(&x.rows(WIDTH), &mut hashes); }?;
        let mut abilities = it.device.abilities();
        abilities.cache = 1 << 10;
        let small = it.device.limited_to(abilities);
        assert_eq!(
            graph.explain(abilities, Schedule::Optimized).contains("fetch x@shared"),
            abilities.compute >= (9, 0)
        );
        graph.instantiate_with(&small, it.schedule)?.launch()?.wait()?;
        let own = |row: &[u32], rank| hash(0, row[rank..].iter().copied().step_by(32)) % 1000;
        assert_eq!(
            hashes.to_vec()?,
            Vec::from_iter(values.chunks(WIDTH).map(|row| (0..32).map(|rank| own(row, rank)).sum::<u32>()))
        );
        Ok(())
    });
}

#[test]
fn a_long_kernel_that_could_crowd_a_few_processors_overlaps_no_other() -> Result<()> {
    let device = Device::cpu();
    let overlaps = |len, rows: usize| -> Result<_> {
        let (mut x, mut hashes) = (device.zeros::<u32>(len)?, device.zeros::<u32>(len)?);
        let graph = cuda_graph! { gather(&hashes, &hashes, &mut x); hash_column(rows, 0, &x, &mut hashes); }?;
        Ok(plan(&graph).contains("overlapping"))
    };
    assert_eq!([overlaps(100_000, 2)?, overlaps(100_000, 2000)?], [true, false]);
    Ok(())
}

#[test]
fn products_of_one_large_matrix_share_a_pass_and_load_its_rows_again() {
    const ROWS: usize = 400;
    const WIDTH: usize = 2048;
    each(|it| {
        let small = |len: usize| Vec::from_iter(scrambled(len).into_iter().map(|word| (word >> 29) as f32));
        let (weights, values) = (small(2 * ROWS * WIDTH), small(2 * WIDTH));
        let (w, x) = (it.device.upload(&weights)?, it.device.upload(&values)?);
        let mut y = it.device.zeros::<f32>(4 * ROWS)?;
        let graph = cuda_graph! {
            for at in 0..4 {
                project(
                    &w[at % 2 * ROWS * WIDTH..(at % 2 + 1) * ROWS * WIDTH].rows(WIDTH),
                    &x[at / 2 * WIDTH..(at / 2 + 1) * WIDTH],
                    &mut y[at * ROWS..(at + 1) * ROWS],
                );
            }
        }?;
        let first = "project(w[0..819200], x[0..2048], y[0..400]), project(w[0..819200], x[2048..4096], y[800..1200])";
        assert_mentions(&plan(&graph), &[first, "loads again"]);
        assert_mentions(&graph.ptx(Abilities::H100, Schedule::Optimized)?.concat(), &["bar.warp.sync"]);
        it.run(&graph)?;
        let dot = |row: &[f32], x: &[f32]| row.iter().zip(x).map(|(a, b)| a * b).sum::<f32>();
        let products = values.chunks(WIDTH).flat_map(|x| weights.chunks(WIDTH).map(move |row| dot(row, x)));
        assert_eq!(y.to_vec()?, Vec::from_iter(products));
        Ok(())
    });
}

#[test]
fn teams_that_fill_the_processors_leave_no_room_for_a_wide_successor() -> Result<()> {
    let device = Device::cpu();
    let wait_for_the_end = |len| -> Result<_> {
        let (mut keys, mut values) = (device.zeros::<u32>(len)?, device.zeros::<u32>(len)?);
        Ok(plan(&cuda_graph! { sort_by_key(&mut keys, &mut values); }?).matches("threads, after").count())
    };
    assert_eq!([wait_for_the_end(1 << 18)?, wait_for_the_end(1 << 20)?], [0, 3]);
    Ok(())
}

#[test]
fn a_kernel_that_keeps_memory_busy_holds_its_successor_back() -> Result<()> {
    const WIDTH: usize = 1024;
    let device = Device::cpu();
    let holds_back = |layers: usize| -> Result<_> {
        let w = device.zeros::<f32>(layers * WIDTH * WIDTH)?;
        let [mut x, mut y] = [device.zeros::<f32>(WIDTH)?, device.zeros(WIDTH)?];
        let graph = cuda_graph! {
            for at in 0..12 {
                project(&w[2 * at % layers * WIDTH * WIDTH..(2 * at % layers + 1) * WIDTH * WIDTH].rows(WIDTH), &x, &mut y);
                project(&w[(2 * at + 1) % layers * WIDTH * WIDTH..((2 * at + 1) % layers + 1) * WIDTH * WIDTH].rows(WIDTH), &y, &mut x);
            }
        }?;
        Ok(plan(&graph).contains("releases its successor after the wait"))
    };
    assert_eq!([holds_back(2)?, holds_back(24)?], [false, true], "only weights that are not in the cache count");
    Ok(())
}

/// `attention` takes its queries as rows, and `attend` as a slice.
#[test]
fn two_products_fetch_their_rows_while_a_few_teams_stream_none() {
    const WIDTH: usize = 64;
    each(|it| {
        let (ones, cache) = (it.device.upload(&[1.0_f32; 5 * WIDTH * WIDTH])?, it.device.upload(&[0.5_f32; WIDTH])?);
        let zeros = |len| it.device.zeros::<f32>(len);
        let [mut x, mut mixed, mut wide, mut y] = [zeros(WIDTH)?, zeros(WIDTH)?, zeros(5 * WIDTH)?, zeros(WIDTH)?];
        let (places, mut weights) = (it.device.zeros::<u32>(1)?, zeros(8)?);
        for streams in [false, true] {
            let graph = cuda_graph! {
                project(&ones[..WIDTH * WIDTH].rows(WIDTH), &cache, &mut x);
                if streams {
                    attention(1_usize, WIDTH, &x.rows(8), &cache, &cache, &mut mixed.rows(8));
                } else {
                    attend(1, 8, 1, 8, 1, 1, &places, &x, &cache, &cache, &mut mixed.rows(8), &mut weights.rows(1));
                }
                project(&ones.rows(WIDTH), &mixed, &mut wide);
                project(&ones.rows(5 * WIDTH), &wide, &mut y);
            }?;
            let plan = plan(&graph);
            let (_, from_third) = plan.split_once("\n2: kernel").expect("each call has a kernel");
            assert_eq!(from_third.contains("releases its successor after the wait"), streams, "{plan}");
            it.run(&graph)?;
            assert_eq!(y.to_vec()?, [0.5 * (5 * WIDTH * WIDTH) as f32; WIDTH]);
        }
        Ok(())
    });
}

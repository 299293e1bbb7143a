//! Parts of a buffer on the host, and one memory under two types.

use cuda_graph::kernels::{affine, axpy, scale, sum};
use cuda_graph::prelude::*;
use idiom_kernels::operators::same_arrays;

use crate::setup::{assert_mentions, each, message};

#[test]
fn part_of_a_buffer_is_read_and_written() {
    each(|it| {
        let (mut x, mut pinned) = (it.device.upload(&[1_u32, 2, 3, 4, 5])?, it.device.host_buffer(&[1_u16, 2, 3])?);
        x.write_at(3, &[40, 50])?;
        it.run(&cuda_graph! { affine(2, 0, &mut x); }?)?;
        let mut part = [0; 3];
        x.read_at(1, &mut part)?;
        assert_eq!((part, x.to_vec()?), ([4, 6, 80], vec![2, 4, 6, 80, 100]));

        pinned.write_at(1, &[7])?;
        let mut part = [0; 2];
        pinned.read_at(1, &mut part)?;
        assert_eq!(part, [7, 3]);

        x.write_at(5, &[])?;
        assert_mentions(&message(x.write_at(4, &[0, 0])), &["2 values from position 4", "buffer of 5"]);
        assert_mentions(&message(x.read_at(usize::MAX, &mut [0])), &["do not fit"]);
        Ok(())
    });
}

#[test]
fn a_cast_shares_the_bytes_and_outlives_its_buffer() {
    each(|it| {
        let x = it.device.upload(&[1_u32, 2, 3, 4])?;
        let mut pairs = x.cast::<[u32; 2]>()?;
        pairs.write_at(1, &[[5, 6]])?;
        assert_eq!(x.to_vec()?, [1, 2, 5, 6]);
        assert_mentions(&message(x.cast::<[u8; 3]>()), &["16 bytes", "`[u8; 3]`"]);
        drop(x);
        assert_eq!(pairs.cast::<u64>()?.to_vec()?, [2 << 32 | 1, 6 << 32 | 5]);
        Ok(())
    });
}

#[test]
fn a_cast_of_the_same_size_is_ordered_and_fused() {
    each(|it| {
        let mut x = it.device.upload(&[1.0_f32; 100])?;
        let (mut bits, mut first) = (x.cast::<u32>()?, it.device.scalar(0_u32)?);
        // Adding one to the exponent doubles the value.
        let graph = cuda_graph! {
            repeat _i in 0..2 {
                affine(1.0, 0.5, &mut x);
                affine(1, 1 << 23, &mut bits);
            }
            first = bits[0];
        }?;
        it.run(&graph)?;
        assert_eq!((x.to_vec()?, first.get()?), (vec![7.0; 100], 7_f32.to_bits()));
        let plan = |schedule| graph.explain(it.device.abilities(), schedule);
        assert_ne!(plan(Schedule::Optimized), plan(Schedule::AsWritten));
        Ok(())
    });
}

#[test]
fn a_cast_of_another_size_is_ordered_in_loops_and_conditions() {
    each(|it| {
        let mut words = it.device.zeros::<u32>(600)?;
        let (mut wide, mut total) = (words.cast::<u64>()?, it.device.scalar(0_u64)?);
        it.run(&cuda_graph! {
            while wide[299] < 21 << 32 {
                affine(1, 1, &mut wide);
                words[0] = 0;
                affine(2, 1, &mut words);
            }
            affine(1, words[1] as u64, &mut wide);
            if words[598] == 124 { words[0] -= 1; }
            sum(&wide[..1], &mut total);
        }?)?;
        // Five iterations take the high words to 31, and the low ones to 93.
        assert_eq!(words.to_vec()?[2..], [124, 31].repeat(299));
        assert_eq!(total.get()?, 31 << 32 | 31);
        Ok(())
    });
}

#[test]
fn scalar_statements_see_each_other_through_casts() {
    each(|it| {
        let mut word = it.device.zeros::<u32>(1)?;
        let (mut halves, mut float, mut seen) = (word.cast::<u16>()?, word.cast::<f32>()?, it.device.zeros::<u32>(2)?);
        let sizes = cuda_graph! {
            while word[0] < 3 << 16 { word[0] &= !1; halves[1] += 1; }
            seen[0] = word[0];
        }?;
        let types = cuda_graph! {
            float[0] = 1.0;
            repeat _i in 0..3 {
                word[0] += 1 << 23;
                float[0] += 1.0;
            }
            seen[1] = word[0];
        }?;
        [sizes, types].iter().try_for_each(|graph| it.run(graph))?;
        assert_eq!(seen.to_vec()?, [3 << 16, 15_f32.to_bits()]);
        Ok(())
    });
}

#[test]
fn a_temporary_cannot_be_cast() {
    let reader = |temporary: &Buffer<u32>| temporary.cast::<f32>().and_then(|_| cuda_graph! {});
    let graph = || {
        cuda_graph! {
            let scratch = alloc::<u32>(4);
            graph(&reader(&scratch)?);
        }
    };
    assert_mentions(&message(graph()), &["temporary", "copy it to a buffer"]);
}

#[test]
fn casts_that_are_only_read_do_not_stop_fusion() {
    each(|it| {
        let x = it.device.upload(&[3_u32; 10])?;
        let (fives, mut same, mut total) = (x.cast::<[u32; 5]>()?, it.device.zeros(2)?, it.device.scalar(0)?);
        let graph = cuda_graph! {
            same_arrays(&fives, &fives, &mut same);
            axpy(2, &x[..2], &mut same);
            sum(&same, &mut total);
        }?;
        it.run(&graph)?;
        assert_eq!(total.get()?, 14);
        let plan = |schedule| graph.explain(it.device.abilities(), schedule);
        assert_ne!(plan(Schedule::Optimized), plan(Schedule::AsWritten));
        Ok(())
    });
}

#[test]
fn the_checker_compares_casts_by_their_bytes() -> cuda_graph::Result<()> {
    let mut words = Device::cpu().zeros::<u32>(20)?;
    let (mut wide, fives) = (words.cast::<u64>()?, words.cast::<[u32; 5]>()?);
    let mut side_by_side = |start: usize| {
        cuda_graph! {
            node low = fill(&mut wide[..4], 1);
            node high = fill(&mut words[start..], 2);
        }
    };
    side_by_side(8)?;
    assert_mentions(&message(side_by_side(7)), &["`low` and `high` race"]);

    cuda_graph! { same_arrays(&fives[..1], &fives[1..2], &mut words[10..11]); }?;
    let overlapping = cuda_graph! { same_arrays(&fives[..1], &fives[1..2], &mut words[9..10]); };
    assert_mentions(&message(overlapping), &["twice, and writes it"]);
    Ok(())
}

#[test]
fn rebinding_joins_and_parts_casts() {
    each(|it| {
        let (mut x, apart) = (it.device.upload(&[1_u32; 4])?, it.device.upload(&[5_i32; 4])?);
        let (joined, mut y) = (x.cast::<i32>()?, it.device.zeros(4)?);
        let graph = cuda_graph! {
            affine(1, 1, &mut x);
            scale(10, &apart, &mut y);
        }?;
        let mut executable = it.instantiate(&graph)?;
        for (old, new, wanted) in [(&apart, &joined, 20), (&joined, &apart, 50)] {
            executable.rebind(old, new)?;
            executable.launch()?.wait()?;
            assert_eq!(y.to_vec()?, [wanted; 4]);
        }
        Ok(())
    });
}

#[test]
fn a_length_that_changes_through_a_cast_is_not_taken_for_its_old_value() {
    each(|it| {
        let (mut x, mut n) = (it.device.zeros::<u32>(8)?, it.device.zeros::<u32>(1)?);
        let mut bytes = n.cast::<u8>()?;
        it.run(&cuda_graph! { n[0] = 2; bytes[0] = 5; cuda_graph::kernels::affine(1, 1, &mut x[..n[0]]); }?)?;
        assert_eq!(x.to_vec()?, [1, 1, 1, 1, 1, 0, 0, 0]);
        Ok(())
    });
}

//! Small passes that every block of the next one repeats.

use std::array::from_fn;

use cuda_graph::Result;
use cuda_graph::kernels::{project, rms_norm};
use cuda_graph::prelude::*;
use test_kernels::double_positive;

use super::overlaps::plan;
use crate::setup::{assert_mentions, each};

#[test]
fn a_repeated_pass_fetches_and_stores_only_the_values_that_matter() {
    each(|it| {
        for width in [256, 328] {
            let signs = Vec::from_iter((0..width).map(|at| if at % 3 == 0 { -2.0 } else { 2.0 }));
            let (x, ones) = (it.device.upload(&signs)?, it.device.upload(&vec![1.0_f32; 400 * width])?);
            let (mut y, mut z) = (it.device.zeros::<f32>(400)?, it.device.zeros::<f32>(400)?);
            let mut sums = |keeps_some: bool| -> Result<_> {
                let graph = cuda_graph! {
                    let h = alloc::<f32>(width);
                    rms_norm(0.0, &x.rows(width), &ones[..width], &mut h.rows(width));
                    project(&ones.rows(width), &h, &mut y);
                    if keeps_some {
                        double_positive(&x.rows(width), &mut h.rows(width));
                        project(&ones.rows(width), &h, &mut z);
                    }
                }?;
                it.run(&graph)?;
                Ok((plan(&graph), y.to_vec()?[399].round(), z.to_vec()?[399].round()))
            };
            let negative = width.div_ceil(3) as f32;
            let (alone, first, _) = sums(false)?;
            assert_mentions(&alone, &["only its place, and never stored"]);
            assert_eq!(first, width as f32 - 2.0 * negative);
            let (both, _, second) = sums(true)?;
            assert_mentions(&both, &["only its place, as copy", "by the owners of its columns"]);
            assert_eq!(second, 4.0 * width as f32 - 5.0 * negative);
        }
        Ok(())
    });
}

/// Each call reads one of three buffers and writes another, all of it or only its positive values.
#[test]
fn any_two_short_calls_before_a_product_find_the_values_that_they_would_alone() {
    const WIDTH: usize = 8;
    let pairs = [[0, 1], [0, 2], [1, 0], [1, 2], [2, 0], [2, 1]];
    each(|it| {
        let (ones, mut y) = (it.device.upload(&[1.0_f32; 200 * WIDTH])?, it.device.zeros::<f32>(200)?);
        let mut repeated = 0;
        for (is_whole, second, vector) in [true, false].into_iter().flat_map(|is_whole| {
            pairs.into_iter().flat_map(move |second| [0, 1, 2].map(|vector| (is_whole, second, vector)))
        }) {
            let mut values = [0, 1, 2].map(|buffer| from_fn::<_, WIDTH, _>(|at| ((at + 3 * buffer) % 7) as f32 - 2.0));
            let mut buffers =
                [it.device.upload(&values[0])?, it.device.upload(&values[1])?, it.device.upload(&values[2])?];
            let mut call = |[from, to]: [usize; 2]| {
                let doubled = |at: usize| if values[from][at] > 0.0 { 2.0 * values[from][at] } else { values[to][at] };
                values[to] = if is_whole { values[from] } else { from_fn(doubled) };
                let [from, to] = buffers.get_disjoint_mut([from, to]).unwrap();
                cuda_graph! {
                    if is_whole { copy(&from, &mut to); } else { double_positive(&from.rows(WIDTH), &mut to.rows(WIDTH)); }
                }
            };
            let (first, next) = (call(pairs[0])?, call(second)?);
            let x = &buffers[vector];
            let graph = cuda_graph! { graph(&first); graph(&next); project(&ones.rows(WIDTH), &x, &mut y); }?;
            repeated += usize::from(plan(&graph).contains("every block repeats"));
            it.run(&graph)?;
            assert!(y.to_vec()? == [values[vector].iter().sum::<f32>(); 200], "{is_whole}, {second:?}, {vector}");
            for (buffer, values) in buffers.iter().zip(values) {
                assert_eq!(buffer.to_vec()?, values, "{is_whole}, {second:?}, {vector}");
            }
        }
        assert!(repeated > 4, "only {repeated} plans repeat a pass");
        Ok(())
    });
}

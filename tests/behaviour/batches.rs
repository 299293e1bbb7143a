//! Views that move through a long buffer, the last of them short.

use cuda_graph::kernels::{affine, row_sums};
use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Result};

use crate::setup::{assert_mentions, each, message};

const LEN: usize = 5000;
const SIZE: usize = 700;
const BATCHES: usize = LEN.div_ceil(SIZE);

/// Each adds one to every value.
fn ways(x: &mut Buffer<u32>) -> [Result<Graph>; 5] {
    [
        cuda_graph! { repeat b in 0..BATCHES { affine(1, 1, &mut x[b * SIZE..min((b + 1) * SIZE, LEN)]); } },
        cuda_graph! { repeat b in 0..BATCHES { affine(1, 1, &mut x[b * SIZE..b * SIZE + min(SIZE, LEN - b * SIZE)]); } },
        cuda_graph! {
            repeat b in 0..BATCHES as u32 {
                let start = b * SIZE as u32;
                let end = min((b + 1) * SIZE as u32, LEN as u32);
                affine(1, 1, &mut x[start..end]);
            }
        },
        cuda_graph! {
            let at = 0;
            while at < LEN {
                let end = min(at + SIZE, LEN);
                affine(1, 1, &mut x[at..end]);
                at = end;
            }
        },
        cuda_graph! {
            repeat b in 0..BATCHES as i32 {
                let end = LEN as i32 - b * SIZE as i32;
                affine(1, 1, &mut x[max(end - SIZE as i32, 0)..end]);
            }
        },
    ]
}

#[test]
fn a_batch_is_planned_for_its_own_length() {
    each(|it| {
        let mut x = it.device.zeros(LEN)?;
        for (graph, done) in ways(&mut x).into_iter().zip(1..) {
            let graph = graph?;
            assert_mentions(&graph.explain(Abilities::H100, it.schedule), &["pass over up to 700:"]);
            it.run(&graph)?;
            assert_eq!(x.to_vec()?, [done; LEN]);
        }
        let (mut sums, at) = (it.device.zeros(LEN)?, Param::new(2498_usize));
        let rows =
            cuda_graph! { let end = min(at + 3, 2500); row_sums(&x[2 * at..2 * end].rows(2), &mut sums[..end - at]); }?;
        assert_mentions(&rows.explain(Abilities::H100, it.schedule), &["pass over up to 3:"]);
        it.run(&rows)?;
        assert_eq!(sums.to_vec()?[..3], [10, 10, 0]);
        Ok(())
    });
}

#[test]
fn a_bound_that_only_seems_to_hold_is_not_used() {
    each(|it| {
        let (mut x, zero, unlimited) = (it.device.zeros::<u32>(LEN)?, it.device.scalar(0_usize)?, usize::MAX);
        let below = Param::new(-1_i32);
        it.run(&cuda_graph! {
            let end = 10;
            if zero == 0 { end = 20; }
            affine(1, 1, &mut x[..end]);
            end = 10;
            repeat _ in 0..2 { affine(1, 1, &mut x[..end]); end += 10; }
            let start = zero + 5;
            end = start + 5;
            start = 0;
            affine(1, 1, &mut x[start..end]);
            affine(1, 1, &mut x[zero..min(zero - 1, zero) + 10]);
            affine(1, 1, &mut x[..min(zero + 8, unlimited) + 2]);
            let negative = min(below, 5);
            affine(1, 1, &mut x[..min(negative as usize, 10)]);
        }?)?;
        assert_eq!(x.to_vec()?[9..21], [7, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 0]);
        Ok(())
    });
}

#[test]
fn a_batch_past_the_end_fails_with_its_bound() {
    each(|it| {
        let mut x = it.device.zeros::<u32>(LEN)?;
        let graph = cuda_graph! { repeat b in 0..BATCHES { affine(1, 1, &mut x[b * SIZE..(b + 1) * SIZE]); } }?;
        assert_mentions(&message(it.run(&graph)), &["a bound is 5600, and can be at most 5000"]);
        let shifted = cuda_graph! { row_sums(&x[..10].rows(2), &mut x[10..14]); };
        assert_mentions(&message(shifted), &["`x[0..10]` has 5 rows, and `x[10..14]` has 4 elements"]);
        Ok(())
    });
}

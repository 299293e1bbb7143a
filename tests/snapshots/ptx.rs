//! The entry kernels of small plans: at least one for each thing that the writer can do.

use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Result};
use test_kernels::{go_down, normalize_below};

fn entries(abilities: Abilities, schedule: Schedule, build: impl FnOnce(&Device) -> Result<Graph>) -> String {
    let texts = build(&Device::cpu()).and_then(|graph| graph.ptx(abilities, schedule)).unwrap();
    texts.iter().map(|text| &text[text.find(".visible .entry").unwrap()..]).collect::<Vec<_>>().join("\n")
}

macro_rules! plans {
    ($($name:ident($abilities:ident, $schedule:ident) $build:expr;)*) => {$(
        #[test]
        fn $name() {
            // The names of Rust's functions and constants hold hashes.
            insta::with_settings!({ filters => [(r"\b(_R|_ZN|anon_|alloc_)[\w$]+", "SYMBOL")], omit_expression => true }, {
                insta::assert_snapshot!(entries(Abilities::$abilities, Schedule::$schedule, $build));
            });
        }
    )*};
}

plans! {
    fused_elements(H100, Optimized) |device| {
        let (x, mut y) = (device.zeros::<f32>(1 << 20)?, device.zeros::<f32>(1 << 20)?);
        cuda_graph! { axpy(2.0, &x, &mut y); affine(0.5, 1.0, &mut y); }
    };
    ragged_small_words(H100, Optimized) |device| {
        let (x, mut y) = (device.zeros::<u8>(1_000_003)?, device.zeros::<u8>(1_000_003)?);
        cuda_graph! { swap(&mut y[..2], &mut y[2..4]); copy(&x[..1_000_001], &mut y[..1_000_001]); }
    };
    sum_in_one_block(OLDEST, Optimized) |device| {
        let (x, mut total) = (device.zeros::<f64>(100)?, device.scalar(0.0)?);
        cuda_graph! { sum(&x, &mut total); }
    };
    maximum_in_the_last_block(H100, Optimized) |device| {
        let (x, mut most) = (device.zeros::<f32>(1 << 16)?, device.scalar(0.0)?);
        cuda_graph! { max(&x, &mut most); }
    };
    cooperative_loop(H100, Optimized) |device| {
        let (mut x, mut total) = (device.zeros::<f32>(1 << 14)?, device.scalar(0.0)?);
        cuda_graph! { while total < 1.0 { affine(0.5, total, &mut x); sum(&x, &mut total); } }
    };
    stencil_in_shared_memory(H100, Optimized) |device| {
        let (mut u, mut v) = (device.zeros::<f32>(64)?, device.zeros::<f32>(64)?);
        cuda_graph! { repeat _i in 0..10 { stencil3(0.25, 0.5, 0.25, &u, &mut v); swap(&mut u, &mut v); } }
    };
    conditional_nodes(OLDEST, AsWritten) |device| {
        let (mut x, mut n) = (device.zeros::<u32>(8)?, device.scalar(0_u32)?);
        cuda_graph! { while n < 8 { x[n] = 100 / n; n += 1; } }
    };
    tally(H100, Optimized) |device| {
        let (x, mut bins) = (device.zeros::<f32>(1 << 20)?, device.zeros::<u32>(8)?);
        cuda_graph! { histogram(&x, 0.0, 1.0, &mut bins); }
    };
    rows_fetched_during_a_wait(H100, Optimized) |device| {
        let (w, mut x, mut y) = (device.zeros::<f32>(64 << 13)?, device.zeros::<f32>(1 << 16)?, device.zeros::<f32>(1 << 13)?);
        cuda_graph! { affine(2.0, 0.0, &mut x); matvec(&w.rows(64), &x[..64], &mut y); }
    };
    team_that_every_block_repeats(H100, Optimized) |device| {
        let (x, w) = (device.zeros::<f32>(64)?, device.zeros::<f32>(64 * 2304)?);
        let (mut h, mut y) = (device.zeros::<f32>(64)?, device.zeros::<f32>(2304)?);
        cuda_graph! { normalize_below(64, &x.rows(64), &mut h.rows(64)); matvec(&w.rows(64), &h, &mut y); }
    };
    send_with_conditions_on_the_host(H100, Eager) |device| {
        let ((sender, _receiver), x) = (device.channel::<f64>()?, device.scalar(1.0_f64)?);
        cuda_graph! { if x > 0.0 { send(&sender, x.sqrt()); } }
    };
    recursion(H100, Optimized) |device| {
        let mut n = device.zeros::<u32>(8)?;
        cuda_graph! { go_down(&mut n); }
    };
}

//! Each statement of the language and each kind of kernel, on a small and a large input.

use anyhow::Result;
use bench_kernels::increment;
use cuda_graph::Foreign;
use cuda_graph::kernels::{Located, affine, arg_max, axpy, dot, gather, histogram, matvec, prefix_sum, scale};
use cuda_graph::prelude::*;
use serde_json::json;

use crate::data::input;
use crate::options::Options;
use crate::timing::{Times, through_completion};

/// Rows and their width, which no other case uses.
const SHAPES: [(usize, usize); 2] = [(31, 33), (2001, 2003)];
/// How often a launch runs its statement.
const TIMES: usize = 10;
const NOTHING: &str = ".version 7.0\n.target sm_75\n.address_size 64\n.entry nothing(.param .u64 x) { ret; }";

pub fn report(device: &Device, options: &Options) -> Result<()> {
    for (rows, width) in SHAPES {
        for (statement, graph) in graphs(device, rows, width)? {
            let mut line = json!({ "statement": statement, "size": rows * width });
            for schedule in options.schedules() {
                let mut executable = graph.instantiate_with(device, schedule)?;
                let times = Times::sample(options.seconds, || through_completion(&mut executable, 1))?;
                line[schedule.to_string()] = times.median().into();
            }
            println!("{line}");
        }
    }
    Ok(())
}

fn graphs(device: &Device, rows: usize, width: usize) -> Result<Vec<(&'static str, Graph)>> {
    let n = rows * width;
    let (mut x, mut y) = (device.upload(&input::<f32>(n, 1))?, device.zeros::<f32>(n)?);
    let (mut pinned, mut bins) = (device.host_zeros::<f32>(n)?, device.zeros::<u32>(256)?);
    let order = device.upload(&(0..n).map(|i| (i * 7919 % n) as u32).collect::<Vec<_>>())?;
    let (mut total, mut k, len) = (device.scalar(0.0_f32)?, device.scalar(0_u32)?, device.scalar(n as u32 - 1)?);
    let (mut best, event) = (device.zeros::<Located<f32>>(1)?, device.event()?);
    let child = cuda_graph! { axpy(0.5, &x, &mut y); }?;
    macro_rules! repeated {
        ($($statements:tt)*) => { cuda_graph! { for _ in 0..TIMES { $($statements)* } }? };
    }

    let mut graphs = vec![
        ("element kernel", repeated! { axpy(0.5, &x, &mut y); }),
        ("slice kernel", repeated! { gather(&order, &x, &mut y); }),
        ("Sum", repeated! { dot(&x, &y, &mut total); }),
        ("Reduce", repeated! { arg_max(&x, &mut best); }),
        ("Atomic", repeated! { histogram(&x, -1.0, 1.0, &mut bins); }),
        ("Warp", repeated! { matvec(&x.rows(width), &x[..width], &mut y[..rows]); }),
        ("Block", repeated! { prefix_sum(&x.rows(width), &mut y.rows(width)); }),
        ("unsafe kernel", repeated! { increment<<<{ n.div_ceil(256) }, 256>>>(&mut y); }),
        ("view", repeated! { axpy(0.5, &x[1..], &mut y[..n - 1]); }),
        ("run-time length", repeated! { axpy(0.5, &x[..len], &mut y[..len]); }),
        ("assignment", repeated! { k += 1; y[k % 7] = total; }),
        ("alloc", repeated! { let t = alloc::<f32>(n); scale(2.0, &x, &mut t); axpy(0.5, &t, &mut y); free(t); }),
        ("copy", repeated! { copy(&x, &mut y); }),
        ("upload", repeated! { copy(&pinned, &mut y); }),
        ("download", repeated! { copy(&x, &mut pinned); }),
        ("fill", repeated! { fill(&mut y, 1.5); }),
        ("swap", repeated! { swap(&mut x, &mut y); affine(0.5, 1.0, &mut y); }),
        ("empty", repeated! { affine(0.5, 1.0, &mut y); empty(); }),
        ("graph", repeated! { graph(&child); }),
        ("host", repeated! { affine(0.5, 1.0, &mut y); host(|| ()); }),
        ("record, wait", repeated! { affine(0.5, 1.0, &mut y); record(&event); wait(&event); }),
        ("if", repeated! { k += 1; if k % 2 == 0 { affine(0.5, 1.0, &mut y); } else { scale(2.0, &x, &mut y); } }),
        (
            "match",
            repeated! { k += 1; match k % 3 { 0 => { affine(0.5, 1.0, &mut y); } 1 => { scale(2.0, &x, &mut y); } } },
        ),
        ("while", cuda_graph! { k = 0; while k < TIMES as u32 { affine(0.5, 1.0, &mut y); k += 1; } }?),
        ("do", cuda_graph! { k = 0; do { affine(0.5, 1.0, &mut y); k += 1; } while k < TIMES as u32; }?),
        ("repeat", cuda_graph! { repeat _i in 0..TIMES { affine(0.5, 1.0, &mut y); } }?),
        ("break", cuda_graph! { repeat i in 0..1000_usize { if i == TIMES { break; } affine(0.5, 1.0, &mut y); } }?),
    ];
    if device.is_gpu() {
        let nothing = Foreign::new(NOTHING, "nothing");
        // SAFETY: it reads `x` and writes `y`, as it declares.
        graphs.push(("capture", repeated! { unsafe { capture(|stream, x, y| stream.memcpy_dtod(x, y), &x, &mut y) } }));
        // SAFETY: it touches nothing.
        graphs.push(("foreign", repeated! { unsafe { foreign(nothing<<<1, 32>>>(&mut y)) } }));
    }
    Ok(graphs)
}

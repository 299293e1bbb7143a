//! Each kind of kernel on the CPU device, ten times in a launch, beside the obvious sequential loop.

use std::hint::black_box;

use anyhow::Result;
use bench_kernels::increment;
use cuda_graph::kernels::{affine, axpy, dot, histogram, matvec, prefix_sum, stencil3};
use cuda_graph::prelude::*;
use example_kernels::heat::diffuse2;
use example_kernels::multigrid::relax;

use super::Table;
use crate::data::input;

const TIMES: usize = 10;

pub fn compare(table: Table, rows: usize, width: usize) -> Result<()> {
    let (device, n) = (Device::cpu(), rows * width);
    let (values, mut out, mut counts) = (input::<f32>(n, 1), vec![0.0_f32; n], [0_u32; 256]);
    let (x, mut y) = (device.upload(&values)?, device.zeros::<f32>(n)?);
    let (mut total, mut bins) = (device.scalar(0.0_f32)?, device.zeros::<u32>(counts.len())?);
    macro_rules! row {
        ($job:literal, { $($statements:tt)* }, $plain:expr) => {
            let mut executable = cuda_graph! { repeat _i in 0..TIMES { $($statements)* } }?.instantiate(&device)?;
            let plain = |_| {
                for _ in 0..TIMES {
                    black_box(($plain, &values, &mut out, &mut counts));
                }
                Ok(())
            };
            table.row(concat!("CPU device: ", $job), |_| Ok(executable.launch()?.wait()?), plain)?;
        };
    }

    row!(
        "elements",
        {
            axpy(0.5, &x, &mut y);
        },
        out.iter_mut().zip(&values).for_each(|(y, x)| *y += 0.5 * x)
    );
    row!(
        "slices",
        {
            stencil3(0.25, 0.5, 0.25, &x, &mut y);
        },
        smooth(&values, &mut out)
    );
    let (u, mut v) = (device.upload(&values)?.into_grid([rows, width])?, device.grid::<f32, 2>([rows, width])?);
    let (ys, xs) = (1..rows - 1, 1..width - 1);
    row!("`Near`", { diffuse2(0.125, &u[ys, xs], &mut v[ys, xs]); }, diffuse(&values, width, &mut out));
    row!(
        "`Near`, wrapped",
        {
            diffuse2(0.125, &u.wrapped(), &mut v);
        },
        diffuse_wrapped(&values, width, &mut out)
    );
    let (sources, mut field) = (input::<f64>(n, 1), input::<f64>(n, 2));
    let (f, mut p) =
        (device.upload(&sources)?.into_grid([rows, width])?, device.upload(&field)?.into_grid([rows, width])?);
    row!(
        "`NearMut`, both colours",
        {
            for colour in 0..2_usize {
                relax(0.5, &f[ys, xs], &mut p[ys, xs].colour(colour));
            }
        },
        sweep(&sources, width, black_box(&mut field))
    );
    row!(
        "`Sum`",
        {
            dot(&x, &y, &mut total);
        },
        inner(&values, &out)
    );
    row!(
        "`Atomic`",
        {
            histogram(&x, 0.0, 2.0, &mut bins);
        },
        count(&values, &mut counts)
    );
    row!(
        "a branch on a sum",
        {
            dot(&x, &y, &mut total);
            if total > 1.0 {
                affine(0.5, 0.25, &mut y);
            }
        },
        { (inner(&values, &out) > 1.0).then(|| out.iter_mut().for_each(|y| *y = 0.5 * *y + 0.25)) }
    );
    row!(
        "`Warp`",
        {
            device_kernels::matvec(&x.rows(width), &x[..width], &mut y[..rows]);
        },
        multiply(&values, &values[..width], &mut out)
    );
    row!(
        "`matvec`, 29 rows",
        {
            matvec(&x[..n / 29 * 29].rows(n / 29), &x[..n / 29], &mut y[..29]);
        },
        multiply(&values[..n / 29 * 29], &values[..n / 29], &mut out)
    );
    row!(
        "`Block`",
        {
            prefix_sum(&x.rows(width), &mut y.rows(width));
        },
        { values.chunks(width).zip(out.chunks_mut(width)).for_each(|(row, sums)| accumulate(row, sums)) }
    );
    row!("an `unsafe` kernel", { increment<<<{ n.div_ceil(256) }, 256>>>(&mut y); }, out.iter_mut().for_each(|y| *y += 1.0));
    table.row(
        "CPU device: `upload` and `to_vec`",
        |_| Ok(device.upload(&values)?.to_vec()?),
        |_| Ok(black_box(values.to_vec()).to_vec()),
    )
}

fn smooth(u: &[f32], v: &mut [f32]) {
    for (i, v) in v.iter_mut().enumerate() {
        *v = 0.25 * u[i.saturating_sub(1)] + 0.5 * u[i] + 0.25 * u[(i + 1).min(u.len() - 1)];
    }
}

fn diffuse(u: &[f32], width: usize, v: &mut [f32]) {
    for (rows, v) in u.windows(3 * width).step_by(width).zip(v[width..].chunks_mut(width)) {
        let (above, own, below) = (&rows[..width], &rows[width..2 * width], &rows[2 * width..]);
        for x in 1..width - 1 {
            v[x] = 0.5 * own[x] + 0.125 * (own[x - 1] + own[x + 1] + above[x] + below[x]);
        }
    }
}

fn diffuse_wrapped(u: &[f32], width: usize, v: &mut [f32]) {
    let rows = u.len() / width;
    for (y, v) in v.chunks_exact_mut(width).enumerate() {
        let [above, own, below] = [y + rows - 1, y, y + 1].map(|y| &u[y % rows * width..][..width]);
        let cell =
            |left: usize, x: usize, right: usize| 0.5 * own[x] + 0.125 * (own[left] + own[right] + above[x] + below[x]);
        (v[0], v[width - 1]) = (cell(width - 1, 0, 1), cell(width - 2, width - 1, 0));
        (1..width - 1).for_each(|x| v[x] = cell(x - 1, x, x + 1));
    }
}

fn sweep(f: &[f64], width: usize, u: &mut [f64]) {
    for colour in 0..2 {
        for y in 1..f.len() / width - 1 {
            for at in (y * width + 1 + (y + 1 + colour) % 2..(y + 1) * width - 1).step_by(2) {
                u[at] = 0.25 * (u[at - 1] + u[at + 1] + u[at - width] + u[at + width] + 0.5 * f[at]);
            }
        }
    }
}

fn inner(x: &[f32], y: &[f32]) -> f32 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn multiply(a: &[f32], x: &[f32], y: &mut [f32]) {
    a.chunks(x.len()).zip(y).for_each(|(row, y)| *y = inner(row, x));
}

fn count(x: &[f32], bins: &mut [u32]) {
    for &x in x.iter().filter(|x| (0.0..2.0).contains(*x)) {
        bins[(f64::from(x) / 2.0 * bins.len() as f64) as usize] += 1;
    }
}

fn accumulate(x: &[f32], sums: &mut [f32]) {
    let mut sum = 0.0;
    for (x, result) in x.iter().zip(sums) {
        sum += x;
        *result = sum;
    }
}

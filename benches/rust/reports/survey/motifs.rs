//! The parts that the survey's programs are made of. Each leaves the state's values near the range that it found.

use anyhow::Result;
use bench_kernels::*;
use cuda_graph::f16;
use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use fastrand::Rng;

/// The most entries of a sparse matrix.
const MOST_ENTRIES: usize = 1 << 25;

/// What a program works on.
pub struct State {
    device: Device,
    pub u: Buffer<f32>,
    pub v: Buffer<f32>,
}

impl State {
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        Ok(Self { device: device.clone(), u: device.zeros(len)?, v: device.zeros(len)? })
    }
}

#[derive(Clone, Copy)]
pub enum Motif {
    Chain,
    Stencil,
    Sparse,
    Gather,
    Orthogonalize,
    Heavy,
    Rows,
    LongTeam,
    Nearest,
    Layers,
    Levels,
    Histogram,
}

fn one_of<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// A buffer that a graph has filled.
fn made<T: cuda_graph::Pod + cuda_graph::Value>(
    device: &Device,
    len: usize,
    fill: impl FnOnce(&mut Buffer<T>) -> cuda_graph::Result<Graph>,
) -> Result<Buffer<T>> {
    let mut buffer = device.zeros(len)?;
    fill(&mut buffer)?.instantiate_with(device, Schedule::Eager)?.launch()?.wait()?;
    Ok(buffer)
}

impl Motif {
    pub fn choose(random: &mut Rng) -> Self {
        use Motif::*;
        one_of(
            random,
            &[
                Chain,
                Stencil,
                Sparse,
                Gather,
                Orthogonalize,
                Heavy,
                Rows,
                LongTeam,
                Nearest,
                Layers,
                Layers,
                Levels,
                Histogram,
            ],
        )
    }

    /// Its graph, and a few words on it.
    pub fn build(self, state: &mut State, random: &mut Rng) -> Result<(Graph, String)> {
        let State { device, u, v } = state;
        let (n, count) = (u.len(), random.u32(2..=5));
        let positions = |each: usize, reach: usize| {
            made(device, n * each, |it| cuda_graph! { neighbours(each, reach, n, &mut it); })
        };
        let (graph, text) = match self {
            Self::Chain => (
                cuda_graph! { for _ in 0..count { axpy(0.5, &u, &mut v); softsign(&mut v); xpby(&v, 0.5, &mut u); } },
                format!("chain {count}"),
            ),
            Self::Stencil => {
                let width = one_of(random, &[32_usize, 1024]).min(n / 32);
                let graph =
                    cuda_graph! { for _ in 0..count { stencil5(width, 0.6, 0.1, &u, &mut v); swap(&mut u, &mut v); } };
                (graph, format!("stencil {count}"))
            }
            Self::Sparse => {
                let each = one_of(random, &[3, 7, 27, 90]).min(MOST_ENTRIES / n);
                let cols = positions(each, one_of(random, &[300, 20_000]))?;
                let starts = made(device, n + 1, |it| cuda_graph! { multiples(each as u32, &mut it); })?;
                let values =
                    made::<f32>(device, n * each, |it| cuda_graph! { scramble(3, 1.0 / each as f32, &mut it); })?;
                let product = match each {
                    ..32 => cuda_graph! { spmv(&starts, &cols, &values, &u, &mut v); }?,
                    _ => cuda_graph! { spmv_warp(&starts, &cols, &values, &u, &mut v); }?,
                };
                let graph = cuda_graph! {
                    let energy = 0.0_f32;
                    graph(&product);
                    dot(&v, &v, &mut energy);
                    xpby(&v, 1.0 - 1.0 / (2.0 + energy), &mut u);
                    softsign(&mut u);
                };
                (graph, format!("sparse {each}"))
            }
            Self::Gather => {
                let index = positions(1, one_of(random, &[1000, n]))?;
                (
                    cuda_graph! { gather(&index, &u, &mut v); axpy(0.5, &v, &mut u); softsign(&mut u); },
                    "gather".to_owned(),
                )
            }
            Self::Orthogonalize => (
                cuda_graph! {
                    for _ in 0..count {
                        let along = 0.0_f32;
                        let square = 0.0_f32;
                        dot(&u, &v, &mut along);
                        norm2_squared(&v, &mut square);
                        axpy(-0.5 * along / (square + 1.0), &v, &mut u);
                    }
                },
                format!("orthogonalize {count}"),
            ),
            Self::Heavy => {
                let steps = one_of(random, &[2_u32, 10, 50]);
                (cuda_graph! { swing(steps, &mut u, &mut v); gelu(&mut v); }, format!("heavy {steps}"))
            }
            Self::Rows => {
                let width = one_of(random, &[64_usize, 256, 1024]);
                let gain = made::<f32>(device, width, |it| cuda_graph! { scramble(4, 1.0, &mut it); })?;
                let graph = cuda_graph! {
                    rms_norm(1e-5, &u.rows(width), &gain, &mut v.rows(width));
                    softmax(&v.rows(width), &mut u.rows(width));
                    axpy(0.25, &v, &mut u);
                };
                (graph, format!("rows {width}"))
            }
            Self::LongTeam => {
                let steps = one_of(random, &[4_u32, 40]);
                let graph = cuda_graph! {
                    let means = alloc::<f32>(n / 64);
                    settle_row(steps, &u.rows(64), &mut means);
                    refine(64_usize, &means, &mut u);
                };
                (graph, format!("team {steps}"))
            }
            Self::Nearest => {
                let centres = one_of(random, &[8_usize, 64]);
                let graph = cuda_graph! {
                    let distances = alloc::<f32>(n / 16);
                    let farthest = 0.0_f32;
                    nearest(&u.rows(16), &v[..16 * centres], &mut distances);
                    max(&distances, &mut farthest);
                    affine(1.0 / (1.0 + farthest), 0.0, &mut distances);
                    refine(16_usize, &distances, &mut u);
                };
                (graph, format!("nearest {centres}"))
            }
            Self::Layers => return layers(state, random, count),
            Self::Levels => {
                let depth = (n.ilog2() as usize - 4).min(10) / 2;
                let mut levels =
                    (1..=depth).map(|level| device.zeros(n >> (2 * level))).collect::<Result<Vec<_>, _>>()?;
                (Ok(cycle(u, &mut levels)?), format!("levels {depth}"))
            }
            Self::Histogram => {
                let mut bins = device.zeros::<u32>(one_of(random, &[16, 1000]))?;
                let graph = cuda_graph! {
                    fill(&mut bins, 0);
                    histogram(&u, -1.0, 1.0, &mut bins);
                    affine(0.9, 0.1 * bins[8] as f32 / n as f32, &mut u);
                };
                (graph, format!("histogram {}", bins.len()))
            }
        };
        Ok((graph?, text))
    }
}

/// Residual blocks of matrix-vector products, each matrix about as large as the state, for a batch of vectors.
fn layers(State { device, u, .. }: &mut State, random: &mut Rng, count: u32) -> Result<(Graph, String)> {
    let (ratio, batch) = (one_of(random, &[1, 3, 4]), one_of(random, &[1_usize, 1, 1, 2, 4]));
    let width = (u.len() / ratio).isqrt().next_multiple_of(one_of(random, &[8, 128]));
    let (inner, is_gated) = (width * ratio, random.bool());
    let weights = |seed: u32| {
        made::<f16>(device, width * inner, |it| cuda_graph! { scramble(seed, (inner as f32).sqrt().recip(), &mut it); })
    };
    let matrices = (0..3 * count).map(weights).collect::<Result<Vec<_>>>()?;
    let gain = made::<f16>(device, width, |it| cuda_graph! { scramble(5, 1.0, &mut it); })?;
    let graph = cuda_graph! {
        for [gate, up, down] in matrices.as_chunks().0 {
            let normed = alloc::<f32>(batch * width);
            let gates = alloc::<f32>(batch * inner);
            let hidden = alloc::<f32>(batch * inner);
            let change = alloc::<f32>(batch * width);
            rms_norm(1e-5, &u[..batch * width].rows(width), &gain, &mut normed.rows(width));
            for b in 0..batch {
                project(&up.rows(width), &normed[b * width..(b + 1) * width], &mut hidden[b * inner..(b + 1) * inner]);
                for _ in 0..is_gated as u32 {
                    project(&gate.rows(width), &normed[b * width..(b + 1) * width], &mut gates[b * inner..(b + 1) * inner]);
                }
            }
            for _ in 0..is_gated as u32 { gated(&gates, &mut hidden); }
            for _ in 0..!is_gated as u32 { gelu(&mut hidden); }
            for b in 0..batch {
                project(&down.rows(inner), &hidden[b * inner..(b + 1) * inner], &mut change[b * width..(b + 1) * width]);
            }
            axpy(0.1, &change, &mut u[..batch * width]);
        }
    }?;
    Ok((graph, format!("layers {count} of {width} x {inner}{} for {batch}", if is_gated { " gated" } else { "" })))
}

/// A V-cycle from `fine` through the `coarser` levels.
fn cycle(fine: &mut Buffer<f32>, coarser: &mut [Buffer<f32>]) -> cuda_graph::Result<Graph> {
    let smooth = cuda_graph! {
        let other = alloc::<f32>(fine.len());
        stencil3(0.25, 0.5, 0.25, &fine, &mut other);
        stencil3(0.25, 0.5, 0.25, &other, &mut fine);
    }?;
    let Some((coarse, rest)) = coarser.split_first_mut() else { return Ok(smooth) };
    let below = cycle(coarse, rest)?;
    cuda_graph! {
        graph(&smooth);
        coarsen(&fine.rows(4), &mut coarse);
        graph(&below);
        refine(4_usize, &coarse, &mut fine);
    }
}

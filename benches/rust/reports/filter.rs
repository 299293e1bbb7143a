//! A graph of 20 kernels with something for each kind of change: a param, an input, a named node and a length.

use bench_kernels::softsign;
use cuda_graph::kernels::{axpy, clamp, scale, stencil3};
use cuda_graph::prelude::*;
use cuda_graph::{Expr, Result};

pub const LONGEST: usize = 64 << 10;
pub const OPTIONAL_NODE: &str = "limit";

pub struct Filter {
    pub gain: Param<f32>,
    pub input: Buffer<f32>,
    x: Buffer<f32>,
    y: Buffer<f32>,
}

impl Filter {
    pub fn new(device: &Device) -> Result<Self> {
        let input = device.upload(&crate::data::input(LONGEST, 1))?;
        Ok(Self { gain: Param::new(1.0), input, x: device.zeros(LONGEST)?, y: device.zeros(LONGEST)? })
    }

    /// Filters the first `n` values.
    pub fn graph(&mut self, n: Expr<usize>) -> Result<Graph> {
        let Self { gain, input, x, y } = self;
        cuda_graph! {
            scale(gain, &input[..n], &mut x[..n]);
            for _ in 0..6 {
                stencil3(0.25, 0.5, 0.25, &x[..n], &mut y[..n]);
                axpy(0.5, &y[..n], &mut x[..n]);
                softsign(&mut x[..n]);
            }
            node limit = clamp(0.0, 0.3, &mut x[..n]);
        }
    }
}

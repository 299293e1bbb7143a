//! `jacobi` and `jacobi-3`: a damped sweep (A), the greatest change and a copy back (B), and a test (C).

use bench_kernels::settle;
use cuda_graph::Result;
use cuda_graph::kernels::stencil5;
use cuda_graph::prelude::*;

use super::Workload;
use crate::data::{Outcome, input};

pub struct Jacobi {
    most: u32,
    first: Buffer<f32>,
    u: Buffer<f32>,
    v: Buffer<f32>,
    passes: Scalar<u32>,
}

impl Jacobi {
    pub fn new(device: &Device, n: usize, most: usize) -> Result<Self> {
        let (first, passes) = (device.upload(&input(n, 1))?, device.scalar(0)?);
        Ok(Self { most: most as u32, first, u: device.zeros(n)?, v: device.zeros(n)?, passes })
    }
}

impl Workload for Jacobi {
    fn graph(&mut self) -> Result<Graph> {
        let (width, most, tolerance) = (self.u.len().isqrt(), self.most, Param::new(0.0f32));
        let Self { u, v, passes, .. } = self;
        cuda_graph! {
            let change = scalar(0.0f32);
            passes = 0;
            do {
                stencil5(width, 0.5, 0.125, &u, &mut v);
                settle(&v, &mut u, &mut change);
                passes += 1;
            } while change >= tolerance && passes < most;
        }
    }

    fn reset(&mut self) -> Result<Graph> {
        cuda_graph! { copy(&self.first, &mut self.u); }
    }

    fn outcome(&mut self) -> Result<Outcome> {
        Ok(Outcome::of(&self.u.to_vec()?).after(self.passes.get()?))
    }
}

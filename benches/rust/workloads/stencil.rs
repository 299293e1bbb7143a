//! `stencil`: three-point stages, back and forth between two buffers.

use cuda_graph::Result;
use cuda_graph::kernels::stencil3;
use cuda_graph::prelude::*;

use super::Workload;
use crate::data::{Outcome, input};

pub struct Stencil {
    stages: usize,
    first: Buffer<f32>,
    u: Buffer<f32>,
    v: Buffer<f32>,
}

impl Stencil {
    pub fn new(device: &Device, n: usize, stages: usize) -> Result<Self> {
        Ok(Self { stages, first: device.upload(&input(n, 1))?, u: device.zeros(n)?, v: device.zeros(n)? })
    }
}

impl Workload for Stencil {
    fn graph(&mut self) -> Result<Graph> {
        let Self { stages, u, v, .. } = self;
        cuda_graph! {
            for _ in 0..*stages / 2 {
                stencil3(0.25, 0.5, 0.25, &u, &mut v);
                stencil3(0.25, 0.5, 0.25, &v, &mut u);
            }
        }
    }

    fn reset(&mut self) -> Result<Graph> {
        cuda_graph! { copy(&self.first, &mut self.u); }
    }

    fn outcome(&mut self) -> Result<Outcome> {
        Ok(Outcome::of(&self.u.to_vec()?))
    }
}

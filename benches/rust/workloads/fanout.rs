//! `fanout`: independent branches of one to eight kernels, and a kernel that adds up their results.

use bench_kernels::add_parts;
use cuda_graph::Result;
use cuda_graph::kernels::{affine, scale};
use cuda_graph::prelude::*;

use super::Workload;
use crate::data::{Outcome, input};

pub struct Fanout {
    branches: usize,
    x: Buffer<f32>,
    parts: Buffer<f32>,
    total: Buffer<f32>,
}

impl Fanout {
    pub fn new(device: &Device, n: usize, branches: usize) -> Result<Self> {
        let x = device.upload(&input(n, 1))?;
        Ok(Self { branches, x, parts: device.zeros(branches * n)?, total: device.zeros(n)? })
    }
}

impl Workload for Fanout {
    fn graph(&mut self) -> Result<Graph> {
        let (n, branches) = (self.x.len(), self.branches);
        let Self { x, parts, total, .. } = self;
        cuda_graph! {
            for branch in 0..branches {
                scale(1.0 / (branch + 1) as f32, &x, &mut parts[branch * n..(branch + 1) * n]);
                for _ in 0..branch % 8 {
                    affine(0.9, 0.01, &mut parts[branch * n..(branch + 1) * n]);
                }
            }
            add_parts(branches, n, &parts, &mut total);
        }
    }

    fn reset(&mut self) -> Result<Graph> {
        cuda_graph! { fill(&mut self.total, 0.0); }
    }

    fn outcome(&mut self) -> Result<Outcome> {
        Ok(Outcome::of(&self.total.to_vec()?))
    }
}

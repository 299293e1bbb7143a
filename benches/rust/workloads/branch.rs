//! `branch`: each `if` tests the sum of a buffer, and every other one then changes it.

use cuda_graph::Result;
use cuda_graph::kernels::{affine, sum};
use cuda_graph::prelude::*;

use super::Workload;
use crate::data::{Outcome, input};

pub struct Branch {
    branches: usize,
    first: Buffer<f32>,
    x: Buffer<f32>,
}

impl Branch {
    pub fn new(device: &Device, n: usize, branches: usize) -> Result<Self> {
        Ok(Self { branches, first: device.upload(&input(n, 1))?, x: device.zeros(n)? })
    }
}

impl Workload for Branch {
    fn graph(&mut self) -> Result<Graph> {
        // The mean starts near 0.5 and tends to 0.55, so it always passes one limit and never the other.
        let limits = [0.25, 0.75].map(|mean| mean * self.x.len() as f32).into_iter().cycle().take(self.branches);
        let x = &mut self.x;
        cuda_graph! {
            let total = scalar(0.0f32);
            for limit in limits {
                sum(&x, &mut total);
                if total > limit {
                    affine(0.98, 0.011, &mut x);
                }
            }
        }
    }

    fn reset(&mut self) -> Result<Graph> {
        cuda_graph! { copy(&self.first, &mut self.x); }
    }

    fn outcome(&mut self) -> Result<Outcome> {
        Ok(Outcome::of(&self.x.to_vec()?))
    }
}

//! `chain`: element-wise calls, of four kernels on three buffers.

use cuda_graph::Result;
use cuda_graph::kernels::{affine, axpy, mul, xpby};
use cuda_graph::prelude::*;

use super::Workload;
use crate::data::{Outcome, input};

pub struct Chain {
    calls: usize,
    first_x: Buffer<f32>,
    first_y: Buffer<f32>,
    x: Buffer<f32>,
    y: Buffer<f32>,
    z: Buffer<f32>,
}

impl Chain {
    pub fn new(device: &Device, n: usize, calls: usize) -> Result<Self> {
        let (first_x, first_y) = (device.upload(&input(n, 1))?, device.upload(&input(n, 2))?);
        Ok(Self { calls, first_x, first_y, x: device.zeros(n)?, y: device.zeros(n)?, z: device.zeros(n)? })
    }
}

impl Workload for Chain {
    fn graph(&mut self) -> Result<Graph> {
        let Self { calls, x, y, z, .. } = self;
        cuda_graph! {
            for _ in 0..*calls / 4 {
                axpy(0.1, &x, &mut y);
                mul(&x, &y, &mut z);
                affine(-0.05, 0.01, &mut z);
                xpby(&z, 0.98, &mut x);
            }
        }
    }

    fn reset(&mut self) -> Result<Graph> {
        cuda_graph! {
            copy(&self.first_x, &mut self.x);
            copy(&self.first_y, &mut self.y);
            fill(&mut self.z, 0.0);
        }
    }

    fn outcome(&mut self) -> Result<Outcome> {
        Ok(Outcome::of(&self.x.to_vec()?).and(&self.y.to_vec()?).and(&self.z.to_vec()?))
    }
}

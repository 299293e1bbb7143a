use cuda_graph::kernels::axpy;
use cuda_graph::{Buffer, Graph, Result, Scalar, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>, steps: &mut Scalar<u32>) -> Result<Graph> {
    cuda_graph! {
        steps = 0;
        while steps < 10 {
            axpy(2.0, &x, &mut y);
        }
    }
}

fn main() {}

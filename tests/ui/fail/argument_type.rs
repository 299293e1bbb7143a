use cuda_graph::kernels::{dot, row_sums};
use cuda_graph::{Buffer, Graph, Result, Scalar, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>, steps: &mut Scalar<u32>) -> Result<Graph> {
    cuda_graph! {
        dot(&x, &y, &mut steps);
        row_sums(&x, &mut y);
    }
}

fn main() {}

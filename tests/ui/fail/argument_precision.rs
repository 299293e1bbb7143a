use cuda_graph::kernels::axpy;
use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(rate: f64, x: &Buffer<f32>, y: &mut Buffer<f32>) -> Result<Graph> {
    cuda_graph! {
        axpy(-rate, &x, &mut y);
    }
}

fn main() {}

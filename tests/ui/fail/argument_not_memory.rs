use cuda_graph::kernels::axpy;
use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(y: &mut Buffer<f64>, values: &mut [f64]) -> Result<Graph> {
    cuda_graph! {
        axpy(2.0, &values, &mut y);
    }
}

fn main() {}

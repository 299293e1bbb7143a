#[allow(unused_imports)]
use cuda_graph::kernels::axpy;
use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        axpby(2.0, &x, &mut y);
    }
}

fn main() {}

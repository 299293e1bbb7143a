use cuda_graph::kernels::scale;
use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &Buffer<f64>, y: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        scale(2.0, x[0..4], &mut y);
        copy(x, &mut y);
    }
}

fn main() {}

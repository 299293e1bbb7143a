use cuda_graph::kernels::scale;
use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        node a = fill(&mut x, 1.0);
        node a = scale(2.0, &x, &mut y);
    }
}

fn main() {}

use cuda_graph::kernels::{axpy, scale};
use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>, z: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        node a = fill(&mut x, 1.0);
        node b = scale(2.0, &x, &mut y);
        node c = axpy(2.0, &z, &mut z);
        edge c -> d;
        while true {}
        fill(&mut z, true);
    }
}

fn main() {}

use cuda_graph::kernels::scale;
use cuda_graph::{Buffer, Graph, Result, Scalar, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>, steps: &mut Scalar<u32>) -> Result<Graph> {
    cuda_graph! {
        node a = fill(&mut x, 1.0);
        if steps > 0 {
            node b = scale(2.0, &x, &mut y);
        }
        edge a -> b;
    }
}

fn main() {}

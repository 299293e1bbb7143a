use cuda_graph::kernels::dot;
use cuda_graph::{Buffer, Graph, Result, Scalar, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>, total: &mut Scalar<f64>) -> Result<Graph> {
    cuda_graph! {
        node sum = dot(&x, &x, &mut total);
        node clear = if total > 1.0 {
            fill(&mut y, 0.0);
        }
    }
}

fn main() {}

use cuda_graph::kernels::axpy;
use cuda_graph::{Buffer, Graph, Param, Result, Scalar, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>, total: &mut Scalar<f64>, tolerance: &Param<f64>) -> Result<Graph> {
    cuda_graph! {
        do {
            axpy(2.0, &x, &mut y);
        } while total > tolerance;
    }
}

fn main() {}

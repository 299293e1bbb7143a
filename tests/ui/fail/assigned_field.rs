use cuda_graph::kernels::{Located, arg_max};
use cuda_graph::{Buffer, Graph, Result, Scalar, cuda_graph};

fn build(x: &Buffer<f32>, best: &mut Scalar<Located<f32>>) -> Result<Graph> {
    cuda_graph! {
        arg_max(&x, &mut best);
        best.index = 0;
    }
}

fn main() {}

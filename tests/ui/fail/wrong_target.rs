use cuda_graph::{Buffer, Graph, Param, Result, Scalar, cuda_graph};

fn build(
    x: &mut Buffer<f64>,
    steps: &mut Scalar<u32>,
    total: &mut Scalar<f64>,
    tolerance: &Param<f64>,
    values: &mut [f64],
) -> Result<Graph> {
    cuda_graph! {
        total = x;
        tolerance = 1e-6;
        values[0] = 1.0;
        total = steps[0];
    }
}

fn main() {}

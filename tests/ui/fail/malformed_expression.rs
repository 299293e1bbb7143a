use cuda_graph::{Graph, Result, Scalar, cuda_graph};

fn build(steps: &mut Scalar<u32>, total: &mut Scalar<f64>, limit: Option<u32>) -> Result<Graph> {
    cuda_graph! {
        if steps = 0 {}
        total = if steps > 0 { 1.0 };
        while let Some(n) = limit {}
    }
}

fn main() {}

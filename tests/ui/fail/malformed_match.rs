use cuda_graph::{Graph, Result, Scalar, cuda_graph};

fn build(steps: &mut Scalar<u32>, total: &mut Scalar<f64>) -> Result<Graph> {
    cuda_graph! {
        steps = 0;
        match steps {
            0..4 => {}
        }
        match steps {
            0 if total > 1.0 => {}
        }
    }
}

fn main() {}

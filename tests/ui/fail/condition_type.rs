use cuda_graph::{Graph, Result, Scalar, cuda_graph};

fn build(steps: &mut Scalar<u32>) -> Result<Graph> {
    cuda_graph! {
        while steps {
            steps -= 1;
        }
    }
}

fn main() {}

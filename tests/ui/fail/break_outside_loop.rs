use cuda_graph::{Graph, Result, Scalar, cuda_graph};

fn build(steps: &mut Scalar<u32>) -> Result<Graph> {
    cuda_graph! {
        for k in 0..4 {
            if steps > k {
                break;
            }
        }
    }
}

fn main() {}

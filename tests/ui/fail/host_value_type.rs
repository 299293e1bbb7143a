use cuda_graph::{Graph, Result, Scalar, cuda_graph};

fn build(order: std::cmp::Ordering, steps: &mut Scalar<u32>) -> Result<Graph> {
    cuda_graph! {
        steps = order as u32;
    }
}

fn main() {}

use cuda_graph::{Graph, Result, cuda_graph};

fn build() -> Result<Graph> {
    cuda_graph! {
        repeat _ in 0..4 {
            for _ in 0..2 {
                continue;
            }
        }
    }
}

fn main() {}

use cuda_graph::{Graph, Result, cuda_graph};

fn build() -> Result<Graph> {
    cuda_graph! {
        repeat i in 0..10 {
            i += 2;
        }
    }
}

fn main() {}

use cuda_graph::{Graph, Result, cuda_graph};

fn build() -> Result<Graph> {
    cuda_graph! {
        repeat 10 {}
        repeat i in (0..10).map(|i| 2 * i) {}
    }
}

fn main() {}

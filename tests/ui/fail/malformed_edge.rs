use cuda_graph::{Graph, Result, cuda_graph};

fn build() -> Result<Graph> {
    cuda_graph! {
        node a = empty();
        edge a;
        edge a -> [];
    }
}

fn main() {}

use cuda_graph::{Graph, Result, cuda_graph};

fn build(name: String) -> Result<Graph> {
    cuda_graph! {
        host(|| println!("{name}"));
    }
}

fn main() {}

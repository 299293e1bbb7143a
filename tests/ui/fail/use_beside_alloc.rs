use cuda_graph::{Graph, Result, cuda_graph};

fn build() -> Result<Graph> {
    cuda_graph! {
        node make = let t = alloc::<f64>(8);
        node set = fill(&mut t, 1.0);
    }
}

fn main() {}

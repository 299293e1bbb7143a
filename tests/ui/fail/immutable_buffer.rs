use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(frozen: Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        fill(&mut frozen, 1.0);
    }
}

fn main() {}

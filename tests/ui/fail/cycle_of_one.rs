use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        node a = fill(&mut x, 1.0);
        edge a -> a;
    }
}

fn main() {}

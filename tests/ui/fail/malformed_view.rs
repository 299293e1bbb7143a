use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        fill(&mut x[4..][..2], 1.0);
        fill(&mut x.rows(2), 1.0);
    }
}

fn main() {}

use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        let half = &x[..4];
        fill(&mut half, 1.0);
    }
}

fn main() {}

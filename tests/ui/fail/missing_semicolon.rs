use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        fill(&mut x, 1.0)
        fill(&mut y, 2.0);
    }
}

fn main() {}

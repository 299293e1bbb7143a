use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        node low = fill(&mut x[..5], 0.0);
        node high = fill(&mut x[4..], 1.0);
    }
}

fn main() {}

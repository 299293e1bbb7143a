use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        #[cfg(debug_assertions)]
        fill(&mut x, 1.0);
    }
}

fn main() {}

use cuda_graph::{Buffer, Graph, Result, Scalar, cuda_graph};

fn build(x: &mut Buffer<f64>, steps: &mut Scalar<u32>) -> Result<Graph> {
    cuda_graph! {
        match steps {
            0 | 1 => fill(&mut x, 0.0),
            1 => fill(&mut x, 1.0),
            _ => {}
            2 => fill(&mut x, 2.0),
        }
    }
}

fn main() {}

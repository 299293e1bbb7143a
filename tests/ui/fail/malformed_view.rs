use cuda_graph::kernels::scale;
use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        scale(2.0, x[0..4], &mut y);
        x[0..4] = 1.0;
        fill(&mut x[4..][..2], 1.0);
        fill(&mut x.rows(2), 1.0);
    }
}

fn main() {}

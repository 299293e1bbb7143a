use cuda_graph::kernels::scale;
use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        for k in 0..4 {
            node part = fill(&mut x[k..k + 1], 1.0);
        }
        node all = scale(2.0, &x, &mut y);
        edge part -> all;
    }
}

fn main() {}

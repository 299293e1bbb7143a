use cuda_graph::kernels::axpy;
use cuda_graph::{Buffer, Graph, Result, cuda_graph};
use test_kernels::transpose;

fn build(image: &Buffer<f32>, flipped: &mut Buffer<f32>, x: &mut Buffer<f64>, y: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        transpose(4, &image, &mut flipped);
        axpy<<<1, 32>>>(2.0, &x, &mut y);
    }
}

fn main() {}

use cuda_graph::{Buffer, Graph, Result, cuda_graph};
use test_kernels::transpose;

fn build(image: &Buffer<f32>, flipped: &mut Buffer<f32>) -> Result<Graph> {
    cuda_graph! {
        transpose<<<1, 32, 0, 0>>>(4, &image, &mut flipped);
        transpose<<<(1, 1, 1, 1), 32>>>(4, &image, &mut flipped);
        transpose<<<1, 32>>(4, &image, &mut flipped);
    }
}

fn main() {}

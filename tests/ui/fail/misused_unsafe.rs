use cuda_graph::{Buffer, Foreign, Graph, Result, cuda_graph};
use test_kernels::transpose;

fn build(image: &Buffer<f32>, flipped: &mut Buffer<f32>, x: &mut Buffer<f64>, kernel: &Foreign) -> Result<Graph> {
    cuda_graph! {
        capture(|_| {});
        unsafe { fill(&mut x, 1.0) }
        unsafe { transpose<<<1, 32>>>(4, &image, &mut flipped); transpose<<<1, 32>>>(4, &image, &mut flipped); }
        unsafe { foreign(kernel(&x)) }
    }
}

fn main() {}

use cuda_graph::{Buffer, Graph, Result, Scalar, cuda_graph};

fn build(x: &mut Buffer<f64>, steps: &mut Scalar<u32>) -> Result<Graph> {
    cuda_graph! {
        if steps > 0 {
            let temporary = alloc::<f64>(8);
        }
        copy(&temporary, &mut x);
    }
}

fn main() {}

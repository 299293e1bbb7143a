use cuda_graph::{Buffer, Graph, Result, Scalar, cuda_graph};

fn build(x: &mut Buffer<f64>, steps: &mut Scalar<u32>) -> Result<Graph> {
    cuda_graph! {
        let twice = alloc::<f64>(8);
        let outer = alloc::<f64>(8);
        free(twice);
        free(twice);
        free(x);
        if steps > 0 {
            free(outer);
        }
    }
}

fn main() {}

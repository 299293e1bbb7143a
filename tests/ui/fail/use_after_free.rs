use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        let t = alloc::<f64>(8);
        free(t);
        copy(&t, &mut x);
    }
}

fn main() {}

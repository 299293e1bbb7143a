use cuda_graph::{Graph, Result, cuda_graph};

fn build() -> Result<Graph> {
    cuda_graph! {
        let matrix = &x.rows(4);
        node a = let half = &x[..4];
        let t: Buffer<f64> = alloc(8);
        let u = alloc::<f64, 8>();
        alloc::<f64>(8);
    }
}

fn main() {}

use cuda_graph::{Graph, Result, cuda_graph};

fn build() -> Result<Graph> {
    cuda_graph! {
        let n = 4_usize;
        n += 1;
        let t = alloc::<f32>(n);
    }
}

fn main() {}

use cuda_graph::{Graph, Result, cuda_graph};

fn build() -> Result<Graph> {
    cuda_graph! {
        println!("starting");
        loop {}
        return;
    }
}

fn main() {}

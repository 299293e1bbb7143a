use cuda_graph::{Graph, Result, cuda_graph};

fn build() -> Result<Graph> {
    cuda_graph! {
        println!("starting");
        loop {}
        repeat _ in 0..4 {
            continue;
        }
        return;
    }
}

fn main() {}

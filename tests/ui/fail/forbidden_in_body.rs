use cuda_graph::{Event, Graph, Result, Scalar, cuda_graph};

fn build(steps: &mut Scalar<u32>, event: &Event) -> Result<Graph> {
    cuda_graph! {
        while steps < 10 {
            host(|| println!("a pass"));
            if steps == 5 {
                record(&event);
            }
            steps += 1;
        }
        if steps > 0 {
            wait(&event);
        }
    }
}

fn main() {}

use cuda_graph::{Buffer, Graph, Result, Scalar, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>, steps: &mut Scalar<u32>) -> Result<Graph> {
    cuda_graph! {
        repeat _ in 0..10 {
            node before = fill(&mut x, 1.0);
            if steps > 3 {
                break;
            }
            node after = fill(&mut y, 1.0);
            edge after -> before;
        }
    }
}

fn main() {}

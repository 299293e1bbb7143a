use cuda_graph::{Buffer, Graph, Result, Scalar, cuda_graph};

fn build(x: &mut Buffer<f64>, steps: &mut Scalar<u32>, total: &mut Scalar<f64>) -> Result<Graph> {
    cuda_graph! {
        total = total + steps;
        steps += 0.5;
        fill(&mut x, steps);
        x[total] = 1.0;
        steps = sqrt(steps);
    }
}

fn main() {}

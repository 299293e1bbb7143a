use cuda_graph::{Buffer, Graph, Result, cuda_graph};

fn build(x: &mut Buffer<f64>, y: &mut Buffer<f64>) -> Result<Graph> {
    cuda_graph! {
        copy(&x);
        copy(&x, &y);
        copy(&mut x, &mut y);
        host(|values| println!("{values:?}"), x[..4]);
        host(|_, _, _, _, _, _, _, _, _| {}, &x, &x, &x, &x, &x, &x, &x, &x, &y);
        free(&mut x);
    }
}

fn main() {}

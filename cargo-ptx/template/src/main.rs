use CRATE_kernels::improve;
use cuda_graph::kernels::ramp;
use cuda_graph::prelude::*;

fn main() -> cuda_graph::Result<()> {
    let device = Device::best()?;
    let mut roots = device.upload(&[1.0; 1000])?;
    let mut passes = device.scalar(0_u32)?;

    let graph = cuda_graph! {
        let x = alloc::<f64>(roots.len());
        ramp(1.0, 1.0, &mut x);
        let change = scalar(1.0);
        while change > 1e-12 {
            improve(&x, &mut roots, &mut change);
            passes += 1;
        }
    }?;
    graph.instantiate(&device)?.launch()?.wait()?;

    println!("{} passes on {}", passes.get()?, device.name());
    println!("the square root of 2 is {:.6}", roots.to_vec()?[1]);
    Ok(())
}

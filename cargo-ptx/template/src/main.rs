use CRATE_kernels::improve;
use cuda_graph::kernels::ramp;
use cuda_graph::prelude::*;

fn main() -> cuda_graph::Result<()> {
    let device = Device::best()?;
    let (mut x, mut roots) = (device.zeros(1000)?, device.zeros(1000)?);
    let mut passes = device.scalar(0_u32)?;

    let graph = cuda_graph! {
        node values = ramp(1.0, 1.0, &mut x);
        node guess = fill(&mut roots, 1.0);
        let change = 1.0;
        node solve = while change > 1e-12 {
            improve(&x, &mut roots, &mut change);
            passes += 1;
            if passes == 100 { break; }
        };
        edge [values, guess] -> solve;
    }?;
    graph.instantiate(&device)?.launch()?.wait()?;

    println!("{} passes on {}", passes.get()?, device.name());
    println!("the square root of 2 is {:.6}", roots.to_vec()?[1]);
    Ok(())
}

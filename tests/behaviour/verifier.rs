//! The verifier of plans notices what is taken out of them.

use cuda_graph::Result;
use cuda_graph::kernels::*;
use cuda_graph::prelude::*;

/// What it says of the plan without each of its barriers in turn.
fn faults(graph: &Graph, device: &Device) -> Result<Vec<Option<String>>> {
    let (mut executable, mut faults) = (graph.instantiate(device)?, Vec::new());
    assert_eq!(executable.fault_of_plan(), None);
    while executable.remove_barrier(faults.len())? {
        faults.push(executable.fault_of_plan());
    }
    Ok(faults)
}

#[test]
fn each_barrier_of_a_solver_is_needed() -> Result<()> {
    for len in [256, 20_000] {
        let device = Device::cpu();
        let (mut p, mut q, mut total) = (device.zeros::<f32>(len)?, device.zeros::<f32>(len)?, device.scalar(0.0)?);
        let graph = cuda_graph! {
            while total < 1.0 { stencil3(0.25, 0.5, 0.25, &p, &mut q); dot(&p, &q, &mut total); axpy(total, &q, &mut p); }
        }?;
        let faults = faults(&graph, &device)?;
        assert!(
            faults.len() >= 2 && faults.iter().all(Option::is_some),
            "{faults:?}\n{}",
            graph.instantiate(&device)?.explain()
        );
    }
    Ok(())
}

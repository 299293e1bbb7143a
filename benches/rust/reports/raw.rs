//! What only the driver can tell: the cost of its own launch, and how much memory is free.

use anyhow::Result;
use cuda_graph::Executable;
use cuda_graph::cudarc::driver::{CudaContext, result, sys};

use crate::timing::{Times, timed};

/// The host's time in `launch`, less its time in `cuGraphLaunch` for the same graph. `None` if there is no such graph.
pub fn launch_overhead_us(executable: &mut Executable, seconds: f64) -> Result<Option<f64>> {
    let Some(graph) = executable.driver_graph() else { return Ok(None) };
    let stream = CudaContext::new(0)?.new_stream()?;
    let mut raw = std::ptr::null_mut();
    // SAFETY: the executable keeps the graph and its memory alive, and is not changed while it is borrowed here.
    unsafe { sys::cuGraphInstantiateWithFlags(&mut raw, graph, 0) }.result()?;
    let differences = Times::sample(seconds, || {
        let ((), ours) = timed(|| executable.launch().map(drop))?;
        executable.wait()?;
        // SAFETY: as above, and each of the two launches ends before the other starts.
        let ((), theirs) = timed(|| unsafe { result::graph::launch(raw, stream.cu_stream()) })?;
        stream.synchronize()?;
        Ok(ours - theirs)
    });
    // SAFETY: it was made above, and is not used again.
    unsafe { result::graph::exec_destroy(raw) }?;
    Ok(Some(differences?.median()))
}

pub fn free_bytes() -> Result<usize> {
    let context = CudaContext::new(0)?;
    context.synchronize()?;
    Ok(result::mem_get_info()?.0)
}

//! An all-reduce as a graph: NCCL's on GPUs, and MPI's on the CPU device.

use anyhow::Result;
use cuda_graph::prelude::*;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::CommunicatorCollectives;

use crate::nccl::Nccl;

/// A graph that replaces `values` with their sums over all the processes, each of which has to launch it as often.
pub fn over_ranks(
    world: &SimpleCommunicator,
    device: &Device,
    ordinal: usize,
    values: &mut Buffer<f64>,
) -> Result<Graph> {
    if device.is_gpu() && !device.is_simulated() {
        let nccl = Nccl::join(world, ordinal)?;
        return Ok(cuda_graph! {
            // SAFETY: it touches only `values`, and the closure keeps the communicator alive.
            unsafe { capture(move |stream, values| nccl.sum(stream, values), &mut values) }
        }?);
    }
    let (mut own, mut sums) = (device.host_zeros::<f64>(values.len())?, device.host_zeros::<f64>(values.len())?);
    Ok(cuda_graph! {
        copy(&values, &mut own);
        host(|own, sums| SimpleCommunicator::world().all_reduce_into(own, sums, SystemOperation::sum()), &own, &mut sums);
        copy(&sums, &mut values);
    }?)
}

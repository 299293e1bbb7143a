//! An all-reduce as a graph: NCCL's on GPUs, and MPI's on the CPU device.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use anyhow::{Result, anyhow, ensure};
use cuda_graph::prelude::*;
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtrMut};
use cudarc::nccl::result::{self, NcclError};
use cudarc::nccl::sys;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

/// A graph that replaces `values` with their sums over all the processes, each of which has to launch it as often.
pub fn over_ranks(
    world: &SimpleCommunicator,
    device: &Device,
    ordinal: usize,
    values: &mut Buffer<f64>,
) -> Result<Graph> {
    if device.is_gpu() {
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

/// cudarc's `Comm` is tied to one stream, and a capture has its own.
struct Nccl(sys::ncclComm_t);

// SAFETY: any one thread at a time may use a communicator.
unsafe impl Send for Nccl {}

impl Nccl {
    fn join(world: &SimpleCommunicator, ordinal: usize) -> Result<Self> {
        // SAFETY: this only tries to load the library.
        ensure!(unsafe { sys::is_culib_present() }, "NCCL is not installed, or is not on the library path");
        let failed = |NcclError(code)| anyhow!("NCCL failed to start: {code:?}");
        let mut id = sys::ncclUniqueId { internal: [0 as c_char; 128] };
        if world.rank() == 0 {
            id = result::get_uniqueid().map_err(failed)?;
        }
        world.process_at_rank(0).broadcast_into(&mut id.internal[..]);
        let (context, mut communicator) = (CudaContext::new(ordinal)?, MaybeUninit::uninit());
        context.bind_to_thread()?;
        // SAFETY: every process passes the same id, and on success the communicator is set.
        unsafe {
            result::comm_init_rank(communicator.as_mut_ptr(), world.size(), id, world.rank()).map_err(failed)?;
            Ok(Self(communicator.assume_init()))
        }
    }

    fn sum(&self, stream: &CudaStream, values: &mut CudaSlice<f64>) -> Result<(), NcclError> {
        let (len, address) = (values.len(), values.device_ptr_mut(stream).0);
        let (ty, operation) = (sys::ncclDataType_t::ncclFloat64, sys::ncclRedOp_t::ncclSum);
        // SAFETY: the slice has that many values.
        unsafe { result::all_reduce(address as _, address as _, len, ty, operation, self.0, stream.cu_stream().cast()) }
            .map(drop)
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        // SAFETY: the graphs that held the closure, and so their executables, are gone.
        let _ = unsafe { result::comm_abort(self.0) };
    }
}

//! The four calls of NCCL that an all-reduce needs.
//!
//! cudarc's `Comm` is tied to one stream, and a capture has its own. And cudarc does not look for `libnccl.so.2`, which is
//! the only name that NCCL has without its development files. So only the types are cudarc's.

use std::ffi::{c_char, c_int};

use anyhow::{Context, Result, ensure};
use cuda_graph::cudarc::driver::sys::{CUdeviceptr, CUstream};
use cuda_graph::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtrMut};
use cuda_graph::cudarc::nccl::sys::{ncclComm_t, ncclDataType_t, ncclRedOp_t, ncclUniqueId};
use libloading::Library;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Root};

pub struct Nccl {
    library: &'static Library,
    communicator: ncclComm_t,
}

// SAFETY: any one thread at a time may use a communicator.
unsafe impl Send for Nccl {}

/// Calls a function of NCCL, whose arguments must have the types in `nccl.h`. Needs `unsafe`.
macro_rules! call {
    ($nccl:expr, $function:ident($($argument:expr => $type:ty),*)) => {
        $nccl.library.get::<unsafe extern "C" fn($($type),*) -> c_int>(stringify!($function))
            .map_err(anyhow::Error::from)
            .and_then(|function| check(stringify!($function), function($($argument),*)))
    };
}

fn check(function: &str, code: c_int) -> Result<()> {
    ensure!(code == 0, "{function} failed with NCCL's error {code}");
    Ok(())
}

impl Nccl {
    /// Joins the other processes of `world`, with the GPU that has this number.
    pub fn join(world: &SimpleCommunicator, ordinal: usize) -> Result<Self> {
        // SAFETY: loading NCCL runs only its own initializers.
        let library = unsafe { Library::new("libnccl.so.2").or_else(|_| Library::new("libnccl.so")) };
        let library = library.context("NCCL is not installed, or is not on the library path")?;
        // It has threads of its own, so it is never unloaded.
        let mut nccl = Self { library: Box::leak(Box::new(library)), communicator: std::ptr::null_mut() };

        let mut id = ncclUniqueId { internal: [0 as c_char; 128] };
        if world.rank() == 0 {
            // SAFETY: it writes one id.
            unsafe { call!(nccl, ncclGetUniqueId(&mut id => *mut ncclUniqueId)) }?;
        }
        world.process_at_rank(0).broadcast_into(&mut id.internal[..]);
        let context = CudaContext::new(ordinal)?;
        context.bind_to_thread()?;
        let (out, ranks, rank) = (&raw mut nccl.communicator, world.size(), world.rank());
        // SAFETY: every process passes the same id.
        unsafe {
            call!(nccl, ncclCommInitRank(out => *mut ncclComm_t, ranks => c_int, id => ncclUniqueId, rank => c_int))
        }?;
        Ok(nccl)
    }

    /// Replaces `values` with their sums over all the processes.
    pub fn sum(&self, stream: &CudaStream, values: &mut CudaSlice<f64>) -> Result<()> {
        let (len, address) = (values.len(), values.device_ptr_mut(stream).0);
        // SAFETY: the slice has that many values.
        unsafe {
            call!(self, ncclAllReduce(
                address => CUdeviceptr, address => CUdeviceptr, len => usize,
                ncclDataType_t::ncclFloat64 => ncclDataType_t, ncclRedOp_t::ncclSum => ncclRedOp_t,
                self.communicator => ncclComm_t, stream.cu_stream() => CUstream
            ))
        }
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        if !self.communicator.is_null() {
            // SAFETY: the graphs that held the closure, and so their executables, are gone.
            let _ = unsafe { call!(self, ncclCommAbort(self.communicator => ncclComm_t)) };
        }
    }
}

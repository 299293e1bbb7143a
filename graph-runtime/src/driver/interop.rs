//! Memory that passes between a GPU's stream and a user's cudarc streams, in the order of both.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut};

use super::Gpu;
use super::Region;
use super::gpu::named;
use crate::{Error, Result};

impl Gpu {
    /// Makes later work on `stream` wait for this GPU's work so far.
    pub fn precede(&self, stream: &CudaStream) -> Result<()> {
        self.order(self.stream.cuda()?, stream)?;
        // cudarc panics if it cannot make a slice's events, as on a context that has failed.
        named("cuEventCreate", stream.context().new_event(None)).map(drop)
    }

    /// Makes this GPU's later work wait for all that has used `slice`, and returns its address.
    pub fn follow<T>(&self, slice: &mut CudaSlice<T>) -> Result<u64> {
        let stream = slice.stream().clone();
        let address = slice.device_ptr_mut(&stream).0;
        self.order(&stream, self.stream.cuda()?).map(|()| address)
    }

    fn order(&self, first: &CudaStream, then: &CudaStream) -> Result<()> {
        if [first, then].iter().any(|stream| stream.context().cu_ctx() != self.stream.context()) {
            return Err(Error::Usage(
                "the stream is of another CUDA context; open the device with `Device::from_stream`".into(),
            ));
        }
        if first.cu_stream() != then.cu_stream() {
            named("cuStreamWaitEvent", then.join(first))?;
        }
        // cudarc keeps errors for a later call, and panics if that is the one that makes a slice's events.
        [first, then].iter().try_for_each(|stream| named("an earlier cudarc call", stream.context().check_err()))
    }
}

/// Our memory as a cudarc slice, which does not free it.
pub(crate) struct Borrowed<T>(ManuallyDrop<CudaSlice<T>>);

impl<T> Borrowed<T> {
    /// # Safety
    /// The region is device memory that holds `T`s.
    pub unsafe fn new(stream: &Arc<CudaStream>, region: Region) -> Self {
        // SAFETY: passed on from the caller, and the slice is never dropped.
        Self(ManuallyDrop::new(unsafe { slice(stream, region) }))
    }

    pub fn slice(&mut self) -> &mut CudaSlice<T> {
        &mut self.0
    }
}

impl<T> Drop for Borrowed<T> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::take(&mut self.0) }.leak();
    }
}

/// A slice that any stream can use after the work that `stream` has so far.
///
/// # Safety
/// The region is device memory that holds `T`s, which dropping the slice may free.
pub(crate) unsafe fn slice<T>(stream: &Arc<CudaStream>, (address, len): Region) -> CudaSlice<T> {
    // SAFETY: passed on from the caller.
    let mut slice = unsafe { stream.upgrade_device_ptr(address, len) };
    // This records the event that cudarc makes other streams wait for.
    drop(slice.device_ptr_mut(stream));
    slice
}

use bytemuck::Pod;
use graph_device::Value;

use super::{Memory, Space, buffer_methods, handle};
use crate::{Device, Result};

handle! {
    /// Values in pinned host memory, which a graph can `copy`, `fill` and lend to a `host` closure.
    ///
    /// Make one with [`Device::host_zeros`] or [`Device::host_buffer`].
    HostBuffer<T: Value>
}

impl<T: Pod + Value> HostBuffer<T> {
    buffer_methods!(HostBuffer);

    /// Lends the values to `visit`, after the launches so far and with no copy. `visit` cannot use a device.
    pub fn with<R>(&self, visit: impl FnOnce(&[T]) -> R) -> Result<R> {
        self.memory.allocation()?.lend(|bytes| visit(bytemuck::cast_slice(bytes)))
    }

    /// Lends the values to `change`, after the launches so far and with no copy. `change` cannot use a device.
    pub fn with_mut<R>(&mut self, change: impl FnOnce(&mut [T]) -> R) -> Result<R> {
        self.memory.allocation()?.lend(|bytes| change(bytemuck::cast_slice_mut(bytes)))
    }
}

impl Device {
    /// A pinned host buffer of `len` zeros.
    pub fn host_zeros<T: Pod + Value>(&self, len: usize) -> Result<HostBuffer<T>> {
        Memory::zeros::<T>(self, Space::Pinned, len).map(HostBuffer::new)
    }

    /// A pinned host buffer that holds a copy of `values`.
    pub fn host_buffer<T: Pod + Value>(&self, values: &[T]) -> Result<HostBuffer<T>> {
        Memory::holding(self, Space::Pinned, values).map(HostBuffer::new)
    }
}

use bytemuck::Pod;
use graph_device::Value;

use super::{Memory, Space, buffer_methods, handle};
use crate::{Device, Result};

handle! {
    /// Values in a device's memory. Make one with [`Device::zeros`] or [`Device::upload`].
    Buffer<T: Value>
}

impl<T: Pod + Value> Buffer<T> {
    buffer_methods!(Buffer);
}

impl Device {
    /// A buffer of `len` zeros.
    pub fn zeros<T: Pod + Value>(&self, len: usize) -> Result<Buffer<T>> {
        Memory::zeros::<T>(self, Space::Device, len).map(Buffer::new)
    }

    /// A buffer that holds a copy of `values`.
    pub fn upload<T: Pod + Value>(&self, values: &[T]) -> Result<Buffer<T>> {
        Memory::holding(self, Space::Device, values).map(Buffer::new)
    }
}

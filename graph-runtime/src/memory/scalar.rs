use graph_device::Value;

use super::{Memory, Space, handle};
use crate::{Device, Result};

handle! {
    /// One value in a device's memory, which a graph can compute with and assign to. Make one with [`Device::scalar`].
    Scalar<T: Value>
}

impl<T: Value> Scalar<T> {
    /// The value, after the launches so far.
    pub fn get(&self) -> Result<T> {
        let mut value = [T::zeroed()];
        // SAFETY: a handle's memory was made for its `T`.
        unsafe { self.memory.read(&mut value) }?;
        Ok(value[0])
    }

    /// Replaces the value, after the launches so far.
    pub fn set(&mut self, value: T) -> Result<()> {
        self.memory.write(&[value])
    }
}

impl Device {
    /// A scalar that holds `value`.
    pub fn scalar<T: Value>(&self, value: T) -> Result<Scalar<T>> {
        Memory::holding(self, Space::Device, &[value]).map(Scalar::new)
    }
}

//! Memory that graphs read and write.
//!
//! The public types are handles. A graph shares their [`Memory`], so dropping a handle frees nothing that a launch
//! can still use, and the host reaches the bytes only in its turn on the device's queue.

mod allocation;
mod buffer;
mod cudarc;
mod host_buffer;
mod scalar;

use std::sync::Arc;

pub(crate) use allocation::Allocation;
pub use buffer::Buffer;
use graph_device::Value;
pub use host_buffer::HostBuffer;
pub use scalar::Scalar;

pub use self::cudarc::Refused;
pub(crate) use crate::driver::Space;
use crate::{Device, Error, Result};
use graph_compiler::term::Type;

/// Values of one type: a buffer, a host buffer or a scalar.
pub(crate) struct Memory {
    pub ty: Type,
    pub len: usize,
    /// A graph's temporary has none.
    pub allocation: Option<Allocation>,
    /// Only a channel's sender has one.
    pub outlet: Option<Box<dyn Outlet>>,
}

/// The sending end of a channel, which is open until this is dropped.
pub(crate) trait Outlet: Send + Sync {
    /// Sends from the CPU device.
    fn send(&self, value: &[u8]);
}

impl Memory {
    pub fn zeros<T: Value>(device: &Device, space: Space, len: usize) -> Result<Arc<Self>> {
        const { assert!(align_of::<T>() <= allocation::ALIGNMENT) };
        let allocation = Allocation::zeros(device, space, len.saturating_mul(size_of::<T>()))?;
        Ok(Arc::new(Self { ty: Type::of::<T>(), len, allocation: Some(allocation), outlet: None }))
    }

    pub fn holding<T: Value>(device: &Device, space: Space, values: &[T]) -> Result<Arc<Self>> {
        let memory = Self::zeros::<T>(device, space, values.len())?;
        memory.write(values)?;
        Ok(memory)
    }

    pub fn temporary(ty: Type, len: usize) -> Arc<Self> {
        Arc::new(Self { ty, len, allocation: None, outlet: None })
    }

    pub fn allocation(&self) -> Result<&Allocation> {
        self.allocation.as_ref().ok_or_else(|| {
            Error::Usage("a graph's temporary exists only while that graph runs; copy it to a buffer there".into())
        })
    }

    /// # Safety
    /// The memory was made for `T`.
    pub unsafe fn read<T: Value>(&self, into: &mut [T]) -> Result<()> {
        self.expect_len(into.len())?;
        // SAFETY: `into` is as large as the allocation, which holds only values that were written as a `T`.
        unsafe { self.allocation()?.read(into.as_mut_ptr().cast()) }
    }

    /// # Safety
    /// The memory was made for `T`.
    pub unsafe fn to_vec<T: Value>(&self) -> Result<Vec<T>> {
        self.allocation()?;
        let mut values = bytemuck::allocation::try_zeroed_vec(self.len)
            .map_err(|()| Error::OutOfMemory(format!("copying {} values to the host", self.len)))?;
        // SAFETY: passed on from the caller.
        unsafe { self.read(&mut values) }?;
        Ok(values)
    }

    pub fn write<T: Value>(&self, values: &[T]) -> Result<()> {
        self.expect_len(values.len())?;
        self.allocation()?.write(bytemuck::cast_slice(values))
    }

    fn expect_len(&self, len: usize) -> Result<()> {
        if len == self.len {
            return Ok(());
        }
        Err(Error::Usage(format!("the slice has {len} values, and the buffer has {}", self.len)))
    }
}

/// A [`Buffer`], a [`HostBuffer`] or a [`Scalar`].
pub trait Storage: sealed::Storage {}

impl<S: sealed::Storage> Storage for S {}

pub(crate) mod sealed {
    /// Hides [`Memory`](super::Memory) in a public trait's signature.
    pub struct Shared<'a>(pub(crate) &'a std::sync::Arc<super::Memory>);

    pub trait Storage {
        fn memory(&self) -> Shared<'_>;
    }
}

/// Declares a handle to memory of `T`s, with what all handles have.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident<T: $bound:path>) => {
        $(#[$doc])*
        pub struct $name<T> {
            pub(crate) memory: std::sync::Arc<$crate::memory::Memory>,
            values: std::marker::PhantomData<T>,
        }

        impl<T: $bound> $name<T> {
            /// `memory` must have been made for `T`.
            pub(crate) fn new(memory: std::sync::Arc<$crate::memory::Memory>) -> Self {
                Self { memory, values: std::marker::PhantomData }
            }
        }

        impl<T> $crate::memory::sealed::Storage for $name<T> {
            fn memory(&self) -> $crate::memory::sealed::Shared<'_> {
                $crate::memory::sealed::Shared(&self.memory)
            }
        }

        impl<T> std::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}<{}; {}>", stringify!($name), std::any::type_name::<T>(), self.memory.len)
            }
        }
    };
}
use handle;

/// Adds what both kinds of buffer have.
macro_rules! buffer_methods {
    () => {
        /// The number of values.
        pub fn len(&self) -> usize {
            self.memory.len
        }

        /// Whether there are no values.
        pub fn is_empty(&self) -> bool {
            self.memory.len == 0
        }

        /// The values, after the launches so far.
        pub fn to_vec(&self) -> $crate::Result<Vec<T>> {
            // SAFETY: a handle's memory was made for its `T`.
            unsafe { self.memory.to_vec() }
        }

        /// Copies the values, after the launches so far, into a slice of the same length.
        pub fn read(&self, into: &mut [T]) -> $crate::Result<()> {
            // SAFETY: a handle's memory was made for its `T`.
            unsafe { self.memory.read(into) }
        }

        /// Replaces the values, after the launches so far, with a slice of the same length.
        pub fn write(&mut self, values: &[T]) -> $crate::Result<()> {
            self.memory.write(values)
        }
    };
}
use buffer_methods;

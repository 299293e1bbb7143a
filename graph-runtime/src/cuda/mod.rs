//! Running plans on a GPU. Every call into the driver is in [`driver`].

mod compiled;
mod driver;
mod eager;
mod instance;
mod loaded;

pub(crate) use compiled::Compiled;
pub(crate) use driver::{Borrowed, Gpu, GpuEvent, PinnedSignals, Recording, slice};
pub(crate) use eager::Eager;
pub(crate) use instance::Instance;
pub(crate) use loaded::{Loaded, Shared};

//! What a statement holds when the compiler cannot see into its work.

use std::sync::Arc;

use cudarc::driver::CudaStream;
use parking_lot::Mutex;

use crate::Event;
use crate::driver::{Recording, Region};

/// What an [effect](graph_compiler::graph::Effect) stands for.
#[derive(Clone)]
pub(crate) enum Payload {
    Host(HostClosure),
    Record(Event),
    Wait(Event),
    Capture(CaptureClosure),
    Recorded(Recording),
    Foreign(Foreign),
}

/// Calling it is sound if the regions are those of its views, in host memory that nothing else is using.
pub(crate) type HostClosure = Arc<Mutex<dyn FnMut(&[Region]) + Send>>;

/// Calling it is sound if the regions are those of its views.
pub(crate) type CaptureClosure = Arc<Mutex<dyn FnMut(&Arc<CudaStream>, &[Region]) -> Result<(), String> + Send>>;

/// A kernel that was compiled elsewhere, for the `foreign` statement.
#[derive(Clone, Debug)]
pub struct Foreign {
    /// Ends with a zero byte, as the driver needs of PTX.
    pub(crate) image: Arc<[u8]>,
    pub(crate) entry: Arc<str>,
}

impl Foreign {
    /// The kernel named `entry` in `image`, which is PTX, a cubin or a fatbin.
    pub fn new(image: impl AsRef<[u8]>, entry: &str) -> Self {
        Self { image: [image.as_ref(), &[0]].concat().into(), entry: entry.into() }
    }
}

//! A GPU with the stream that orders its work.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, CudaStream, DriverError};
use parking_lot::Mutex;

use super::memory::SignalPages;
use super::module::Modules;
use super::stalls::Loops;
use super::{call, check, if_simulated, newer, output};
use crate::{Abilities, Error, Result};

/// In gigabytes a second, about that of the smallest GPU.
const SLOWEST_MEMORY: u32 = 50;
/// `CU_STREAM_PER_THREAD`, a handle that means another stream in each thread.
const PER_THREAD_STREAM: usize = 2;

/// `CU_DEVICE_ATTRIBUTE_MPS_ENABLED`, which cudarc has only when it is built for CUDA 12.3 or later.
const MPS_ENABLED: u32 = 133;

/// Those of each GPU that has been opened, by its number. Asking the driver takes half a millisecond.
static DESCRIPTIONS: Mutex<BTreeMap<usize, (String, Abilities)>> = Mutex::new(BTreeMap::new());

pub(crate) struct Gpu {
    pub name: String,
    pub abilities: Abilities,
    pub(super) modules: Mutex<Modules>,
    pub(super) signals: Mutex<SignalPages>,
    pub(super) loops: Arc<Loops>,
    pub(super) stream: Stream,
}

/// A stream, which keeps its context alive.
#[derive(Clone)]
pub(super) enum Stream {
    Cuda(Arc<CudaStream>),
    #[cfg(feature = "simulator")]
    Simulated(Arc<super::simulated::Simulated>),
}

/// Names the operation behind one of cudarc's errors.
pub(super) fn named<T>(operation: &str, result: Result<T, DriverError>) -> Result<T> {
    result.map_err(|error| check(operation, error.0 as u32).expect_err("an error's code is not zero"))
}

impl Stream {
    /// The real stream, which capturing and sharing memory with cudarc need.
    pub fn cuda(&self) -> Result<&Arc<CudaStream>> {
        match self {
            Self::Cuda(stream) => Ok(stream),
            #[cfg(feature = "simulator")]
            Self::Simulated(_) => Err(Error::Unsupported(
                "captured work, and cudarc's streams and memory, need a real GPU, and this one is simulated".into(),
            )),
        }
    }

    pub fn raw(&self) -> sys::CUstream {
        self.cuda().map_or(std::ptr::null_mut(), |stream| stream.cu_stream())
    }

    pub fn context(&self) -> sys::CUcontext {
        self.cuda().map_or(std::ptr::null_mut(), |stream| stream.context().cu_ctx())
    }

    /// Makes the context this thread's current one, which most calls need.
    pub fn enter(&self) -> Result<()> {
        if_simulated!(self, |driver| driver.health());
        // SAFETY: the context is alive.
        unsafe {
            if output(|current| call!(cuCtxGetCurrent(current)))? != self.context() {
                call!(cuCtxSetCurrent(self.context()))?;
            }
        }
        Ok(())
    }

    pub fn synchronize(&self) -> Result<()> {
        if_simulated!(self, |driver| driver.synchronize());
        self.enter()?;
        // SAFETY: the stream is alive.
        unsafe { call!(cuStreamSynchronize(self.raw())) }
    }

    pub fn is_busy(&self) -> bool {
        if_simulated!(self, |driver| driver.is_busy());
        // SAFETY: the stream is alive.
        self.enter().is_ok() && unsafe { sys::cuStreamQuery(self.raw()) } == CUresult::CUDA_ERROR_NOT_READY
    }
}

impl Gpu {
    /// How many GPUs the driver finds, if there are any.
    pub fn count() -> Result<usize> {
        newer::driver()?;
        match CudaContext::device_count() {
            Ok(0) | Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => {
                Err(Error::NoGpu("the NVIDIA driver finds no GPU".into()))
            }
            Err(DriverError(CUresult::CUDA_ERROR_STUB_LIBRARY)) => Err(super::library::hidden_by_stub()),
            count => Ok(named("cuInit", count)? as usize),
        }
    }

    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let count = Self::count()?;
        if ordinal >= count {
            return Err(Error::Usage(format!("there is no GPU {ordinal}: the driver finds {count}, numbered from 0")));
        }
        let context = named("cuDevicePrimaryCtxRetain", CudaContext::new(ordinal))?;
        // SAFETY: the only slices of this wrapper are lent to capturing closures, and the graph orders their uses.
        unsafe { context.disable_event_tracking() };
        Self::on(named("cuStreamCreate", context.new_stream())?)
    }

    pub fn on(stream: Arc<CudaStream>) -> Result<Arc<Self>> {
        let (driver, context) = (newer::driver()?, stream.context());
        if stream.cu_stream().addr() == PER_THREAD_STREAM {
            let help = "use one from `context.new_stream()`";
            return Err(Error::Usage(format!(
                "the per-thread stream cannot order the work of several threads; {help}"
            )));
        }
        let mut known = DESCRIPTIONS.lock();
        let (name, abilities) = match known.entry(context.ordinal()) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => entry.insert(describe(context, driver.version)?).clone(),
        };
        Ok(Self::new(name, abilities, Stream::Cuda(stream)))
    }

    #[cfg(feature = "simulator")]
    pub fn simulated(abilities: Abilities, seed: u64, checks_races: bool) -> Arc<Self> {
        let (driver, (major, minor)) =
            (super::simulated::Simulated::new(abilities, seed, checks_races), abilities.compute);
        Self::new(format!("simulated sm_{major}{minor}"), abilities, Stream::Simulated(Arc::new(driver)))
    }

    #[cfg(all(feature = "simulator", feature = "sabotage"))]
    pub fn edit_ptx(&self, edit: super::simulated::Edit) {
        if_simulated!(self.stream, |driver| *driver.edit.lock() = Some(edit));
        panic!("only a simulated GPU can safely run broken kernels");
    }

    fn new(name: String, abilities: Abilities, stream: Stream) -> Arc<Self> {
        let loops = Loops::on(&stream);
        Arc::new(Self { name, abilities, modules: Mutex::default(), signals: Mutex::default(), loops, stream })
    }

    pub fn is_simulated(&self) -> bool {
        !matches!(self.stream, Stream::Cuda(_))
    }

    /// Makes the context this thread's current one.
    pub fn enter(&self) -> Result<()> {
        self.stream.enter()
    }

    pub fn synchronize(&self) -> Result<()> {
        self.expect_end();
        self.stream.synchronize()
    }

    /// Gives every thread of the context at least this much stack.
    pub fn deepen_stacks(&self, bytes: usize) -> Result<()> {
        if_simulated!(self.stream, |driver| driver.deepen_stacks(bytes));
        self.enter()?;
        let limit = sys::CUlimit::CU_LIMIT_STACK_SIZE;
        // SAFETY: the context is current.
        unsafe {
            if output(|now| call!(cuCtxGetLimit(now, limit)))? < bytes {
                let _guard = self.stream.clear_for("enlarging the stacks")?;
                call!(cuCtxSetLimit(limit, bytes))
            } else {
                Ok(())
            }
        }
    }

    pub fn is_busy(&self) -> bool {
        self.stream.is_busy()
    }
}

/// The name and the abilities of the GPU of `context`, under a driver of this `version`.
fn describe(context: &CudaContext, version: (u32, u32)) -> Result<(String, Abilities)> {
    let name = named("cuDeviceGetName", context.name())?;
    let attribute = |attribute| named("cuDeviceGetAttribute", context.attribute(attribute)).map(|value| value as u32);
    let compute @ (major, minor) = (
        attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
        attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
    );
    if compute < Abilities::OLDEST.compute {
        return Err(Error::Unsupported(format!(
            "{name} is sm_{major}{minor}; use a GPU from sm_75 on, or `Device::cpu()`"
        )));
    }
    if !context.has_async_alloc() {
        return Err(Error::Unsupported(format!("{name} has no memory pools; use another GPU, or `Device::cpu()`")));
    }
    let mut abilities = Abilities::OLDEST;
    (abilities.driver, abilities.compute) = (version, compute);
    abilities.processors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    abilities.shared_memory = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
    abilities.cache = attribute(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?;
    let kilohertz = u64::from(attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?);
    let bits = u64::from(attribute(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?);
    // Memory moves data twice in each cycle. A GPU that shares the host's may report no rate.
    abilities.bandwidth = ((2 * kilohertz * bits / 8 / 1_000_000) as u32).max(SLOWEST_MEMORY);
    abilities.has_watchdog = attribute(Attribute::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0;
    // SAFETY: the device is the context's.
    let uses_mps =
        output(|value| unsafe { call!(newer cuDeviceGetAttribute(value, MPS_ENABLED, context.cu_device())) });
    abilities.uses_mps = uses_mps? != 0;
    Ok((name, abilities))
}

//! Compiled kernels, and a cache of them.

use std::ffi::{CStr, CString, c_void};
use std::sync::Arc;

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUjit_option};
use indexmap::IndexMap;

use super::gpu::Stream;
use super::{Gpu, INVALID_VALUE, call, output, release};
use crate::{Error, Result};

/// How many kernels that no executable uses stay loaded.
const SPARE_MODULES: usize = 256;

/// By image and entry, with the least recently used first.
#[derive(Default)]
pub(super) struct Modules(IndexMap<(Arc<[u8]>, String), Arc<Function>>);

/// A kernel with its module.
pub(crate) struct Function {
    pub(super) raw: sys::CUfunction,
    module: sys::CUmodule,
    stream: Stream,
}

// SAFETY: the driver lets any thread use a module.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Gpu {
    /// The kernel `entry` of `image`, which ends with a zero byte.
    ///
    /// # Safety
    /// The image is well formed.
    pub unsafe fn function(&self, image: Arc<[u8]>, entry: &str) -> Result<Arc<Function>> {
        let key = (image, entry.to_owned());
        let cached = self.modules.lock().0.get(&key).cloned();
        let function = match cached {
            Some(function) => function,
            // SAFETY: passed on from the caller.
            None => Arc::new(unsafe { self.load(&key.0, entry) }?),
        };
        let modules = &mut self.modules.lock().0;
        modules.insert_before(modules.len(), key, function.clone());
        Ok(function)
    }

    /// Unloads the kernels that have gone unused for longest.
    pub fn trim_modules(&self) {
        let mut modules = self.modules.lock();
        let is_spare = |function: &Arc<Function>| Arc::strong_count(function) == 1;
        let excess = modules.0.values().filter(|it| is_spare(it)).count().saturating_sub(SPARE_MODULES);
        let unloaded: Vec<_> = modules.0.extract_if(.., |_, it| is_spare(it)).take(excess).collect();
        drop(modules);
        drop(unloaded);
    }

    unsafe fn load(&self, image: &[u8], entry: &str) -> Result<Function> {
        let name =
            CString::new(entry).map_err(|_| Error::Usage(format!("the kernel name {entry:?} has a zero byte")))?;
        self.enter()?;
        let mut log = [0_u8; 2048];
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast::<c_void>(), std::ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the image is the caller's promise, and the log outlives the call.
        let module = output(|module| unsafe {
            call!(cuModuleLoadDataEx(module, image.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr()))
        });
        let module = module.map_err(|mut error| {
            if let (Error::Driver { reason, .. }, Ok(log)) = (&mut error, CStr::from_bytes_until_nul(&log)) {
                *reason = format!("{reason}\n{}", log.to_string_lossy()).trim_end().to_owned();
            }
            error
        })?;
        let mut function = Function { raw: std::ptr::null_mut(), module, stream: self.stream.clone() };
        // SAFETY: the module is alive.
        unsafe {
            check_found(call!(cuModuleGetFunction(&mut function.raw, module, name.as_ptr())), entry)?;
            let fixed = output(|size| {
                call!(cuFuncGetAttribute(size, Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function.raw))
            })?;
            let most = self.abilities.shared_memory as i32 - fixed;
            call!(cuFuncSetAttribute(function.raw, Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most))?;
        }
        Ok(function)
    }
}

fn check_found(result: Result<()>, entry: &str) -> Result<()> {
    match result {
        Err(Error::Driver { code, .. }) if code == sys::CUresult::CUDA_ERROR_NOT_FOUND as u32 => {
            Err(Error::Usage(format!("the image has no kernel named `{entry}`; C++ names need `extern \"C\"`")))
        }
        other => other,
    }
}

impl Function {
    /// The size of each parameter, as the image states it.
    pub fn parameter_sizes(&self) -> Result<Vec<usize>> {
        // SAFETY: the function is alive.
        let size = |at| output(|size| unsafe { call!(newer cuFuncGetParamInfo(self.raw, at, &mut 0, size)) });
        let is_past_the_last = |size: &Result<_>| matches!(size, Err(Error::Driver { code: INVALID_VALUE, .. }));
        (0..).map(size).take_while(|size| !is_past_the_last(size)).collect()
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: only this stream launches the kernel, and it has finished.
        release(self.stream.synchronize(), || unsafe { call!(cuModuleUnload(self.module)) });
    }
}

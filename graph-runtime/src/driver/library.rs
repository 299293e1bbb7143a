//! Finding the driver's library, and making cudarc find the same one.
//!
//! The CUDA toolkit has a *stub* of the driver to link against, in which every call fails. It is `stubs/libcuda.so`, the
//! name that cudarc tries first, and container images often link `libcuda.so.1` to it as well. A stub on the library
//! path must not hide a driver that is installed.

use std::env;
use std::ffi::c_int;
use std::path::{Path, PathBuf};

use libloading::Library;

use crate::{Error, Result};

const NAME: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The driver, with its CUDA version as 1000 times the major number plus 10 times the minor.
pub(super) fn open() -> Result<(Library, u32)> {
    let first = load(NAME.as_ref()).ok_or_else(|| Error::NoGpu(format!("there is no NVIDIA driver ({NAME})")))?;
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    let (path, library) = match version(&first)? {
        0 => {
            // While the stub is loaded, it answers to the driver's name.
            drop(first);
            behind_stub()?
        }
        _ => (NAME.into(), first),
    };
    #[cfg(target_os = "linux")]
    if load(alias::NAME.as_ref()).is_some_and(|library| matches!(version(&library), Ok(0))) {
        // If this fails, cudarc's first call reaches the stub, and reports that.
        let _ = alias::load(&path);
    }
    let version = version(&library)?;
    Ok((library, version))
}

/// The error for a stub that cannot be got around.
pub(super) fn hidden_by_stub() -> Error {
    Error::Unsupported(
        "the CUDA toolkit's stub of libcuda hides the NVIDIA driver; take its `stubs` folder out of LD_LIBRARY_PATH"
            .into(),
    )
}

pub(super) fn unusable(error: libloading::Error) -> Error {
    Error::Unsupported(format!("{NAME} is not a usable CUDA driver: {error}"))
}

fn load(path: &Path) -> Option<Library> {
    // SAFETY: loading the driver or its stub runs only its own initializers.
    unsafe { Library::new(path) }.ok()
}

/// Zero for a stub.
fn version(library: &Library) -> Result<u32> {
    let mut number = 0;
    // SAFETY: this is the signature in `cuda.h`, and the call needs no initialization.
    let code = unsafe {
        library.get::<unsafe extern "C" fn(*mut c_int) -> u32>("cuDriverGetVersion").map_err(unusable)?(&mut number)
    };
    Ok(if code == 0 { number as u32 } else { 0 })
}

/// The first driver that is not a stub, on the library path or where systems install it.
fn behind_stub() -> Result<(PathBuf, Library)> {
    let searched = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let system = [&format!("/usr/lib/{}-linux-gnu", env::consts::ARCH), "/usr/lib64", "/usr/lib", "/usr/lib/wsl/lib"];
    for path in env::split_paths(&searched).chain(system.map(PathBuf::from)).map(|folder| folder.join(NAME)) {
        if let Some(library) = load(&path).filter(|library| matches!(version(library), Ok(1..))) {
            return Ok((path, library));
        }
    }
    // The kernel's half of the driver is there, so its library is in some other place.
    if Path::new("/dev/nvidiactl").exists() {
        return Err(hidden_by_stub());
    }
    Err(Error::NoGpu(format!("{NAME} is only a stub of the NVIDIA driver")))
}

/// A second name for the driver.
///
/// cudarc cannot be given a library. But the loader prefers one that is loaded already and has the name that is asked
/// for, and looks for a symbol in a library's dependencies too. So an empty library that is called `libcuda.so`, and
/// depends on the driver, leads cudarc there.
#[cfg(target_os = "linux")]
mod alias {
    use std::fs::File;
    use std::io::{Read, Write};
    use std::os::fd::{AsRawFd, FromRawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    pub const NAME: &str = "libcuda.so";

    /// Loads the alias of `driver` for the rest of the process.
    pub fn load(driver: &Path) -> Option<()> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"libcuda".as_ptr(), libc::MFD_CLOEXEC) };
        // SAFETY: the descriptor is open, and has no other owner.
        let mut file = (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?;
        file.write_all(&elf(driver)?).ok()?;
        let library = super::load(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref())?;
        // The loader also knows it by that path, which must not come to mean another file.
        std::mem::forget((library, file));
        Some(())
    }

    /// A 64-bit little-endian shared object that holds only its name, and its need of `driver`.
    fn elf(driver: &Path) -> Option<Vec<u8>> {
        // The offsets of its parts, after the file's header.
        const SEGMENTS: u64 = 64;
        const DYNAMIC: u64 = SEGMENTS + 3 * 56;
        const SYMBOLS: u64 = DYNAMIC + 7 * 16;
        const STRINGS: u64 = SYMBOLS + 24;
        let strings = [b"", NAME.as_bytes(), driver.as_os_str().as_bytes(), b""].join(&0);
        let (strings_size, driver_name) = (strings.len() as u64, NAME.len() as u64 + 2);

        // This program's own header says what machine it is for.
        let mut header = [0_u64; 8];
        File::open("/proc/self/exe").ok()?.read_exact(bytemuck::bytes_of_mut(&mut header)).ok()?;
        header[2] = header[2] & !0xffff | u64::from(libc::ET_DYN);
        // No entry point, three segments, and no sections.
        [header[3], header[4], header[5], header[7]] = [0, SEGMENTS, 0, 3];

        let segment = |kind: u32, start, size, alignment| {
            [u64::from(kind) | u64::from(libc::PF_R | libc::PF_W) << 32, start, start, start, size, size, alignment]
        };
        let segments = [
            segment(libc::PT_LOAD, 0, STRINGS + strings_size, 1 << 16),
            segment(libc::PT_DYNAMIC, DYNAMIC, SYMBOLS - DYNAMIC, 8),
            // Without this, the loader would make every stack executable.
            segment(libc::PT_GNU_STACK, 0, 0, 16),
        ];
        // DT_NEEDED, DT_SONAME, DT_STRTAB, DT_STRSZ, DT_SYMTAB, DT_SYMENT and DT_NULL.
        let dynamic = [[1, driver_name], [14, 1], [5, STRINGS], [10, strings_size], [6, SYMBOLS], [11, 24], [0, 0]];
        let null_symbol = [0; 3];
        let words = [&header[..], segments.as_flattened(), dynamic.as_flattened(), &null_symbol].concat();
        Some([bytemuck::cast_slice(&words), &strings[..]].concat())
    }
}

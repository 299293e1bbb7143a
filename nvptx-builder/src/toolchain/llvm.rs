//! rustc's own LLVM, for compiling IR that has been edited, which rustc does not accept.
//!
//! It is loaded only for a crate that needs it, so nothing is linked and no tool has to be installed. The few objects
//! that a compilation makes live until the build script ends.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::{fs, ptr, slice};

use libloading::Library;

use super::{CODEGEN_FLAGS, TARGET, rustc};
use crate::error::{Error, Result};

type Object = *mut c_void;
type Text = *const c_char;

/// Values of the C interface's enums.
const AGGRESSIVE: c_int = 3;
const DEFAULT: c_int = 0;
const ASSEMBLY: c_int = 0;

/// A library with LLVM's C interface. It is never unloaded.
pub(crate) struct Llvm(ManuallyDrop<Library>);

/// Calls a function of the C interface, given the types of its arguments and of its result.
macro_rules! call {
    ($llvm:expr, $name:ident($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {
        $llvm.0.get::<unsafe extern "C" fn($($type),*) $(-> $result)?>(stringify!($name)).map_err(failure)?($($argument),*)
    };
}

impl Llvm {
    /// `None` if this rustc has LLVM linked in, with its interface hidden.
    pub fn of_rustc() -> Option<Self> {
        let sysroot = String::from_utf8(rustc().arg("--print=sysroot").output().ok()?.stdout).ok()?;
        let files: Vec<_> = fs::read_dir(Path::new(sysroot.trim_end()).join("lib")).ok()?.flatten().collect();
        // Where rustc uses the system's LLVM, a lookup in its driver finds the right one among several.
        let candidates = ["librustc_driver", "libLLVM"]
            .into_iter()
            .flat_map(|prefix| files.iter().filter(move |file| file.file_name().to_string_lossy().starts_with(prefix)));
        // SAFETY: these are libraries that rustc itself loads, and the symbol is not used.
        candidates.into_iter().find_map(|file| unsafe {
            let library = ManuallyDrop::new(Library::new(file.path()).ok()?);
            library.get::<Object>("LLVMInitializeNVPTXAsmPrinter").is_ok().then_some(Self(library))
        })
    }

    /// Generates PTX from optimized IR, for the same GPU as rustc does.
    pub fn compile(&self, ir: &str) -> Result<String> {
        let option = |name| CODEGEN_FLAGS.iter().find_map(|flag| flag.strip_prefix(name)).unwrap_or_default();
        let [triple, cpu, features] = [TARGET, option("-Ctarget-cpu="), option("-Ctarget-feature=")]
            .map(|text| CString::new(text).expect("a flag has no zero byte"));
        let (mut module, mut target, mut output) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
        let mut message = ptr::null();
        // SAFETY: the signatures are those of `llvm-c`. Each object is used only after the call that made it has
        // succeeded, a call that fails sets the message, and the parser consumes its buffer.
        unsafe {
            call!(self, LLVMInitializeNVPTXTargetInfo());
            call!(self, LLVMInitializeNVPTXTarget());
            call!(self, LLVMInitializeNVPTXTargetMC());
            call!(self, LLVMInitializeNVPTXAsmPrinter());
            let context = call!(self, LLVMContextCreate() -> Object);
            let input = call!(self, LLVMCreateMemoryBufferWithMemoryRangeCopy(
                ir.as_ptr() => *const u8, ir.len() => usize, c"image.ll".as_ptr() => Text
            ) -> Object);
            let has_failed = call!(self, LLVMParseIRInContext(
                context => Object, input => Object, &mut module => *mut Object, &mut message => *mut Text
            ) -> c_int)
                != 0
                || call!(self, LLVMGetTargetFromTriple(
                    triple.as_ptr() => Text, &mut target => *mut Object, &mut message => *mut Text
                ) -> c_int)
                    != 0
                || {
                    let machine = call!(self, LLVMCreateTargetMachine(
                        target => Object, triple.as_ptr() => Text, cpu.as_ptr() => Text, features.as_ptr() => Text,
                        AGGRESSIVE => c_int, DEFAULT => c_int, DEFAULT => c_int
                    ) -> Object);
                    call!(self, LLVMTargetMachineEmitToMemoryBuffer(
                        machine => Object, module => Object, ASSEMBLY => c_int, &mut message => *mut Text,
                        &mut output => *mut Object
                    ) -> c_int)
                        != 0
                };
            if has_failed {
                return Err(failure(CStr::from_ptr(message).to_string_lossy()));
            }
            let start = call!(self, LLVMGetBufferStart(output => Object) -> *const u8);
            let len = call!(self, LLVMGetBufferSize(output => Object) -> usize);
            Ok(String::from_utf8_lossy(slice::from_raw_parts(start, len)).into_owned())
        }
    }
}

fn failure(cause: impl ToString) -> Error {
    Error::Device(format!("LLVM: {}", cause.to_string()))
}

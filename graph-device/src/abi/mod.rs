//! The contract between the code that `#[kernel]` generates and the runtime. None of it is for users.
//!
//! A kernel's *body* does the work of one element. It has no parameters of its own: it fetches each argument from a
//! [`Frame`] and hands its results back to it. On the host a frame is a table of addresses. On the GPU it is marker
//! comments in the PTX, which the runtime replaces with registers when it pastes the body into an entry kernel.

#[cfg(not(target_arch = "nvptx64"))]
mod callee;
#[cfg(target_arch = "nvptx64")]
mod gpu;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
pub mod kind;
#[cfg(not(target_arch = "nvptx64"))]
mod meeting;
mod signature;
#[cfg(not(target_arch = "nvptx64"))]
mod walk;

#[cfg(not(target_arch = "nvptx64"))]
pub use callee::*;
#[cfg(target_arch = "nvptx64")]
pub use gpu::*;
#[cfg(not(target_arch = "nvptx64"))]
pub use host::*;
#[cfg(not(target_arch = "nvptx64"))]
pub use meeting::*;
pub use signature::*;
#[cfg(not(target_arch = "nvptx64"))]
pub use walk::Walk;

/// The bytes of shared memory through which the warps of a [`Block`](crate::Block) exchange values.
pub const BLOCK_SCRATCH: usize = 32 * 32;

/// The parameter number under which a body on the GPU asks for its thread's rank.
pub const RANK: usize = 1 << 14;
/// The parameter number under which a body on the GPU asks for its thread's [`Coordinates`].
pub const COORDINATES: usize = RANK + 1;

/// What a body on the GPU adds to a grid parameter's number to ask for its cube of neighbours, or its shape and strides.
pub const AROUND: usize = 1 << 12;
/// The same for the cube that says which of its neighbours the call writes.
pub const WRITTEN: usize = 2 * AROUND;

/// The size of the registers that hold a value of `size` bytes.
pub const fn word_size(size: usize) -> usize {
    1 << (size | 8).trailing_zeros()
}

/// Where a thread of an `unsafe` kernel is.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Coordinates {
    pub thread: [usize; 3],
    pub block: [usize; 3],
    pub block_size: [usize; 3],
    pub grid_size: [usize; 3],
}

impl Coordinates {
    pub const NONE: Self = Self { thread: [0; 3], block: [0; 3], block_size: [0; 3], grid_size: [0; 3] };
}

/// Shows a parameter's kind and data to debug info, where the build compares the host's with the GPU's.
pub struct Layout<K: kind::Kind>(pub *const K::Data);

// SAFETY: sharing the pointer is harmless, since no safe code can follow it.
unsafe impl<K: kind::Kind> Sync for Layout<K> {}

/// A kernel's code, for any of its instances.
///
/// # Safety
/// `run` touches memory only as [`PARAMETERS`](Self::PARAMETERS) state.
pub unsafe trait Definition {
    const PARAMETERS: &'static [Parameter];

    /// # Safety
    /// `frame` holds what [`PARAMETERS`](Self::PARAMETERS) describe, and nothing races with it.
    unsafe fn run(frame: &Frame);
}

/// One instance of a kernel, which the device build has compiled.
///
/// # Safety
/// Only `#[kernel]` implements it: the description must be that of this very instance.
pub unsafe trait Compiled: Definition {
    /// Names the body in the crate's PTX. The combiner of parameter `p` is `ID + 1 + p`.
    const ID: u64;

    #[cfg(not(target_arch = "nvptx64"))]
    fn kernel() -> &'static Kernel;
}

/// A [`Compiled::ID`] for a text that is unique in its crate: its FNV-1a hash, with room above it for combiners.
pub const fn id(text: &str) -> u64 {
    let (mut hash, mut at) = (0xcbf2_9ce4_8422_2325_u64, 0);
    while at < text.len() {
        hash = (hash ^ text.as_bytes()[at] as u64).wrapping_mul(0x0100_0000_01b3);
        at += 1;
    }
    hash << 16 >> 1
}

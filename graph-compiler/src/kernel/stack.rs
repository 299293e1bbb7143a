//! How much stack a kernel's threads need.
//!
//! The driver works that out by itself unless there is recursion or a call through a pointer. Then it gives each thread
//! a fixed size, and an overflow ends the context. So such a kernel asks for a size, and its recursive functions check
//! that they stay within their part of it.

use super::KernelBody;

/// What recursion may use. A GPU sets it aside for every thread that it could run: 4.4 GB on an H100.
const RECURSION_BYTES: u64 = 16 << 10;
/// For the registers that the entry spills, and for the driver's own functions.
const MARGIN: u64 = 2 << 10;
/// A stack that the driver sizes is reserved in advance from this size on, so that a lack of memory is an early error.
const LARGE_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stack {
    /// An estimate from above of what each thread needs.
    pub bytes: u64,
    /// Whether the host has to ask the driver for that.
    pub is_reserved: bool,
    /// How far a recursive function's frame may be from the entry's.
    pub allowance: u64,
}

impl Stack {
    /// The most that a GPU gives a thread, less what the driver takes.
    pub const MOST_BYTES: u64 = 500 << 10;
    /// The local variables of inlined bodies stay apart up to this many bytes. All further ones share their space.
    pub const PRIVATE_LOCAL_BYTES: u64 = 1 << 10;

    /// That of a kernel into which these bodies are inlined.
    pub fn of<'a>(bodies: impl IntoIterator<Item = &'a KernelBody>) -> Self {
        let bodies = Vec::from_iter(bodies);
        let most = |of: fn(&KernelBody) -> u64| bodies.iter().map(|body| of(body)).max().unwrap_or(0);
        let locals = match most(KernelBody::local_bytes) {
            0 => 0,
            largest => largest + Self::PRIVATE_LOCAL_BYTES,
        };
        // The entry may measure its height at either end of its frame, so its locals count on both sides.
        let allowance = match bodies.iter().any(|body| !body.callees.recursive.is_empty()) {
            true => RECURSION_BYTES + locals + most(outer_locals),
            false => 0,
        };
        let is_static = bodies.iter().all(|body| body.callees.is_static && !body.prints());
        let bytes = locals + allowance + most(|body| body.callees.bytes) + if is_static { 0 } else { MARGIN };
        Self { bytes, is_reserved: !is_static || bytes >= LARGE_BYTES, allowance }
    }
}

/// The local variables of the functions that `body` calls and that are not recursive themselves.
fn outer_locals(body: &KernelBody) -> u64 {
    let functions = body.items.iter().filter_map(|item| item.function());
    functions.filter(|it| !body.callees.recursive.contains(&it.name)).map(|it| it.body.local_bytes()).sum()
}

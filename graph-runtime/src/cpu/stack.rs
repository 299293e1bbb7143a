use corosensei::stack::{DefaultStack, Stack, StackPointer};

use graph_compiler::kernel::KernelInfo;

/// The stack of an ordinary team's thread.
const USUAL_BYTES: usize = 256 << 10;
/// That of a kernel that is deep on a GPU: what a program's main thread has, and room for the copies of its arrays that
/// a build without optimization makes. The threads of a team get an eighth of the first.
const DEEP_BYTES: usize = 8 << 20;
const COPIES: usize = 8;
const PAGE: usize = 4096;
/// An odd number of cache lines, about as many as a suspended thread uses.
const STEP: usize = 7 * 64;

/// The stack that a kernel's threads need, if the usual one might overflow.
#[derive(Clone, Copy)]
pub(super) struct Deep(usize);

impl Deep {
    pub fn of(kernel: &KernelInfo) -> Option<Self> {
        let (on_gpu, has_team) = (kernel.stack, kernel.team > 1);
        on_gpu.is_reserved.then(|| Self(DEEP_BYTES / if has_team { 8 } else { 1 } + COPIES * on_gpu.bytes as usize))
    }
}

/// A coroutine's stack, which starts part of a page lower than its neighbour's. Otherwise all of a team's stacks would
/// compete for the same few sets of the processor's cache.
pub(super) struct Staggered {
    stack: DefaultStack,
    bytes: usize,
    gap: usize,
}

impl Staggered {
    /// Takes the last of the `spare` stacks if it has the right size.
    pub fn new(number: usize, deep: Option<Deep>, spare: &mut Vec<Self>) -> Self {
        let bytes = deep.map_or(USUAL_BYTES, |deep| deep.0);
        spare.pop().filter(|it| it.bytes == bytes).unwrap_or_else(|| {
            let stack = DefaultStack::new(bytes).expect("no memory for a thread's stack");
            Self { stack, bytes, gap: number * STEP % PAGE }
        })
    }
}

// SAFETY: it is the lower part of a valid stack, with that one's guard page, and the gap keeps the base aligned.
unsafe impl Stack for Staggered {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.stack.base().get() - self.gap).expect("the gap is inside the stack")
    }

    fn limit(&self) -> StackPointer {
        self.stack.limit()
    }

    #[cfg(windows)]
    fn teb_fields(&self) -> corosensei::stack::StackTebFields {
        self.stack.teb_fields()
    }

    #[cfg(windows)]
    fn update_teb_fields(&mut self, limit: usize, guaranteed: usize) {
        self.stack.update_teb_fields(limit, guaranteed);
    }
}

use corosensei::stack::{DefaultStack, Stack, StackPointer};

const BYTES: usize = 256 << 10;
const PAGE: usize = 4096;
/// An odd number of cache lines, about as many as a suspended thread uses.
const STEP: usize = 7 * 64;

/// A coroutine's stack, which starts part of a page lower than its neighbour's. Otherwise all of a team's stacks would
/// compete for the same few sets of the processor's cache.
pub(super) struct Staggered {
    stack: DefaultStack,
    gap: usize,
}

impl Staggered {
    pub fn new(number: usize) -> Self {
        Self { stack: DefaultStack::new(BYTES).expect("no memory for a thread's stack"), gap: number * STEP % PAGE }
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

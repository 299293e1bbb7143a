//! Counts the heap allocations of Rust code, on every thread. The driver's own are not seen.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

#[global_allocator]
static HEAP: Counting = Counting { is_on: AtomicBool::new(false), count: AtomicU64::new(0) };

/// It counts only on request, so that it slows no other measurement.
struct Counting {
    is_on: AtomicBool,
    count: AtomicU64,
}

pub fn during<E>(work: impl FnOnce() -> Result<(), E>) -> Result<u64, E> {
    HEAP.count.store(0, Relaxed);
    HEAP.is_on.store(true, Relaxed);
    let result = work();
    HEAP.is_on.store(false, Relaxed);
    result.map(|()| HEAP.count.load(Relaxed))
}

impl Counting {
    fn counted(&self) -> System {
        if self.is_on.load(Relaxed) {
            self.count.fetch_add(1, Relaxed);
        }
        System
    }
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from the caller.
        unsafe { self.counted().alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from the caller.
        unsafe { self.counted().alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: passed on from the caller.
        unsafe { self.counted().realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

use core::cell::Cell;

use super::Warp;
use crate::Pod;
use crate::abi::{Coordinates, Link};

/// One thread of an `unsafe` kernel, which is called with a shape of its own: `name<<<grid, block>>>(…)`.
#[derive(Clone, Copy)]
pub struct Thread<'a> {
    pub(crate) at: Coordinates,
    pub(crate) shared: &'a [Cell<u8>],
    pub(crate) link: Link,
}

impl<'a> Thread<'a> {
    /// This thread's position in its block: CUDA's `threadIdx`.
    #[inline(always)]
    pub fn index(self) -> [usize; 3] {
        self.at.thread
    }

    /// The block's position in the grid: CUDA's `blockIdx`.
    #[inline(always)]
    pub fn block_index(self) -> [usize; 3] {
        self.at.block
    }

    /// The number of threads in a block: CUDA's `blockDim`.
    #[inline(always)]
    pub fn block_size(self) -> [usize; 3] {
        self.at.block_size
    }

    /// The number of blocks: CUDA's `gridDim`.
    #[inline(always)]
    pub fn grid_size(self) -> [usize; 3] {
        self.at.grid_size
    }

    /// This thread's position among all the threads of the grid.
    #[inline(always)]
    pub fn global_index(self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.at.block[axis] * self.at.block_size[axis] + self.at.thread[axis])
    }

    /// Waits for every thread of the block that has not returned.
    #[inline(always)]
    pub fn sync(self) {
        self.link.sync_block();
    }

    /// The 32 neighbouring threads that this one is among. The block's size must be a multiple of 32.
    #[inline(always)]
    pub fn warp(self) -> Warp {
        let ([x, y, z], [width, height, _]) = (self.at.thread, self.at.block_size);
        Warp::new(x + width * (y + height * z), self.link)
    }

    /// The block's shared memory, whose size in bytes is the call's third number. It starts with unspecified values.
    #[inline(always)]
    pub fn shared<T: Pod>(self) -> &'a [Cell<T>] {
        const { assert!(align_of::<T>() <= 32, "shared memory is aligned to 32 bytes") };
        // SAFETY: the memory is aligned to 32 bytes, the length is rounded down, and any bits are a `Pod`.
        unsafe { core::slice::from_raw_parts(self.shared.as_ptr().cast(), self.shared.len() / size_of::<T>()) }
    }
}

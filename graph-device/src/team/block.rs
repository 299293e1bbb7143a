use super::{Sealed, Team, Warp, volatile};
use crate::abi::{BLOCK_SCRATCH, Link};
use crate::{Number, Pod, Reduction};

/// A [`Team`] of `SIZE` threads: a power of two from 32 to 1,024. It exchanges values of up to 32 bytes.
#[derive(Clone, Copy)]
pub struct Block<const SIZE: usize = 256> {
    rank: usize,
    scratch: *mut u8,
    link: Link,
}

impl<const SIZE: usize> Block<SIZE> {
    /// # Safety
    /// `scratch` is [`BLOCK_SCRATCH`] initialized bytes, aligned to 32, that only this team uses.
    #[inline(always)]
    pub(crate) unsafe fn new(rank: usize, scratch: *mut u8, link: Link) -> Self {
        Self { rank: rank % SIZE, scratch, link }
    }

    /// The 32 neighbouring threads that this one is among.
    #[inline(always)]
    pub fn warp(self) -> Warp {
        Warp::new(self.rank, self.link)
    }

    /// Posts `value` for this thread's warp if `posts`, and returns what the warp numbered `from` posted.
    #[inline(always)]
    fn exchange<T: Pod>(self, value: T, posts: bool, from: usize) -> T {
        const { assert!(size_of::<T>() * 32 <= BLOCK_SCRATCH, "a block exchanges values of at most 32 bytes") };
        let places = self.scratch.cast::<T>();
        self.sync();
        if posts {
            // SAFETY: there is a place for each of at most 32 warps, and the barriers keep readers away.
            unsafe { volatile::store(places.add(self.rank / Warp::SIZE), value) };
        }
        self.sync();
        // SAFETY: the place is in range, and any bits are a `Pod`.
        unsafe { volatile::load(places.add(from % 32)) }
    }

    /// The value that the last thread of warp number `lane` holds, counted modulo the number of warps.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn gather<T: Pod>(self, value: T) -> T {
        let lane = self.warp().rank();
        self.exchange(value, lane == Warp::SIZE - 1, lane % (SIZE / Warp::SIZE))
    }
}

impl<const SIZE: usize> Sealed for Block<SIZE> {}

impl<const SIZE: usize> Team for Block<SIZE> {
    const SIZE: usize = {
        assert!(SIZE.is_power_of_two() && 32 <= SIZE && SIZE <= 1024, "a block is a power of two from 32 to 1024");
        SIZE
    };

    #[inline(always)]
    fn rank(self) -> usize {
        self.rank
    }

    #[inline(always)]
    fn sync(self) {
        self.link.sync_block();
    }

    #[cfg(not(target_arch = "nvptx64"))]
    #[inline(always)]
    fn reduce<R: Reduction>(self, value: R::Value) -> R::Value {
        self.link.reduce_block::<R, SIZE>(value)
    }

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn reduce<R: Reduction>(self, value: R::Value) -> R::Value {
        let warp = self.warp();
        warp.reduce_runs::<R>(self.gather(warp.reduce::<R>(value)), SIZE / Warp::SIZE)
    }

    #[inline(always)]
    fn broadcast<T: Pod>(self, value: T, from: usize) -> T {
        self.exchange(value, self.rank == from % SIZE, from % SIZE / Warp::SIZE)
    }

    #[cfg(not(target_arch = "nvptx64"))]
    #[inline(always)]
    fn sum_before<T: Number>(self, value: T) -> T {
        self.link.sum_before_in_block(value)
    }

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn sum_before<T: Number>(self, value: T) -> T {
        let warp = self.warp();
        let within = warp.sum_before(value);
        let earlier_warps = warp.sum_before(self.gather(T::wrapping_sum(within, value)));
        T::wrapping_sum(warp.shuffle(earlier_warps, self.rank / Warp::SIZE), within)
    }
}

use super::{Sealed, Team};
use crate::abi::Link;
use crate::{Number, Pod, Reduction};

/// A [`Team`] of 32 threads, which exchange values without shared memory.
#[derive(Clone, Copy)]
pub struct Warp {
    lane: usize,
    pub(crate) link: Link,
}

impl Warp {
    #[inline(always)]
    pub(crate) fn new(rank: usize, link: Link) -> Self {
        Self { lane: rank % Self::SIZE, link }
    }

    /// The value of the thread with rank `from`, modulo 32. Each thread may name another.
    #[inline(always)]
    pub fn shuffle<T: Pod>(self, mut value: T, from: usize) -> T {
        let exchange = |word: &mut [u8; 4]| {
            *word = self.link.shuffle(u32::from_ne_bytes(*word), (from % Self::SIZE) as u32).to_ne_bytes()
        };
        let (words, rest) = bytemuck::bytes_of_mut(&mut value).as_chunks_mut();
        words.iter_mut().for_each(exchange);
        if !rest.is_empty() {
            let mut word = [0; 4];
            word[..rest.len()].copy_from_slice(rest);
            exchange(&mut word);
            rest.copy_from_slice(&word[..rest.len()]);
        }
        value
    }

    /// The value of the thread whose rank differs from this one's in the bits of `mask`.
    #[inline(always)]
    pub fn shuffle_xor<T: Pod>(self, value: T, mask: usize) -> T {
        self.shuffle(value, self.lane ^ mask)
    }

    /// Combines the values of each run of `lanes` threads, a power of two.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(super) fn reduce_runs<R: Reduction>(self, value: R::Value, lanes: usize) -> R::Value {
        (0..lanes.ilog2()).fold(value, |value, step| R::combine(value, self.shuffle_xor(value, 1 << step)))
    }
}

impl Sealed for Warp {}

impl Team for Warp {
    const SIZE: usize = 32;

    #[inline(always)]
    fn rank(self) -> usize {
        self.lane
    }

    #[inline(always)]
    fn sync(self) {
        self.link.sync_warp();
    }

    #[inline(always)]
    fn reduce<R: Reduction>(self, value: R::Value) -> R::Value {
        core::cfg_select! {
            target_arch = "nvptx64" => self.reduce_runs::<R>(value, Self::SIZE),
            _ => self.link.reduce_warp::<R>(value),
        }
    }

    #[inline(always)]
    fn broadcast<T: Pod>(self, value: T, from: usize) -> T {
        self.shuffle(value, from)
    }

    #[cfg(not(target_arch = "nvptx64"))]
    #[inline(always)]
    fn sum_before<T: Number>(self, value: T) -> T {
        self.link.sum_before_in_warp(value)
    }

    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    fn sum_before<T: Number>(self, mut value: T) -> T {
        let from_below = |value, distance| {
            let other = self.shuffle(value, self.lane.wrapping_sub(distance));
            if self.lane >= distance { other } else { T::ZERO }
        };
        for step in 0..5 {
            value = T::wrapping_sum(from_below(value, 1 << step), value);
        }
        from_below(value, 1)
    }
}

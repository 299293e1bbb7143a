//! Threads that share one element.
//!
//! Safe team code has no races: shared memory and rows are written only by the rank that owns a position, and shared
//! memory is read only between the barriers that [`Shared::write`] places.

mod block;
mod shared;
mod thread;
mod volatile;
mod vote;
mod warp;

pub use block::Block;
pub use shared::{Shared, SharedValues};
pub use thread::Thread;
pub use warp::Warp;

use crate::{Greatest, Least, Number, Pod, Reduction, Total};

/// The threads that share an element: a [`Warp`] or a [`Block`], as a kernel's first parameter.
///
/// Every thread of the team runs the kernel. Each gets its own copy of a `&mut T` element, and the copy of rank 0 is
/// kept. The methods that exchange values or wait must be reached by the whole team, in the same order; the CPU device
/// reports a kernel that breaks this rule.
pub trait Team: Copy + Sealed {
    /// The number of threads.
    const SIZE: usize;

    /// This thread's number, below [`SIZE`](Self::SIZE).
    fn rank(self) -> usize;

    /// Waits for the whole team.
    fn sync(self);

    /// Combines one value from each thread, and gives every thread the result.
    fn reduce<R: Reduction>(self, value: R::Value) -> R::Value;

    /// Gives every thread the value of the thread with rank `from`, modulo the team's size.
    fn broadcast<T: Pod>(self, value: T, from: usize) -> T;

    /// The sum of the values of the threads with a lower rank.
    fn sum_before<T: Number>(self, value: T) -> T;

    /// The sum of one value from each thread.
    #[inline(always)]
    fn sum<T: Number>(self, value: T) -> T {
        self.reduce::<Total<T>>(value)
    }

    /// The least of one value from each thread, or NaN if any is.
    #[inline(always)]
    fn min<T: Number>(self, value: T) -> T {
        self.reduce::<Least<T>>(value)
    }

    /// The greatest of one value from each thread, or NaN if any is.
    #[inline(always)]
    fn max<T: Number>(self, value: T) -> T {
        self.reduce::<Greatest<T>>(value)
    }

    /// This thread's share of `0..len`: its rank, and every [`SIZE`](Self::SIZE)th position after it.
    #[inline(always)]
    fn share(self, len: usize) -> impl Iterator<Item = usize> {
        columns::<Self>(self.rank(), len)
    }
}

/// Keeps other types from claiming a rank.
pub trait Sealed {}

/// The positions below `len` that `rank` owns. The number of rounds is the same for every rank, so that the loop
/// unrolls where `len` is a constant.
#[inline(always)]
pub(crate) fn columns<T: Team>(rank: usize, len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(T::SIZE)).map_while(move |round| Some(round * T::SIZE + rank).filter(|&at| at < len))
}

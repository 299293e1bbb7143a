//! Accesses to shared memory that the compiler must keep, since it cannot see what a barrier does.
//!
//! They go word by word: a volatile access to an array or a struct would take the value through local memory.

use crate::Pod;

macro_rules! by_words {
    ($type:ty, $word:ident => $work:expr) => {
        match align_of::<$type>() {
            1 => by_words!(@of u8, $word => $work),
            2 => by_words!(@of u16, $word => $work),
            4 => by_words!(@of u32, $word => $work),
            _ => by_words!(@of u64, $word => $work),
        }
    };
    (@of $integer:ty, $word:ident => $work:expr) => {{
        type $word = $integer;
        $work
    }};
}

/// # Safety
/// `place` is aligned and initialized, and nothing is writing it.
#[inline(always)]
pub(super) unsafe fn load<T: Pod>(place: *const T) -> T {
    let mut value = T::zeroed();
    by_words!(T, Word => for at in 0..size_of::<T>() / size_of::<Word>() {
        // SAFETY: the word is within both values, and any bits are a `Pod`.
        unsafe { (&raw mut value).cast::<Word>().add(at).write(place.cast::<Word>().add(at).read_volatile()) };
    });
    value
}

/// # Safety
/// `place` is aligned, and nothing else is using it.
#[inline(always)]
pub(super) unsafe fn store<T: Pod>(place: *mut T, value: T) {
    by_words!(T, Word => for at in 0..size_of::<T>() / size_of::<Word>() {
        // SAFETY: the word is within both values, and a `Pod` has no padding.
        unsafe { place.cast::<Word>().add(at).write_volatile((&raw const value).cast::<Word>().add(at).read()) };
    });
}

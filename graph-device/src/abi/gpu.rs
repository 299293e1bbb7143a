//! The GPU's side: a frame made of marker comments, and the panic handler.
//!
//! | Marker | Meaning |
//! |---|---|
//! | `graph.body ID` | this function is the body with that id |
//! | `graph.in R, P, W` | register `R` gets word `W` of parameter `P` |
//! | `graph.out R, P, W` | word `W` of parameter `P` gets register `R` |
//! | `graph.panic FILE, LENGTH, LINE, COLUMN` | the thread has panicked |
//! | `graph.multiply.TYPE SUMS, UPPER, LOWER, RIGHT, BEFORE` | the warp multiplies [tiles](crate::tile) |
//! | `graph.least.f32 R, A, B`, and `greatest` | `R` gets that of `A` and `B`, or NaN if either is |
//!
//! A slice is two words: its address and its length. Parameter [`RANK`] is the thread's rank in its team, and
//! [`COORDINATES`] its place in the grid of an `unsafe` kernel.

use core::arch::asm;
use core::mem::MaybeUninit;

use super::{COORDINATES, Compiled, Coordinates, RANK, word_size};
use crate::Reduction;

/// What the device build exports for a kernel.
pub extern "C" fn body<K: Compiled>() {
    // SAFETY: the marker is a comment, and the runtime supplies what the parameters describe.
    unsafe {
        asm!("// graph.body {}", const K::ID, options(nomem, nostack));
        K::run(&Frame);
    }
}

/// What the device build exports for the reduction in parameter `P` of a kernel.
pub extern "C" fn combiner<K: Compiled, R: Reduction, const P: usize>() {
    // SAFETY: the marker is a comment, and the runtime supplies two values.
    unsafe {
        asm!("// graph.body {}", const K::ID + 1 + P as u64, options(nomem, nostack));
        Frame.set_element::<_, 0>(R::combine(Frame.value::<_, 0>(), Frame.value::<_, 1>()));
    }
}

// Reading the message would pull `core::fmt` into every kernel, which the driver is slow to compile.
#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    let (file, line, column) = info.location().map_or(("", 0, 0), |at| (at.file(), at.line(), at.column()));
    // SAFETY: the runtime puts code in the marker's place that only reads `file`.
    unsafe {
        asm!(
            "// graph.panic {}, {}, {}, {}",
            "exit;",
            in(reg64) file.as_ptr(), in(reg32) file.len() as u32, in(reg32) line, in(reg32) column,
            options(noreturn, nostack)
        )
    }
}

/// A thread's way to its team.
#[derive(Clone, Copy)]
pub struct Link(core::marker::PhantomData<*const ()>);

impl Link {
    #[inline(always)]
    pub(crate) fn shuffle(self, word: u32, from: u32) -> u32 {
        let received;
        // SAFETY: the instruction only exchanges registers.
        unsafe {
            asm!("shfl.sync.idx.b32 {}, {}, {}, 31, -1;", out(reg32) received, in(reg32) word, in(reg32) from,
                options(nomem, nostack));
        }
        received
    }

    #[inline(always)]
    pub(crate) fn sync_warp(self) {
        // SAFETY: the instruction only waits.
        unsafe { asm!("bar.warp.sync -1;", options(nostack)) }
    }

    // LLVM may copy a barrier into both sides of a divergent branch, which only the non-aligned form tolerates.
    #[inline(always)]
    pub(crate) fn sync_block(self) {
        // SAFETY: the instruction only waits.
        unsafe { asm!("barrier.sync 1;", options(nostack)) }
    }
}

/// The arguments of one element. Each `unsafe` method needs parameter `P` to be of the kind and type that it reads.
pub struct Frame;

impl Frame {
    #[inline(always)]
    pub(super) unsafe fn value<T, const P: usize>(&self) -> T {
        // SAFETY: passed on from the caller.
        unsafe { self.extra::<T, P, 0>() }
    }

    /// The value that goes with parameter `P` under the number `P + MORE`.
    #[inline(always)]
    pub(super) unsafe fn extra<T, const P: usize, const MORE: usize>(&self) -> T {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the transfer fills every byte, with a `T` that the runtime supplies.
        unsafe {
            transfer::<T, P, MORE, false>(value.as_mut_ptr());
            value.assume_init()
        }
    }

    #[inline(always)]
    pub(super) unsafe fn set_element<T, const P: usize>(&self, mut value: T) {
        // SAFETY: the values of kernels have no padding.
        unsafe { transfer::<T, P, 0, true>(&mut value) }
    }

    #[inline(always)]
    pub(super) unsafe fn slice<T, const P: usize>(&self) -> *mut [T] {
        // SAFETY: passed on from the caller.
        let [address, len] = unsafe { self.value::<[usize; 2], P>() };
        core::ptr::slice_from_raw_parts_mut(core::ptr::with_exposed_provenance_mut(address), len)
    }

    #[inline(always)]
    pub(super) unsafe fn element<T, const P: usize>(&self) -> T {
        // SAFETY: passed on from the caller.
        unsafe { self.value::<T, P>() }
    }

    #[inline(always)]
    pub(super) unsafe fn lane<T, const P: usize>(&self) -> T {
        // SAFETY: passed on from the caller.
        unsafe { self.value::<T, P>() }
    }

    #[inline(always)]
    pub(super) unsafe fn set_lane<T, const P: usize>(&self, value: T) {
        // SAFETY: passed on from the caller.
        unsafe { self.set_element::<T, P>(value) }
    }

    #[inline(always)]
    pub(super) unsafe fn row<T, const P: usize>(&self) -> *mut [T] {
        // SAFETY: passed on from the caller.
        unsafe { self.slice::<T, P>() }
    }

    #[inline(always)]
    pub(super) fn index<const P: usize>(&self) -> usize {
        // SAFETY: any bits are a `usize`.
        unsafe { self.value::<usize, P>() }
    }

    #[inline(always)]
    pub(super) fn rank(&self) -> usize {
        // SAFETY: any bits are a `u32`.
        unsafe { self.value::<u32, RANK>() as usize }
    }

    #[inline(always)]
    pub(super) fn coordinates(&self) -> Coordinates {
        // SAFETY: any bits are coordinates.
        unsafe { self.value::<Coordinates, COORDINATES>() }
    }

    #[inline(always)]
    pub(super) fn link(&self) -> Link {
        Link(core::marker::PhantomData)
    }
}

// A marker needs its word's number as a constant, and Rust has no loop over constants. So the number is three
// hexadecimal digits, each chosen by one function below. Words past the end of a `T` generate no code.

macro_rules! each_digit {
    ($visit:ident) => { each_digit!($visit: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
    ($visit:ident: $($digit:literal)*) => { $($visit!($digit);)* };
}

const fn has_word<T>(word: usize) -> bool {
    word * word_size(size_of::<T>()) < size_of::<T>()
}

/// Stands for the digits past the end. A constant chooses it, since rustc walks the calls in a dead `if` branch too.
#[inline(always)]
unsafe fn skip<T>(_: *mut T) {}

/// Moves every word of `*value` out to parameter `P`, or in from it.
#[inline(always)]
unsafe fn transfer<T, const P: usize, const MORE: usize, const OUT: bool>(value: *mut T) {
    const { assert!(!has_word::<T>(4096), "this type is too large for a parameter: use a slice or a `Row`") };
    macro_rules! visit {
        ($high:literal) => {
            let next: unsafe fn(*mut T) =
                const { if has_word::<T>($high * 256) { transfer_256::<T, P, MORE, OUT, $high> } else { skip } };
            // SAFETY: passed on from the caller.
            unsafe { next(value) }
        };
    }
    each_digit!(visit);
}

#[inline(always)]
unsafe fn transfer_256<T, const P: usize, const MORE: usize, const OUT: bool, const HIGH: usize>(value: *mut T) {
    macro_rules! visit {
        ($middle:literal) => {
            let next: unsafe fn(*mut T) = const {
                if has_word::<T>(HIGH * 256 + $middle * 16) {
                    transfer_16::<T, P, MORE, OUT, HIGH, $middle>
                } else {
                    skip
                }
            };
            // SAFETY: passed on from the caller.
            unsafe { next(value) }
        };
    }
    each_digit!(visit);
}

#[inline(always)]
unsafe fn transfer_16<T, const P: usize, const MORE: usize, const OUT: bool, const HIGH: usize, const MIDDLE: usize>(
    value: *mut T,
) {
    macro_rules! word {
        ($low:literal, $memory:ty, $register:ty, $class:ident) => {
            if const { word_size(size_of::<T>()) == size_of::<$memory>() } {
                // SAFETY: the word is within `*value`, and the marker only moves a register.
                unsafe {
                    let place = value.cast::<$memory>().add(const { HIGH * 256 + MIDDLE * 16 + $low });
                    if OUT {
                        asm!("// graph.out {}, {}, {}", in($class) place.read_unaligned() as $register, const P,
                            const HIGH * 256 + MIDDLE * 16 + $low, options(nomem, nostack));
                    } else {
                        let word: $register;
                        asm!("// graph.in {}, {}, {}", out($class) word, const P + MORE,
                            const HIGH * 256 + MIDDLE * 16 + $low, options(pure, nomem, nostack));
                        place.write_unaligned(word as $memory);
                    }
                }
            }
        };
    }
    macro_rules! visit {
        ($low:literal) => {
            if const { has_word::<T>(HIGH * 256 + MIDDLE * 16 + $low) } {
                word!($low, u8, u16, reg16);
                word!($low, u16, u16, reg16);
                word!($low, u32, u32, reg32);
                word!($low, u64, u64, reg64);
            }
        };
    }
    each_digit!(visit);
}

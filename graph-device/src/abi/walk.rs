//! What the host's frame has for a parameter of a kernel on grids, beyond its [`Slot`].
//!
//! Each parameter's [`Walk`] lies among further slots, counted from the end. Reading it from there, and not through a
//! pointer, shows the compiler that no store of the kernel changes it, so that the loop over elements is vectorized.

use super::{Parameter, Role, Slot};

/// How one parameter changes along a run of elements that are neighbours on the last axis of their views.
#[derive(Clone, Copy, Default)]
pub struct Walk {
    /// How many values lie between the cells of neighbouring elements.
    pub step: usize,
    /// How many lie between neighbours along each axis.
    pub strides: [usize; 3],
    /// The position that the element with index 0 would have, in wrapping arithmetic.
    pub position: [usize; 3],
    pub shape: [usize; 3],
    /// The centre of a cube that says which neighbours the call writes.
    pub written: *const u32,
    /// In the first parameter's walk: 1 if only every other element runs, which a kernel with a `NearMut` can do.
    pub skips: usize,
}

impl Walk {
    /// How many slots one takes.
    pub const SLOTS: usize = size_of::<Self>().div_ceil(size_of::<Slot>());

    /// Makes this the walk of a parameter.
    #[inline]
    pub fn put(self, slots: &mut [Slot], parameter: usize) {
        let start = slots.len() - (parameter + 1) * Self::SLOTS;
        // SAFETY: the slots have room, and both types are words of which any bits are valid.
        unsafe { slots[start..][..Self::SLOTS].as_mut_ptr().cast::<Self>().write(self) }
    }

    /// # Safety
    /// The slots end with a walk for each parameter.
    #[inline(always)]
    pub(super) unsafe fn of(slots: &[Slot], parameter: usize) -> Self {
        // SAFETY: passed on from the caller.
        unsafe { slots.as_ptr_range().end.sub((parameter + 1) * Self::SLOTS).cast::<Self>().read() }
    }

    /// Whether a kernel with these parameters heeds [`skips`](Self::skips).
    pub const fn can_skip(parameters: &[Parameter]) -> bool {
        match parameters {
            [] => false,
            [Parameter { role: Role::Near { writes: true, .. }, .. }, ..] => true,
            [_, rest @ ..] => Self::can_skip(rest),
        }
    }
}

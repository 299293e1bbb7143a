//! The host's side: a kernel's description, and a frame made of addresses.

use core::ops::Range;
use core::ptr::slice_from_raw_parts_mut;

use super::{Compiled, Coordinates, Definition, Link, Meeting, Parameter, Role, Walk};

/// An instance of a kernel, for both devices.
#[non_exhaustive]
pub struct Kernel {
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    /// The PTX of the kernel's crate, and a zero byte.
    pub image: &'static str,
    pub id: u64,
    /// Runs the elements in a range, with one slot for each parameter. For an `unsafe` kernel they are the threads that
    /// far from `member` along x.
    pub run: unsafe fn(slots: &[Slot], elements: Range<usize>, member: &Member),
}

impl Kernel {
    /// # Safety
    /// `image` holds the device build of `K`, and `K` touches memory only as its parameters state.
    pub const unsafe fn new<K: Compiled>(name: &'static str, image: &'static str) -> Self {
        Self { name, parameters: K::PARAMETERS, image, id: K::ID, run: run::<K> }
    }

    /// The number of threads that share an element.
    pub const fn team_size(&self) -> usize {
        team_size(self.parameters)
    }
}

const fn team_size(parameters: &[Parameter]) -> usize {
    match parameters {
        [Parameter { role: Role::Warp, .. }, ..] => 32,
        [Parameter { role: Role::Block { threads }, .. }, ..] => *threads,
        _ => 1,
    }
}

unsafe fn run<K: Definition>(slots: &[Slot], elements: Range<usize>, member: &Member) {
    let team = const { team_size(K::PARAMETERS) };
    let rank = if team == 1 { 0 } else { member.rank };
    // SAFETY: the caller vouches for the slots, which have walks if the kernel takes a grid.
    let skips = if const { Walk::can_skip(K::PARAMETERS) } { unsafe { Walk::of(slots, 0) }.skips } else { 0 };
    let mut index = elements.start;
    while index < elements.end {
        // SAFETY: the caller vouches for the slots.
        unsafe { K::run(&Frame { slots, index, lane: index * team + rank, rank, member }) };
        index = index.wrapping_add(1 + skips);
    }
}

/// Where one argument is. Element `i`, row `i` or lane `i` is found by a wrapping offset from `address`.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub address: *mut u8,
    /// The length of a slice, or the width of a row.
    pub len: usize,
}

/// One thread of a team or of an `unsafe` kernel.
pub struct Member<'a> {
    pub rank: usize,
    pub coordinates: Coordinates,
    /// Suspends the thread until the others have come, and returns the word that it is sent.
    pub meet: &'a dyn Fn(&Meeting) -> u32,
}

impl Member<'_> {
    /// The thread of a kernel that has no team.
    pub const ALONE: Self = Self { rank: 0, coordinates: Coordinates::NONE, meet: &|_| 0 };
}

/// The arguments of one element. Each `unsafe` method needs parameter `P` to be of the kind and type that it reads.
pub struct Frame<'a> {
    slots: &'a [Slot],
    index: usize,
    lane: usize,
    rank: usize,
    member: &'a Member<'a>,
}

impl Frame<'_> {
    #[inline(always)]
    unsafe fn at<T, const P: usize>(&self, offset: usize) -> (*mut T, usize) {
        // SAFETY: there is a slot for each parameter.
        let slot = unsafe { self.slots.get_unchecked(P) };
        (slot.address.cast::<T>().wrapping_add(offset), slot.len)
    }

    #[inline(always)]
    pub(super) unsafe fn value<T, const P: usize>(&self) -> T {
        // SAFETY: the slot points to the value's bytes.
        unsafe { self.at::<T, P>(0).0.read_unaligned() }
    }

    #[inline(always)]
    pub(super) unsafe fn element<T, const P: usize>(&self) -> T {
        // SAFETY: the index is within the extent.
        unsafe { self.at::<T, P>(self.index).0.read() }
    }

    #[inline(always)]
    pub(super) unsafe fn set_element<T, const P: usize>(&self, value: T) {
        if self.rank == 0 {
            // SAFETY: the index is within the extent.
            unsafe { self.at::<T, P>(self.index).0.write(value) }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn lane<T, const P: usize>(&self) -> T {
        // SAFETY: each thread has a lane of its own.
        unsafe { self.at::<T, P>(self.lane).0.read() }
    }

    #[inline(always)]
    pub(super) unsafe fn set_lane<T, const P: usize>(&self, value: T) {
        // SAFETY: each thread has a lane of its own.
        unsafe { self.at::<T, P>(self.lane).0.write(value) }
    }

    #[inline(always)]
    pub(super) unsafe fn slice<T, const P: usize>(&self) -> *mut [T] {
        // SAFETY: passed on from the caller.
        let (first, len) = unsafe { self.at::<T, P>(0) };
        slice_from_raw_parts_mut(first, len)
    }

    #[inline(always)]
    pub(super) unsafe fn row<T, const P: usize>(&self) -> *mut [T] {
        // SAFETY: passed on from the caller.
        let (first, width) = unsafe { self.at::<T, P>(0) };
        slice_from_raw_parts_mut(first.wrapping_add(self.index * width), width)
    }

    /// This element's cell of a grid parameter, and that parameter's walk.
    #[inline(always)]
    pub(super) unsafe fn walked<T, const P: usize>(&self) -> (*mut T, Walk) {
        // SAFETY: a kernel that takes a grid has a walk for each parameter.
        unsafe {
            let walk = Walk::of(self.slots, P);
            (self.at::<T, P>(self.index.wrapping_mul(walk.step)).0, walk)
        }
    }

    #[inline(always)]
    pub(super) fn index<const P: usize>(&self) -> usize {
        self.index
    }

    #[inline(always)]
    pub(super) fn rank(&self) -> usize {
        self.rank
    }

    #[inline(always)]
    pub(super) fn coordinates(&self) -> Coordinates {
        let Coordinates { thread: [x, y, z], .. } = self.member.coordinates;
        Coordinates { thread: [x + self.index, y, z], ..self.member.coordinates }
    }

    #[inline(always)]
    pub(super) fn link(&self) -> Link {
        Link::to(self.member)
    }
}

//! How the threads of a team meet on the host, where each turn that a thread takes costs more than its arithmetic.

use core::any::TypeId;
use core::array::from_fn;

use super::Member;
use crate::{Number, Reduction, Team, Warp};

const WARP: usize = Warp::SIZE;

#[derive(Clone, Copy, Debug)]
pub enum Meeting {
    Shuffle {
        word: u32,
        from: u32,
    },
    Warp(Fold),
    /// With no fold, it is a plain barrier.
    Block(Option<Fold>),
}

/// A thread's part in a whole reduction, scan or product, which would otherwise take many turns.
#[derive(Clone, Copy, Debug)]
pub struct Fold {
    pub value: *mut u8,
    /// Each thread must bring the same, which decides the type of the value and the function.
    pub kind: TypeId,
    /// Runs once, on the values of all the threads.
    pub run: unsafe fn(values: &[*mut u8]),
}

impl Fold {
    /// # Safety
    /// `run` takes values of this type, and every fold of kind `K` has the same type and function.
    #[inline(always)]
    pub(crate) unsafe fn new<K: 'static, V>(value: &mut V, run: unsafe fn(&[*mut u8])) -> Self {
        Self { value: core::ptr::from_mut(value).cast(), kind: TypeId::of::<K>(), run }
    }
}

/// A thread's way to its team.
#[derive(Clone, Copy)]
pub struct Link(*const Member<'static>);

impl Link {
    #[inline(always)]
    pub(super) fn to(member: &Member) -> Self {
        Self(core::ptr::from_ref(member).cast())
    }

    #[inline(always)]
    pub(crate) fn meet(self, meeting: Meeting) -> u32 {
        // SAFETY: a link is only made for a running body, and a kernel has nowhere to keep it after that.
        (unsafe { &*self.0 }.meet)(&meeting)
    }

    #[inline(always)]
    pub(crate) fn shuffle(self, word: u32, from: u32) -> u32 {
        self.meet(Meeting::Shuffle { word, from })
    }

    #[inline(always)]
    pub(crate) fn reduce_warp<R: Reduction>(self, mut value: R::Value) -> R::Value {
        // SAFETY: the reduction decides both the type and the function.
        self.meet(Meeting::Warp(unsafe { Fold::new::<R, _>(&mut value, totals::<R, WARP>) }));
        value
    }

    #[inline(always)]
    pub(crate) fn reduce_block<R: Reduction, const SIZE: usize>(self, mut value: R::Value) -> R::Value {
        // SAFETY: so it does here, since a team has one size.
        self.meet(Meeting::Block(Some(unsafe { Fold::new::<R, _>(&mut value, totals::<R, SIZE>) })));
        value
    }

    #[inline(always)]
    pub(crate) fn sum_before_in_warp<T: Number>(self, mut value: T) -> T {
        // SAFETY: the type decides the function, and an array is no reduction.
        self.meet(Meeting::Warp(unsafe { Fold::new::<[T; 1], _>(&mut value, sums_before_in_warp::<T>) }));
        value
    }

    #[inline(always)]
    pub(crate) fn sum_before_in_block<T: Number>(self, mut value: T) -> T {
        // SAFETY: as above.
        self.meet(Meeting::Block(Some(unsafe { Fold::new::<[T; 1], _>(&mut value, sums_before_in_block::<T>) })));
        value
    }

    #[inline(always)]
    pub(crate) fn sync_warp(self) {
        self.shuffle(0, 0);
    }

    #[inline(always)]
    pub(crate) fn sync_block(self) {
        self.meet(Meeting::Block(None));
    }
}

/// # Safety
/// Each place holds a `T` of a suspended thread.
#[inline(always)]
pub(crate) unsafe fn values_at<T, const N: usize>(places: &[*mut u8]) -> [T; N] {
    // SAFETY: passed on from the caller.
    from_fn(|at| unsafe { places[at].cast::<T>().read() })
}

/// # Safety
/// As for [`values_at`].
#[inline(always)]
pub(crate) unsafe fn hand_out<T>(places: &[*mut u8], value: impl Fn(usize) -> T) {
    // SAFETY: passed on from the caller.
    places.iter().enumerate().for_each(|(at, place)| unsafe { place.cast::<T>().write(value(at)) });
}

/// Replaces each value with the total. A GPU's shuffles make the same tree, within warps and then across them.
unsafe fn totals<R: Reduction, const N: usize>(places: &[*mut u8]) {
    // SAFETY: the caller passes the values of threads that are suspended in a reduction by `R`.
    unsafe {
        let mut values: [R::Value; N] = values_at(places);
        super::kind::fold::<R>(values.as_mut_ptr().cast(), N);
        hand_out(places, |_| values[0]);
    }
}

/// For each value, the sum of those before it, added in the order of a GPU's shuffles.
fn sums_before<T: Number>(mut sums: [T; WARP]) -> [T; WARP] {
    let below = |sums: &[T; WARP], lane: usize, distance| lane.checked_sub(distance).map_or(T::ZERO, |at| sums[at]);
    for step in 0..WARP.ilog2() {
        sums = from_fn(|lane| T::wrapping_sum(below(&sums, lane, 1 << step), sums[lane]));
    }
    from_fn(|lane| below(&sums, lane, 1))
}

unsafe fn sums_before_in_warp<T: Number>(places: &[*mut u8]) {
    // SAFETY: the caller passes the values of threads that are suspended in a scan of `T`s.
    unsafe {
        let sums = sums_before::<T>(values_at(places));
        hand_out(places, |lane| sums[lane]);
    }
}

unsafe fn sums_before_in_block<T: Number>(places: &[*mut u8]) {
    let (mut within, mut totals) = ([[T::ZERO; WARP]; WARP], [T::ZERO; WARP]);
    for (warp, places) in places.chunks(WARP).enumerate() {
        // SAFETY: the caller passes the values of threads that are suspended in a scan of `T`s.
        let values = unsafe { values_at(places) };
        within[warp] = sums_before(values);
        totals[warp] = T::wrapping_sum(within[warp][WARP - 1], values[WARP - 1]);
    }
    let earlier_warps = sums_before(totals);
    // SAFETY: as above.
    unsafe { hand_out(places, |rank| T::wrapping_sum(earlier_warps[rank / WARP], within[rank / WARP][rank % WARP])) };
}

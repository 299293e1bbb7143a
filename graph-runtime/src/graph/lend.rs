//! Closures that statements lend memory to.

use std::fmt::Debug;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{CudaSlice, CudaStream};
use parking_lot::Mutex;

use super::view::{Read, View, Write};
use crate::driver::{Borrowed, Region};
use crate::source::{CaptureClosure, HostClosure};
use crate::source::{Input, Span};

/// A tuple of up to eight views, to lend to a closure: `Lend((a.view(), b.view_mut())).to_host(|a, b| …)`.
pub struct Lend<Views>(pub Views);

/// A closure with its views, for [`GraphBuilder::host`](crate::GraphBuilder::host).
pub struct HostCall(pub(super) HostClosure, pub(super) Vec<(Span<Input>, bool)>);

/// A closure with its views, for [`GraphBuilder::capture`](crate::GraphBuilder::capture).
pub struct CaptureCall(pub(super) CaptureClosure, pub(super) Vec<(Span<Input>, bool)>);

/// What a capturing closure returns: nothing, or a `Result`.
pub trait Outcome {
    /// The error as text.
    fn into_result(self) -> Result<(), String>;
}

impl Outcome for () {
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

impl<T, E: Debug> Outcome for Result<T, E> {
    fn into_result(self) -> Result<(), String> {
        self.map(drop).map_err(|error| format!("{error:?}"))
    }
}

/// [`Read`] or [`Write`]: whether a closure gets `&` or `&mut`.
pub trait Mode: sealed::Mode {
    /// `&X` or `&mut X`.
    type Reference<'a, X: ?Sized + 'a>;

    /// # Safety
    /// `place` is valid for `'a`, and for this kind of reference.
    #[doc(hidden)]
    unsafe fn reference<'a, X: ?Sized>(place: *mut X) -> Self::Reference<'a, X>;
}

pub(super) mod sealed {
    pub trait Mode {
        const WRITES: bool;
    }
}

impl sealed::Mode for Read {
    const WRITES: bool = false;
}

impl sealed::Mode for Write {
    const WRITES: bool = true;
}

impl Mode for Read {
    type Reference<'a, X: ?Sized + 'a> = &'a X;

    unsafe fn reference<'a, X: ?Sized>(place: *mut X) -> &'a X {
        // SAFETY: passed on from the caller.
        unsafe { &*place }
    }
}

impl Mode for Write {
    type Reference<'a, X: ?Sized + 'a> = &'a mut X;

    unsafe fn reference<'a, X: ?Sized>(place: *mut X) -> &'a mut X {
        // SAFETY: passed on from the caller.
        unsafe { &mut *place }
    }
}

fn slice<T>((address, len): Region) -> *mut [T] {
    std::ptr::slice_from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(address as usize), len)
}

macro_rules! tuples {
    ($(($($at:tt $type:ident $mode:ident),*))*) => {$(
        #[allow(unused_variables, unused_unsafe, unused_mut, clippy::let_unit_value, reason = "the empty tuple")]
        impl<$($type: Pod, $mode: Mode),*> Lend<($(View<$type, $mode>,)*)> {
            /// Lends views of host buffers to `closure`, as slices, in each launch.
            pub fn to_host(
                self,
                mut closure: impl for<'a> FnMut($($mode::Reference<'a, [$type]>),*) + Send + 'static,
            ) -> HostCall {
                // SAFETY: see `HostClosure`. The graph's check keeps a written view apart from the others.
                let call = move |regions: &[Region]| unsafe { closure($($mode::reference(slice(regions[$at]))),*) };
                HostCall(Arc::new(Mutex::new(call)), vec![$((self.0.$at.span, $mode::WRITES)),*])
            }

            /// Lends a capturing stream, and the views as cudarc slices, to `closure`, which runs when the graph is
            /// instantiated or updated.
            pub fn to_stream<R: Outcome>(
                self,
                mut closure: impl for<'a> FnMut(&'a Arc<CudaStream>, $($mode::Reference<'a, CudaSlice<$type>>),*) -> R
                + Send
                + 'static,
            ) -> CaptureCall {
                // SAFETY: see `CaptureClosure`.
                let call = move |stream: &Arc<CudaStream>, regions: &[Region]| unsafe {
                    let mut slices = ($(Borrowed::<$type>::new(stream, regions[$at]),)*);
                    closure(stream, $($mode::reference(slices.$at.slice())),*).into_result()
                };
                CaptureCall(Arc::new(Mutex::new(call)), vec![$((self.0.$at.span, $mode::WRITES)),*])
            }
        }
    )*};
}

tuples! {
    ()
    (0 A MA)
    (0 A MA, 1 B MB)
    (0 A MA, 1 B MB, 2 C MC)
    (0 A MA, 1 B MB, 2 C MC, 3 D MD)
    (0 A MA, 1 B MB, 2 C MC, 3 D MD, 4 E ME)
    (0 A MA, 1 B MB, 2 C MC, 3 D MD, 4 E ME, 5 F MF)
    (0 A MA, 1 B MB, 2 C MC, 3 D MD, 4 E ME, 5 F MF, 6 G MG)
    (0 A MA, 1 B MB, 2 C MC, 3 D MD, 4 E ME, 5 F MF, 6 G MG, 7 H MH)
}

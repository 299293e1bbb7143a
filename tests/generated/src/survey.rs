//! Finding every place where a kernel panics for some element.
//!
//! A launch reports one panic, and a GPU may meet any element's first. During a survey the kernel's host code notes
//! each panic and goes on with the next element, so a run on the CPU device meets them all.

/// On a GPU, only runs `body`.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub(crate) fn watched(_kernel: &'static str, body: impl FnOnce()) {
    body();
}

#[cfg(not(target_arch = "nvptx64"))]
pub use host::*;

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    extern crate std;

    use core::cell::Cell;
    use std::borrow::ToOwned;
    use std::boxed::Box;
    use std::collections::{BTreeMap, BTreeSet};
    use std::panic::{self, AssertUnwindSafe};
    use std::string::String;
    use std::sync::{Mutex, Once};

    /// A file, a line and a column.
    pub type Place = (String, u32, u32);

    /// The places so far of each kernel that is being surveyed.
    static SURVEYS: Mutex<BTreeMap<&str, BTreeSet<Place>>> = Mutex::new(BTreeMap::new());

    std::thread_local! {
        /// The surveyed kernel that this thread is in.
        static RUNNING: Cell<Option<&'static str>> = const { Cell::new(None) };
    }

    /// The places where `kernel` panics during `run`.
    ///
    /// The CPU device must have run a kernel already, since its panic hook has to come after the one that this adds.
    pub fn places(kernel: &'static str, run: impl FnOnce()) -> BTreeSet<Place> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let next = panic::take_hook();
            panic::set_hook(Box::new(move |info| match RUNNING.get().zip(info.location()) {
                Some((kernel, at)) => {
                    let place = (at.file().to_owned(), at.line(), at.column());
                    SURVEYS.lock().unwrap().entry(kernel).or_default().insert(place);
                }
                None => next(info),
            }));
        });
        SURVEYS.lock().unwrap().insert(kernel, BTreeSet::new());
        run();
        SURVEYS.lock().unwrap().remove(kernel).unwrap_or_default()
    }

    /// Runs the `body` of a kernel that can panic.
    pub(crate) fn watched(kernel: &'static str, body: impl FnOnce()) {
        if !SURVEYS.lock().unwrap().contains_key(kernel) {
            return body();
        }
        RUNNING.set(Some(kernel));
        let _noted_by_the_hook = panic::catch_unwind(AssertUnwindSafe(body));
        RUNNING.set(None);
    }
}

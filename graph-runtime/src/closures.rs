//! Running users' code in the middle of a device's work.
//!
//! Such code must not wait for the device, which is waiting for it, and CUDA forbids driver calls in a host node.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use crate::{Error, Fault, Result};

thread_local! {
    static IN_CLOSURE: Cell<bool> = const { Cell::new(false) };
    /// `Some` while [`catch_panic`] runs: where the panic hook leaves the location.
    static CAUGHT: RefCell<Option<(String, u32, u32)>> = const { RefCell::new(None) };
}

/// Runs a user's closure, inside which [`refuse_in_closure`] fails.
pub(crate) fn run_closure<R>(closure: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IN_CLOSURE.set(self.0);
        }
    }
    let _restore = Restore(IN_CLOSURE.replace(true));
    closure()
}

pub(crate) fn refuse_in_closure() -> Result<()> {
    if IN_CLOSURE.get() {
        return Err(Error::Usage("a closure that a device is waiting for cannot use a device itself".into()));
    }
    Ok(())
}

/// Runs `release` now, or on another thread if this one is inside a user's closure.
pub(crate) fn outside_closures(release: impl FnOnce() + Send + 'static) {
    if IN_CLOSURE.get() {
        std::thread::spawn(release);
    } else {
        release();
    }
}

/// Turns a panic in `run` into a fault with its location, and keeps it from being printed.
pub(crate) fn catch_panic<R>(run: impl FnOnce() -> R) -> Result<R, Fault> {
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    let outer = CAUGHT.replace(Some(Default::default()));
    let result = panic::catch_unwind(AssertUnwindSafe(run));
    let (file, line, column) = CAUGHT.replace(outer).unwrap_or_default();
    result.map_err(|payload| {
        let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Fault::Panic { file, line, column, message: Some(text.unwrap_or("(not a string)").to_owned()) }
    })
}

/// Only a hook learns where a panic happened. This one passes every other panic on to the hook before it.
fn install_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let caught = CAUGHT.try_with(|caught| match (&mut *caught.borrow_mut(), info.location()) {
            (Some(place), Some(at)) if cfg!(panic = "unwind") => {
                *place = (at.file().to_owned(), at.line(), at.column());
                true
            }
            _ => false,
        });
        if caught != Ok(true) {
            previous(info);
        }
    }));
}

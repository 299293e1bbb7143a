//! Graphs at the limits, and long runs. These measure or fill the memory of the process and the GPU, so they take turns.

mod limits;
mod soak;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

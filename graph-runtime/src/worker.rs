//! Jobs: the work that the host has to drive, which is every launch on the CPU device and an eager one on a GPU.
//!
//! They run in order on a thread, so that a launch returns at once and can be cancelled; a thread that waits for one
//! runs it itself. The idle thread holds nothing of the driver's, which it could not release safely as the process exits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::Result;
use crate::closures::refuse_in_closure;

/// How long an idle worker thread lives.
const WORKER_PATIENCE: Duration = Duration::from_millis(500);

/// While jobs keep coming, the worker looks for them after each nap. Waking it would cost more than a small launch.
const NAP: Duration = Duration::from_micros(100);
const NAPS: u32 = 10;

#[derive(Default)]
pub(crate) struct Worker {
    jobs: Mutex<Jobs>,
    submitted: Condvar,
    finished: Condvar,
}

#[derive(Default)]
pub(crate) struct Jobs {
    waiting: VecDeque<Box<dyn FnOnce() + Send>>,
    running: bool,
    has_worker: bool,
    /// Whether a job has come since the worker last looked.
    is_lively: bool,
}

/// While this lives, no other work starts on the device.
pub(crate) type Turn<'a> = MutexGuard<'a, Jobs>;

impl Worker {
    /// Queues the job that `prepare` makes, which must not panic.
    pub fn submit<J: FnOnce() + Send + 'static>(self: &Arc<Self>, prepare: impl FnOnce() -> J) -> Result<()> {
        refuse_in_closure()?;
        let mut jobs = self.jobs.lock();
        jobs.waiting.push_back(Box::new(prepare()));
        jobs.is_lively = true;
        if std::mem::replace(&mut jobs.has_worker, true) {
            self.submitted.notify_one();
        } else {
            let worker = self.clone();
            std::thread::spawn(move || worker.work());
        }
        Ok(())
    }

    fn work(&self) {
        let (mut jobs, mut naps) = (self.jobs.lock(), 0);
        loop {
            if self.run_next(&mut jobs) || std::mem::take(&mut jobs.is_lively) {
                naps = 0;
            } else if naps < NAPS {
                naps += 1;
                MutexGuard::unlocked(&mut jobs, || std::thread::sleep(NAP));
            } else if self.submitted.wait_for(&mut jobs, WORKER_PATIENCE).timed_out() && !jobs.is_lively {
                break;
            }
        }
        jobs.has_worker = false;
    }

    fn run_next(&self, jobs: &mut Turn<'_>) -> bool {
        let Some(job) = (!jobs.running).then(|| jobs.waiting.pop_front()).flatten() else { return false };
        jobs.running = true;
        MutexGuard::unlocked(jobs, job);
        jobs.running = false;
        self.finished.notify_all();
        true
    }

    /// Waits for the jobs so far. The GPU may still be busy.
    pub fn turn(&self) -> Result<Turn<'_>> {
        refuse_in_closure()?;
        let mut jobs = self.jobs.lock();
        while jobs.running || !jobs.waiting.is_empty() {
            if !self.run_next(&mut jobs) {
                self.finished.wait(&mut jobs);
            }
        }
        Ok(jobs)
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.try_lock().is_some_and(|jobs| !jobs.running && jobs.waiting.is_empty())
    }
}

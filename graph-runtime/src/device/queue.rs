//! The order of all work on a device.
//!
//! A GPU's stream orders what the driver runs. What the host has to drive, which is every launch on the CPU device
//! and an eager one on a GPU, is a *job*. Jobs run in order on a worker thread, so that a launch returns at once and
//! can be cancelled; a thread that waits for one runs it itself. Anything else takes a [`Turn`], after the jobs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::refuse_in_closure;
use crate::Result;
use crate::cuda::{Gpu, GpuEvent};
use crate::health::Health;

/// How long an idle worker thread lives.
const WORKER_PATIENCE: Duration = Duration::from_millis(500);

/// While jobs keep coming, the worker looks for them after each nap. Waking it would cost more than a small launch.
const NAP: Duration = Duration::from_micros(100);
const NAPS: u32 = 10;

pub(crate) struct Queue {
    pub gpu: Option<Arc<Gpu>>,
    jobs: Mutex<Jobs>,
    submitted: Condvar,
    finished: Condvar,
    /// The health of each executable, and of dropped ones whose failure nobody has seen.
    watched: Mutex<Vec<Arc<Health>>>,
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

impl Queue {
    pub fn new(gpu: Option<Arc<Gpu>>) -> Arc<Self> {
        Arc::new(Self {
            gpu,
            jobs: Mutex::default(),
            submitted: Condvar::new(),
            finished: Condvar::new(),
            watched: Mutex::default(),
        })
    }

    /// Queues the job that `prepare` makes, which must not panic.
    pub fn submit<J: FnOnce() + Send + 'static>(self: &Arc<Self>, prepare: impl FnOnce() -> J) -> Result<()> {
        refuse_in_closure()?;
        let mut jobs = self.jobs.lock();
        jobs.waiting.push_back(Box::new(prepare()));
        jobs.is_lively = true;
        if std::mem::replace(&mut jobs.has_worker, true) {
            self.submitted.notify_one();
        } else {
            let queue = self.clone();
            std::thread::spawn(move || queue.work());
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

    /// A turn in which the GPU is idle too.
    pub fn idle_turn(&self) -> Result<Turn<'_>> {
        let turn = self.turn()?;
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.synchronize())?;
        Ok(turn)
    }

    /// Waits for the work so far, and lets other threads queue more meanwhile.
    pub fn wait(&self) -> Result<()> {
        drop(self.turn()?);
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.synchronize())
    }

    /// The same as [`wait`](Self::wait), which keeps a core busy while a GPU works. This does not, and wakes later.
    pub fn sleep(&self) -> Result<()> {
        drop(self.turn()?);
        let Some(event) = self.gpu.as_ref().map(GpuEvent::sleeping).transpose()? else { return Ok(()) };
        event.record()?;
        event.synchronize()
    }

    /// Whether all work has finished, or the GPU has failed.
    pub fn is_idle(&self) -> bool {
        self.jobs.try_lock().is_some_and(|jobs| !jobs.running && jobs.waiting.is_empty())
            && self.gpu.as_ref().is_none_or(|gpu| !gpu.is_busy())
    }

    pub fn watch(&self, health: Arc<Health>) {
        self.watched.lock().push(health);
    }

    pub fn unwatch(&self, health: &Arc<Health>) {
        self.watched.lock().retain(|other| !Arc::ptr_eq(other, health));
    }

    /// Fails if a launch has failed and nobody has been told, so that its results are never taken for good ones.
    pub fn report_failure(&self) -> Result<()> {
        let mut watched = self.watched.lock();
        let result = watched.iter().find_map(|health| health.report()).map_or(Ok(()), Err);
        if result.is_err() {
            watched.retain(|health| !health.is_abandoned() || health.has_unreported_failure());
        }
        result
    }
}

//! The order of all work on a device.
//!
//! A GPU's stream orders what the driver runs, and a [`Worker`] what the host has to drive. Anything else takes a
//! [`Turn`], after the worker's jobs.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::Result;
use crate::driver::{Gpu, GpuEvent};
use crate::health::Health;
use crate::worker::{Turn, Worker};

pub(crate) struct Queue {
    pub gpu: Option<Arc<Gpu>>,
    pub worker: Arc<Worker>,
    /// The health of each executable, and of dropped ones whose failure nobody has seen.
    watched: Mutex<Vec<Arc<Health>>>,
}

impl Queue {
    pub fn new(gpu: Option<Arc<Gpu>>) -> Arc<Self> {
        Arc::new(Self { gpu, worker: Arc::default(), watched: Mutex::default() })
    }

    /// Waits for the jobs so far. The GPU may still be busy.
    pub fn turn(&self) -> Result<Turn<'_>> {
        self.worker.turn()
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
        self.worker.is_idle() && self.gpu.as_ref().is_none_or(|gpu| !gpu.is_busy())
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

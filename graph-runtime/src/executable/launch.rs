//! Launching, waiting and cancelling.

use std::pin::Pin;
use std::sync::{Arc, Weak};

use graph_device::Value;

use super::Executable;
use crate::closures::refuse_in_closure;
use crate::health::Health;
use crate::{Receiver, Result};

/// A launch that has been queued. Drop it to queue more: a failure is then returned by the next `launch`, `wait` or
/// read of a buffer.
pub struct Launch<'a>(&'a mut Executable);

/// Stops the loops of an executable's launches, from any thread.
#[derive(Clone, Debug)]
pub struct Canceller(Weak<Health>);

impl Executable {
    /// Queues one run of the graph, after the device's earlier work, and returns at once.
    pub fn launch(&mut self) -> Result<Launch<'_>> {
        if self.health.has_failed() || self.health.is_stopping() {
            let was_reported = self.health.has_failed() && !self.health.has_unreported_failure();
            self.wait().or_else(|error| if was_reported && !self.health.has_failed() { Ok(()) } else { Err(error) })?;
        }
        self.runner.as_mut().expect("an executable has a runner").launch(&self.device, &self.bindings, &self.health)?;
        self.in_flight = true;
        self.stats.launches += 1;
        Ok(Launch(self))
    }

    /// Waits for the launches so far. If one failed, those after it were skipped; the executable is usable again.
    pub fn wait(&mut self) -> Result<()> {
        self.device.queue.wait()?;
        self.conclude()
    }

    /// Takes the outcome of the launches so far, which have finished.
    fn conclude(&mut self) -> Result<()> {
        self.in_flight = false;
        self.stats.waits += 1;
        let failure = self.health.failure();
        if failure.is_some() {
            self.runner().reset()?;
        }
        if failure.is_some() || self.health.is_stopping() {
            self.health.clear();
        }
        failure.map_or(Ok(()), Err)
    }

    /// A handle that cancels this executable's launches.
    pub fn canceller(&self) -> Canceller {
        Canceller(Arc::downgrade(&self.health))
    }
}

impl Launch<'_> {
    /// Waits until the launch has finished.
    pub fn wait(self) -> Result<()> {
        self.0.wait()
    }

    /// The values of `receiver`, as they arrive, until the device has finished this launch and those before it.
    ///
    /// [`wait`](Self::wait) afterwards, to learn whether the launch failed.
    pub fn receive<T: Value>(&self, receiver: &Receiver<T>) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| receiver.recv_until(|| self.0.device.queue.is_idle()))
    }

    /// See [`Canceller::cancel`].
    pub fn cancel(&self) {
        self.0.health.stop();
    }
}

/// Awaiting a launch is [`wait`](Launch::wait) for any executor. A thread of a pool sleeps in its place.
///
/// Dropping the future leaves the launch running.
impl<'a> IntoFuture for Launch<'a> {
    type Output = Result<()>;
    type IntoFuture = Pin<Box<dyn Future<Output = Result<()>> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async {
            refuse_in_closure()?;
            let queue = self.0.device.queue.clone();
            blocking::unblock(move || queue.sleep()).await?;
            self.0.conclude()
        })
    }
}

impl std::fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Launch({:?})", self.0)
    }
}

impl Canceller {
    /// Asks the launches so far to stop. One that is in a loop does within milliseconds, at the end of a pass, and is
    /// then [`Error::Cancelled`](crate::Error::Cancelled). One that ends first is unaffected, as are later launches.
    pub fn cancel(&self) {
        if let Some(health) = self.0.upgrade() {
            health.stop();
        }
    }
}

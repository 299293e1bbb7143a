//! How the launches of one executable fail, and how they are cancelled.
//!
//! The first failure is recorded, and from then on kernels and closures are skipped and conditions read false, until
//! the host has waited for the device and [cleared](Health::clear) the record.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

use parking_lot::Mutex;

use crate::cuda::PinnedSignals;
use crate::site::Site;
use crate::{Error, Fault, Rule};

/// The words that the host shares with running kernels, in host memory.
#[repr(C)]
pub(crate) struct Signals {
    /// For a broken rule: the value at fault. `line` and `column` hold the halves of what it was compared with.
    pub value: AtomicU64,
    /// Not zero when loops are to stop.
    pub stop: AtomicU32,
    /// A [`Cause`], written after the other fields of the failure.
    pub cause: AtomicU32,
    pub site: AtomicU32,
    pub line: AtomicU32,
    pub column: AtomicU32,
    pub file_len: AtomicU32,
    /// The end of the file's path.
    pub file: [AtomicU8; FILE_CAPACITY],
    /// Where an eager launch's kernels leave the value of a condition.
    pub condition: AtomicU32,
}

pub(crate) const FILE_CAPACITY: usize = 220;

/// The words that kernels share with each other, in device memory.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Status {
    /// Not zero once a thread has claimed the right to record a failure.
    pub failed: u32,
    pub padding: u32,
    /// When a kernel last read [`Signals::stop`], by the GPU's timer.
    pub polled: u64,
    /// The address of the [`Signals`].
    pub signals: u64,
}

/// Why a kernel stopped.
#[derive(Clone, Copy)]
pub(crate) enum Cause {
    Stopped,
    Panic,
    StackOverflow,
    Broke(Rule),
}

impl Cause {
    pub fn number(self) -> u32 {
        match self {
            Self::Stopped => 1,
            Self::Panic => 2,
            Self::StackOverflow => 3,
            Self::Broke(rule) => 4 + rule as u32,
        }
    }
}

pub(crate) struct Health {
    /// The CPU device has none.
    signals: Option<PinnedSignals>,
    stop: AtomicBool,
    /// A failure that the host saw itself.
    failure: Mutex<Option<Error>>,
    has_failure: AtomicBool,
    reported: AtomicBool,
    abandoned: AtomicBool,
}

impl Health {
    pub fn new(signals: Option<PinnedSignals>) -> Self {
        let no = || AtomicBool::new(false);
        Self { signals, stop: no(), failure: Mutex::new(None), has_failure: no(), reported: no(), abandoned: no() }
    }

    pub fn signals(&self) -> Option<&Signals> {
        self.signals.as_deref()
    }

    /// Asks loops to stop.
    pub fn stop(&self) {
        self.set_stop(true);
    }

    fn set_stop(&self, stop: bool) {
        self.stop.store(stop, Relaxed);
        if let Some(signals) = self.signals() {
            signals.stop.store(stop.into(), Relaxed);
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// Records a failure, unless there is one already.
    pub fn fail(&self, error: Error) {
        if !self.has_failed() {
            self.failure.lock().get_or_insert(error);
            self.has_failure.store(true, Release);
        }
        self.stop();
    }

    pub fn has_failed(&self) -> bool {
        self.has_failure.load(Acquire) || self.signals().is_some_and(|signals| signals.cause.load(Acquire) != 0)
    }

    pub fn failure(&self) -> Option<Error> {
        self.has_failed().then(|| self.failure.lock().clone().or_else(|| self.signals().map(Signals::failure)))?
    }

    pub fn has_unreported_failure(&self) -> bool {
        self.has_failed() && !self.reported.load(Relaxed)
    }

    /// The failure, the first time that anyone asks.
    pub fn report(&self) -> Option<Error> {
        self.failure().filter(|_| !self.reported.swap(true, Relaxed))
    }

    /// Forgets the failure and the request to stop. No launch of the executable may be running.
    pub fn clear(&self) {
        self.has_failure.store(false, Relaxed);
        *self.failure.lock() = None;
        if let Some(signals) = self.signals() {
            signals.cause.store(0, Relaxed);
        }
        self.set_stop(false);
        self.reported.store(false, Relaxed);
    }

    /// Notes that the executable is gone.
    pub fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }
}

impl Signals {
    fn failure(&self) -> Error {
        let cause = self.cause.load(Acquire);
        let site = Site::from_number(self.site.load(Relaxed)).filter(|_| cause != Cause::Stopped.number());
        let Some(site) = site else { return Error::Cancelled };
        let rule = Rule::ALL.into_iter().find(|&rule| Cause::Broke(rule).number() == cause);
        let limit = u64::from(self.column.load(Relaxed)) << 32 | u64::from(self.line.load(Relaxed));
        let fault = match rule {
            Some(rule) => Fault::Broke { rule, compared: [self.value.load(Relaxed), limit] },
            None if cause == Cause::StackOverflow.number() => Fault::StackOverflow,
            None => self.panic(),
        };
        Error::Failed { site, fault }
    }

    fn panic(&self) -> Fault {
        let file = self.file.iter().take(self.file_len.load(Relaxed) as usize);
        let file = String::from_utf8_lossy(&file.map(|byte| byte.load(Relaxed)).collect::<Vec<_>>()).into_owned();
        Fault::Panic { file, line: self.line.load(Relaxed), column: self.column.load(Relaxed), message: None }
    }
}

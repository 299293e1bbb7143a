//! Channels, through which a running graph sends values to the host.
//!
//! A channel has no bound, so that a graph never waits for its reader. On a GPU, whoever looks for a value moves all
//! that have arrived from the [`ring`] to the inbox, and a thread does so too in case nobody looks.

mod ring;

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use graph_compiler::abi::Cursor;
use graph_device::Value;
use parking_lot::{Condvar, Mutex};
use ring::Reader;

use crate::closures::outside_closures;
use crate::device::Queue;
use crate::memory::{Allocation, Memory, Outlet, Space};
use crate::{Device, Result};
use graph_compiler::term::Type;

/// How long a reader of a GPU keeps looking before it starts to sleep, which would take longer than a small launch.
const READER_SPIN: Duration = Duration::from_micros(500);
/// How long a waiting reader, and a channel's own thread, sleep between their looks.
const READER_NAP: Duration = Duration::from_micros(50);
const THREAD_NAP: Duration = Duration::from_millis(5);

/// What a graph's `send(&sender, value)` names. A clone is the same sender.
#[derive(Clone)]
pub struct Sender<T> {
    pub(crate) memory: Arc<Memory>,
    values: PhantomData<T>,
}

/// Gets the values that graphs send, in order. Those that it has not taken yet wait in host memory.
///
/// If it is dropped, later values are discarded.
pub struct Receiver<T> {
    channel: Arc<Channel>,
    values: PhantomData<T>,
}

struct Channel {
    inbox: Mutex<Inbox>,
    changed: Condvar,
}

struct Inbox {
    bytes: VecDeque<u8>,
    /// The CPU device has none.
    reader: Option<Reader>,
    has_receiver: bool,
    is_closed: bool,
}

/// The part of a sender's [`Memory`] that keeps its channel open.
struct SendingEnd {
    channel: Arc<Channel>,
    queue: Arc<Queue>,
}

impl Device {
    /// A channel for `send`.
    pub fn channel<T: Value>(&self) -> Result<(Sender<T>, Receiver<T>)> {
        const { assert!(size_of::<T>() > 0, "a channel's values cannot be of a zero-sized type") };
        let reader = self.is_gpu().then(|| Reader::new(self, size_of::<T>())).transpose()?;
        let allocation = Allocation::zeros(self, Space::Device, size_of::<Cursor>())?;
        reader.iter().try_for_each(|reader| allocation.write(bytemuck::bytes_of(&reader.cursor())))?;
        let inbox = Inbox { bytes: VecDeque::new(), reader, has_receiver: true, is_closed: false };
        let channel = Arc::new(Channel { inbox: Mutex::new(inbox), changed: Condvar::new() });
        if self.is_gpu() {
            let channel = channel.clone();
            std::thread::spawn(move || channel.keep_empty());
        }
        let outlet = Some(Box::new(SendingEnd { channel: channel.clone(), queue: self.queue.clone() }) as _);
        let allocation = Some(Arc::new(allocation));
        let memory = Memory { ty: Type::of::<u64>(), len: size_of::<Cursor>() / 8, allocation, outlet };
        Ok((Sender { memory: Arc::new(memory), values: PhantomData }, Receiver { channel, values: PhantomData }))
    }
}

impl Channel {
    fn keep_empty(&self) {
        let mut inbox = self.inbox.lock();
        while !inbox.is_closed {
            inbox.collect();
            self.changed.wait_for(&mut inbox, THREAD_NAP);
        }
    }
}

impl Inbox {
    fn collect(&mut self) {
        if let Some(reader) = &mut self.reader {
            reader.drain(&mut self.bytes);
        }
        if !self.has_receiver {
            self.bytes.clear();
        }
    }
}

impl Outlet for SendingEnd {
    fn send(&self, value: &[u8]) {
        let mut inbox = self.channel.inbox.lock();
        inbox.bytes.extend(value);
        inbox.collect();
        self.channel.changed.notify_all();
    }
}

impl Drop for SendingEnd {
    fn drop(&mut self) {
        let (channel, queue) = (self.channel.clone(), self.queue.clone());
        outside_closures(move || {
            // A launch from before an update may still be sending. After an error of the context, none is.
            let _ = queue.gpu.as_ref().map(|gpu| gpu.synchronize());
            let mut inbox = channel.inbox.lock();
            inbox.collect();
            inbox.is_closed = true;
            let ring = inbox.reader.take();
            drop(inbox);
            channel.changed.notify_all();
            drop(ring);
        });
    }
}

impl<T: Value> Receiver<T> {
    /// Waits for the next value. `None` once the sender, and every graph and executable that uses it, is dropped.
    ///
    /// To stop when a launch ends, use [`Launch::receive`](crate::Launch::receive).
    pub fn recv(&self) -> Option<T> {
        self.recv_until(|| false)
    }

    /// The next value, if it has arrived. After a launch has been waited for, all of its values have.
    pub fn try_recv(&self) -> Option<T> {
        self.recv_until(|| true)
    }

    /// The values of [`recv`](Self::recv).
    pub fn iter(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.recv())
    }

    /// The values of [`try_recv`](Self::try_recv).
    pub fn try_iter(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.try_recv())
    }

    /// The next value, or `None` if there is none after `is_over` has said so.
    pub(crate) fn recv_until(&self, is_over: impl Fn() -> bool) -> Option<T> {
        let (mut gives_up, mut start) = (false, None);
        loop {
            let mut inbox = self.channel.inbox.lock();
            inbox.collect();
            if !inbox.bytes.is_empty() {
                let bytes: smallvec::SmallVec<[u8; 32]> = inbox.bytes.drain(..size_of::<T>()).collect();
                // SAFETY: only whole values of this channel's `T` enter the inbox.
                return Some(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() });
            }
            if gives_up || inbox.is_closed {
                return None;
            }
            gives_up = parking_lot::MutexGuard::unlocked(&mut inbox, &is_over);
            let start = start.get_or_insert_with(Instant::now);
            if !gives_up && inbox.bytes.is_empty() && (inbox.reader.is_none() || start.elapsed() > READER_SPIN) {
                self.channel.changed.wait_for(&mut inbox, READER_NAP);
            }
        }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        let mut inbox = self.channel.inbox.lock();
        (inbox.has_receiver, inbox.bytes) = (false, VecDeque::new());
    }
}

impl<T> std::fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Sender<{}>", std::any::type_name::<T>())
    }
}

impl<T> std::fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Receiver<{}>", std::any::type_name::<T>())
    }
}

//! How a GPU's values reach the host: through a ring of tagged words in pinned memory.
//!
//! Each word has 4 bytes of a value and the number of the lap, so the kernel needs no fence. The ring's first word is
//! how many values may have been sent before it is full.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use graph_compiler::abi::{Cursor, Ring};

use crate::memory::{Allocation, Space};
use crate::{Device, Result};

/// The host's side of a ring.
pub(super) struct Reader {
    size: usize,
    memory: Allocation,
    taken: u64,
}

impl Reader {
    pub fn new(device: &Device, size: usize) -> Result<Self> {
        let memory = Allocation::zeros(device, Space::Pinned, 8 * Ring::of(size).size())?;
        let mut reader = Self { size, memory, taken: 0 };
        reader.drain(&mut VecDeque::new());
        Ok(reader)
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { sent: 0, limit: Ring::of(self.size).capacity as u64, ring: self.memory.address }
    }

    /// Moves the bytes of the values that have arrived to `inbox`.
    pub fn drain(&mut self, inbox: &mut VecDeque<u8>) {
        let ring = Ring::of(self.size);
        // SAFETY: the pinned memory has that many aligned words, and both sides use them only as atomics.
        let words: &[AtomicU64] = unsafe { std::slice::from_raw_parts(self.memory.pointer().cast(), ring.size()) };
        let capacity = ring.capacity as u64;
        loop {
            let entry = &words[Ring::HEADER + (self.taken % capacity) as usize * ring.words..][..ring.words];
            let tag = (self.taken / capacity + 1) as u32;
            if entry.iter().any(|word| (word.load(Acquire) >> 32) as u32 != tag) {
                return words[0].store(self.taken + capacity, Release);
            }
            inbox.extend(entry.iter().flat_map(|word| (word.load(Acquire) as u32).to_le_bytes()).take(self.size));
            self.taken += 1;
        }
    }
}

//! Address spaces and allocations.
//!
//! No two allocations ever share an address, and gigabytes lie between them, so a stray or stale pointer hits nothing.
//! The addresses of the other spaces are in ranges of their own, so that one used in the wrong space is recognized.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::code::{Lanes, Row, each, for_each};
use crate::race::Shadow;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    Shared,
    Local,
    /// The parameters of the kernel. Those of a function are local memory.
    Parameter,
}

/// Above every address of the host, whose pinned memory keeps its own.
const WINDOWS: u64 = 1 << 57;
/// The address of a module's first function.
pub(crate) const CODE: u64 = 1 << 58;
const DEVICE: u64 = 1 << 59;
const GAP: u64 = 1 << 32;

impl Space {
    /// Its first address.
    pub fn start(self) -> u64 {
        match self {
            Self::Global => 0,
            Self::Shared => 1 << 10,
            Self::Local => 1 << 28,
            Self::Parameter => 1 << 30,
        }
    }

    /// What makes one of its addresses generic.
    pub fn window(self) -> u64 {
        if self == Self::Global { 0 } else { WINDOWS + self as u64 * GAP }
    }

    /// The space that a generic address is in.
    pub fn of_generic(address: u64) -> Self {
        let spaces = [Self::Shared, Self::Local, Self::Parameter];
        spaces.into_iter().find(|space| address.wrapping_sub(space.window()) < GAP).unwrap_or(Self::Global)
    }

    /// The space whose range an address that is not generic is in. An address near zero is in none.
    pub fn of(address: u64) -> Option<Self> {
        let spaces = [Self::Parameter, Self::Local, Self::Shared];
        if address >= GAP { Some(Self::Global) } else { spaces.into_iter().find(|space| address >= space.start()) }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["global", "shared", "local", "parameter"][*self as usize])
    }
}

/// A new address for `size` bytes of global memory, aligned as the driver's are and no better.
pub(crate) fn reserve(size: usize) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(DEVICE + 512);
    NEXT.fetch_add((size as u64).next_multiple_of(GAP) + GAP, Relaxed)
}

/// Memory with an address, which kernels can reach once a [`Machine`](crate::Machine) has mapped it.
pub struct Allocation {
    address: u64,
    storage: Storage,
    pub(crate) shadow: Shadow,
}

enum Storage {
    Device(Box<[u8]>),
    /// That many bytes of the host, at the allocation's address.
    Host(usize),
}

impl Allocation {
    /// Device memory, or `None` if the host has too little.
    pub fn zeros(size: usize) -> Option<Self> {
        let bytes = bytemuck::allocation::try_zeroed_slice_box(size).ok()?;
        Some(Self::at(reserve(size), bytes))
    }

    /// Host memory, which keeps its address. The host may use it atomically while kernels run.
    ///
    /// # Safety
    /// The `size` bytes are initialized, and stay valid while they are mapped.
    pub unsafe fn pinned(first: *mut u8, size: usize) -> Self {
        Self { address: first.expose_provenance() as u64, storage: Storage::Host(size), shadow: Shadow::default() }
    }

    pub(crate) fn at(address: u64, bytes: Box<[u8]>) -> Self {
        Self { address, storage: Storage::Device(bytes), shadow: Shadow::default() }
    }

    /// The address of its first byte.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn window(&mut self, space: Space) -> Window<'_> {
        let (len, bytes) = match &mut self.storage {
            Storage::Device(bytes) => (bytes.len(), Bytes::Own(bytes)),
            Storage::Host(len) => (*len, Bytes::Host(self.address as usize, *len)),
        };
        Window { space, start: self.address, len: len as u64, stride: 0, bytes, shadow: Some(&mut self.shadow) }
    }
}

/// Global memory.
#[derive(Default)]
pub(crate) struct Memory(pub BTreeMap<u64, Allocation>);

impl Memory {
    /// The allocation that `address` is in, or else near.
    pub fn near(&mut self, address: u64) -> Option<Window<'_>> {
        let reach = if address >= DEVICE { GAP / 2 } else { 0 };
        let (_, allocation) = self.0.range_mut(..=address.saturating_add(reach)).next_back()?;
        Some(allocation.window(Space::Global)).filter(|it| address < it.start + it.len + GAP / 2)
    }
}

/// A range of addresses, and the bytes behind them.
pub(crate) struct Window<'a> {
    pub space: Space,
    pub start: u64,
    pub len: u64,
    /// In local memory, how far apart the bytes of neighbouring lanes are.
    pub stride: usize,
    pub bytes: Bytes<'a>,
    /// Memory that one thread owns, or that none writes, has none.
    pub shadow: Option<&'a mut Shadow>,
}

impl Window<'_> {
    #[inline(always)]
    pub fn holds(&self, address: u64, size: u64) -> bool {
        size <= self.len && address.wrapping_sub(self.start) <= self.len - size
    }

    /// Where in the bytes an address is that it holds.
    #[inline(always)]
    pub fn offset(&self, address: u64, lane: usize) -> usize {
        (address - self.start) as usize + lane * self.stride
    }

    /// Says how an access misses it.
    pub fn miss(&self, address: u64, size: u64) -> String {
        let (offset, Self { len, space, .. }) = (address.wrapping_sub(self.start).cast_signed(), self);
        format!("{size} bytes at offset {offset} are outside {len} bytes of {space} memory")
    }
}

pub(crate) enum Bytes<'a> {
    Own(&'a mut [u8]),
    /// The address and length of pinned memory.
    Host(usize, usize),
}

/// Runs `$work` with `$word` as the integer of `$size` bytes, and `$atomic` as its atomic.
macro_rules! by_size {
    ($size:expr, $word:ident, $atomic:ident => $work:expr) => {
        by_size!(@ $size, $word, $atomic, $work, 1 u8 AtomicU8, 2 u16 AtomicU16, 4 u32 AtomicU32, _ u64 AtomicU64)
    };
    (@ $size:expr, $word:ident, $atomic:ident, $work:expr, $($bytes:tt $integer:ident $cell:ident),*) => {
        match $size {$(
            $bytes => {
                type $word = $integer;
                type $atomic = $cell;
                $work
            }
        )*}
    };
}

impl Window<'_> {
    /// Reads an `element` of the vector at each lane's address.
    pub fn gather(&self, lanes: Lanes, addresses: &Row, element: usize, size: usize, row: &mut Row) {
        let at = |lane: usize| self.offset(addresses[lane], lane) + element * size;
        match &self.bytes {
            Bytes::Own(bytes) => {
                by_size!(size, Word, _Atomic => for_each(lanes, |lane| row[lane] = get::<Word>(bytes, at(lane))))
            }
            host => each(lanes).for_each(|lane| row[lane] = host.get(at(lane), size)),
        }
    }

    /// The reverse of [`gather`](Self::gather).
    pub fn scatter(&mut self, lanes: Lanes, addresses: &Row, element: usize, size: usize, row: &Row) {
        let (start, stride) = (self.start, self.stride);
        let at = |lane: usize| (addresses[lane] - start) as usize + lane * stride + element * size;
        match &mut self.bytes {
            Bytes::Own(bytes) => {
                by_size!(size, Word, _Atomic => for_each(lanes, |lane| set::<Word>(bytes, at(lane), row[lane])))
            }
            host => each(lanes).for_each(|lane| host.set(at(lane), size, row[lane])),
        }
    }
}

#[inline(always)]
fn get<Word: bytemuck::Pod + Into<u64>>(bytes: &[u8], at: usize) -> u64 {
    bytemuck::pod_read_unaligned::<Word>(&bytes[at..at + size_of::<Word>()]).into()
}

#[inline(always)]
fn set<Word>(bytes: &mut [u8], at: usize, value: u64) {
    bytes[at..at + size_of::<Word>()].copy_from_slice(&value.to_le_bytes()[..size_of::<Word>()]);
}

impl Bytes<'_> {
    pub fn is_host(&self) -> bool {
        matches!(self, Self::Host(..))
    }

    fn host<T>(address: usize, len: usize, at: usize) -> *mut T {
        assert!(at + size_of::<T>() <= len && (address + at).is_multiple_of(size_of::<T>()));
        std::ptr::with_exposed_provenance_mut(address + at)
    }

    /// The aligned integer of `size` bytes at `at`.
    #[inline(always)]
    #[allow(clippy::useless_conversion, reason = "one of the sizes is that of the result")]
    pub fn get(&self, at: usize, size: usize) -> u64 {
        by_size!(size, Word, Atomic => match *self {
            Self::Own(ref bytes) => get::<Word>(bytes, at),
            // SAFETY: the word is aligned and within memory that `Allocation::pinned` was promised.
            Self::Host(address, len) => unsafe { Atomic::from_ptr(Self::host(address, len, at)) }.load(Acquire).into(),
        })
    }

    #[inline(always)]
    pub fn set(&mut self, at: usize, size: usize, value: u64) {
        by_size!(size, Word, Atomic => match *self {
            Self::Own(ref mut bytes) => set::<Word>(bytes, at, value),
            // SAFETY: as in `get`.
            Self::Host(address, len) => unsafe { Atomic::from_ptr(Self::host(address, len, at)) }.store(value as Word, Release),
        })
    }

    pub fn read(&self, at: usize, len: usize) -> Vec<u8> {
        match self {
            Self::Own(bytes) => bytes[at..at + len].to_vec(),
            Self::Host(..) => (at..at + len).map(|at| self.get(at, 1) as u8).collect(),
        }
    }

    pub fn write(&mut self, at: usize, values: &[u8]) {
        match self {
            Self::Own(bytes) => bytes[at..at + values.len()].copy_from_slice(values),
            Self::Host(..) => values.iter().zip(at..).for_each(|(&value, at)| self.set(at, 1, value.into())),
        }
    }
}

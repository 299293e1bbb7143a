//! Running a pass: in chunks of neighbouring lanes, each of which goes through every call while it is in the cache.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use graph_device::abi::{self, Member};
use rayon::prelude::*;
use smallvec::SmallVec;

use super::cells::Grids;
use super::partial::{Partial, combine};
use super::program::Crew;
use super::stack::Deep;
use super::team::Meet;
use super::{pointer, team};
use crate::aligned::Aligned;
use crate::bindings::broke;
use crate::closures::catch_panic;
use crate::{Fault, Result, kernels};
use graph_compiler::Breach;
use graph_compiler::abi::LANES;
use graph_compiler::graph::{Call, Operand, Passing, Reference, Supplied, Work};
use graph_compiler::kernel::{KernelInfo, Update};
use graph_compiler::plan::{Home, Replication, TiledPass};
use graph_compiler::term::{Bits, Form, Slot};

/// The fewest lanes of a chunk: a power of two, and at least the largest team.
const CHUNK: u64 = 1024;
/// The most, which a chunk has if starting it costs more than its calls gain from the nearest cache.
const WIDE_CHUNK: u64 = 16 * CHUNK;
/// How many chunks a core gets at least, if there are lanes enough.
const CHUNKS_A_CORE: u64 = 4;
/// From this many threads times calls on, chunks run in parallel.
pub(super) const PARALLEL_WORK: u64 = 1 << 16;

/// An operand, once its terms have been evaluated.
enum Evaluated {
    Value(Bits),
    Memory {
        address: u64,
        len: usize,
    },
    /// Memory that each chunk has for itself: the part with this number.
    Local(usize),
    /// Counts at `address`, to which each chunk hands on those in its own part when it ends.
    Tally {
        part: usize,
        address: u64,
        len: usize,
        update: Update,
    },
}

/// A part of a chunk's own memory.
#[derive(PartialEq)]
struct Local {
    /// The temporary or reduction that it is for, if any.
    slot: Option<Slot>,
    size: usize,
    /// How many lanes have one value of `size`, or `None` if all do.
    lanes_each: Option<usize>,
}

impl Local {
    /// How many values this many `lanes` have.
    fn count(&self, lanes: usize) -> usize {
        self.lanes_each.map_or(1, |each| lanes / each)
    }
}

type Slots = SmallVec<[abi::Slot; 8]>;

pub(super) struct Job<'a> {
    calls: &'a [Call],
    team: usize,
    /// Those of all the calls, in order.
    operands: SmallVec<[Evaluated; 16]>,
    locals: SmallVec<[Local; 4]>,
    /// For each call, its views of grids.
    grids: SmallVec<[Option<Box<Grids>>; 4]>,
}

/// Runs the lanes of `crew`, and returns their part of each reduction.
pub(super) fn run(crew: &Crew, pass: &TiledPass) -> Result<Vec<Partial>> {
    let mut job = Job::new(&pass.calls, pass.team());
    for (number, call) in pass.calls.iter().enumerate() {
        job.prepare(crew, call, |parameter| Some(pass.tally(number, parameter)?.update)).map_err(broke(call.site))?;
    }
    let threads = pass.extent().len.word(crew).map_err(broke(pass.calls[0].site))? * pass.team();
    let share = (pass.threads().next_power_of_two().min(LANES) / crew.count).max(pass.team());
    let own = match pass.replication {
        Replication::Once => crew.number * share..(crew.number + 1) * share,
        Replication::EveryBlock => 0..LANES,
        Replication::EveryThread => 0..1,
    };
    let lanes = own.start..own.end.min(threads).max(own.start);
    let (count, has_team) = (lanes.end - lanes.start, pass.team() > 1);
    let is_parallel = count > CHUNK && (threads * pass.calls.len() as u64 >= PARALLEL_WORK || has_team);
    let is_wide = !has_team && (pass.calls.len() == 1 || job.grids.iter().any(Option::is_some));
    let wanted = if is_parallel { CHUNKS_A_CORE * rayon::current_num_threads() as u64 } else { 1 };
    let width = (count / wanted).next_power_of_two().clamp(CHUNK, if is_wide { WIDE_CHUNK } else { CHUNK });
    let chunk = |number: u64| {
        job.chunk(pass, lanes.start + number * width..lanes.end.min(lanes.start + (number + 1) * width), threads)
    };
    match count.div_ceil(width) {
        0 | 1 => chunk(0),
        chunks if is_parallel => combine((0..chunks).into_par_iter().map(chunk).collect::<Result<_>>()?),
        chunks => combine((0..chunks).map(chunk).collect::<Result<_>>()?),
    }
}

impl<'a> Job<'a> {
    fn new(calls: &'a [Call], team: u64) -> Self {
        let operands = SmallVec::with_capacity(calls.iter().map(|call| call.operands.len()).sum());
        Self { calls, team: team as usize, operands, locals: SmallVec::new(), grids: SmallVec::new() }
    }

    /// For an `unsafe` kernel, each of whose blocks has `shared` bytes.
    pub fn of_shaped(crew: &Crew, call: &'a Call, shared: usize) -> Result<Self> {
        let mut job = Self::new(std::slice::from_ref(call), 1);
        job.prepare(crew, call, |_| None).map_err(broke(call.site))?;
        job.locals.iter_mut().for_each(|local| local.size = shared);
        Ok(job)
    }

    /// The slots of its only call, from its first thread on.
    pub fn slots(&self, locals: &mut [Aligned]) -> Slots {
        let mut slots = Slots::new();
        self.point(&mut slots, &self.operands, locals, 0);
        slots
    }

    fn prepare(&mut self, crew: &Crew, call: &Call, tally: impl Fn(usize) -> Option<Update>) -> Result<(), Breach> {
        call.checks.iter().try_for_each(|check| check.word(crew).map(drop))?;
        for (parameter, operand) in call.operands.iter().enumerate() {
            let evaluated = match operand {
                Operand::Value(term) if let Form::Constant(bits) = &*term.form => {
                    Evaluated::Memory { address: bits.as_ptr().expose_provenance() as u64, len: bits.len() }
                }
                Operand::Value(term) => Evaluated::Value(term.evaluate(crew)?),
                Operand::Reference(reference) => self.reference(crew, reference, call.team(), tally(parameter))?,
                Operand::Supplied(Supplied::Index | Supplied::Warp) | Operand::Position(_) => {
                    Evaluated::Memory { address: 0, len: 0 }
                }
                Operand::Supplied(memory @ (Supplied::Block(_) | Supplied::TeamMemory(_) | Supplied::LaunchMemory)) => {
                    self.local(Local { slot: None, size: memory.team_bytes().unwrap_or(0) as usize, lanes_each: None })
                }
            };
            self.operands.push(evaluated);
        }
        self.grids.push(Grids::of(crew, call)?.map(Box::new));
        Ok(())
    }

    fn reference(
        &mut self,
        crew: &Crew,
        Reference { view, footprint, .. }: &Reference,
        team: u64,
        tally: Option<Update>,
    ) -> Result<Evaluated, Breach> {
        let (slots, slot) = (&crew.launch.plan.slots, view.slot);
        let size = slots.size(slot);
        let for_each = |lanes| Local { slot: Some(slot), size: size as usize, lanes_each: Some(lanes) };
        let address = || Ok(crew.address(slot) + view.start.word(crew)? * size);
        let (address, len) = match footprint.passing() {
            Passing::Lane => return Ok(self.local(for_each(self.team / team as usize))),
            Passing::Value if slots.home(slot) == Home::Passing => return Ok(self.local(for_each(self.team))),
            Passing::Value | Passing::Cells(_) => (address()?, size as usize),
            Passing::Row(width) => (address()?, width.word(crew)? as usize),
            Passing::Whole => (address()?, view.len.word(crew)? as usize),
        };
        let Some(update) = tally.filter(|_| len > 0) else { return Ok(Evaluated::Memory { address, len }) };
        self.locals.push(Local { slot: None, size: len * size as usize, lanes_each: None });
        Ok(Evaluated::Tally { part: self.locals.len() - 1, address, len, update })
    }

    fn local(&mut self, local: Local) -> Evaluated {
        Evaluated::Local(self.locals.iter().position(|known| local.slot.is_some() && *known == local).unwrap_or_else(
            || {
                self.locals.push(local);
                self.locals.len() - 1
            },
        ))
    }

    pub fn allocate(&self, lanes: usize) -> SmallVec<[Aligned; 4]> {
        self.locals.iter().map(|local| Aligned::zeros(local.size * local.count(lanes).max(1))).collect()
    }

    /// Sets the `slots` for a round that starts at thread `first`. An element's `len` is its size, for copies.
    fn point(&self, slots: &mut Slots, operands: &[Evaluated], locals: &mut [Aligned], first: usize) {
        let slot = |operand: &Evaluated| match *operand {
            Evaluated::Value(ref bits) => abi::Slot { address: bits.as_ptr().cast_mut(), len: bits.len() },
            Evaluated::Memory { address, len } => abi::Slot { address: pointer(address), len },
            Evaluated::Tally { part, len, .. } => abi::Slot { address: locals[part].as_mut_ptr(), len },
            Evaluated::Local(number) => {
                let Local { size, lanes_each, .. } = self.locals[number];
                abi::Slot {
                    address: locals[number].as_mut_ptr().wrapping_sub(lanes_each.map_or(0, |each| first / each * size)),
                    len: size,
                }
            }
        };
        slots.clear();
        operands.iter().map(slot).for_each(|slot| slots.push(slot));
    }

    /// Runs every round of some `lanes` of a pass that has `threads` in all.
    fn chunk(&self, pass: &TiledPass, lanes: Range<u64>, threads: u64) -> Result<Vec<Partial>> {
        let (width, team) = ((lanes.end - lanes.start) as usize, pass.team() as usize);
        let mut locals = self.allocate(width);
        let reductions = pass.reductions().map(|(call, reducer, target)| {
            let local = self.locals.iter().position(|local| local.slot == Some(target)).expect("a reduction has lanes");
            let kernel = call.kernel().expect("only kernels reduce");
            (local, (target, kernels::host_reducer(kernel, reducer.parameter), call.site))
        });
        let reductions: SmallVec<[_; 2]> = reductions.collect();
        for (local, (_, reducer, _)) in &reductions {
            // SAFETY: there is room for that many aligned values.
            unsafe { (reducer.clear)(locals[*local].as_mut_ptr(), self.locals[*local].count(width).max(1)) };
        }
        let (mut slots, mut current) = (Slots::new(), &self.calls[0]);
        let rounds = catch_panic(|| {
            for first in (lanes.start as usize..threads as usize).step_by(LANES as usize).filter(|_| width > 0) {
                let elements = first / team..(first + width).min(threads as usize) / team;
                let mut rest = &self.operands[..];
                for (call, grids) in self.calls.iter().zip(&self.grids) {
                    current = call;
                    let own = rest.split_off(..call.operands.len()).expect("each call has its operands");
                    self.point(&mut slots, own, &mut locals, first);
                    // SAFETY: the views were checked to hold the extent, and no other chunk has these elements.
                    unsafe {
                        match grids {
                            Some(grids) => grids.run(&slots, elements.clone(), |slots, run| run_call(call, slots, run)),
                            None => run_call(call, &slots, elements.clone()),
                        }
                    }?;
                }
            }
            Ok(())
        });
        rounds.flatten().map_err(broke(current.site))?;
        for operand in &self.operands {
            if let Evaluated::Tally { part, address, len, update } = *operand {
                // SAFETY: the view was checked, and the pass touches it only with atomics.
                unsafe { hand_on(&locals[part], pointer(address), len, update) };
            }
        }
        let total = |(local, about): (usize, _)| {
            let own = &self.locals[local];
            Partial::of(std::mem::take(&mut locals[local]), own.count(width), own.size, about)
        };
        reductions.into_iter().map(total).collect()
    }
}

/// # Safety
/// The slots hold the call's operands for these elements, and no other thread writes what they reach.
unsafe fn run_call(call: &Call, slots: &[abi::Slot], elements: Range<usize>) -> Result<(), Fault> {
    let bytes = |slot: abi::Slot| (slot.address.wrapping_add(elements.start * slot.len), elements.len() * slot.len);
    // SAFETY: passed on from the caller. A team's threads write only what their rank owns.
    unsafe {
        match (call.work, &call.operands[..]) {
            (Work::Kernel(kernel), _) => run_kernel(kernel, slots, elements)?,
            (Work::Copy, [Operand::Value(_), _]) => {
                let (to, len) = bytes(slots[1]);
                fill(to, len, std::slice::from_raw_parts(slots[0].address, slots[0].len));
            }
            (Work::Copy, _) => bytes(slots[1]).0.copy_from_nonoverlapping(bytes(slots[0]).0, bytes(slots[0]).1),
            (Work::Tile, _) => unreachable!("a plan for the CPU device has no tiles"),
            (Work::Swap, _) => std::ptr::swap_nonoverlapping(bytes(slots[0]).0, bytes(slots[1]).0, bytes(slots[0]).1),
        }
    }
    Ok(())
}

/// # Safety
/// As for [`run_call`].
unsafe fn run_kernel(kernel: &KernelInfo, slots: &[abi::Slot], mut elements: Range<usize>) -> Result<(), Fault> {
    // SAFETY: passed on from the caller.
    let run = |elements, member: &Member| unsafe { (kernels::host(kernel).run)(slots, elements, member) };
    match (kernel.team as usize, Deep::of(kernel)) {
        (1, None) => {
            run(elements, &Member::ALONE);
            Ok(())
        }
        (1, deep) => team::run(1, team::Exits::Freely, deep, &|_, _| run(elements.clone(), &Member::ALONE)),
        (size, deep) => elements.try_for_each(|element| {
            let thread = |rank, meet: Meet| run(element..element + 1, &Member { rank, meet, ..Member::ALONE });
            team::run(size, team::Exits::Together, deep, &thread)
        }),
    }
}

/// Updates `len` totals of 4 or 8 bytes with their counts.
///
/// # Safety
/// That many are at `totals`, and any other thread that uses them does so atomically.
unsafe fn hand_on(counts: &[u8], totals: *mut u8, len: usize, update: Update) {
    let size = counts.len() / len;
    for (at, count) in counts.chunks(size).map(|bytes| Bits::new(bytes).word()).enumerate().filter(|it| it.1 != 0) {
        // SAFETY: passed on from the caller.
        unsafe {
            let total = totals.add(at * size);
            match (size, update) {
                (4, Update::Add) => _ = AtomicU32::from_ptr(total.cast()).fetch_add(count as u32, Relaxed),
                (4, Update::Raise) => _ = AtomicU32::from_ptr(total.cast()).fetch_max(count as u32, Relaxed),
                (_, Update::Add) => _ = AtomicU64::from_ptr(total.cast()).fetch_add(count, Relaxed),
                (_, Update::Raise) => _ = AtomicU64::from_ptr(total.cast()).fetch_max(count, Relaxed),
            }
        }
    }
}

/// Repeats `pattern` over `len` bytes, a multiple of its length.
///
/// # Safety
/// The bytes at `to` are valid, and nothing else is using them.
pub(super) unsafe fn fill(to: *mut u8, len: usize, pattern: &[u8]) {
    // SAFETY: passed on from the caller.
    let bytes = unsafe { std::slice::from_raw_parts_mut(to, len) };
    if pattern.iter().all(|byte| *byte == pattern[0]) || len == 0 {
        return bytes.fill(pattern[0]);
    }
    bytes[..pattern.len()].copy_from_slice(pattern);
    let mut done = pattern.len();
    while done < len {
        let more = done.min(len - done);
        bytes.copy_within(..more, done);
        done += more;
    }
}

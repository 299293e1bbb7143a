//! Running a pass: in chunks of neighbouring lanes, each of which goes through every call while it is in the cache.

use std::ops::Range;

use graph_device::abi::{self, Coordinates, Member, Reducer, Role};
use rayon::prelude::*;
use smallvec::SmallVec;

use super::program::Crew;
use super::team::Meet;
use super::{Aligned, pointer, team};
use crate::bindings::broke;
use crate::checked::{Call, Operand, Work};
use crate::device::catch_panic;
use crate::error::Breach;
use crate::plan::Home;
use crate::plan::program::{LANES, Pass};
use crate::site::Site;
use crate::term::{Bits, Form, Slot};
use crate::{Fault, Result};

/// The lanes of a chunk: a power of two, and at least the largest team.
const CHUNK: u64 = 1024;
/// From this many threads times calls on, chunks run in parallel.
const PARALLEL_WORK: u64 = 1 << 16;

/// The result of one reduction over some lanes.
#[derive(Clone)]
pub(super) struct Partial {
    pub target: Slot,
    pub value: Aligned,
    reducer: Reducer,
    site: Site,
}

/// An operand, once its terms have been evaluated.
enum Prepared {
    Value(Bits),
    Memory {
        address: u64,
        len: usize,
    },
    /// Memory that each chunk has for itself: the part with this number.
    Local(usize),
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

type Slots = SmallVec<[abi::Slot; 8]>;

struct Job<'a> {
    calls: &'a [Call],
    team: usize,
    /// Those of all the calls, in order.
    operands: SmallVec<[Prepared; 16]>,
    locals: SmallVec<[Local; 4]>,
}

/// Runs the lanes of `crew`, and returns their part of each reduction.
pub(super) fn run(crew: &Crew, pass: &Pass) -> Result<Vec<Partial>> {
    let job = Job::prepare(crew, &pass.calls, pass.team())?;
    let threads = pass.extent().len.word(crew).map_err(broke(pass.calls[0].site))? * pass.team();
    let share = (pass.threads().next_power_of_two().min(LANES) / crew.count).max(pass.team());
    let own = match pass.tiling {
        Some(tiling) if tiling.is_in_every_block => 0..LANES,
        Some(_) => crew.number * share..(crew.number + 1) * share,
        None => 0..1,
    };
    let lanes = own.start..own.end.min(threads).max(own.start);
    let chunk = |number: u64| {
        job.chunk(pass, lanes.start + number * CHUNK..lanes.end.min(lanes.start + (number + 1) * CHUNK), threads)
    };
    match (lanes.end - lanes.start).div_ceil(CHUNK) {
        0 | 1 => chunk(0),
        chunks if threads * pass.calls.len() as u64 >= PARALLEL_WORK || pass.team() > 1 => {
            combine((0..chunks).into_par_iter().map(chunk).collect::<Result<_>>()?)
        }
        chunks => combine((0..chunks).map(chunk).collect::<Result<_>>()?),
    }
}

/// Combines the results of neighbouring runs of lanes, all but the last of one length.
pub(super) fn combine(parts: Vec<Vec<Partial>>) -> Result<Vec<Partial>> {
    let total = |(at, first): (usize, &Partial)| {
        let values: Vec<u8> = parts.iter().flat_map(|part| &part[at].value[..]).copied().collect();
        Partial::of(
            Aligned::holding(&values),
            parts.len(),
            first.value.len(),
            (first.target, first.reducer, first.site),
        )
    };
    parts.first().into_iter().flatten().enumerate().map(total).collect()
}

impl Partial {
    fn of(
        mut values: Aligned,
        count: usize,
        size: usize,
        (target, reducer, site): (Slot, Reducer, Site),
    ) -> Result<Self> {
        // SAFETY: there are `count` aligned values.
        catch_panic(|| unsafe { (reducer.fold)(values.as_mut_ptr(), count) }).map_err(broke(site))?;
        Ok(Self { target, value: Aligned::holding(&values[..size]), reducer, site })
    }
}

/// Runs an `unsafe` kernel.
pub(super) fn shaped(crew: &Crew, call: &Call) -> Result<()> {
    let (Work::Kernel(kernel), Some(shape)) = (call.work, &call.shape) else {
        unreachable!("only kernels have shapes")
    };
    let dimensions = crew.launch.bindings.dimensions(shape).map_err(broke(call.site))?;
    let mut job = Job::prepare(crew, std::slice::from_ref(call), 1)?;
    job.locals.iter_mut().for_each(|local| local.size = dimensions.shared as usize);
    let [grid_size, block_size] = [dimensions.grid, dimensions.block].map(|axes| axes.map(|it| it as usize));
    let place = |number: usize, [x, y, _]: [usize; 3]| [number % x, number / x % y, number / (x * y)];
    let (blocks, threads): (usize, usize) = (grid_size.iter().product(), block_size.iter().product());
    let meets = crate::image::body(kernel, None)?.meets();
    let run_block = |block| {
        let (mut locals, mut slots) = (job.allocate(0), Slots::new());
        job.point(&mut slots, &job.operands, &mut locals, 0);
        let block = place(block, grid_size);
        let coordinates = |rank| Coordinates { thread: place(rank, block_size), block, block_size, grid_size };
        // SAFETY: the slots are as the kernel's parameters describe, and its author answers for the rest.
        let along_x = |count, member: &Member| unsafe { (kernel.run)(&slots, 0..count, member) };
        if meets {
            let thread = |rank, meet: Meet| along_x(1, &Member { rank, coordinates: coordinates(rank), meet });
            return team::run(threads, team::Exits::Freely, &thread);
        }
        for rank in (0..threads).step_by(block_size[0].max(1)) {
            let meet = &|_| panic!("the kernel waits for other threads on the host, but not on a GPU");
            along_x(block_size[0], &Member { rank, coordinates: coordinates(rank), meet });
        }
        Ok(())
    };
    let each = if meets { 1 } else { PARALLEL_WORK as usize / threads.max(1) };
    let run = |first: usize| catch_panic(|| (first..blocks.min(first + each)).try_for_each(run_block)).flatten();
    if blocks <= each { run(0) } else { (0..blocks).into_par_iter().step_by(each).try_for_each(run) }
        .map_err(broke(call.site))
}

impl<'a> Job<'a> {
    fn prepare(crew: &Crew, calls: &'a [Call], team: u64) -> Result<Self> {
        let mut job = Self { calls, team: team as usize, operands: SmallVec::new(), locals: SmallVec::new() };
        job.operands.reserve(calls.iter().map(|call| call.operands.len()).sum());
        for call in calls {
            job.prepare_call(crew, call).map_err(broke(call.site))?;
        }
        Ok(job)
    }

    fn prepare_call(&mut self, crew: &Crew, call: &Call) -> Result<(), Breach> {
        let slots = &crew.launch.plan.slots;
        call.checks.iter().try_for_each(|check| check.word(crew).map(drop))?;
        for (number, operand) in call.operands.iter().enumerate() {
            let for_slot =
                |slot, lanes| Local { slot: Some(slot), size: slots.size(slot) as usize, lanes_each: Some(lanes) };
            let prepared = match (operand, call.work) {
                (Operand::Value(term), _) => match &*term.form {
                    Form::Constant(bits) => {
                        Prepared::Memory { address: bits.as_ptr().expose_provenance() as u64, len: bits.len() }
                    }
                    _ => Prepared::Value(term.evaluate(crew)?),
                },
                (Operand::Reduce(slot), _) => self.local(for_slot(*slot, 1)),
                (Operand::Element { view, .. }, _) if slots.home(view.slot) == Home::Passing => {
                    self.local(for_slot(view.slot, self.team))
                }
                (Operand::Element { view, .. } | Operand::Slice { view, .. } | Operand::Row { view, .. }, _) => {
                    let address = crew.address(view.slot) + view.start.word(crew)? * slots.size(view.slot);
                    let len = match operand {
                        Operand::Row { width, .. } => width.word(crew)?,
                        Operand::Slice { .. } => view.len.word(crew)?,
                        _ => slots.size(view.slot),
                    };
                    Prepared::Memory { address, len: len as usize }
                }
                (Operand::Supplied, Work::Kernel(kernel))
                    if !matches!(kernel.parameters[number].role, Role::Index | Role::Warp) =>
                {
                    self.local(Local { slot: None, size: kernel.parameters[number].size, lanes_each: None })
                }
                (Operand::Supplied, _) => Prepared::Memory { address: 0, len: 0 },
            };
            self.operands.push(prepared);
        }
        Ok(())
    }

    fn local(&mut self, local: Local) -> Prepared {
        Prepared::Local(self.locals.iter().position(|known| local.slot.is_some() && *known == local).unwrap_or_else(
            || {
                self.locals.push(local);
                self.locals.len() - 1
            },
        ))
    }

    fn allocate(&self, lanes: usize) -> SmallVec<[Aligned; 4]> {
        self.locals
            .iter()
            .map(|local| Aligned::zeros(local.size * local.lanes_each.map_or(1, |each| (lanes / each).max(1))))
            .collect()
    }

    /// Sets the `slots` for a round that starts at thread `first`. An element's `len` is its size, for copies.
    fn point(&self, slots: &mut Slots, operands: &[Prepared], locals: &mut [Aligned], first: usize) {
        let slot = |operand: &Prepared| match *operand {
            Prepared::Value(ref bits) => abi::Slot { address: bits.as_ptr().cast_mut(), len: bits.len() },
            Prepared::Memory { address, len } => abi::Slot { address: pointer(address), len },
            Prepared::Local(number) => {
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
    fn chunk(&self, pass: &Pass, lanes: Range<u64>, threads: u64) -> Result<Vec<Partial>> {
        let (width, team) = ((lanes.end - lanes.start) as usize, pass.team() as usize);
        let mut locals = self.allocate(width);
        let reductions = pass.reductions().map(|(call, parameter, target)| {
            let local = self.locals.iter().position(|local| local.slot == Some(target)).expect("a reduction has lanes");
            (local, (target, call.reducer(parameter), call.site))
        });
        let reductions: SmallVec<[_; 2]> = reductions.collect();
        for (local, (_, reducer, _)) in &reductions {
            // SAFETY: there is room for that many aligned values.
            unsafe { (reducer.clear)(locals[*local].as_mut_ptr(), width.max(1)) };
        }
        let (mut slots, mut current) = (Slots::new(), &self.calls[0]);
        let rounds = catch_panic(|| {
            for first in (lanes.start as usize..threads as usize).step_by(LANES as usize).filter(|_| width > 0) {
                let elements = first / team..(first + width).min(threads as usize) / team;
                let mut rest = &self.operands[..];
                for call in self.calls {
                    current = call;
                    let own = rest.split_off(..call.operands.len()).expect("each call has its operands");
                    self.point(&mut slots, own, &mut locals, first);
                    // SAFETY: the views were checked to hold the extent, and no other chunk has these elements.
                    unsafe { run_call(call, &slots, elements.clone()) }?;
                }
            }
            Ok(())
        });
        rounds.flatten().map_err(broke(current.site))?;
        let total = |(local, about): (usize, _)| {
            Partial::of(std::mem::take(&mut locals[local]), width, self.locals[local].size, about)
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
            (Work::Kernel(kernel), _) if kernel.team_size() > 1 => {
                for element in elements {
                    let thread = |rank, meet: Meet| {
                        (kernel.run)(slots, element..element + 1, &Member { rank, meet, ..Member::ALONE })
                    };
                    team::run(kernel.team_size(), team::Exits::Together, &thread)?;
                }
            }
            (Work::Kernel(kernel), _) => (kernel.run)(slots, elements, &Member::ALONE),
            (Work::Copy, [Operand::Value(_), _]) => {
                let (to, len) = bytes(slots[1]);
                fill(to, len, std::slice::from_raw_parts(slots[0].address, slots[0].len));
            }
            (Work::Copy, _) => bytes(slots[1]).0.copy_from_nonoverlapping(bytes(slots[0]).0, bytes(slots[0]).1),
            (Work::Swap, _) => std::ptr::swap_nonoverlapping(bytes(slots[0]).0, bytes(slots[1]).0, bytes(slots[0]).1),
        }
    }
    Ok(())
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

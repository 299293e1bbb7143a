//! Running a call on views of grids: in boxes of elements that find their cells in the same way, a row at a time.

use std::ops::Range;

use graph_compiler::Breach;
use graph_compiler::graph::{Call, Operand, Usage};
use graph_device::abi::{Slot, Walk};
use smallvec::{SmallVec, smallvec};

use super::cursor::{Cursor, Part, Row};
use super::located::{Located, Point, dot, own_axes_first};
use super::program::Crew;
use crate::{Fault, kernels};

/// The grid operands of a call, once their terms have been evaluated.
pub(super) struct Grids {
    operands: Vec<Located>,
    /// The parameters that are positions.
    positions: SmallVec<[usize; 2]>,
    /// How many axes the call's views have, and their shape with axes of length one in front.
    rank: usize,
    shape: Point,
    /// Whether the kernel itself can skip every other element.
    can_skip: bool,
}

impl Grids {
    /// `None` if the call has no such operand.
    pub fn of(crew: &Crew, call: &Call) -> Result<Option<Self>, Breach> {
        let (mut operands, mut positions, mut rank, mut shape) = (Vec::new(), SmallVec::new(), 0, [1; 3]);
        for (parameter, operand) in call.operands.iter().enumerate() {
            match operand {
                Operand::Position(lens) => {
                    positions.push(parameter);
                    rank = lens.len();
                    for (to, len) in shape[3 - rank..].iter_mut().zip(lens) {
                        *to = len.word(crew)? as usize;
                    }
                }
                Operand::Reference(it) if let Some(cells) = it.footprint.cells() => {
                    let located = Located::of(crew, call, (parameter, it), cells)?;
                    if cells.usage != Usage::Anywhere && located.rank > rank {
                        (rank, shape) = (located.rank, located.shape());
                    }
                    operands.push(located);
                }
                _ => {}
            }
        }
        if operands.is_empty() && positions.is_empty() {
            return Ok(None);
        }
        if rank == 0 {
            // Only `GridRef`s are views, so nothing ends a row.
            shape[2] = usize::MAX;
        }
        let can_skip = call.team() == 1 && call.kernel().is_some_and(|it| Walk::can_skip(kernels::host(it).parameters));
        Ok(Some(Self { operands, positions, rank, shape, can_skip }))
    }

    /// Gives `run` the `elements` in runs, each with its slots. In `given`, a grid's slot has the start of its hull.
    ///
    /// # Safety
    /// The slots hold the call's operands for these elements, and no other thread writes what they reach.
    pub unsafe fn run(
        &self,
        given: &[Slot],
        mut elements: Range<usize>,
        run: impl Fn(&[Slot], Range<usize>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut slots = SmallVec::<[Slot; 64]>::from_slice(given);
        slots.resize(given.len() * (1 + Walk::SLOTS), Slot { address: std::ptr::null_mut(), len: 0 });
        let mut cursors: SmallVec<[Cursor; 4]> = SmallVec::new();
        self.operands.iter().for_each(|it| cursors.push(Cursor::new(it, given[it.parameter].address)));
        while !elements.is_empty() {
            let (first, counts, pitches) = (elements.start, self.largest_box(&elements), self.pitches());
            let [planes, rows, columns] = [0, 1, 2].map(|axis| self.zones(first, axis, counts[axis]));
            for z in &planes {
                for (y, x) in rows.iter().flat_map(|y| columns.iter().map(move |x| (y, x))) {
                    let first = first + dot([z.start, y.start, x.start], pitches);
                    let part = Part { first, counts: [z.len(), y.len(), x.len()], pitches };
                    // SAFETY: passed on from the caller.
                    unsafe { self.run_box(&part, &mut slots, &mut cursors, &run) }?;
                }
            }
            elements.start += counts.iter().product::<usize>();
        }
        Ok(())
    }

    fn pitches(&self) -> Point {
        [self.shape[1] * self.shape[2], self.shape[2], 1]
    }

    /// The sides of the largest box with which `elements` start.
    fn largest_box(&self, elements: &Range<usize>) -> Point {
        // A view of one axis beside a whole grid has no rows of its own.
        let is_alike = self.operands.iter().all(|it| it.usage == Usage::Anywhere || it.rank == self.rank);
        let (mut counts, mut before, mut left) = ([1; 3], elements.start, elements.len());
        for (count, len) in counts.iter_mut().zip(self.shape).rev() {
            *count = left.min(len - before % len);
            if *count < len || !is_alike {
                break;
            }
            (before, left) = (before / len, left / len);
        }
        counts
    }

    /// Cuts the `count` positions from element `first` along `axis` wherever an operand needs that.
    fn zones(&self, first: usize, axis: usize, count: usize) -> SmallVec<[Range<usize>; 3]> {
        let cutting = || self.operands.iter().filter(|it| it.has_zones);
        if count == 1 || cutting().next().is_none() {
            return smallvec![0..count];
        }
        let (mut zones, mut done) = (SmallVec::new(), 0);
        while done < count {
            let index = first + done * self.pitches()[axis];
            let len = cutting().map(|it| it.longest_run(index, axis)).fold(count - done, usize::min);
            zones.push(done..done + len);
            done += len;
        }
        zones
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn run_box(
        &self,
        part @ &Part { first, counts, pitches }: &Part,
        slots: &mut [Slot],
        cursors: &mut [Cursor],
        run: &impl Fn(&[Slot], Range<usize>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        // The views that have a colour all choose the same elements.
        let (is_off, flips) = self.operands.iter().find_map(|it| it.colouring(first)).unwrap_or_default();
        let plain = Walk { skips: flips[2], ..Walk::default() };
        plain.put(slots, 0);
        for cursor in &mut *cursors {
            // SAFETY: the cells were checked to be in their grid, and the rest is passed on from the caller.
            unsafe { cursor.enter(part, slots, plain) };
        }
        for z in 0..counts[0] {
            for y in 0..counts[1] {
                let (index, skipped) = (first + dot([z, y, 0], pitches), (is_off + dot([z, y, 0], flips)) % 2);
                if skipped == 1 && (flips[2] == 0 || counts[2] == 1) {
                    continue;
                }
                let row = Row { first: [z, y, skipped], elements: index + skipped..index + counts[2], skips: flips[2] };
                self.positions.iter().for_each(|&parameter| self.position(index, plain).put(slots, parameter));
                // SAFETY: the row is in the box, and the rest is passed on from the caller.
                cursors.iter_mut().for_each(|cursor| unsafe { cursor.open(&row, slots) });
                match row.skips == 0 || self.can_skip {
                    true => run(slots, row.elements.clone())?,
                    false => row.elements.clone().step_by(2).try_for_each(|index| run(slots, index..index + 1))?,
                }
                // SAFETY: as above.
                cursors.iter_mut().for_each(|cursor| unsafe { cursor.close(&row) });
            }
        }
        Ok(())
    }

    fn position(&self, index: usize, walk: Walk) -> Walk {
        let [_, height, width] = self.shape;
        let position = [index / width / height, index / width % height, (index % width).wrapping_sub(index)];
        let [position, shape] = [position, self.shape].map(|it| own_axes_first(it, self.rank));
        Walk { position, shape, ..walk }
    }
}

//! Pointing a kernel at the cells of one operand, for a box of elements.
//!
//! It is pointed straight at the grid where it can be. Cells that are not next to each other, and neighbours that reach
//! past the grid's edge, are first gathered in scratch memory.

use std::ops::Range;

use graph_compiler::graph::{Axis, Border, Usage};
use graph_device::abi::{Slot, Walk};

use super::located::{Located, Point, Written, dot, own_axes_first};
use crate::aligned::Aligned;

/// A box of elements.
pub(super) struct Part {
    pub first: usize,
    pub counts: Point,
    /// How many elements lie between neighbours along each axis.
    pub pitches: Point,
}

/// The elements of one row of a box that run.
pub(super) struct Row {
    /// The position of the first in the box.
    pub first: Point,
    pub elements: Range<usize>,
    /// 1 if only every other one runs.
    pub skips: usize,
}

/// An operand, and how the elements of the present box find their cells.
pub(super) struct Cursor<'a> {
    of: &'a Located,
    /// The start of the view's hull.
    hull: *mut u8,
    /// The cell of the box's first element in the grid, and the steps from there.
    in_grid: (*mut u8, Point),
    /// The same where the kernel finds it.
    seen: (*mut u8, Point),
    /// Whether that is in `scratch`.
    is_gathered: bool,
    /// The address for the slot in the box's first row, and the bytes that it moves by a plane and by a row.
    for_slot: (*mut u8, [usize; 2]),
    scratch: Aligned,
    written: Written,
}

impl<'a> Cursor<'a> {
    pub fn new(of: &'a Located, hull: *mut u8) -> Self {
        let place = (hull, [0; 3]);
        Self {
            of,
            hull,
            in_grid: place,
            seen: place,
            is_gathered: false,
            for_slot: (hull, [0; 2]),
            scratch: Aligned::default(),
            written: Written::new(),
        }
    }

    fn address(&self, cell: Point) -> *mut u8 {
        self.hull.wrapping_add(dot(cell, self.of.strides).wrapping_sub(self.of.origin).wrapping_mul(self.of.size))
    }

    fn reserve(&mut self, values: usize) -> *mut u8 {
        if self.scratch.len() < values * self.of.size {
            self.scratch = Aligned::zeros(values * self.of.size);
        }
        self.scratch.as_mut_ptr()
    }

    /// Moves to a box, and puts the operand's walk in `slots`.
    ///
    /// # Safety
    /// No other thread writes what these elements read.
    pub unsafe fn enter(&mut self, &Part { first, counts, pitches }: &Part, slots: &mut [Slot], mut walk: Walk) {
        let (it, cell) = (self.of, self.of.cell(first));
        self.in_grid = (self.address(cell), it.steps(it.strides));
        (self.seen, self.is_gathered) = (self.in_grid, false);
        match it.usage {
            Usage::Anywhere => {
                [walk.shape, walk.strides] = [it.shape(), self.seen.1].map(|of| own_axes_first(of, it.rank));
                self.seen.1 = [0; 3];
            }
            Usage::Own if self.seen.1[2] == 1 || counts[2] == 1 => self.seen.1[2] = 1,
            Usage::Own => (self.seen, self.is_gathered) = ((self.reserve(counts[2]), [0, 0, 1]), true),
            Usage::Near => {
                let (radii, mut strides, mut own) = (it.axes.map(|axis| axis.radius as usize), it.strides, it.axes);
                for (at, count) in it.along.into_iter().zip(counts) {
                    (own[at].first, own[at].len) = (cell[at] as u64, count as u64);
                }
                if it.writes {
                    it.find_written(cell, &mut self.written);
                    walk.written = self.written.as_ptr().wrapping_add(self.written.len() / 2);
                }
                if own.iter().any(|axis| axis.first < axis.radius || axis.hull().end + axis.radius > axis.size) {
                    // SAFETY: passed on from the caller.
                    strides = unsafe { self.gather(own) };
                    let centre = self.scratch.as_mut_ptr().wrapping_add(dot(radii, strides) * it.size);
                    (self.seen, self.is_gathered) = ((centre, it.steps(strides)), true);
                }
                (0..3).filter(|&at| radii[at] > 0).enumerate().for_each(|(to, at)| walk.strides[to] = strides[at]);
            }
        }
        // The kernel adds its element's index times the step.
        let (start, steps) = self.seen;
        let moves =
            [0, 1].map(|axis| steps[axis].wrapping_sub(pitches[axis].wrapping_mul(steps[2])).wrapping_mul(it.size));
        self.for_slot = (start.wrapping_sub(first * steps[2] * it.size), moves);
        Walk { step: steps[2], ..walk }.put(slots, it.parameter);
    }

    /// Points the operand's slot at `row`.
    ///
    /// # Safety
    /// The row is in the box, and no other thread writes its cells.
    #[inline]
    pub unsafe fn open(&mut self, row: &Row, slots: &mut [Slot]) {
        let ((start, [plane, line]), [z, y, _]) = (self.for_slot, row.first);
        slots[self.of.parameter].address = start.wrapping_add(z.wrapping_mul(plane)).wrapping_add(y.wrapping_mul(line));
        if self.is_gathered && self.of.usage == Usage::Own {
            // SAFETY: passed on from the caller.
            unsafe { self.copy(row, self.in_grid, self.seen) };
        }
    }

    /// Hands what the kernel wrote to scratch memory on to the grid.
    ///
    /// # Safety
    /// As for [`open`](Self::open).
    #[inline]
    pub unsafe fn close(&mut self, row: &Row) {
        if self.is_gathered && self.of.writes {
            // SAFETY: passed on from the caller.
            unsafe { self.copy(row, self.seen, self.in_grid) };
        }
    }

    /// # Safety
    /// Both places have the cells of `row`.
    unsafe fn copy(&self, row: &Row, from: (*mut u8, Point), to: (*mut u8, Point)) {
        let size = self.of.size;
        let [from, to] = [from, to]
            .map(|(start, steps)| (start.wrapping_add(dot(row.first, steps) * size), (steps[2] * size) << row.skips));
        // SAFETY: passed on from the caller.
        unsafe { copy_values(from, to, (row.elements.len() + row.skips) >> row.skips, size) };
    }

    /// Copies to scratch memory the cells of the box `own` with their neighbours, but for those that other boxes write.
    /// Returns the strides of the copy.
    ///
    /// # Safety
    /// As for [`enter`](Self::enter).
    unsafe fn gather(&mut self, own: [Axis<u64>; 3]) -> Point {
        let (it, size) = (self.of, self.of.size);
        let [_, height, width] = own.map(|axis| (axis.hull().end - axis.first + 2 * axis.radius) as usize);
        let [planes, rows, columns] = [0, 1, 2].map(|at| it.stretches(at, &own[at], at > 0 && !it.writes));
        let (strides, start) = ([height * width, width, 1], self.reserve(planes.len() * height * width));
        let padding = it.border.as_ref().and_then(Border::padding).map_or(std::ptr::null(), |it| it.as_ptr());
        let is_in = |axes: &[Axis<u64>; 3], cell: Point| (0..3).all(|at| axes[at].contains(cell[at] as u64));
        let has_colour = |cell| it.colour.is_none_or(|colour| dot(cell, [1; 3]) % 2 == colour);
        for z in &planes {
            for (y, x) in rows.iter().flat_map(|y| columns.iter().map(move |x| (y, x))) {
                let to = start.wrapping_add(dot([z.at, y.at, x.at], strides) * size);
                match z.source.zip(y.source).zip(x.source).map(|((z, y), x)| [z, y, x]) {
                    Some(cell) if it.writes && has_colour(cell) && is_in(&it.axes, cell) && !is_in(&own, cell) => {}
                    // SAFETY: the border has given cells of the hull.
                    Some(cell) => unsafe {
                        copy_values((self.address(cell), it.strides[1] * size), (to, width * size), y.len, x.len * size)
                    },
                    // SAFETY: only a border with padding gives no cell.
                    None => (0..y.len).for_each(|row| unsafe {
                        copy_values((padding.cast_mut(), 0), (to.add(row * width * size), size), x.len, size)
                    }),
                }
            }
        }
        strides
    }
}

/// Copies `count` values of `size` bytes. Each side is an address, and the bytes from one value to the next.
///
/// # Safety
/// The values are valid on both sides, which are apart.
#[inline]
unsafe fn copy_values(from: (*mut u8, usize), to: (*mut u8, usize), count: usize, size: usize) {
    let copy = |size| {
        // SAFETY: passed on from the caller.
        (0..count).for_each(|at| unsafe { to.0.add(at * to.1).copy_from_nonoverlapping(from.0.add(at * from.1), size) })
    };
    // With a constant size, a copy is a move and not a call.
    match size {
        1 => copy(1),
        2 => copy(2),
        4 => copy(4),
        8 => copy(8),
        _ => copy(size),
    }
}

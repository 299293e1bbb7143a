//! A view of a grid whose terms have been evaluated: which cell each element has, and which cells it reads.

use graph_compiler::Breach;
use graph_compiler::abi::WRITTEN;
use graph_compiler::graph::{Axis, Border, Call, Cells, Reference, Usage};
use graph_compiler::term::Bits;
use smallvec::SmallVec;

use super::program::Crew;

pub(super) type Point = [usize; 3];
/// For each neighbour of a cell, 1 if the call writes it.
pub(super) type Written = SmallVec<[u32; 27]>;

/// From this many bytes in a row, running its ends apart costs less than gathering all of it.
const LONG_ROW: usize = 1024;

pub(super) fn dot(a: Point, b: Point) -> usize {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Puts the last `rank` axes first, where a kernel finds those of its view.
pub(super) fn own_axes_first(point: Point, rank: usize) -> Point {
    std::array::from_fn(|at| point[(3 - rank + at) % 3])
}

/// One operand. Its grid and its view have three axes, of which the first may have been added.
pub(super) struct Located {
    pub parameter: usize,
    pub usage: Usage,
    /// How many axes the view has of its own.
    pub rank: usize,
    /// Whether the elements near the view's edges need boxes of their own.
    pub has_zones: bool,
    /// Whether its kernel reads no neighbour that could be an element's own, so that one answer about those serves all elements.
    keeps_clear: bool,
    pub axes: [Axis<u64>; 3],
    pub strides: Point,
    /// The axis of the grid that each axis of the view goes along.
    pub along: Point,
    pub colour: Option<usize>,
    pub border: Option<Border<Bits>>,
    pub origin: usize,
    pub size: usize,
    pub writes: bool,
}

impl Located {
    /// The operand `it` of `call`, which has these `cells`.
    pub fn of(crew: &Crew, call: &Call, (parameter, it): (usize, &Reference), cells: &Cells) -> Result<Self, Breach> {
        let (size, writes) = (crew.launch.plan.slots.size(it.view.slot) as usize, it.writes);
        let mut axes = [Axis { size: 1, first: 0, len: 1, step: 1, is_kept: false, radius: 0 }; 3];
        for (to, axis) in axes.iter_mut().rev().zip(cells.axes.iter().rev()) {
            *to = Axis { first: axis.first.word(crew)?, len: axis.len.word(crew)?, ..axis.map(|_| 0) };
        }
        let mut along = [0, 1, 2];
        along.sort_by_key(|&at| axes[at].is_kept);
        let padding = cells.border.as_ref().and_then(Border::padding).map(|it| it.evaluate(crew)).transpose()?;
        let is_costly = axes[2].len as usize * size >= LONG_ROW || axes.iter().any(|axis| axis.step > 1);
        let is_clear = |word| cells.is_clear(&cells.offset(word));
        let keeps_clear = (cells.usage, writes, &cells.border) == (Usage::Near, true, &None)
            && call.kernel().is_some_and(|it| it.body.words_read(parameter + WRITTEN).all(is_clear));
        Ok(Self {
            parameter,
            usage: cells.usage,
            rank: cells.kept().count(),
            has_zones: cells.usage == Usage::Near && (writes && !keeps_clear || cells.border.is_some() && is_costly),
            keeps_clear,
            axes,
            strides: [axes[1].size * axes[2].size, axes[2].size, 1].map(|it| it as usize),
            along,
            colour: cells.colour.as_ref().map(|it| it.word(crew)).transpose()?.map(|it| it as usize),
            border: cells.border.as_ref().map(|border| border.map(|_| padding.unwrap_or_default())),
            origin: cells.origin as usize,
            size,
            writes,
        })
    }

    pub fn shape(&self) -> Point {
        self.along.map(|at| self.axes[at].len as usize)
    }

    /// How many values lie between the cells of neighbouring elements along each axis, in memory with these `strides`.
    pub fn steps(&self, strides: Point) -> Point {
        self.along.map(|at| self.axes[at].step as usize * strides[at])
    }

    pub fn cell(&self, mut index: usize) -> Point {
        let mut cell = self.axes.map(|axis| axis.first as usize);
        for at in (0..3).rev().filter(|&at| self.axes[at].len > 1 && self.usage != Usage::Anywhere) {
            let Axis { len, step, .. } = self.axes[at];
            (cell[at], index) = (cell[at] + index % len as usize * step as usize, index / len as usize);
        }
        cell
    }

    /// If it has a colour: 1 if that skips element `index`, and for each axis 1 if a step along it changes that.
    pub fn colouring(&self, index: usize) -> Option<(usize, Point)> {
        let colour = self.colour?;
        Some(((dot(self.cell(index), [1; 3]) + colour) % 2, self.steps([1; 3]).map(|step| step % 2)))
    }

    /// How many elements from `index` on along `axis` agree on which of their neighbours are in the view.
    pub fn longest_run(&self, index: usize, axis: usize) -> usize {
        let (at, axis) = (self.cell(index)[self.along[axis]] as u64, &self.axes[self.along[axis]]);
        let inside = axis.hull().end.saturating_sub(at + axis.radius).div_ceil(axis.step);
        if at < axis.first + axis.radius { 1 } else { inside.max(1) as usize }
    }

    fn resolve(&self, at: usize, coordinate: i64) -> Option<usize> {
        let resolved =
            self.border.as_ref().map_or(Some(coordinate as u64), |it| it.resolve(coordinate, self.axes[at].size));
        resolved.map(|it| it as usize)
    }

    /// The coordinates that the cells `own` of axis `at` read. Those inside the grid are one stretch, if it `joins` them.
    pub fn stretches(&self, at: usize, own: &Axis<u64>, joins: bool) -> SmallVec<[Stretch; 4]> {
        let (start, end) = (own.first as i64 - own.radius as i64, (own.hull().end + own.radius) as i64);
        let (mut stretches, mut next) = (SmallVec::new(), start);
        while next < end {
            let len = if joins && (next as u64) < own.size { end.min(own.size as i64) - next } else { 1 };
            stretches.push(Stretch { at: (next - start) as usize, len: len as usize, source: self.resolve(at, next) });
            next += len;
        }
        stretches
    }

    /// Notes for each neighbour of `cell` whether it is another element's own, if `cell` has the colour.
    pub fn find_written(&self, cell: Point, written: &mut Written) {
        let mut lines: [SmallVec<[_; 5]>; 3] = Default::default();
        for (at, (line, axis)) in lines.iter_mut().zip(&self.axes).enumerate() {
            for distance in -(axis.radius as i64)..axis.radius as i64 + 1 {
                let is_own = |&it: &usize| match self.keeps_clear {
                    true => distance.unsigned_abs().is_multiple_of(axis.step),
                    false => axis.contains(it as u64),
                };
                line.push(self.resolve(at, cell[at] as i64 + distance).filter(is_own));
            }
        }
        let is_alike = |other| self.colour.is_none() || (dot(other, [1; 3]) + dot(cell, [1; 3])).is_multiple_of(2);
        written.clear();
        for &z in &lines[0] {
            for &y in &lines[1] {
                let others = lines[2].iter().map(|&x| Some([z?, y?, x?]));
                written.extend(others.map(|other| u32::from(other.is_some_and(|it| it != cell && is_alike(it)))));
            }
        }
    }
}

/// Neighbouring coordinates of a gathered box.
pub(super) struct Stretch {
    pub at: usize,
    pub len: usize,
    /// The grid's coordinate for the first, or `None` for the padding.
    pub source: Option<usize>,
}

//! Views of grids: which cell of its slot each element of a call has, and which cells around it the element reads.
//!
//! A call's elements are the positions of its views in row-major order. Element `[y, x]` of `u[2..8, (1..9).step_by(2)]`
//! has the cell `[2 + y, 1 + 2 * x]`. An axis that an index has dropped has one position, so it changes no numbering.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::term::{Binary, Slot, Term};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cells<I = Slot> {
    /// One for each axis of the grid, the slowest first.
    pub axes: Vec<Axis<Term<I>>>,
    /// If set, the call skips each element whose cell's coordinates do not sum to this, modulo 2.
    pub colour: Option<Term<I>>,
    pub border: Option<Border<Term<I>>>,
    pub usage: Usage,
    /// The number in the grid of the first value of the operand's [`View`](super::View), which is their hull.
    pub origin: u64,
}

/// What a view takes of one axis of its grid. Evaluating `first` and `len` checks them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis<N> {
    /// The grid's own length.
    pub size: u64,
    pub first: N,
    pub len: N,
    pub step: u64,
    /// Whether it is an axis of the view, which it is unless an index has dropped it.
    pub is_kept: bool,
    /// How far an element reads on either side of its cell.
    pub radius: u64,
}

/// What lies past the edge of a grid.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Border<V> {
    Wrapped,
    Clamped,
    Padded(V),
}

/// What a body gets of the cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    /// The value of its own.
    Own,
    /// The values within the radius too, row by row. It can write only its own.
    Near,
    /// The address of the first, and the view's shape and strides.
    Anywhere,
}

impl<N> Axis<N> {
    pub fn map<M>(&self, mut change: impl FnMut(&N) -> M) -> Axis<M> {
        let &Self { size, step, is_kept, radius, .. } = self;
        Axis { size, first: change(&self.first), len: change(&self.len), step, is_kept, radius }
    }
}

impl Axis<u64> {
    /// From its first coordinate to just past its last.
    pub fn hull(&self) -> Range<u64> {
        self.first..self.first + self.len.checked_sub(1).map_or(0, |last| last * self.step + 1)
    }

    pub fn contains(&self, coordinate: u64) -> bool {
        self.hull().contains(&coordinate) && (coordinate - self.first).is_multiple_of(self.step)
    }
}

impl<I: Clone> Axis<Term<I>> {
    pub fn whole(size: u64) -> Self {
        Self { size, first: Term::size(0), len: Term::size(size), step: 1, is_kept: true, radius: 0 }
    }

    pub fn as_fixed(&self) -> Option<Axis<u64>> {
        self.first.as_word().and(self.len.as_word()).map(|_| self.map(|term| term.as_word().unwrap_or_default()))
    }

    /// Every coordinate that it could take.
    pub fn widest(&self) -> Axis<u64> {
        self.as_fixed().unwrap_or(Axis { first: 0, len: self.size, step: 1, ..self.map(|_| 0) })
    }

    /// The most that `len` can be.
    pub fn capacity(&self) -> u64 {
        self.len.as_word().unwrap_or(self.size.div_ceil(self.step))
    }

    pub fn is_whole(&self) -> bool {
        self.as_fixed().is_some_and(|it| it.first == 0 && it.len == it.size)
    }

    /// Whether the neighbour at `distance` of some element could lie past the grid's edge.
    pub fn can_leave(&self, distance: i64) -> bool {
        let hull = self.widest().hull();
        hull.start.checked_add_signed(distance).is_none() || hull.end.saturating_add_signed(distance) > self.size
    }
}

impl<V> Border<V> {
    pub fn map<W>(&self, change: impl FnOnce(&V) -> W) -> Border<W> {
        match self {
            Self::Wrapped => Border::Wrapped,
            Self::Clamped => Border::Clamped,
            Self::Padded(value) => Border::Padded(change(value)),
        }
    }

    pub fn padding(&self) -> Option<&V> {
        if let Self::Padded(value) = self { Some(value) } else { None }
    }

    /// The coordinate that stands for one which may be past the edge of an axis of `size`, or `None` for the padding.
    pub fn resolve(&self, coordinate: i64, size: u64) -> Option<u64> {
        match self {
            _ if (coordinate as u64) < size => Some(coordinate as u64),
            Self::Wrapped => Some(coordinate.rem_euclid(size as i64) as u64),
            Self::Clamped => Some(if coordinate < 0 { 0 } else { size - 1 }),
            Self::Padded(_) => None,
        }
    }
}

impl<I: Clone> Cells<I> {
    pub fn whole(shape: impl IntoIterator<Item = u64>) -> Self {
        let axes = shape.into_iter().map(Axis::whole).collect();
        Self { axes, colour: None, border: None, usage: Usage::Own, origin: 0 }
    }

    pub fn map<J>(&self, mut change: impl FnMut(&Term<I>) -> Term<J>) -> Cells<J> {
        Cells {
            axes: self.axes.iter().map(|axis| axis.map(&mut change)).collect(),
            colour: self.colour.as_ref().map(&mut change),
            border: self.border.as_ref().map(|border| border.map(&mut change)),
            usage: self.usage,
            origin: self.origin,
        }
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term<I>> {
        let bounds = self.axes.iter().flat_map(|axis| [&axis.first, &axis.len]);
        bounds.chain(&self.colour).chain(self.border.as_ref().and_then(Border::padding))
    }

    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term<I>> {
        let padding = if let Some(Border::Padded(value)) = &mut self.border { Some(value) } else { None };
        self.axes.iter_mut().flat_map(|axis| [&mut axis.first, &mut axis.len]).chain(&mut self.colour).chain(padding)
    }

    /// The axes of the view.
    pub fn kept(&self) -> impl Iterator<Item = &Axis<Term<I>>> {
        self.axes.iter().filter(|axis| axis.is_kept)
    }

    pub fn grid(&self) -> Vec<u64> {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    /// How many values of the slot lie between neighbouring cells along an axis.
    pub fn stride(&self, axis: usize) -> u64 {
        self.axes[axis + 1..].iter().map(|axis| axis.size).product()
    }

    /// The number of its elements, with those that a colour skips.
    pub fn count(&self) -> Term<I> {
        let lens = self.kept().map(|axis| axis.len.clone());
        lens.reduce(|product, len| product.binary(Binary::Multiply, len)).unwrap_or(Term::size(1))
    }

    /// The number in the grid of the first element's cell.
    pub fn start(&self) -> Term<I> {
        let firsts = self.axes.iter().enumerate().filter(|(_, axis)| axis.first.as_word() != Some(0));
        let parts = firsts.map(|(at, axis)| axis.first.clone().binary(Binary::Multiply, Term::size(self.stride(at))));
        parts.reduce(|sum, part| sum.binary(Binary::Add, part)).unwrap_or(Term::size(0))
    }

    /// Whether its elements have all the values of one range of the slot.
    pub fn is_contiguous(&self) -> bool {
        let mut long = self.axes.iter().skip_while(|axis| axis.len.as_word() == Some(1));
        self.colour.is_none() && long.next().is_none_or(|axis| axis.step == 1) && long.all(Axis::is_whole)
    }

    pub fn is_whole(&self) -> bool {
        self.colour.is_none() && self.axes.iter().all(|axis| axis.is_kept && axis.is_whole())
    }

    /// How many values a body's cube of neighbours has.
    pub fn neighbours(&self) -> usize {
        self.axes.iter().map(|axis| 2 * axis.radius as usize + 1).product()
    }

    /// How far along each axis the neighbour with this number in the cube is.
    pub fn offset(&self, mut number: usize) -> SmallVec<[i64; 3]> {
        let mut offset = smallvec![0; self.axes.len()];
        for (distance, axis) in offset.iter_mut().zip(&self.axes).rev() {
            let side = 2 * axis.radius as usize + 1;
            (*distance, number) = ((number % side) as i64 - axis.radius as i64, number / side);
        }
        offset
    }

    /// Whether it is known now that no element's neighbour at `offset` is another element's cell.
    pub fn is_clear(&self, offset: &[i64]) -> bool {
        // The neighbour lies at exactly its distance modulo `period`, or else at the element's own coordinate.
        let keeps = |(axis, &distance): (&Axis<Term<I>>, &i64), period: u64| match &self.border {
            _ if distance == 0 || !axis.can_leave(distance) => true,
            Some(Border::Wrapped) => axis.size.is_multiple_of(period),
            Some(Border::Clamped) => offset.iter().map(|it| it.abs()).sum::<i64>() == 1,
            Some(Border::Padded(_)) | None => true,
        };
        let mut axes = self.axes.iter().zip(offset);
        let changes_colour = self.colour.is_some() && offset.iter().sum::<i64>() % 2 != 0;
        offset.iter().all(|&distance| distance == 0)
            || changes_colour && axes.clone().all(|it| keeps(it, 2))
            || axes.any(|it| !it.1.unsigned_abs().is_multiple_of(it.0.step) && keeps(it, it.0.step))
    }

    /// The view much as the language writes it.
    pub fn describe(&self, spell: impl Fn(&Term<I>) -> String) -> String {
        let axis = |axis: &Axis<Term<I>>| {
            let range = match axis.as_fixed() {
                _ if !axis.is_kept => return spell(&axis.first),
                _ if axis.is_whole() => return "..".to_owned(),
                Some(fixed) => format!("{:?}", fixed.hull()),
                None => format!("{} from {}", spell(&axis.len), spell(&axis.first)),
            };
            if axis.step == 1 { range } else { format!("({range}).step_by({})", axis.step) }
        };
        let mut text = format!("[{}]", Vec::from_iter(self.axes.iter().map(axis)).join(", "));
        text.extend(self.colour.iter().map(|colour| format!(".colour({})", spell(colour))));
        text.extend(self.border.iter().map(|border| match border {
            Border::Wrapped => ".wrapped()".to_owned(),
            Border::Clamped => ".clamped()".to_owned(),
            Border::Padded(value) => format!(".padded({})", spell(value)),
        }));
        text
    }
}

//! What one step of a tile does to each cell, whatever the size of the tile.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{X, Y};
use crate::Site;
use crate::abi::word;
use crate::graph::{Border, Work};
use crate::kernel::{KernelBody, KernelInfo};
use crate::term::Term;

/// A distance in cells along each axis.
pub type Offset = [i64; 3];
/// For each axis, a number of cells at its low end and at its high end.
pub type Margin = [[u64; 2]; 3];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sweep {
    pub grid: [u64; 3],
    /// How many axes the grid has.
    pub rank: usize,
    /// Whether a window goes on past the edge of the grid with the cells of the other side.
    pub wraps: [bool; 3],
    pub fields: Vec<Field>,
    pub steps: Vec<TileStep>,
    /// How much of a window each step spoils, and how much the last one needs to be sound.
    pub growth: Margin,
    pub reach: Margin,
    /// The farthest that any call of the loop reads from an element's cell.
    pub radius: [u64; 3],
    /// The most registers that the fields of one cell take at once.
    pub registers: u64,
}

/// A buffer of the grid's shape, whose values a tile keeps in registers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Field {
    /// The size of one value, in bytes.
    pub size: u64,
    /// Whether a tile of each [`Variety`] loads it, and stores it.
    pub is_loaded: [bool; 2],
    pub is_stored: [bool; 2],
}

/// The code of a tile comes in up to two varieties, between which each block chooses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variety {
    /// It tests each cell for each border and each view.
    General,
    /// Its window is clear of the grid's edges and of every [narrow](Stencil::is_narrow) view, and inside every other.
    Interior,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum TileStep {
    Apply(Box<Stencil>),
    /// Exchanges two fields.
    Swap([usize; 2]),
    /// Changes the thread's own copy of the value that is this operand.
    Assign {
        site: Site,
        operand: usize,
        value: Term,
    },
}

/// One call, with each of its elements at one cell of the grid.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Stencil {
    pub site: Site,
    pub work: Work,
    pub body: Option<SharedBody>,
    pub area: Area,
    /// One for each parameter.
    pub arguments: Vec<Argument>,
    /// How much of the window it has unsound inputs in, in the first step.
    pub depth: Margin,
}

/// The cells that are a call's elements.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Area {
    pub spans: [Span; 3],
    pub colour: Option<Term>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Span {
    pub first: Term,
    pub len: Term,
    pub step: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Argument {
    Value(Term),
    /// The element's number.
    Index,
    /// For each axis of the call's views, that of the grid, unless it has one cell.
    Position(Vec<Option<usize>>),
    Field(FieldUse),
    /// The operand at this position, which stays in memory. No other part of the tile writes it.
    Memory {
        operand: usize,
        reads: bool,
        writes: bool,
    },
    /// A reduction of values of this size. Unless it `is_used`, what the body adds to it is dropped.
    Lane {
        size: u64,
        is_used: bool,
    },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct FieldUse {
    pub field: usize,
    /// How far the operand's own cell is from the element's.
    pub shift: Offset,
    /// Whether the body reads its own cell, and writes it.
    pub reads: bool,
    pub writes: bool,
    /// How many cells the body's cube of neighbours has, and the words that it reads of those.
    pub cube: usize,
    pub neighbours: Vec<Neighbour>,
    /// A clamped or padded border, and the ends of the axes at which it can be reached.
    pub border: Option<(Border<Term>, [[bool; 2]; 3])>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Neighbour {
    /// Its position among the words of the cube.
    pub port: usize,
    pub offset: Offset,
    pub word: usize,
}

/// A body that is equal only to itself.
#[derive(Clone)]
pub struct SharedBody(pub Arc<KernelBody>);

impl PartialEq for SharedBody {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedBody {}

impl Hash for SharedBody {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Field {
    pub fn words(&self) -> usize {
        (self.size / word(self.size)) as usize
    }

    /// Whether it is both loaded and stored.
    pub fn is_replaced(&self) -> bool {
        self.is_loaded[0] && self.is_stored[0]
    }

    pub fn registers(&self) -> u64 {
        self.words() as u64 * word(self.size).div_ceil(4)
    }
}

impl Sweep {
    /// The axes that the grid has.
    pub fn axes(&self) -> std::ops::Range<usize> {
        3 - self.rank..3
    }

    pub fn stencils(&self) -> impl Iterator<Item = &Stencil> {
        self.steps.iter().filter_map(TileStep::stencil)
    }

    /// Those that a tile of this variety runs.
    pub fn stencils_of(&self, variety: Variety) -> impl Iterator<Item = &Stencil> {
        self.stencils().filter(move |it| it.runs_in(variety, self.grid))
    }

    /// The kernel and the parameter of each reduction that is used.
    pub fn reductions(&self) -> Vec<(&'static KernelInfo, usize)> {
        self.stencils().flat_map(|it| it.kernel().into_iter().cycle().zip(it.lanes())).collect()
    }

    /// Whether a field that is loaded, or stored, in `varieties` is so in the *core*: the cells that all calls have for
    /// elements, less those that a step can carry to any other cell. Of the second grid of a sweep with a fixed border,
    /// only that border matters.
    pub fn moves_core(&self, varieties: [bool; 2]) -> bool {
        let variety =
            if self.stencils().any(|it| it.is_narrow(self.grid)) { Variety::General } else { Variety::Interior };
        varieties[variety as usize]
    }

    /// Whether each step needs the values that the one before has given `field` there.
    pub fn changes_core(&self, field: &Field) -> bool {
        field.is_replaced() && self.moves_core(field.is_stored)
    }

    /// Whether some call has to know where along `axis` a cell is: for its view, or for a border.
    pub fn has_edge(&self, axis: usize) -> bool {
        self.stencils().any(|it| it.has_edge(axis, self.grid[axis]))
    }
}

impl TileStep {
    pub fn stencil(&self) -> Option<&Stencil> {
        if let Self::Apply(stencil) = self { Some(stencil) } else { None }
    }

    /// Those that can change from step to step.
    pub fn terms(&self) -> Vec<&Term> {
        match self {
            Self::Apply(it) => it.arguments.iter().filter_map(Argument::term).chain(&it.area.colour).collect(),
            Self::Assign { value, .. } => vec![value],
            Self::Swap(_) => Vec::new(),
        }
    }
}

impl Span {
    pub fn is_whole(&self, size: u64) -> bool {
        self.first.as_word() == Some(0) && self.len.as_word() == Some(size)
    }
}

impl Stencil {
    pub fn kernel(&self) -> Option<&'static KernelInfo> {
        if let Work::Kernel(kernel) = self.work { Some(kernel) } else { None }
    }

    pub fn uses(&self) -> impl Iterator<Item = &FieldUse> {
        self.arguments.iter().filter_map(|it| if let Argument::Field(it) = it { Some(it) } else { None })
    }

    /// The parameters that are reductions in use.
    pub fn lanes(&self) -> impl Iterator<Item = usize> {
        (0..self.arguments.len()).filter(|&at| matches!(self.arguments[at], Argument::Lane { is_used: true, .. }))
    }

    pub fn can_panic(&self) -> bool {
        self.body.as_ref().is_some_and(|body| body.0.can_panic)
    }

    /// Whether it must not run on spoilt values, or past the edge of the grid.
    pub fn is_guarded(&self) -> bool {
        self.body.as_ref().is_some_and(|body| body.0.can_panic || !body.0.is_harmless)
            || self.arguments.iter().any(|it| matches!(it, Argument::Memory { .. }))
    }

    /// Whether it does more than give fields their values.
    pub fn has_effect(&self) -> bool {
        let is_effect =
            |it: &Argument| matches!(it, Argument::Memory { writes: true, .. } | Argument::Lane { is_used: true, .. });
        self.can_panic() || self.arguments.iter().any(is_effect)
    }

    /// Whether it is known to keep to a small part of the grid, as a border or a source does.
    pub fn is_narrow(&self, grid: [u64; 3]) -> bool {
        (0..3).any(|axis| self.is_narrow_along(axis, grid))
    }

    fn is_narrow_along(&self, axis: usize, grid: [u64; 3]) -> bool {
        let span = &self.area.spans[axis];
        span.len.as_word().is_some_and(|len| 2 * len * span.step < grid[axis])
    }

    /// Whether it is narrow only along the last axis of several, and does nothing but put one value there.
    pub fn only_fills_columns(&self, grid: [u64; 3]) -> bool {
        grid[Y] > 1
            && (0..3).all(|axis| self.is_narrow_along(axis, grid) == (axis == X))
            && self.uses().all(|it| it.writes && !it.reads)
            && self.body.as_ref().is_none_or(|body| body.0.length <= 1)
    }

    pub fn runs_in(&self, variety: Variety, grid: [u64; 3]) -> bool {
        variety == Variety::General || !self.is_narrow(grid)
    }

    /// Whether every cell of a window of this variety is one of its elements.
    pub fn covers(&self, variety: Variety, grid: [u64; 3]) -> bool {
        let is_full = |(it, size): (&Span, u64)| it.is_whole(size) || variety == Variety::Interior && it.step == 1;
        self.area.colour.is_none() && self.area.spans.iter().zip(grid).all(is_full)
    }

    /// See [`Sweep::has_edge`].
    pub fn has_edge(&self, axis: usize, size: u64) -> bool {
        !self.area.spans[axis].is_whole(size)
            || self.uses().filter_map(|it| it.border.as_ref()).any(|(_, ends)| ends[axis].contains(&true))
    }
}

impl Argument {
    /// Its value, or its padding.
    pub fn term(&self) -> Option<&Term> {
        match self {
            Self::Value(term) => Some(term),
            Self::Field(it) => it.border.as_ref()?.0.padding(),
            Self::Index | Self::Position(_) | Self::Memory { .. } | Self::Lane { .. } => None,
        }
    }
}

impl FieldUse {
    /// Each word that may be read of a field of this many `words`, with its cell's distance from the element's.
    pub fn taps(&self, words: usize) -> BTreeSet<(Offset, usize)> {
        let mut taps: BTreeSet<_> = self.neighbours.iter().map(|it| (it.offset, it.word)).collect();
        // A clamped neighbour can be any cell on the way to it.
        for axis in (0..3).filter(|_| matches!(self.border, Some((Border::Clamped, _)))) {
            for (mut offset, word) in taps.clone() {
                while offset[axis] != 0 {
                    offset[axis] -= offset[axis].signum();
                    taps.insert((offset, word));
                }
            }
        }
        taps.extend((0..words).filter(|_| self.reads).map(|word| ([0; 3], word)));
        taps.into_iter().map(|(offset, word)| (std::array::from_fn(|at| offset[at] + self.shift[at]), word)).collect()
    }
}

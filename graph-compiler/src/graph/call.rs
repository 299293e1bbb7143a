//! Calls and their operands.

use std::ops::Range;
use std::sync::Arc;

use super::Footprint;
use super::tile::Tile;
use crate::Site;
use crate::kernel::KernelInfo;
use crate::term::{Slot, Term};

/// The most that a small index, length or value can be. It leaves room to add a few of them up in 32 bits.
pub const SMALL: u64 = 1 << 28;

/// Work on each element of an extent, or on each thread of a launch shape.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Call {
    pub site: Site,
    pub work: Work,
    pub extent: Extent,
    /// Only an `unsafe` kernel has one.
    pub shape: Option<Box<LaunchShape>>,
    /// Evaluated before the call, for the rules that they check.
    pub checks: Vec<Term>,
    /// One for each parameter.
    pub operands: Vec<Operand>,
    /// What [`Work::Tile`] does.
    pub tile: Option<Arc<Tile>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Work {
    Kernel(&'static KernelInfo),
    /// From a value or an element to an element.
    Copy,
    Swap,
    /// Each element is a [tile](super::tile) of a grid, and has a block to itself.
    Tile,
}

/// The number of a call's elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub len: Term,
    /// What `len` cannot exceed.
    pub capacity: u64,
}

/// The grid, the block and the bytes of shared memory of a kernel that has threads instead of elements.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LaunchShape<I = Slot> {
    pub grid: [Term<I>; 3],
    pub block: [Term<I>; 3],
    pub shared: Term<I>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Supplied(Supplied),
    /// The same for every element.
    Value(Term),
    Reference(Reference),
    /// The element's position in views whose axes have these lengths.
    Position(Vec<Term>),
}

/// An operand that the call does not pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Supplied {
    /// The element's position.
    Index,
    /// A team that needs nothing but its threads' ranks.
    Warp,
    /// A team that is a whole block, with the bytes of shared memory through which its warps exchange values.
    Block(u64),
    /// This many bytes of shared memory for each team.
    TeamMemory(u64),
    /// The shared memory of an `unsafe` kernel's launch shape.
    LaunchMemory,
}

/// Memory that a call is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    pub view: View,
    pub footprint: Footprint,
    pub writes: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub slot: Slot,
    /// Evaluating this checks both bounds.
    pub start: Term,
    pub len: Term,
    /// Every position that the view could cover.
    pub reach: Range<u64>,
}

impl Reference {
    /// Whether each element streams its part and only reads it, as it does a row of a matrix.
    pub fn is_rows(&self) -> bool {
        self.footprint.is_streamed() && !self.writes
    }
}

impl View {
    pub fn fixed(slot: Slot, range: Range<u64>) -> Self {
        Self { slot, start: Term::size(range.start), len: Term::size(range.end - range.start), reach: range }
    }

    /// The most values that it could cover.
    pub fn capacity(&self) -> u64 {
        self.reach.end - self.reach.start
    }

    /// `start..end`, with `_` for what is known only while the graph runs.
    pub fn bounds(&self) -> String {
        let start = self.start.unchecked().as_word().map_or("_".to_owned(), |start| start.to_string());
        self.as_fixed().map_or(format!("{start}.._"), |range| format!("{range:?}"))
    }

    /// The positions that it covers, if they are known now.
    pub fn as_fixed(&self) -> Option<Range<u64>> {
        self.start.as_word().and(self.len.as_word()).map(|_| self.reach.clone())
    }
}

impl Extent {
    pub fn fixed(len: u64) -> Self {
        Self { len: Term::size(len), capacity: len }
    }
}

impl<I> LaunchShape<I> {
    pub fn map<J>(&self, mut change: impl FnMut(&Term<I>) -> Term<J>) -> LaunchShape<J> {
        let (grid, block) = (self.grid.each_ref().map(&mut change), self.block.each_ref().map(&mut change));
        LaunchShape { grid, block, shared: change(&self.shared) }
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term<I>> {
        self.grid.iter().chain(&self.block).chain([&self.shared])
    }
}

impl Supplied {
    /// The shared memory that each team needs for it.
    pub fn team_bytes(self) -> Option<u64> {
        match self {
            Self::Block(bytes) | Self::TeamMemory(bytes) => Some(bytes),
            Self::Index | Self::Warp | Self::LaunchMemory => None,
        }
    }
}

impl Operand {
    pub fn new(view: View, footprint: Footprint, writes: bool) -> Self {
        Self::Reference(Reference { view, footprint, writes })
    }

    pub fn element(view: View, writes: bool) -> Self {
        Self::new(view, Footprint::ELEMENT, writes)
    }

    pub fn reference(&self) -> Option<&Reference> {
        match self {
            Self::Reference(reference) => Some(reference),
            Self::Supplied(_) | Self::Value(_) | Self::Position(_) => None,
        }
    }

    pub fn reference_mut(&mut self) -> Option<&mut Reference> {
        match self {
            Self::Reference(reference) => Some(reference),
            Self::Supplied(_) | Self::Value(_) | Self::Position(_) => None,
        }
    }

    pub fn supplied(&self) -> Option<Supplied> {
        match self {
            Self::Supplied(supplied) => Some(*supplied),
            Self::Value(_) | Self::Reference(_) | Self::Position(_) => None,
        }
    }

    pub fn value(&self) -> Option<&Term> {
        match self {
            Self::Value(term) => Some(term),
            Self::Supplied(_) | Self::Reference(_) | Self::Position(_) => None,
        }
    }

    /// Its reference, unless that is a reduction's, which nothing touches while the call runs.
    pub fn data(&self) -> Option<&Reference> {
        self.reference().filter(|it| !it.footprint.is_reduction())
    }

    /// Its value, if it is a constant integer of at least 32 bits that is at most [`SMALL`].
    pub fn small(&self) -> Option<u64> {
        self.value().filter(|term| term.is_integer() && term.ty.size() >= 4)?.as_word().filter(|&word| word <= SMALL)
    }
}

impl Call {
    /// A copy, fill or swap, whose operands are known to be `len` long.
    pub fn fixed(site: Site, work: Work, len: u64, operands: [Operand; 2]) -> Self {
        Self {
            site,
            work,
            extent: Extent::fixed(len),
            shape: None,
            checks: Vec::new(),
            operands: operands.into(),
            tile: None,
        }
    }

    /// A copy of one fixed view to another, which planning adds near the statement at `site`.
    pub fn moving(site: Site, from: View, to: View) -> Self {
        Self::fixed(
            site.moving(),
            Work::Copy,
            from.capacity(),
            [Operand::element(from, false), Operand::element(to, true)],
        )
    }

    pub fn kernel(&self) -> Option<&'static KernelInfo> {
        if let Work::Kernel(kernel) = self.work { Some(kernel) } else { None }
    }

    /// The number of threads that share an element.
    pub fn team(&self) -> u64 {
        self.tile.as_ref().map_or(self.kernel().map_or(1, |kernel| kernel.team), |tile| tile.geometry.threads())
    }

    /// The kernels whose bodies it runs.
    pub fn kernels(&self) -> impl Iterator<Item = &'static KernelInfo> {
        self.kernel().into_iter().chain(self.tile.iter().flat_map(|tile| tile.kernels()))
    }

    /// The statements that it runs.
    pub fn sites(&self) -> impl Iterator<Item = Site> {
        [self.site].into_iter().chain(self.tile.iter().flat_map(|tile| tile.statements()))
    }

    /// The kernel and the parameter whose reduction goes to the operand at this position.
    pub fn reduction(&self, operand: usize) -> (&'static KernelInfo, usize) {
        let own = || (self.kernel().expect("only kernels reduce"), operand);
        self.tile.as_ref().map_or_else(own, |tile| tile.reduction(operand))
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.operands.iter().filter_map(Operand::reference)
    }

    /// See [`Operand::data`].
    pub fn data(&self) -> impl Iterator<Item = &Reference> {
        self.operands.iter().filter_map(Operand::data)
    }

    /// Whether a colour makes it skip some of its elements.
    pub fn has_colour(&self) -> bool {
        self.references().any(|it| it.footprint.cells().is_some_and(|cells| cells.colour.is_some()))
    }

    /// Whether a colour of another operand can leave the value of this one as it was.
    pub fn may_skip(&self, parameter: usize) -> bool {
        let own = self.operands[parameter].reference().and_then(|it| it.footprint.cells());
        own.is_none_or(|cells| cells.colour.is_none()) && self.has_colour()
    }

    /// Whether it looks at the value of the operand at this position, or can leave that as it was.
    pub fn reads(&self, parameter: usize) -> bool {
        match self.work {
            _ if self.may_skip(parameter) => true,
            Work::Kernel(kernel) => kernel.body.reads(parameter),
            Work::Copy => parameter == 0,
            Work::Swap | Work::Tile => true,
        }
    }
}

//! Tiles: calls on one grid that a block runs, several times over, on a part of the grid that it keeps in registers.
//!
//! A tile's *window* is the cells that its block holds, and each thread has a *patch* of those. Every step spoils the
//! cells whose neighbours lie outside the window, so windows overlap by a *rim*, and a block stores only what it *owns*
//! inside that. A [`Sweep`] says what one step does, and a [`Geometry`] how the grid is cut.
//!
//! The elements of the call are the tiles. A tile names no slot: it refers to the operands of its call by position, and so
//! do its terms, in which `Slot(n)` is operand `n`.

mod geometry;
mod mail;
mod pipeline;
mod sweep;

pub use geometry::{Geometry, Parcel};
pub use mail::{Mail, Route};
pub use pipeline::{Pipeline, Stage};
pub use sweep::{
    Area, Argument, Field, FieldUse, Margin, Neighbour, Offset, SharedBody, Span, Stencil, Sweep, TileStep, Variety,
};

use crate::Site;
use crate::kernel::KernelInfo;
use crate::term::Term;

/// The axes of a tile. A grid of fewer has only the last, and one cell along the others.
pub const Z: usize = 0;
pub const Y: usize = 1;
pub const X: usize = 2;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tile {
    pub sweep: Sweep,
    pub geometry: Geometry,
    /// For each field, the operands that it is loaded from and stored to.
    pub homes: Vec<[Option<usize>; 2]>,
    /// The operand that says how many steps to make. That is the geometry's number if the tile moves or reduces.
    pub steps: usize,
    /// The operand, if any, that is 1 when each field with two homes has them the other way round.
    pub side: Option<usize>,
    /// The operand that is the [`Mail`], if the tiles are resident.
    pub mail: Option<usize>,
    /// The first of the operands that the reductions go to, step by step.
    pub first_reduction: usize,
    /// For each operand, the statement that a failure of its terms is reported for.
    pub sites: Vec<Site>,
}

impl Tile {
    pub fn statements(&self) -> impl Iterator<Item = Site> {
        self.sweep.stencils().map(|it| it.site)
    }

    /// The terms that it evaluates in each step.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.sweep.steps.iter().flat_map(TileStep::terms)
    }

    /// The kernels that it inlines: those of its calls, and of the functions in its terms.
    pub fn kernels(&self) -> impl Iterator<Item = &'static KernelInfo> {
        self.sweep.stencils().filter_map(Stencil::kernel).chain(self.terms().flat_map(Term::device_functions))
    }

    /// The kernel and the parameter whose reduction goes to the operand at this position.
    pub fn reduction(&self, operand: usize) -> (&'static KernelInfo, usize) {
        let reductions = self.sweep.reductions();
        reductions[(operand - self.first_reduction) % reductions.len()]
    }

    /// Whether a field is stored where it was loaded from, which only [some](Geometry::is_in_place) tiles can do.
    pub fn is_in_place(&self) -> bool {
        self.homes.iter().any(|[from, to]| from.is_some() && from == to)
    }
}

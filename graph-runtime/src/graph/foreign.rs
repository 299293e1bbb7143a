//! The arguments of kernels that were compiled elsewhere, and launch shapes.

use graph_compiler::graph::LaunchShape;

use super::expr::{Expr, Integer, IntoExpr, size};
use super::lend::Mode;
use super::view::View;
use crate::source::{Argument, Input};
use graph_compiler::term::Term;

/// An argument of a foreign kernel: `.into()` of an [`Expr`], or of a [`View`], which passes its address.
pub struct ForeignArgument(pub(super) Argument<Input>, pub(super) bool);

impl<T> From<Expr<T>> for ForeignArgument {
    fn from(value: Expr<T>) -> Self {
        Self(value.term.into(), false)
    }
}

impl<T, M: Mode> From<View<T, M>> for ForeignArgument {
    fn from(view: View<T, M>) -> Self {
        Self(view.span.into(), M::WRITES)
    }
}

/// The size of a grid or a block, on up to three axes. It can depend on params, but not on device memory.
pub struct Dim([Term<Input>; 3]);

impl Dim {
    /// A size along x alone.
    pub fn x<I: Integer>(x: impl IntoExpr<I>) -> Self {
        Self([size(x), Term::size(1), Term::size(1)])
    }

    /// With this size along y.
    pub fn y<I: Integer>(mut self, y: impl IntoExpr<I>) -> Self {
        self.0[1] = size(y);
        self
    }

    /// With this size along z.
    pub fn z<I: Integer>(mut self, z: impl IntoExpr<I>) -> Self {
        self.0[2] = size(z);
        self
    }
}

/// `<<<grid, block, shared>>>`: how an `unsafe` or foreign kernel is launched. An empty grid does nothing.
pub struct Shape(pub(super) LaunchShape<Input>);

impl Shape {
    /// A grid of blocks with no shared memory.
    pub fn new(grid: Dim, block: Dim) -> Self {
        Self(LaunchShape { grid: grid.0, block: block.0, shared: Term::size(0) })
    }

    /// With this many bytes of shared memory for each block.
    pub fn shared<I: Integer>(mut self, bytes: impl IntoExpr<I>) -> Self {
        self.0.shared = size(bytes);
        self
    }
}

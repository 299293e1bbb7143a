//! The order in which rustc checks a kernel's call, so that each mistake gets one error, in the right place.
//!
//! The call is made in a closure, whose parameters get their types afterwards: not at all if their count is wrong,
//! since the rest would be blamed for being out of place; and those of memory first, since buffers settle the
//! instance of a generic kernel better than a number does.

use graph_device::abi::Call;

use crate::graph::Operand;

/// An argument, which stands where the user's does.
pub fn argument<A>(argument: A) -> A {
    argument
}

/// A closure that passes `GIVEN` arguments to a kernel that takes `WANTED`.
pub struct Arity<F, const GIVEN: usize, const WANTED: usize>(F);

impl<F, const GIVEN: usize, const WANTED: usize> Arity<F, GIVEN, WANTED> {
    pub fn new<M, V, S>(_: [(); GIVEN], call: F) -> Self
    where
        F: FnOnce(M, V) -> Call<Operand, S, WANTED>,
    {
        Self(call)
    }
}

impl<F, const N: usize> Arity<F, N, N> {
    pub fn with_memory<M, V, R>(self, memory: M) -> impl FnOnce(V) -> R
    where
        F: FnOnce(M, V) -> R,
    {
        |values| self.0(memory, values)
    }
}

/// What a method call falls back on when the counts differ, for which rustc has an error already.
pub trait Miscounted: Sized {
    fn with_memory<M, V, R>(self, _: M) -> fn(V) -> R {
        unreachable!("a call with the wrong count of arguments does not compile")
    }
}

impl<F, const GIVEN: usize, const WANTED: usize> Miscounted for Arity<F, GIVEN, WANTED> {}

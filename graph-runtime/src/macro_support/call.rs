//! The order in which rustc checks a kernel's call, so that each mistake gets one error, in the right place.
//!
//! The call passes variables that get their types afterwards: not at all if their count is wrong, since the rest would
//! be blamed for being out of place; and those of memory first, since buffers settle the instance of a generic kernel
//! better than a number does.
//!
//! So the expansion is `*arity.keep(call) = { variable = arity.graph_pass(argument); … }`, whose left side is checked first and
//! runs last. A closure would do too, but rustc's time grows with the square of a function's closures.

use graph_device::abi::Call;

use crate::graph::Operand;

/// An argument, which stands where the user's does.
pub fn argument<A>(argument: A) -> A {
    argument
}

/// A call that passes `GIVEN` arguments to a kernel that takes `WANTED`, once it is made.
pub struct Arity<S, const GIVEN: usize, const WANTED: usize>(Option<Call<Operand, S, WANTED>>, ());

impl<S, const GIVEN: usize, const WANTED: usize> Arity<S, GIVEN, WANTED> {
    pub fn new(_: [(); GIVEN]) -> Self {
        Self(None, ())
    }

    pub fn keep(&mut self, call: Call<Operand, S, WANTED>) -> &mut () {
        self.0 = Some(call);
        &mut self.1
    }

    pub fn made(&mut self) -> Call<Operand, S, WANTED> {
        self.0.take().expect("the expansion keeps a call before it takes it")
    }
}

impl<S, const N: usize> Arity<S, N, N> {
    pub fn graph_pass<A>(&self, argument: A) -> A {
        argument
    }
}

/// What a method call falls back on when the counts differ, for which rustc has an error already.
pub trait Miscounted {
    fn graph_pass<A, B>(&self, _: A) -> B {
        unreachable!("a call with the wrong count of arguments does not compile")
    }
}

impl<S, const GIVEN: usize, const WANTED: usize> Miscounted for Arity<S, GIVEN, WANTED> {}

//! Finding the value behind references and smart pointers.

use graph_device::Value;

use super::Window;
use super::operand::Viewed;
use crate::graph::{Expr, View};
use crate::source::Input;
use crate::{Buffer, Foreign, HostBuffer, Param, Scalar};

/// The memory or the param that a place is, if it is one.
pub struct MaybeInput(pub(super) Option<Input>);

/// Anything that a graph can name. A call of these methods dereferences its receiver until it gets to one.
pub trait Place {
    fn as_graph_operand(&self) -> &Self {
        self
    }

    fn as_graph_operand_mut(&mut self) -> &mut Self {
        self
    }

    fn graph_input(&self) -> MaybeInput {
        MaybeInput(None)
    }
}

macro_rules! memory {
    ($($handle:ident)*) => {$(
        impl<T> Place for $handle<T> {
            fn graph_input(&self) -> MaybeInput {
                let view: View<T> = self.whole();
                MaybeInput(Some(view.span.input))
            }
        }
    )*};
}
memory!(Buffer HostBuffer Scalar Window);

impl<T> Place for Param<T> {
    fn graph_input(&self) -> MaybeInput {
        MaybeInput(Some(Input::Param(self.initial.clone())))
    }
}

impl<T: Value> Place for T {}
impl<T> Place for [T] {}
impl<T> Place for Expr<T> {}
impl Place for Foreign {}

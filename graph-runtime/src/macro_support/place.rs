//! Finding the value behind references and smart pointers.

use graph_device::Value;

use crate::Foreign;
use crate::graph::Expr;
use crate::{Buffer, HostBuffer, Param, Scalar};

/// Anything that a graph can name. A call of these methods dereferences its receiver until it gets to one.
pub trait Place {
    fn as_graph_operand(&self) -> &Self {
        self
    }

    fn as_graph_operand_mut(&mut self) -> &mut Self {
        self
    }
}

impl<T: Value> Place for T {}
impl<T> Place for [T] {}
impl<T> Place for Buffer<T> {}
impl<T> Place for HostBuffer<T> {}
impl<T> Place for Scalar<T> {}
impl<T> Place for Param<T> {}
impl<T> Place for Expr<T> {}
impl<T> Place for super::Window<T> {}
impl Place for Foreign {}

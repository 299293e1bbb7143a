use std::marker::PhantomData;
use std::sync::Arc;

use graph_device::Value;

use graph_compiler::term::{Bits, Type};

/// A host value that can change between launches, with [`Executable::set`](crate::Executable::set).
///
/// Each executable has its own value, which starts as the one given here. A clone is the same param.
#[derive(Clone, Debug)]
pub struct Param<T> {
    pub(crate) initial: Arc<Initial>,
    value: PhantomData<T>,
}

/// A param's first value. Its address is the param's identity.
#[derive(Debug)]
pub(crate) struct Initial {
    pub ty: Type,
    pub bits: Bits,
}

impl<T: Value> Param<T> {
    /// A param that starts as `value`.
    pub fn new(value: T) -> Self {
        Self { initial: Arc::new(Initial { ty: Type::of::<T>(), bits: Bits::of(&value) }), value: PhantomData }
    }
}

//! Memory as an argument.

use graph_device::Value;

use crate::graph::{Expr, Integer, View, ViewMut};
use crate::{Buffer, HostBuffer, Scalar};
use graph_compiler::term::{Form, Term, Type};

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not memory that a graph can use",
    label = "expected a `Buffer`, a `HostBuffer` or a `Scalar`",
    note = "pass a single value without `&`, and put a slice on the device with `Device::upload`"
)]
pub trait Viewed<T> {
    fn whole<Mode>(&self) -> View<T, Mode>;
}

macro_rules! viewed {
    ($($handle:ident)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Viewed<T> for $handle<T> {
            fn whole<Mode>(&self) -> View<T, Mode> {
                View::new(self.memory.clone())
            }
        }
    )*};
}
viewed!(Buffer HostBuffer Scalar);

pub fn read<T, M: Viewed<T> + ?Sized>(memory: &M, label: &'static str) -> View<T> {
    memory.whole().or_label(label)
}

pub fn write<T, M: Viewed<T> + ?Sized>(memory: &mut M, label: &'static str) -> ViewMut<T> {
    memory.whole().or_label(label)
}

/// The end of `..=last`.
pub fn after<I: Integer>(last: Expr<I>) -> Expr<usize> {
    // Saturating, so that `..=usize::MAX` is out of range and not empty.
    last.cast::<usize>().min(usize::MAX - 1) + 1
}

/// The value that an assignment to `target` replaces.
pub fn current<T: Value>(target: &ViewMut<T>) -> Expr<T> {
    Expr::new(Term::new(Type::of::<T>(), Form::Load(target.span.input.clone(), target.span.start.clone())))
}

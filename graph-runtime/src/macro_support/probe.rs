//! Telling by type whether the base of `a[i]` or `a.x` is on the device, when it can be any Rust value.
//!
//! [`Probe`] has methods of its own for the graph's handles, which give something that takes the index or the field.
//! For every other type a call falls back on [`OnHost`], which leaves the expression as Rust has it.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use graph_device::Value;

use super::operand::Viewed;
use super::parts::Elements;
use super::value::Leaf;
use super::window::Windows;
use super::{HostSide, Window};
use crate::graph::{Expr, Integer, View};
use crate::{Buffer, HostBuffer, Param, Scalar};

pub struct Probe<R>(pub R);

/// As a method, this reborrows a `&mut` that is itself immutable.
pub trait Probed {
    fn graph_probe_mut(&mut self) -> Probe<&mut Self> {
        Probe(self)
    }
}

impl<T: ?Sized> Probed for T {}

pub trait OnHost<R>: Sized {
    fn reference(self) -> R;

    fn graph_windows(self, _: &'static str) -> R {
        self.reference()
    }

    fn graph_open(self, _: &HostSide) -> R {
        self.reference()
    }

    fn graph_index<I: Clone>(self) -> I
    where
        R: std::ops::Deref<Target = I>,
    {
        I::clone(&self.reference())
    }
}

impl<R> OnHost<R> for Probe<R> {
    fn reference(self) -> R {
        self.0
    }
}

/// A handle, or a pointer to one.
pub trait Reach {
    type Handle;

    fn handle(&self) -> &Self::Handle;
}

/// The same, if it lets the handle be written.
pub trait ReachMut: Reach {}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<P: Reach> Reach for $pointer {
            type Handle = P::Handle;

            fn handle(&self) -> &P::Handle {
                P::handle(self)
            }
        }
    )*};
}
pointers!(&P, &mut P, Box<P>, Rc<P>, Arc<P>);

impl<P: ReachMut> ReachMut for &mut P {}
impl<P: ReachMut> ReachMut for Box<P> {}

/// A handle that holds many values.
pub trait Many {
    type Element;

    fn all(&self) -> View<Self::Element>;
}

/// A handle whose values a scalar expression can take apart.
pub trait Open {
    type Opened<'a>;

    fn open<'a>(&self, host: &'a HostSide) -> Self::Opened<'a>;
}

macro_rules! handles {
    ($($handle:ident)*) => {$(
        impl<T> Reach for $handle<T> {
            type Handle = Self;

            fn handle(&self) -> &Self {
                self
            }
        }

        impl<T> ReachMut for $handle<T> {}
    )*};
}
handles!(Buffer HostBuffer Window Scalar Param Expr);

macro_rules! many {
    ($($handle:ident)*) => {$(
        impl<T> Many for $handle<T> {
            type Element = T;

            fn all(&self) -> View<T> {
                self.whole()
            }
        }
    )*};
}
many!(Buffer HostBuffer Window);

macro_rules! open {
    ($($buffer:ident)*; $($scalar:ident)*) => {
        $(impl<T> Open for $buffer<T> {
            type Opened<'a> = Elements<'a, T>;

            fn open<'a>(&self, host: &'a HostSide) -> Elements<'a, T> {
                Elements { host, all: Window::new(self.whole()), chosen: OnceCell::new() }
            }
        })*

        $(impl<T: Value> Open for $scalar<T> {
            type Opened<'a> = Rc<T>;

            fn open(&self, host: &HostSide) -> Rc<T> {
                host.stand_in(self.to_expr())
            }
        })*
    };
}
open!(Buffer Window; Scalar Param Expr);

impl<P: Reach<Handle: Many>> Probe<&P> {
    pub fn graph_windows(self, label: &'static str) -> Windows<<P::Handle as Many>::Element> {
        Windows::new(self.0.handle().all().or_label(label))
    }
}

impl<P: ReachMut<Handle: Many>> Probe<&mut P> {
    pub fn graph_windows(self, label: &'static str) -> Windows<<P::Handle as Many>::Element> {
        Probe(&*self.0).graph_windows(label)
    }
}

impl<P: Reach<Handle: Open>> Probe<&P> {
    pub fn graph_open(self, host: &HostSide) -> <P::Handle as Open>::Opened<'_> {
        self.0.handle().open(host)
    }
}

impl<P: Reach> Probe<&P> {
    /// A variable as an index, without moving it.
    pub fn graph_index<I: Integer>(self) -> Expr<I>
    where
        P::Handle: Leaf<I>,
    {
        self.0.handle().to_expr()
    }
}

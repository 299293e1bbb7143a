//! The end of the proof that a loop cannot end.
//!
//! The macro has found that the body writes no variable of the condition. That settles it, unless one of them is an
//! [`Expr`], which can read any memory.

use graph_device::Value;

use crate::graph::Expr;
use crate::{Buffer, HostBuffer, Param, Scalar};

/// A condition that the loop's body cannot change.
pub struct Fixed;

/// A condition that it might.
pub struct Open;

pub trait Variable {
    /// What a condition is once it reads this too.
    type With<Condition>;

    fn with<Condition>(condition: Condition) -> Self::With<Condition>;
}

macro_rules! fixed {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> Variable for $type {
            type With<Condition> = Condition;

            fn with<Condition>(condition: Condition) -> Condition {
                condition
            }
        }
    )*};
}

fixed! {
    [T: Value] T;
    [T] Scalar<T>;
    [T] Param<T>;
    [T] Buffer<T>;
    [T] HostBuffer<T>;
}

impl<T> Variable for Expr<T> {
    type With<Condition> = Open;

    fn with<Condition>(_: Condition) -> Open {
        Open
    }
}

impl<V: Variable> Variable for [V] {
    type With<Condition> = V::With<Condition>;

    fn with<Condition>(condition: Condition) -> V::With<Condition> {
        V::with(condition)
    }
}

pub fn also_reads<Condition, V: Variable + ?Sized>(condition: Condition, _: &V) -> V::With<Condition> {
    V::with(condition)
}

#[diagnostic::on_unimplemented(
    message = "this loop cannot end: its body neither changes its condition nor has a `break`",
    label = "write a scalar of the condition in the body, add a `break;`, or count passes with `repeat`"
)]
pub trait MayChange {}

#[diagnostic::do_not_recommend]
impl MayChange for Open {}

pub fn loop_ends(_: impl MayChange) {}

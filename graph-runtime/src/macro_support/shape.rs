//! Better words than a type mismatch for a kernel that is called with the wrong kind of launch shape.

use graph_device::abi::{Call, Elements, Threads};

use crate::graph::Operand;

macro_rules! shape {
    ($function:ident, $trait:ident, $shape:ty, $message:literal, $label:literal) => {
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $trait: Sized {
            fn confirm<const N: usize>(call: Call<Operand, Self, N>) -> Call<Operand, $shape, N>;
        }

        #[diagnostic::do_not_recommend]
        impl $trait for $shape {
            fn confirm<const N: usize>(call: Call<Operand, Self, N>) -> Call<Operand, Self, N> {
                call
            }
        }

        pub fn $function<S: $trait, const N: usize>(call: Call<Operand, S, N>) -> Call<Operand, $shape, N> {
            S::confirm(call)
        }
    };
}

shape!(
    over_elements,
    SafeKernel,
    Elements,
    "an `unsafe` kernel needs a launch shape",
    "call it as `kernel<<<grid, block>>>(..)`"
);
shape!(
    over_threads,
    UnsafeKernel,
    Threads,
    "a safe kernel has no grid and block to choose",
    "call it as `kernel(..)`, or state its extent with `kernel<<<n>>>(..)`"
);

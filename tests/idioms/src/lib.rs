//! Kernels in everyday Rust. They are apart from `test-kernels` because `%` makes a crate slower to build.

#![no_std]
#![allow(missing_docs)]

// As a dependency might, so that `std`'s float methods compete with the prelude's.
#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

pub mod libraries;
pub mod methods;
pub mod operators;
pub mod unrolled;

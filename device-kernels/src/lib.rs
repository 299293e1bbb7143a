//! The stock kernels. Each is an ordinary small kernel, which the runtime fuses with its neighbours and with yours.
//!
//! Kernels on a `Number` exist for `f32`, `f64`, `i32`, `u32`, `i64` and `u64`, and kernels on a `Float` for `f32`
//! and `f64`.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]

mod arithmetic;
#[cfg(feature = "tensor-cores")]
mod clamped;
mod exp;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod functions;
mod groups;
mod heads;
mod indexing;
mod layers;
mod matrix;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod parts;
#[cfg(feature = "tensor-cores")]
mod quantized;
mod reductions;
mod scan;
mod stencil;
#[cfg(feature = "tensor-cores")]
pub mod transformer;
mod triangular;
#[cfg(feature = "tensor-cores")]
mod weights;

pub use arithmetic::*;
#[cfg(feature = "tensor-cores")]
pub use graph_device::tile::Factor;
pub use heads::*;
pub use indexing::*;
pub use layers::*;
pub use matrix::*;
#[cfg(feature = "tensor-cores")]
pub use quantized::{Q4, Q8};
pub use reductions::*;
pub use scan::*;
pub use stencil::*;
pub use triangular::*;
#[cfg(feature = "tensor-cores")]
pub use weights::{RealWeights, SumOf, Weights};

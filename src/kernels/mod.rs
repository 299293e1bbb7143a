//! The stock kernels, and the stock [routines](crate::routine), which are called in the same way.
//!
//! Each kernel is an ordinary small one, which the runtime fuses with its neighbours and with yours. Kernels on a `Number`
//! exist for `f32`, `f64`, `i32`, `u32`, `i64` and `u64`, and kernels on a `Float` for `f32` and `f64`.

mod moves;
mod orthogonal;
mod prefixes;
mod products;
mod sorting;
#[cfg(feature = "tensor-cores")]
mod squares;
mod sums;
mod types;

#[doc(inline)]
pub use device_kernels::*;
pub use moves::compact;
pub use orthogonal::orthogonalize;
pub use prefixes::{exclusive_scan, scan};
pub use products::{matvec, matvec_transposed, spmv, spmv_uneven};
pub use sorting::{sort, sort_by_key, sort_with_order, top_k};
#[cfg(feature = "tensor-cores")]
pub use squares::matmul;
pub use sums::{scatter_add, segment_sums};
pub use types::{Addend, SortKey};

#[cfg(doctest)]
#[doc = include_str!("../../docs/algorithms.md")]
struct Manual;

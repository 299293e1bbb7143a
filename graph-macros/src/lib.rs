//! The `cuda_graph!` and `#[kernel]` macros.

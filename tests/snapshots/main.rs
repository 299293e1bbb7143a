//! The texts of graphs, plans and kernels, so that a change to the compiler shows as a diff.
//!
//! After a change that is meant, run this with `INSTA_UPDATE=always`, and read the diff. Kernels differ with overflow
//! checks, so these are those of a debug build.

#![cfg(debug_assertions)]

mod ptx;

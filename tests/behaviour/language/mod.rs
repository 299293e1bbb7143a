//! Rust's everyday forms mean in a graph what they mean outside one.

mod choices;
mod elementwise;
mod lets;
mod loops;
mod parts;
mod views;

//! Builds small projects with real cargo, as a user would.

mod errors;
mod guards;
mod layouts;
mod parity;
mod project;
mod workflow;

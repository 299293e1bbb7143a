//! Builds small projects with real cargo, as a user would.

mod errors;
mod guards;
mod parity;
mod project;
mod workflow;

//! What the code of every kind of step works on.

use super::code::{Code, Value};
use super::failure::Watch;
use super::inline::Inliner;
use super::storage::Storage;
use crate::Abilities;
use crate::kernel::Early;
use crate::plan::Program;

/// The parts of a kernel that is being written. Each keeps its own state, and knows only of [`Code`].
pub(super) struct Context<'a> {
    pub program: &'a Program,
    pub abilities: Abilities,
    pub code: Code,
    pub storage: Storage<'a>,
    pub inliner: Inliner,
    pub watch: Watch,
    pub preloaded: Option<Preloaded>,
    /// Whether a fetch has not been waited for yet.
    pub is_fetching: bool,
    /// The device memory that its barriers need.
    pub scratch_bytes: u64,
}

impl Context<'_> {
    /// Waits until the block has all that it is fetching. Every thread has to come here.
    pub fn finish_fetching(&mut self) {
        if std::mem::take(&mut self.is_fetching) {
            self.watch.block_barrier(&mut self.code);
        }
    }
}

/// What has been loaded for the first call of the kernel's [first pass](Program::first_pass).
#[derive(Clone)]
pub(super) struct Preloaded {
    pub early: Early,
    pub words: Value,
    /// Whether the call never runs without that.
    pub always: bool,
}

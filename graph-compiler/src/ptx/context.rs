//! What the code of every kind of step works on.

use super::code::Code;
use super::failure::Watch;
use super::inline::Inliner;
use super::storage::Storage;
use crate::Abilities;
use crate::plan::Program;

/// The parts of a kernel that is being written. Each keeps its own state, and knows only of [`Code`].
pub(super) struct Context<'a> {
    pub program: &'a Program,
    pub abilities: Abilities,
    pub code: Code,
    pub storage: Storage<'a>,
    pub inliner: Inliner,
    pub watch: Watch,
}

//! What the compiler knows of a user's kernel. It is an input: the caller reads it once, and each call points to it.

mod body;
mod library;
mod loops;
mod stack;

use crate::hash::IndexMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use body::{Early, KernelBody, PRELOADED, Rewritten, Update, Variant, VariantForm};
pub use library::{Library, ReadError};
pub use loops::{CountedLoop, Limit};
use parking_lot::Mutex;
use ptx_ir::Port;
use ptx_ir::analysis::Interval;
use smallvec::SmallVec;
pub use stack::Stack;

/// How many bodies that were unrolled for their constants a kernel remembers.
const MOST_UNROLLED: usize = 64;

/// The values that some ports of a body have in one call.
pub type Constants = SmallVec<[(Port, Interval); 4]>;

/// One instance of a kernel. Two are equal if their ids are.
pub struct KernelInfo {
    /// The number by which the caller knows it.
    pub id: usize,
    pub name: &'static str,
    /// The number of threads that share an element.
    pub team: u64,
    pub body: Arc<KernelBody>,
    /// Those of that body as it was written. Unrolling replaces the ports that count them with constants.
    pub loops: Vec<CountedLoop>,
    /// That of a kernel which runs nothing else.
    pub stack: Stack,
    reducers: Vec<Reducer>,
    unrolled: Mutex<IndexMap<Constants, Arc<KernelBody>>>,
}

/// The reduction in one parameter of a kernel.
pub struct Reducer {
    pub parameter: usize,
    pub identity: Vec<u8>,
    /// Takes two values, and writes their combination to the first.
    pub combiner: Arc<KernelBody>,
    pub algebra: Algebra,
}

/// What is known of a reduction besides that it commutes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Algebra {
    /// Its result depends on the order, as a sum of floats does.
    Ordered,
    /// Its result is the same in any order.
    Associative,
    /// So is this one's, which is a minimum or a maximum.
    Extreme(Extreme),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extreme {
    pub is_least: bool,
    /// `U32`, `S32` or `F32`, whatever the size of the numbers.
    pub encoding: ptx_ir::Type,
}

impl KernelInfo {
    pub fn new(id: usize, name: &'static str, team: u64, body: KernelBody, reducers: Vec<Reducer>) -> Self {
        let (stack, loops, body) = (Stack::of([&body]), body.counted_loops(), Arc::new(body));
        Self { id, name, team, body, loops, stack, reducers, unrolled: Mutex::default() }
    }

    pub fn reducer(&self, parameter: usize) -> &Reducer {
        self.reducers
            .iter()
            .find(|it| it.parameter == parameter)
            .expect("a call's operands match its kernel's parameters")
    }

    pub fn has(&self, reducer: &Reducer) -> bool {
        self.reducers.iter().any(|it| std::ptr::eq(it, reducer))
    }

    /// Its body and those of its reductions.
    pub fn bodies(&self) -> impl Iterator<Item = &KernelBody> {
        self.reducers.iter().map(|it| &*it.combiner).chain([&*self.body])
    }

    /// Its body without the branches that `constants` decide, or the loops that they count.
    pub fn unrolled(&self, constants: Constants) -> Arc<KernelBody> {
        let mut unrolled = self.unrolled.lock();
        if unrolled.len() > MOST_UNROLLED {
            unrolled.shift_remove_index(0);
        }
        let unroll = |constants: &Constants| self.body.unrolled(constants).map_or_else(|| self.body.clone(), Arc::new);
        unrolled.entry(constants).or_insert_with_key(unroll).clone()
    }
}

impl PartialEq for KernelInfo {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for KernelInfo {}

impl Hash for KernelInfo {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl std::fmt::Debug for KernelInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

//! Writing the entry kernel of a program, around the bodies of the kernels that it calls.
//!
//! Addresses, lengths and values are arguments, so one text serves many nodes and survives updates.

mod arguments;
mod barrier;
mod call;
mod code;
mod context;
mod failure;
mod fetch;
mod inline;
mod operator;
mod pass;
mod pattern;
mod place;
mod reduce;
mod round;
mod send;
mod stamp;
mod steps;
mod storage;
mod support;
mod tally;
mod term;

use std::collections::HashSet;

pub(crate) use arguments::{Argument, Arguments};
use code::Code;
use context::Context;
use indexmap::{IndexMap, IndexSet};
use pattern::Pattern;
use ptx_ir::{Directive, Function, Instruction, Item, Linkage, Module, Operand};
use storage::Storage;
pub(crate) use support::CONTEXT_BYTES;

use crate::plan::program::{self, Program, Scope, Step};
use crate::plan::stack::{self, Stack};
use crate::plan::{Plan, Schedule, Slots, Task};
use crate::site::Site;
use crate::term::{Slot, Term};
use crate::{Abilities, Error, Result};

/// A module with one entry.
pub(crate) struct Kernel {
    pub name: String,
    pub text: String,
    arguments: Arguments,
    /// The bytes of dynamic shared memory that it needs.
    pub shared: u64,
    /// The bytes of device memory that it needs for its barriers: zero at first, and again after a failure.
    pub scratch: u64,
    pub stack: Stack,
}

/// Writes the kernels of one plan.
pub(crate) struct Writer<'a> {
    slots: &'a Slots,
    abilities: Abilities,
    schedule: Schedule,
    /// The slots that any node writes.
    written: HashSet<Slot>,
    /// Whether a launch can fail or be cancelled, so that kernels have to look out for it.
    can_fail: bool,
    kernels: IndexMap<Pattern, Kernel>,
}

impl<'a> Writer<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let mut written = HashSet::new();
        plan.walk(|node| written.extend(node.accesses().into_iter().filter(|it| it.writes).map(|it| it.resource)));
        let Plan { ref slots, abilities, schedule, .. } = *plan;
        Self { slots, abilities, schedule, written, can_fail: can_fail(plan), kernels: IndexMap::new() }
    }

    /// The kernel that runs `program`, its number among this plan's, and the arguments to give it.
    pub fn kernel(&mut self, program: &Program) -> Result<(&Kernel, usize, Arguments)> {
        let (pattern, slots) = Pattern::of(program, self.slots, &self.written);
        let number = match self.kernels.get_index_of(&pattern) {
            Some(number) => number,
            None => {
                let kernel = self.write(&pattern)?;
                self.kernels.insert_full(pattern, kernel).0
            }
        };
        let kernel = &self.kernels[number];
        Ok((kernel, number, kernel.arguments.renamed(&|slot| slots[slot.0])))
    }

    fn write(&self, pattern: &Pattern) -> Result<Kernel> {
        // Only writing the kernel tells how many arguments it has.
        let kernel = self.write_with(pattern, false)?;
        let kernel = if kernel.arguments.fit_inline() { kernel } else { self.write_with(pattern, true)? };
        let most = u64::from(self.abilities.shared_memory) - CONTEXT_BYTES;
        let (name, stack) = (&kernel.name, kernel.stack.bytes);
        let excess = match kernel.shared {
            shared if shared > most => format!("{shared} bytes of shared memory, and this GPU has {most}"),
            _ if stack > stack::MOST_BYTES => {
                format!("{stack} bytes of stack, and a thread can have {}", stack::MOST_BYTES)
            }
            _ => return Ok(kernel),
        };
        Err(Error::Unsupported(format!("`{name}` needs {excess}")))
    }

    fn write_with(&self, Pattern { program, slots, written }: &Pattern, arguments_in_table: bool) -> Result<Kernel> {
        let (abilities, code) = (self.abilities, Code::new(program.blocks, program.threads, arguments_in_table));
        let storage = Storage::new(slots, written);
        let mut cx =
            Context { program, abilities, code, storage, inliner: Default::default(), watch: Default::default() };
        let scratch = steps::write(&mut cx, self.can_fail, self.schedule == Schedule::Eager)?;
        let ((body, parameter, arguments), stack) = (cx.code.finish(), Stack::of(&program.steps));

        let (name, is_shaped) = (name(program), program.shaped().is_some());
        // A block that has its processor to itself may as well keep its loads in flight, and what a loop repeats, in registers.
        let is_resident = program.scope != Scope::LastBlock && program::has_loop(&program.steps);
        let has_processor = is_resident || !is_shaped && 2 * program.blocks <= abilities.processors.into();
        let directives = [
            (!is_shaped).then(|| Directive::MostThreads(vec![program.threads, 1, 1])),
            has_processor.then_some(Directive::LeastBlocks(1)),
        ];
        let entry = Function {
            name: name.as_str().into(),
            linkage: Linkage::Visible,
            is_entry: true,
            results: Vec::new(),
            parameters: vec![parameter],
            directives: directives.into_iter().flatten().collect(),
            body,
        };
        let items = cx.inliner.items(stack.allowance).chain([Item::Function(entry)]).collect();
        let module = module(items, if is_shaped { 1024 } else { program.threads }, abilities);
        debug_assert_eq!(module.verify(), Ok(()), "{module}");
        Ok(Kernel { name, text: module.to_string(), arguments, shared: cx.storage.shared_bytes, scratch, stack })
    }
}

/// `items` with the support that they need, for blocks of at most `threads`.
fn module(mut items: Vec<Item>, threads: u64, abilities: Abilities) -> Module {
    let leaves =
        items.iter().filter_map(Item::function).flat_map(|it| it.body.instructions()).flat_map(Instruction::leaves);
    let used = leaves.filter_map(|leaf| if let Operand::Symbol(symbol) = leaf { Some(symbol) } else { None }).collect();
    let support = support::items(&used, threads);
    items.splice(0..0, [Storage::declaration()].into_iter().chain(support));
    // The oldest target that has the instructions in use. The driver compiles for the real GPU either way.
    let features = [(abilities.has_programmatic_edges(), 90), (abilities.has_warp_reductions(), 80)];
    let target = features.into_iter().find(|(has, _)| *has).map_or(75, |(_, target)| target);
    Module {
        version: (8, if abilities.has_bulk_copies_to_block() { 6 } else { 0 }),
        target: format!("sm_{target}"),
        items,
    }
}

/// Whether a kernel of `plan` can fail or be cancelled.
fn can_fail(plan: &Plan) -> bool {
    let mut can_fail = false;
    plan.walk(|node| {
        let Task::Kernel(program) = &node.task else { return };
        program::walk(&program.steps, &mut |step| {
            can_fail |= step.terms().into_iter().any(Term::can_fail);
            can_fail |= matches!(step, Step::Loop { passes: None, .. } | Step::Decide { repeats: true, .. });
        });
        can_fail |= stack::bodies(&program.steps).iter().any(|body| body.can_panic);
    });
    can_fail
}

/// The first statements that `program` runs, as profilers will show it.
fn name(program: &Program) -> String {
    let names: IndexSet<_> = program::statements(&program.steps).into_iter().map(Site::title).collect();
    let plain = |name: &String| name.replace(" = ", "_").replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let shown: Vec<_> = names.iter().take(6).map(plain).collect();
    match names.len() {
        0 => "graph_statements".to_owned(),
        1 => format!("graph_{}", shown[0]),
        _ => format!("graph_{}_fused", shown.join("__")),
    }
}

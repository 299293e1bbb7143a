//! Writing the entry kernel of a program, around the bodies of the kernels that it calls.
//!
//! Addresses, lengths and values are arguments, so one text serves many nodes and survives updates. Nothing is
//! decided here: each module turns one part of the plan into instructions.

mod arguments;
mod barrier;
mod call;
mod cells;
mod channel;
mod cluster;
mod code;
mod context;
mod endings;
mod failure;
mod fetch;
mod inline;
mod operator;
mod pass;
mod pattern;
mod place;
mod preload;
mod reduce;
mod round;
mod stamp;
mod steps;
mod storage;
mod support;
mod tally;
mod term;
mod tile;

pub use arguments::{Argument, Arguments};
use code::Code;
use context::Context;
use pattern::Pattern;
use ptx_ir::{Directive, Function, Instruction, Item, Linkage, Module, Opcode, Operand};
use storage::Storage;

use crate::cost::BLOCK_THREADS;
use crate::hash::{IndexMap, IndexSet};
use crate::plan::{Misfit, Plan, Program, Scope, statements};
use crate::{Abilities, Site};

/// The module of one program. It has one entry.
pub struct Written {
    pub name: String,
    pub text: String,
    arguments: Arguments,
    /// The bytes of device memory that it needs for its barriers: zero at first, and again after a failure.
    pub scratch: u64,
}

/// A kernel that the GPU cannot run.
#[derive(Debug, thiserror::Error)]
#[error("`{name}` needs {misfit}")]
pub struct Unfit {
    name: String,
    misfit: Misfit,
}

/// Writes the kernels of one plan.
pub struct Writer<'a> {
    plan: &'a Plan,
    kernels: IndexMap<Pattern, Written>,
}

impl<'a> Writer<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, kernels: IndexMap::default() }
    }

    /// The kernel that runs `program`, its number among this plan's distinct ones, and the arguments to give it.
    pub fn kernel(&mut self, program: &Program) -> Result<(&Written, usize, Arguments), Unfit> {
        if let Some(misfit) = program.misfit(self.plan.options.abilities, false) {
            return Err(Unfit { name: name(program), misfit });
        }
        let (pattern, meanings) = Pattern::of(program, &self.plan.slots);
        let entry = self.kernels.entry(pattern);
        let (number, plan) = (entry.index(), self.plan);
        let kernel = entry.or_insert_with_key(|pattern| {
            // Only writing the kernel tells how many arguments it has.
            let kernel = write(plan, pattern, false);
            if kernel.arguments.fit_inline() { kernel } else { write(plan, pattern, true) }
        });
        Ok((kernel, number, meanings.arguments(&kernel.arguments)))
    }
}

fn write(plan: &Plan, Pattern { program, slots }: &Pattern, arguments_in_table: bool) -> Written {
    let (abilities, code) = (plan.options.abilities, Code::new(program.blocks, program.threads, arguments_in_table));
    let (storage, inliner) = (Storage::new(program, slots), inline::Inliner::new(program));
    let mut cx = Context {
        program,
        abilities,
        code,
        storage,
        inliner,
        watch: Default::default(),
        preloaded: None,
        is_fetching: false,
        scratch_bytes: 0,
    };
    steps::write(&mut cx, plan.can_fail, plan.options.host_decides);
    let (mut body, parameter, arguments) = cx.code.finish();
    if program.reads_rows_once {
        fetch::evict_what_is_read_once(&mut body);
    }

    let (name, threads) = (name(program), program.shaped().is_none().then_some(program.threads));
    let cluster = (program.scope == Scope::Cluster).then_some(program.blocks);
    let directives =
        [threads.map(|it| Directive::MostThreads(vec![it, 1, 1])), program.least_blocks().map(Directive::LeastBlocks)];
    let entry = Function {
        name: name.as_str().into(),
        linkage: Linkage::Visible,
        is_entry: true,
        results: Vec::new(),
        parameters: vec![parameter],
        directives: directives
            .into_iter()
            .flatten()
            .chain(cluster.map(cluster::directives).into_iter().flatten())
            .collect(),
        body,
    };
    let mut items: Vec<_> = cx.inliner.items(program.stack.allowance).chain([Item::Function(entry)]).collect();
    for item in items.iter_mut().filter(|_| cluster.is_some()) {
        if let Item::Function(function) = item {
            cluster::hold_last_thread(&mut function.body, program.threads);
        }
    }
    let module = module(items, threads.unwrap_or(BLOCK_THREADS), abilities);
    debug_assert_eq!(module.verify(), Ok(()), "{module}");
    Written { name, text: module.to_string(), arguments, scratch: cx.scratch_bytes }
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
    for item in &mut items {
        let Item::Function(Function { body, .. }) = item else { continue };
        if body.instructions().any(|it| it.opcode() == Opcode::Multiply) {
            *body = ptx_ir::rewrite::lower_tile_products(body, target);
        }
        if body.instructions().any(|it| matches!(it.opcode(), Opcode::Least | Opcode::Greatest)) {
            *body = ptx_ir::rewrite::lower_extremes(body, target);
        }
    }
    Module { version: (8, if abilities.has_ptx_8_6() { 6 } else { 0 }), target: format!("sm_{target}"), items }
}

/// The first statements that `program` runs, as profilers will show it.
fn name(program: &Program) -> String {
    let names: IndexSet<_> = statements(&program.steps).into_iter().map(Site::title).collect();
    let plain = |name: &String| name.replace(" = ", "_").replace(|it: char| !it.is_ascii_alphanumeric(), "_");
    let shown: Vec<_> = names.iter().take(6).map(plain).collect();
    match names.len() {
        0 => "graph_statements".to_owned(),
        1 => format!("graph_{}", shown[0]),
        _ => format!("graph_{}_fused", shown.join("__")),
    }
}

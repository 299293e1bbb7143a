//! Writing the entry kernel of a program, around the bodies of the kernels that it calls.
//!
//! Addresses, lengths and values are arguments, so one text serves many nodes and survives updates.

mod arguments;
mod call;
mod code;
mod control;
mod failure;
mod fetch;
mod memory;
mod pass;
mod paste;
mod pattern;
mod reduce;
mod send;
mod stamp;
mod sync;
mod tally;
mod term;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

pub(crate) use arguments::{Argument, Arguments};
use code::{Code, Reg, Value, emit};
use indexmap::{IndexMap, IndexSet};
use pattern::Pattern;

use crate::image::Item;
use crate::plan::program::{self, Program, Scope, Step};
use crate::plan::{Plan, Schedule, Slots};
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
    /// Whether it formats text, for which the driver cannot work out the size of the stack.
    pub prints: bool,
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
        Self { slots, abilities, schedule, written, can_fail: failure::can_fail(plan), kernels: IndexMap::new() }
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
        let kernel = Emitter::new(self, pattern, false).finish()?;
        let kernel = if kernel.arguments.fit_inline() { kernel } else { Emitter::new(self, pattern, true).finish()? };
        let most = u64::from(self.abilities.shared_memory) - failure::CONTEXT_BYTES;
        if kernel.shared > most {
            let name = &kernel.name;
            return Err(Error::Unsupported(format!(
                "`{name}` needs {} bytes of shared memory, and this GPU has {most}",
                kernel.shared
            )));
        }
        Ok(kernel)
    }
}

/// The state of writing one kernel.
struct Emitter<'a> {
    writer: &'a Writer<'a>,
    slots: &'a Slots,
    program: &'a Program,
    code: Code,
    arguments: Arguments,
    /// Where each argument is that several uses share.
    offsets: HashMap<Argument, u64>,
    items: IndexSet<&'static Item>,
    written: &'a [bool],
    thread: Reg,
    block: Reg,
    /// Whether it has yet to wait for its predecessor.
    is_early: bool,
    in_loop: bool,
    /// Whether a pasted body has to look out for an earlier failure before it can do harm.
    heeds_in_body: bool,
    /// The size of the team that is at work, if the block has other threads.
    team: Option<u64>,
    /// While a pass evaluates its terms, those that it has already.
    evaluated: Option<HashMap<Term, Value>>,
    /// How many stamps its log has.
    stamps: Option<Reg>,
    /// The statement that a failure here is reported for.
    site: Option<Site>,
    /// Uniform scalars, held elements, and the addresses of buffers that exchange names.
    registers: HashMap<Slot, Vec<Value>>,
    shared: memory::SharedMemory,
    staged: fetch::Staged<'a>,
    failure: failure::State,
    sync: sync::State<'a>,
}

impl<'a> Emitter<'a> {
    fn new(writer: &'a Writer<'a>, pattern: &'a Pattern, table: bool) -> Self {
        let Pattern { program, slots, written } = pattern;
        let mut code = Code::default();
        let (thread, block) = (code.reg(4), code.reg(4));
        Self {
            writer,
            slots,
            program,
            arguments: Arguments::new(table),
            offsets: HashMap::new(),
            items: IndexSet::new(),
            written,
            code,
            thread,
            block,
            is_early: program.starts_early,
            in_loop: false,
            heeds_in_body: false,
            team: None,
            evaluated: None,
            stamps: None,
            site: None,
            registers: HashMap::new(),
            shared: memory::SharedMemory::default(),
            staged: fetch::Staged::default(),
            failure: failure::State::default(),
            sync: sync::State::new(program.scope == Scope::Block),
        }
    }

    fn finish(mut self) -> Result<Kernel> {
        let program = self.program;
        emit!(self, "mov.u32 {}, %tid.x", self.thread);
        emit!(self, "mov.u32 {}, {}", self.block, if program.blocks == 1 { "0" } else { "%ctaid.x" });
        // Every thread waits before it can exit, so this kernel's end implies its predecessor's.
        if program.releases_early {
            emit!(self, "griddepcontrol.launch_dependents");
        }
        let waited = program.steps.iter().position(|step| matches!(step, Step::Wait)).map_or(0, |at| at + 1);
        let (early, rest) = program.steps.split_at(waited);
        self.steps(early)?;
        if program.threads >= 32 && program::has_loop(&program.steps) {
            self.pin_shared_start();
        }
        self.watch_for_failure();
        self.start_barriers();
        self.start_renaming();
        match program.shaped() {
            Some(call) => self.shaped(call)?,
            None => self.steps(rest)?,
        }

        self.end_barriers();
        emit!(self, "ret");
        self.skipped();

        let (name, prints) = (name(program), program::passes(&program.steps).iter().any(|pass| pass.prints()));
        let text = self.module(&name).expect("a string takes any text");
        Ok(Kernel {
            name,
            text,
            arguments: self.arguments,
            shared: self.shared.size,
            scratch: self.sync.scratch_size,
            prints,
        })
    }

    fn module(&self, name: &str) -> Result<String, std::fmt::Error> {
        // The oldest target that has the instructions in use. The driver compiles for the real GPU either way.
        let abilities = self.writer.abilities;
        let features = [(abilities.has_programmatic_edges(), 90), (abilities.has_warp_reductions(), 80)];
        let target = features.into_iter().find(|(has, _)| *has).map_or(75, |(_, target)| target);
        let mut text = format!(".version 8.0\n.target sm_{target}\n.address_size 64\n\n");
        writeln!(text, ".extern .shared .align 32 .b8 {}[];", memory::SHARED)?;
        if self.failure.sets_conditions && self.writer.schedule != Schedule::Eager {
            writeln!(text, ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);")?;
        }
        self.failure_support(&mut text)?;
        paste::items(&self.items, &mut text)?;
        writeln!(text, "\n.visible .entry {name}({})", self.arguments.declaration())?;
        if self.program.shaped().is_none() {
            writeln!(text, ".maxntid {}, 1, 1", self.program.threads)?;
        }
        // A block that has its processor to itself may as well keep its loads in flight, and what a loop repeats, in registers.
        let is_resident = self.program.scope != Scope::LastBlock && program::has_loop(&self.program.steps);
        if is_resident || self.program.shaped().is_none() && 2 * self.program.blocks <= abilities.processors.into() {
            writeln!(text, ".minnctapersm 1")?;
        }
        writeln!(text, "{{\n{}}}", self.code)?;
        Ok(text)
    }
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

//! A kernel's body: what the planner may know of it, and its code in each form in which it is inlined.

use std::sync::Arc;

use parking_lot::Mutex;
use ptx_ir::analysis::{self, Flow, Interval, Pointers, Residue};
use ptx_ir::rewrite::{self, Choice, FirstLoads, Known, Memory, Predicated};
use ptx_ir::{Body, Effects, Instruction, Item, Linkage, Modifier, Opcode, Port, Reg, Space, Type};

use super::loops::{self, CountedLoop};
use crate::hash::{HashMap, HashSet};

/// The functions and constants that a body can reach, in an order in which a constant follows those that it refers to.
pub type Items = Arc<[Arc<Item>]>;

/// How many variants of one body are remembered.
const MOST_VARIANTS: usize = 16;

/// The ways to write a body.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum VariantForm {
    Branching,
    /// With its branches, and with several iterations of its short loops at a time.
    Batched,
    /// If-converted.
    Predicated,
    /// If-converted, and records its route.
    Learning,
    /// If-converted, and takes a recorded route.
    Following,
    /// Only its first loads, whose results it gives to [`PRELOADED`].
    Early(Early),
    /// With its branches, and takes those results: in every run, or else in those for which they are there.
    Preloaded {
        early: Early,
        always: bool,
    },
}

/// The parameter, of no kernel, through which a body gets what has been loaded for it.
pub const PRELOADED: usize = 1 << 20;

/// What a body's first loads may use before the kernel waits. The masks have a bit for each parameter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Early {
    /// The parameters that have no value yet, and those that have only a length.
    pub unknown: u64,
    pub unsettled: u64,
    pub choice: Choice,
}

impl Early {
    fn loads<'a>(self, code: &'a Body, pointers: &Pointers) -> Option<FirstLoads<'a>> {
        let is_early = |Port { parameter, word }| {
            let late = self.unknown | if word == 0 { self.unsettled } else { 0 };
            parameter >= 64 || late >> parameter & 1 == 0
        };
        FirstLoads::of(code, pointers, is_early, self.choice)
    }
}

/// An atomic update of integers, which gives the same result in any order and grouping, and for which zero changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Update {
    Add,
    /// The unsigned maximum.
    Raise,
}

/// A form, and what is known of the arguments.
#[derive(PartialEq, Eq, Hash)]
pub struct Variant {
    pub form: VariantForm,
    pub known: Vec<(Port, Interval)>,
    /// The parameters that point to anything but plain global memory.
    pub memory: Vec<(usize, Memory)>,
    /// The parameters whose address is known to be a multiple of something.
    pub alignments: Vec<(usize, u64)>,
}

/// The code of a variant.
pub struct Rewritten {
    pub code: Body,
    /// The register of the route, under [`VariantForm::Learning`] and [`VariantForm::Following`].
    pub route: Option<Reg>,
    /// Positions in the code, one of which a thread has to come to before it can run for long.
    pub checkpoints: Vec<usize>,
}

pub struct KernelBody {
    code: Body,
    pub pointers: Pointers,
    /// The same without branches, if the body is short and only loads and computes.
    pub predicated: Option<Predicated>,
    variants: Mutex<HashMap<Variant, Arc<Rewritten>>>,
    early_bytes: Mutex<HashMap<Early, u64>>,

    pub items: Items,
    /// What the functions that it calls need.
    pub callees: analysis::Stack,
    /// Its instructions, without the paths that only panic.
    pub length: usize,
    /// Whether it panics or traps, or calls a function, which might.
    pub can_panic: bool,
    pub has_loop: bool,
    /// Whether [`VariantForm::Batched`] changes any of its loops.
    pub has_batches: bool,
    /// Whether it divides integers, which a constant divisor makes several times faster.
    pub divides: bool,
    /// Whether it always ends and writes only its ports, so that running it on bad data does no harm.
    pub is_harmless: bool,
}

impl KernelBody {
    /// `is_pointer` says which of its ports hold addresses.
    pub fn new(code: Body, items: Items, is_pointer: impl Fn(Port) -> bool) -> Self {
        let callees = analysis::Stack::below(&code, &items.iter().map(|item| &**item).collect::<Vec<_>>());
        let pointers = Pointers::of(&code, is_pointer);
        Self::analyzed(code, pointers, items, callees)
    }

    fn analyzed(code: Body, pointers: Pointers, items: Items, callees: analysis::Stack) -> Self {
        let (flow, has) = (Flow::of(&code), |test: fn(&Instruction) -> bool| code.instructions().any(test));
        Self {
            predicated: rewrite::if_convert(&code),
            variants: Mutex::default(),
            early_bytes: Mutex::default(),
            length: flow.as_ref().map_or(code.statements.len(), Flow::hot_length),
            can_panic: has(|it| matches!(it.opcode(), Opcode::Call | Opcode::Panic | Opcode::Trap)),
            has_loop: flow.as_ref().is_none_or(Flow::has_loop),
            has_batches: flow.as_ref().is_some_and(|it| it.has_loop() && rewrite::has_batches(it)),
            divides: has(|it| {
                matches!(it.opcode(), Opcode::Div | Opcode::Rem) && !it.operation.types().any(Type::is_float)
            }),
            is_harmless: flow.as_ref().is_some_and(Flow::is_harmless),
            code,
            pointers,
            items,
            callees,
        }
    }

    /// The same for calls in which some ports have these `known` values, if its control flow is understood.
    pub fn unrolled(&self, known: &Known) -> Option<Self> {
        let code = rewrite::unroll(&self.code, known)?;
        Some(Self::analyzed(code, self.pointers.clone(), self.items.clone(), self.callees.clone()))
    }

    pub(super) fn counted_loops(&self) -> Vec<CountedLoop> {
        let flow = self.has_loop.then(|| Flow::of(&self.code)).flatten();
        flow.map_or_else(Vec::new, |flow| loops::counted(&flow, &self.pointers))
    }

    /// How many bytes a thread can load `early`.
    pub fn early_bytes(&self, early: Early) -> u64 {
        let count = || early.loads(&self.code, &self.pointers).map_or(0, |loads| loads.bytes());
        *self.early_bytes.lock().entry(early).or_insert_with(count)
    }

    /// Its code as `variant`. Only a body that is [`predicated`](Self::predicated) has the if-converted forms.
    pub fn rewritten(&self, variant: Variant) -> Arc<Rewritten> {
        let mut variants = self.variants.lock();
        if variants.len() > MOST_VARIANTS {
            variants.clear();
        }
        variants.entry(variant).or_insert_with_key(|variant| Arc::new(self.rewrite(variant))).clone()
    }

    fn rewrite(&self, Variant { form, known, memory: places, alignments }: &Variant) -> Rewritten {
        let predicated = || self.predicated.as_ref().expect("the plan predicates only bodies that allow it");
        let routed = match form {
            VariantForm::Branching | VariantForm::Batched | VariantForm::Predicated => None,
            VariantForm::Early(_) | VariantForm::Preloaded { .. } => None,
            VariantForm::Learning => Some(predicated().learning_route()),
            VariantForm::Following => Some(predicated().following_route()),
        };
        let code = match &routed {
            Some((code, _)) => code,
            None if *form == VariantForm::Predicated => &predicated().body,
            None => &self.code,
        };
        let memory = |parameter| places.iter().find(|it| it.0 == parameter).map_or(Memory::Global, |it| it.1);
        let residue = |port: Port| match alignments.iter().find(|it| (it.0, 0) == (port.parameter, port.word)) {
            Some(&(_, alignment)) => Residue::multiples_of(alignment),
            None => known
                .iter()
                .find_map(|it| it.1.value(Type::U64).filter(|_| it.0 == port))
                .map_or(Residue::ANY, Residue::exactly),
        };
        let mut code = rewrite::name_address_spaces(code, &self.pointers, memory);
        code = rewrite::merge_loads(&code, residue);
        let is_tally = |it| memory(it) == Memory::Shared && self.only_update(it, 8) == Some(Update::Add);
        if places.iter().any(|it| is_tally(it.0)) {
            code = rewrite::split_additions(&code, &self.pointers, is_tally);
        }
        if places.iter().any(|it| matches!(it.1, Memory::Cluster { .. })) {
            code = rewrite::distribute(&code, &self.pointers, memory);
        }
        // Only a body that meets needs these waits, and they have hung others on an H100.
        if !self.callees.recursive.is_empty() && self.meets() {
            code = rewrite::reconverge_after_calls(&code);
        }
        if !known.is_empty() {
            code = rewrite::narrow(&code, known);
        }
        if *form == VariantForm::Batched {
            code = rewrite::batch_loops(&code);
        }
        if self.can_panic {
            code = rewrite::branch_to_cold_paths(&code);
        }
        let code = match *form {
            VariantForm::Early(early) => {
                early.loads(&code, &self.pointers).map_or_else(Body::default, |it| it.early(PRELOADED))
            }
            VariantForm::Preloaded { early, always } => {
                early.loads(&code, &self.pointers).map(|it| it.rest(PRELOADED, always)).unwrap_or(code)
            }
            _ => code,
        };
        let latches = || Flow::of(&code).map_or(vec![0], |flow| flow.latches().map(|it| it.end).collect());
        Rewritten {
            checkpoints: if self.has_loop { latches() } else { Vec::new() },
            code,
            route: routed.map(|it| it.1),
        }
    }

    fn called_instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.items.iter().filter_map(|item| item.function()).flat_map(|function| function.body.instructions())
    }

    /// Whether its threads ever wait for each other or exchange values.
    pub fn meets(&self) -> bool {
        self.code.instructions().chain(self.called_instructions()).any(|it| it.effects().any_of(Effects::MEETS))
    }

    /// Whether it has a barrier that inlining cannot rewrite, and which therefore waits for the whole block.
    pub fn has_hidden_barrier(&self) -> bool {
        let is_unknown = |it: &Instruction| it.opcode() == Opcode::Unknown;
        self.code.instructions().any(is_unknown)
            || self.called_instructions().any(|it| it.opcode() == Opcode::Barrier || is_unknown(it))
    }

    /// Whether it calls the driver, whose one function for it is `vprintf`.
    pub fn prints(&self) -> bool {
        self.items.iter().any(|item| item.linkage() == Linkage::External)
    }

    /// The bytes of its own local variables.
    pub fn local_bytes(&self) -> u64 {
        self.code.local_bytes()
    }

    /// The same if it loads from them other than to panic, and otherwise 0.
    pub fn array_bytes(&self) -> u64 {
        let loads = |it: &Instruction| it.opcode() == Opcode::Ld && it.operation.space() == Some(Space::Local);
        if Flow::of(&self.code).is_some_and(|flow| flow.hot_instructions().any(loads)) { self.local_bytes() } else { 0 }
    }

    /// Whether it has bounds checks, and they and its other branches depend only on the `fixed` ports.
    pub fn has_route(&self, fixed: impl Fn(Port) -> bool) -> bool {
        self.can_panic && self.predicated.as_ref().is_some_and(|predicated| predicated.has_route(fixed))
    }

    /// Whether it looks at the value of a parameter.
    pub fn reads(&self, parameter: usize) -> bool {
        self.words_read(parameter).next().is_some()
    }

    /// The words of a parameter that it looks at, some perhaps twice.
    pub fn words_read(&self, parameter: usize) -> impl Iterator<Item = usize> {
        let ports = self.code.instructions().filter(|it| it.opcode() == Opcode::In).filter_map(Instruction::port);
        ports.filter(move |it| it.1.parameter == parameter).map(|it| it.1.word)
    }

    /// Whether all that it ever leaves in the parameter `to`, of this many `words`, is the value of the parameter `from`.
    pub fn forwards(&self, from: usize, to: usize, words: usize) -> bool {
        let source = |register| {
            let writers = self.code.instructions().filter(|it| it.writes().any(|written| written == register));
            if let [only] = Vec::from_iter(writers)[..] { only.guard.is_none().then_some(only) } else { None }
        };
        let moved =
            |it: &&Instruction| source(it.sources().first()?.register()?).filter(|_| it.opcode() == Opcode::Mov);
        let origin =
            |register| std::iter::successors(source(register), moved).take(8).find(|it| it.opcode() == Opcode::In);
        let outputs = self.code.instructions().filter(|it| it.opcode() == Opcode::Out).filter_map(Instruction::port);
        let outputs = Vec::from_iter(outputs.filter(|it| it.1.parameter == to));
        outputs.len() == words
            && outputs.iter().all(|&(register, Port { word, .. })| {
                origin(register).and_then(Instruction::port).is_some_and(|it| it.1 == Port { parameter: from, word })
            })
    }

    /// Its instructions that go through a parameter's pointer.
    pub fn accesses(&self, parameter: usize) -> impl Iterator<Item = &Instruction> {
        self.code.instructions().filter(move |it| self.pointers.through(it) == Some(parameter))
    }

    /// The one kind of update that it makes through a parameter, to integers of `size` bytes, if it does nothing else
    /// through that and ignores the old values.
    pub fn only_update(&self, parameter: usize, size: u64) -> Option<Update> {
        let is_read = |register| self.code.instructions().flat_map(Instruction::reads).any(|it| it == register);
        let update = |it: &Instruction| {
            let ty = it.operation.ty().filter(|ty| !ty.is_float() && u64::from(ty.bits()) == 8 * size)?;
            (it.opcode() == Opcode::Atom && !it.writes().any(is_read)).then_some(())?;
            let raises = it.operation.has(Modifier::Max) && !ty.is_signed();
            if it.operation.has(Modifier::Add) { Some(Update::Add) } else { raises.then_some(Update::Raise) }
        };
        let mut updates = self.accesses(parameter).map(update);
        let first = updates.next()?.filter(|_| !self.pointers.escapes(parameter));
        first.filter(|_| updates.all(|it| it == first))
    }

    /// How many of its instructions load through a parameter.
    pub fn loads(&self, parameter: usize) -> u64 {
        self.accesses(parameter).filter(|it| it.opcode() == Opcode::Ld).count() as u64
    }

    /// How many of those have an address that comes from an earlier load.
    pub fn gathers(&self, parameter: usize) -> u64 {
        let mut loaded = HashSet::default();
        let is_gather = |it: &&Instruction| {
            let (is_load, follows) = (it.opcode() == Opcode::Ld, it.reads().any(|it| loaded.contains(&it)));
            loaded.extend(it.writes().filter(|_| is_load || follows));
            is_load && follows && self.pointers.through(it) == Some(parameter)
        };
        self.code.instructions().filter(is_gather).count() as u64
    }

    /// Whether it makes many accesses through a parameter at fixed distances from each other, as to an array.
    pub fn has_runs(&self, parameter: usize) -> bool {
        self.accesses(parameter).filter(|it| it.address().is_some_and(|(_, offset)| offset != 0)).count() >= 3
    }

    /// See [`analysis::certain_stores`].
    pub fn certain_stores(&self, parameter: usize, size: u64, known: &Known) -> Vec<Interval> {
        analysis::certain_stores(&self.code, &self.pointers, parameter, size, known)
    }

    /// Whether all that it does through a parameter is to store.
    pub fn only_stores_to(&self, parameter: usize) -> bool {
        !self.pointers.escapes(parameter) && self.accesses(parameter).all(|it| it.opcode() == Opcode::St)
    }
}

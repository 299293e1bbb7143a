//! Inlining a body into an entry kernel, which the driver would not do for a function.
//!
//! The body's markers become moves from and to the entry's registers.

use std::collections::BTreeMap;
use std::sync::Arc;

use ptx_ir::analysis::Interval;
use ptx_ir::rewrite::Memory;
use ptx_ir::{
    Body, Effects, Guard, Instruction, Item, Opcode, Port, Reg, Renumbering, Space, Statement, Symbol, Type,
    VariableId, op,
};

use super::arguments::Argument;
use super::code::{Code, Value};
use super::endings::{self, Endings};
use super::failure::Watch;
use super::place::Place;
use super::support;
use crate::Site;
use crate::hash::{HashSet, IndexMap};
use crate::kernel::{KernelBody, PRELOADED, Rewritten, Stack, Variant, VariantForm};
use crate::plan::Program;

/// What a body finds in one parameter.
#[derive(Clone)]
pub(super) struct Passed {
    pub words: Value,
    /// Where the first word points, if it is an address.
    pub memory: Memory,
    /// A power of two that divides that address.
    pub alignment: u64,
    /// The values that the last word can have.
    pub known: Option<Interval>,
    /// Whether copies into this memory may be under way, which a store has to wait for.
    pub is_being_filled: bool,
}

impl From<Value> for Passed {
    fn from(words: Value) -> Self {
        Self { words, memory: Memory::Global, alignment: 1, known: None, is_being_filled: false }
    }
}

impl Passed {
    /// The `len` values from `first` on.
    pub fn slice(code: &mut Code, first: Place, len: Reg, known: Option<Interval>) -> Self {
        Self {
            memory: first.memory,
            alignment: first.alignment,
            known,
            ..Self::from(smallvec::smallvec![first.register(code), code.resize(len, 64)])
        }
    }
}

/// One run of a body. What it writes to a parameter ends up in the registers that were passed for that.
pub(super) struct Invocation {
    pub body: Arc<KernelBody>,
    /// The statement that a panic is reported for.
    pub site: Site,
    pub parameters: BTreeMap<usize, Passed>,
}

impl Invocation {
    /// Of a body whose parameters are all values.
    pub fn of_values(body: Arc<KernelBody>, site: Site, values: impl IntoIterator<Item = Value>) -> Self {
        Self { body, site, parameters: values.into_iter().map(Passed::from).enumerate().collect() }
    }

    /// Passes zeroed registers for what the body gives to [`PRELOADED`] in this `form`, and returns them.
    pub fn add_ports(&mut self, code: &mut Code, form: VariantForm) -> Value {
        let rewritten = self.body.rewritten(variant(self, form));
        let ports =
            rewritten.code.instructions().filter_map(Instruction::port).filter(|it| it.1.parameter == PRELOADED);
        let words: Value = ports.map(|(register, _)| code.copy(register.ty(), 0)).collect();
        self.parameters.insert(PRELOADED, words.clone().into());
        words
    }
}

/// What a team's body needs beyond that of a lone thread.
#[derive(Clone, Copy)]
pub(super) struct Teamwork<'a> {
    /// The body heeds this before it can do harm, so that its loads overlap the read of the status.
    pub watch: &'a Watch,
    /// Whether the block has threads outside the team, which then wait in [`rejoin`].
    pub is_partial: bool,
}

/// The register in which a loop remembers which way a predicated body goes for one element.
#[derive(Clone, Copy)]
pub(super) enum Route {
    /// Sets it, and drops the body's results.
    Learn(Reg),
    Follow(Reg),
}

/// A predicated run that may have left out a panic, with copies of what it was given.
pub(super) struct Unchecked {
    broken: Reg,
    invocation: Invocation,
}

/// What the bodies of one kernel share.
#[derive(Default)]
pub(super) struct Inliner {
    /// Whether the kernel's blocks have one axis.
    is_flat: bool,
    endings: Option<Endings>,
    /// The functions and constants that they refer to.
    items: IndexMap<Symbol, Arc<Item>>,
    recursive: HashSet<Symbol>,
    /// The height of the entry's stack, once a recursive body has needed it.
    height: Option<Reg>,
    /// The bytes of the local variables that one run has to itself.
    private_bytes: u64,
    /// The local variables that all other runs share, since no two are under way at once.
    shared_locals: Vec<VariableId>,
}

/// Each register that was passed and that a body writes, with its new value.
type Results = IndexMap<Reg, Reg>;

impl Inliner {
    pub fn new(program: &Program) -> Self {
        Self {
            is_flat: program.shaped().is_none(),
            endings: program.shares_panics.then(Endings::default),
            ..Self::default()
        }
    }

    /// Runs a body with its branches.
    pub fn run(&mut self, code: &mut Code, invocation: &Invocation, teamwork: Option<Teamwork>) {
        self.run_as(code, invocation, VariantForm::Branching, teamwork);
    }

    /// The same in any `form` that has branches.
    pub fn run_as(&mut self, code: &mut Code, invocation: &Invocation, form: VariantForm, teamwork: Option<Teamwork>) {
        let rewritten = invocation.body.rewritten(variant(invocation, form));
        let names = self.adopt(code, &invocation.body, &rewritten.code);
        let results = self.statements(code, invocation, &rewritten, &names, teamwork);
        results.into_iter().for_each(|(target, result)| code.assign(target, result));
    }

    /// Runs it without them, where `active`. It has to be [checked](Self::check) before its results are stored.
    pub fn run_predicated(
        &mut self,
        code: &mut Code,
        mut invocation: Invocation,
        active: Option<Guard>,
        route: Option<Route>,
    ) -> Option<Unchecked> {
        let form = match route {
            None => VariantForm::Predicated,
            Some(Route::Learn(_)) => VariantForm::Learning,
            Some(Route::Follow(_)) => VariantForm::Following,
        };
        let body = invocation.body.clone();
        let (rewritten, predicated) = (body.rewritten(variant(&invocation, form)), body.predicated.as_ref()?);
        let names = self.adopt(code, &body, &rewritten.code);
        let own_route = || names.register(rewritten.route.expect("this form has a route"));
        match (route, active) {
            (Some(Route::Follow(route)), _) => code.assign(own_route(), route),
            (_, Some(active)) => code.assign(names.register(predicated.active), active),
            (_, None) => code.assign(names.register(predicated.active), 1),
        }
        let mut results = self.statements(code, &invocation, &rewritten, &names, None);
        if let Some(Route::Learn(route)) = route {
            code.assign(route, own_route());
            results.clear();
        }
        let can_break = body.can_panic && form != VariantForm::Following;
        for passed in invocation.parameters.values_mut().filter(|_| can_break) {
            passed.words = code.duplicate(&passed.words);
        }
        results
            .into_iter()
            .for_each(|(target, result)| code.emit_when(active, op!(mov.{target.ty()}), (target, result)));
        can_break.then(|| Unchecked { broken: names.register(predicated.broken), invocation })
    }

    /// Runs the first body that broke again, with its branches, so that it panics.
    pub fn check(&mut self, code: &mut Code, unchecked: Vec<Unchecked>) {
        let flags = unchecked.iter().map(|it| it.broken);
        let Some(any) = flags.reduce(|any, next| code.compute(op!(or.pred), (any, next))) else { return };
        let again = code.skip_if(any);
        code.in_cold_path(again, |code| {
            for Unchecked { broken, invocation } in unchecked {
                let next = code.skip_if(!broken);
                self.run(code, &invocation, None);
                code.mark(next);
            }
        });
    }

    /// Gives the registers, labels and variables of `inlined`, which is a form of `body`, their names in `code`.
    fn adopt(&mut self, code: &mut Code, body: &KernelBody, inlined: &Body) -> Renumbering {
        for item in body.items.iter().filter(|item| !self.items.contains_key(item.name())).collect::<Vec<_>>() {
            self.items.insert(item.name().clone(), item.clone());
        }
        self.recursive.extend(body.callees.recursive.iter().cloned());
        // The driver can keep a local in registers only if no other body indexes it, so small ones stay apart.
        let is_private = self.private_bytes + inlined.local_bytes() <= Stack::PRIVATE_LOCAL_BYTES;
        self.private_bytes += if is_private { inlined.local_bytes() } else { 0 };
        let mut locals = 0;
        let variables = inlined.variables.iter().map(|&variable| {
            if variable.space != Space::Local || is_private {
                return code.declare(variable);
            }
            if locals == self.shared_locals.len() {
                self.shared_locals.push(code.declare(variable));
            }
            let id = self.shared_locals[locals];
            let shared = &mut code.variables[id.0 as usize];
            *shared = ptx_ir::Variable::bytes(
                Space::Local,
                shared.size().max(variable.size()),
                shared.alignment.max(variable.alignment),
            );
            locals += 1;
            id
        });
        let variables = variables.collect();
        code.adopt(inlined, variables)
    }

    fn statements(
        &mut self,
        code: &mut Code,
        invocation: &Invocation,
        Rewritten { code: inlined, checkpoints, .. }: &Rewritten,
        names: &Renumbering,
        teamwork: Option<Teamwork>,
    ) -> Results {
        let Invocation { body, parameters, .. } = invocation;
        let passed = |port: Port| parameters[&port.parameter].words[port.word];
        // A body may fetch one parameter after it has handed back another, so results go through new registers.
        let (mut results, mut end) = (Results::default(), None);
        let (mut is_in_call, mut is_filled) = (false, false);
        let mut statements = inlined.statements.iter().enumerate();
        while let Some((at, statement)) = statements.next() {
            if let Some(teamwork) = teamwork.filter(|_| checkpoints.contains(&at)) {
                teamwork.watch.heed(code);
            }
            let original = match statement {
                Statement::Instruction(instruction) => instruction,
                Statement::Label(label) => {
                    is_filled = false;
                    code.mark(names.label(*label));
                    continue;
                }
                Statement::Pragma(_) => {
                    code.push(statement.clone());
                    continue;
                }
            };
            // Nothing may come between the arguments of a call and the call.
            let is_call = matches!(original.opcode(), Opcode::Call | Opcode::Panic);
            let is_argument = endings::is_argument(original);
            let starts_call = (is_call || is_argument) && !is_in_call;
            is_in_call = (is_in_call || is_argument) && !is_call;

            if original.opcode() == Opcode::St
                && body.pointers.through(original).is_some_and(|it| parameters[&it].is_being_filled)
                && !std::mem::replace(&mut is_filled, true)
            {
                code.emit(op!(cp.asynchronous.wait_all), ());
            }
            if let Some(teamwork) = teamwork.filter(|_| starts_call || !is_call && writes_globally(original)) {
                teamwork.watch.heed(code);
            }
            if starts_call {
                let endings = self.endings.as_mut().filter(|_| body.callees.recursive.is_empty());
                if let Some(len) =
                    endings.and_then(|it| it.share(code, &inlined.statements[at..], names, invocation.site))
                {
                    statements.nth(len - 2);
                    is_in_call = false;
                    continue;
                }
                self.leave_context(code, invocation);
            }

            let instruction = names.instruction(original);
            match (instruction.opcode(), instruction.port()) {
                (Opcode::In, Some((register, port))) => {
                    code.emit_when(instruction.guard, op!(mov.{register.ty()}), (register, passed(port)))
                }
                (Opcode::Out, Some((register, port))) => {
                    let result = *results.entry(passed(port)).or_insert_with(|| code.register(register.ty()));
                    code.emit_when(instruction.guard, op!(mov.{register.ty()}), (result, register));
                }
                (Opcode::Ret, _) => {
                    let end = *end.get_or_insert_with(|| code.label());
                    code.emit_when(instruction.guard, op!(bra), end);
                }
                (Opcode::Panic, _) => support::panic(code, instruction),
                (Opcode::Barrier, _) if teamwork.is_some_and(|it| it.is_partial) => drop(meet(code, true)),
                _ => code.push(instruction),
            }
        }
        end.inspect(|&end| code.mark(end));
        results
    }

    fn leave_context(&mut self, code: &mut Code, Invocation { body, site, .. }: &Invocation) {
        let is_recursive = !body.callees.recursive.is_empty();
        let height = is_recursive.then(|| *self.height.get_or_insert_with(|| support::entry_height(code)));
        let [status, site] = [Argument::Status, Argument::Site(*site)].map(|it| code.argument(it));
        support::leave_context(code, status, site, height, self.is_flat);
    }

    /// The functions and constants that the bodies need. A recursive function lets the stack grow by `allowance` bytes.
    pub fn items(&self, allowance: u64) -> impl Iterator<Item = Item> {
        self.items.values().map(move |item| match &**item {
            Item::Function(it) => {
                let mut linked = support::link(it, self.recursive.contains(&it.name).then_some(allowance));
                // Its caller waits after the call anyway. A wait at each level of a recursion can hang a GPU.
                let meets = it.body.instructions().any(|it| it.effects().any_of(Effects::MEETS));
                if meets && !self.recursive.is_empty() {
                    linked.body = ptx_ir::rewrite::reconverge_after_calls(&linked.body);
                }
                Item::Function(linked)
            }
            variable => variable.clone(),
        })
    }
}

fn variant(Invocation { parameters, .. }: &Invocation, form: VariantForm) -> Variant {
    let known = |(&parameter, it): (&usize, &Passed)| {
        it.known.map(|known| (Port { parameter, word: it.words.len() - 1 }, known))
    };
    let memory = parameters.iter().map(|(&parameter, it)| (parameter, it.memory)).filter(|it| it.1 != Memory::Global);
    let alignments =
        parameters.iter().map(|(&parameter, it)| (parameter, it.alignment)).filter(|it| it.1 > 1).collect();
    Variant { form, known: parameters.iter().filter_map(known).collect(), memory: memory.collect(), alignments }
}

fn writes_globally(instruction: &Instruction) -> bool {
    instruction.effects().any_of(Effects::STORES) && matches!(instruction.operation.space(), None | Some(Space::Global))
}

/// A barrier of a team that is smaller than its block. Returns whether any thread came to it `is_working`.
///
/// A barrier that counted only the team's threads would wait for ever for a warp that has panicked. So this one waits for
/// the whole block, and the other threads come to it again and again.
fn meet(code: &mut Code, is_working: bool) -> Reg {
    let is_working = code.copy(Type::Pred, u32::from(is_working));
    code.compute(op!(barrier.red.or.pred), (1, is_working))
}

/// Takes part in the barriers of a partial team until all of its threads have come here too, or have exited.
pub(super) fn rejoin(code: &mut Code) {
    let again = code.label();
    code.mark(again);
    let is_working = meet(code, false);
    code.jump_if(is_working, again);
}

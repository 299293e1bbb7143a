//! Code for a kernel's steps, from its start to its end.

use std::mem::offset_of;

use ptx_ir::Comparison::Eq;
use ptx_ir::rewrite::sink;
use ptx_ir::{Instruction, Operand, Reg, Space, Type, Variable, op};
use smallvec::smallvec;

use super::arguments::Argument;
use super::barrier::Barriers;
use super::code::Code;
use super::context::Context;
use super::failure::{self, Watch};
use super::term::Evaluator;
use super::{channel, cluster, fetch, pass, stamp, support};
use crate::abi::{Signals, WARP};
use crate::graph::Assign;
use crate::plan::{Decision, Entry, Home, Scope, Step, any, bodies, has_loop, renamed, walk};
use crate::term::{Slot, Term};

/// What passes from one step to the next.
struct Steps {
    barriers: Barriers,
    /// Whether the host reads the conditions, and not the driver.
    host_decides: bool,
    /// The number of stamps so far.
    stamps: Option<Reg>,
}

/// Writes the whole of the kernel.
pub(super) fn write(cx: &mut Context, can_fail: bool, host_decides: bool) {
    let program = cx.program;
    let mut steps = Steps { barriers: Barriers::new(program.scope), host_decides, stamps: None };
    // Every thread waits before it can exit, so this kernel's end implies its predecessor's.
    if program.releases_early && !program.waits_to_release {
        cx.code.emit(op!(griddepcontrol.launch_dependents), ());
    }
    if program.scope == Scope::Cluster {
        cluster::start(cx);
    }
    let (early, rest) = match program.steps.iter().position(|step| matches!(step, Step::Wait)) {
        Some(at) => (&program.steps[..at], &program.steps[at + 1..]),
        None => (&[][..], &program.steps[..]),
    };
    steps.block(cx, early);
    cx.finish_fetching();
    if program.threads >= WARP && has_loop(&program.steps) {
        cx.storage.pin_shared_start(&mut cx.code);
    }
    let ends_loop = any(&program.steps, |step| matches!(step, Step::Decide { repeats: true, .. }));
    let status = can_fail.then(|| cx.code.argument(Argument::Status));
    let before = cx.code.statements.len();
    if program.starts_early {
        cx.code.emit(op!(griddepcontrol.wait), ());
    }
    if program.waits_to_release {
        cx.code.emit(op!(griddepcontrol.launch_dependents), ());
    }
    if let Some(status) = status {
        cx.watch = Watch::start(&mut cx.code, status, ends_loop);
    }
    let waiting = cx.code.statements.len() - before;
    // A kernel that failed again in each iteration would never come to end its WHILE node.
    let has_checks = any(&program.steps, Step::has_checks);
    if ends_loop && (has_checks || bodies(&program.steps).iter().any(|body| body.can_panic)) {
        cx.watch.settle(&mut cx.code);
    }
    // Resident tiles have a barrier of their own.
    if !program.first_pass().is_some_and(|pass| pass.has_mail()) {
        steps.barriers.start(cx);
    }
    for slot in renamed(&program.steps) {
        let address = cx.storage.buffer(&mut cx.code, slot).register(&mut cx.code);
        cx.storage.bind(slot, smallvec![address]);
    }
    match (program.shaped(), rest) {
        (Some(_), [Step::Pass(only)]) => pass::write_shaped(cx, only),
        _ => steps.block(cx, rest),
    }
    steps.barriers.end(cx);
    cx.code.emit(op!(ret), ());
    steps.skipped(cx);
    cx.code.add_cold_paths();
    let wait = Instruction::new(op!(griddepcontrol.wait), ()).into();
    if let Some(at) = cx.code.statements.iter().position(|it| *it == wait) {
        // A tile has many addresses to work out, and no branch among them. Other kernels lose by an anchor.
        let has_tile = program.first_pass().is_some_and(|pass| pass.tile().is_some());
        sink(&mut cx.code, at..at + waiting, has_tile);
    }
}

impl Steps {
    fn block<'a>(&mut self, cx: &mut Context<'a>, steps: &'a [Step]) {
        for step in steps {
            // Loads overlap the read of the status, and the fetches. Anything else waits for them.
            let only_loads = matches!(step, Step::Assign(it) if cx.storage.slots.home(it.slot) == Home::Uniform);
            let overlaps = matches!(step, Step::Fetch(_) | Step::Pass(_))
                || only_loads && !step.terms().into_iter().any(Term::can_fail);
            if !overlaps {
                cx.finish_fetching();
            }
            if !matches!(step, Step::Pass(_) | Step::Fetch(_) | Step::Stamp(_)) && !only_loads {
                cx.watch.settle(&mut cx.code);
            }
            self.step(cx, step);
        }
    }

    fn step<'a>(&mut self, cx: &mut Context<'a>, step: &'a Step) {
        match step {
            Step::Pass(it) => pass::write(cx, &self.barriers, it),
            Step::Assign(it) if it.sends => self.in_first_thread(cx, |cx| channel::send_value(cx, it)),
            Step::Message(it) => channel::write(cx, it, self.barriers.is_alone),
            Step::Assign(it) if cx.storage.slots.home(it.slot) == Home::Uniform => assign_uniform(cx, it),
            Step::Assign(it) => self.in_first_thread(cx, |cx| {
                let mut terms = Evaluator::new(cx, Some(it.site));
                let (place, value) = (terms.element(it.slot, &it.index), terms.value(&it.value));
                place.store(&mut cx.code, &value, cx.storage.slots.size(it.slot), None);
            }),
            Step::Barrier(barrier) => self.barriers.barrier(cx, barrier),
            Step::Rename(pair) => cx.storage.rename(&mut cx.code, *pair),
            Step::Pick { row, columns } => pick(cx, row, columns),
            Step::Stamp(it) => stamp::write(cx, &mut self.stamps, it),
            Step::Fetch(fetches) => cx.is_fetching |= fetch::write(cx, fetches),
            Step::Wait => unreachable!("a kernel waits once, among its first steps"),
            Step::Branch { site, selector, arms } => {
                let (selector, end) = (Evaluator::new(cx, Some(*site)).number(selector), cx.code.label());
                for (number, arm) in arms.iter().enumerate() {
                    let is_chosen = cx.code.test(selector, Eq, number);
                    let next = cx.code.skip_if(!is_chosen);
                    self.block(cx, arm);
                    cx.code.jump(end);
                    cx.code.mark(next);
                }
                cx.code.mark(end);
            }
            Step::Loop { site, enter, again, body, iterations } => {
                let enters = Evaluator::new(cx, Some(*site)).predicate(enter);
                let (end, top) = (cx.code.skip_if(!enters), cx.code.label());
                cx.code.mark(top);
                self.block(cx, body);
                if iterations.is_none() {
                    let first = cx.code.is_first(!self.barriers.is_alone);
                    cx.watch.poll_in_loop(&mut cx.code, *site, first, body.iter().any(Step::is_barrier));
                }
                let repeats = Evaluator::new(cx, Some(*site)).predicate(again);
                cx.code.jump_if(repeats, top);
                cx.code.mark(end);
            }
            Step::Decide { site, selector, decisions, repeats } => self.in_first_thread(cx, |cx| {
                let selector = Evaluator::new(cx, Some(*site)).number(selector);
                if *repeats {
                    cx.watch.poll_in_node(&mut cx.code, *site);
                }
                self.set_conditions(&mut cx.code, selector, decisions);
            }),
        }
    }

    /// Does `work` in the first thread of the blocks that are still running.
    fn in_first_thread(&self, cx: &mut Context, work: impl FnOnce(&mut Context)) {
        let first = cx.code.is_first(!self.barriers.is_alone);
        let done = cx.code.skip_if(!first);
        work(cx);
        cx.code.mark(done);
    }

    /// One thread must run this.
    fn set_conditions(&self, code: &mut Code, selector: Reg, decisions: &[Decision]) {
        for decision in decisions {
            let value = decision.when.map_or(selector, |number| {
                let is_equal = code.test(selector, Eq, number);
                code.compute(op!(selp.b32), (1, 0, is_equal))
            });
            if self.host_decides {
                let condition = failure::signal(code, offset_of!(Signals, condition));
                code.emit(op!(st.global.b32), (condition, value));
                continue;
            }
            let arguments = [code.argument(Argument::Condition(decision.condition)), value].map(|value| {
                let argument = code.declare(Variable::scalar(Space::Param, value.ty()));
                code.emit(op!(st.param.{value.ty()}), (Operand::address(argument, 0), value));
                argument.into()
            });
            code.emit(op!(call), (support::SET_CONDITION, Operand::List(arguments.into())));
        }
    }

    /// What a kernel does in place of its work after a failure: it makes its conditions false.
    fn skipped(&self, cx: &mut Context) {
        let (Some(skip), code) = (cx.watch.skip, &mut cx.code) else { return };
        code.mark(skip);
        let mut decisions = Vec::new();
        walk(&cx.program.steps, &mut |step| {
            if let Step::Decide { decisions: own, .. } = step {
                decisions.extend(own.iter().copied());
            }
        });
        if !decisions.is_empty() {
            let first = code.is_first(cx.program.blocks > 1);
            code.emit_if(!first, op!(exit), ());
            let none = code.copy(Type::B32, -1);
            self.set_conditions(code, none, &decisions);
        }
        code.emit(op!(exit), ());
    }
}

fn assign_uniform(cx: &mut Context, assign: &Assign) {
    let mut terms = Evaluator::new(cx, Some(assign.site));
    if assign.index.can_fail() {
        terms.value(&assign.index);
    }
    let (value, target) = (terms.value(&assign.value), cx.storage.uniform(&mut cx.code, assign.slot));
    cx.code.assign_all(&target, &value);
}

/// Sets the registers of each slot from one row of its column.
fn pick(cx: &mut Context, row: &Term, columns: &[(Slot, Vec<Entry>)]) {
    let (row, slots) = (Evaluator::new(cx, None).number(row), cx.storage.slots);
    let argument = |entry: &Entry| match entry {
        Entry::Address(view, _) => Argument::Address(view.slot, view.reach.start * slots.size(view.slot)),
        Entry::Constant(term) => Argument::Value(term.clone()),
    };
    for (slot, entries) in columns {
        let value = cx.code.indexed_argument(entries.iter().map(argument).collect(), row);
        cx.storage.bind(*slot, value);
    }
}

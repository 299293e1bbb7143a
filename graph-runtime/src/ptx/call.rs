//! Code for the calls of a pass: their operands, once for the pass, and their bodies, once for each element.

use std::collections::BTreeMap;
use std::sync::Arc;

use graph_device::abi::{RANK, Role};
use indexmap::IndexMap;
use ptx_ir::Comparison::Ne;
use ptx_ir::analysis::Interval;
use ptx_ir::rewrite::Memory;
use ptx_ir::{Guard, Port, Reg, Special, Type, op};
use smallvec::smallvec;

use super::arguments::Argument;
use super::code::{Code, Value};
use super::context::Context;
use super::inline::{Invocation, Passed, Route, Teamwork, Unchecked};
use super::place::Place;
use super::storage::Part;
use super::tally::Tally;
use super::term::Evaluator;
use crate::Result;
use crate::checked::{Call, Operand, View, Work};
use crate::image::{KernelBody, SMALL};
use crate::plan::Home;
use crate::plan::program::{ALIGNMENT, Pass, WARP};
use crate::term::{self, Term};

/// An operand, once its terms have been evaluated.
enum Evaluated {
    /// The same for every element.
    Fixed(Passed),
    Index,
    /// The number of its stream.
    Element(usize),
    Row {
        first: Place,
        width: Reg,
        known: Option<Interval>,
        size: u64,
        is_being_filled: bool,
    },
    /// The number of its reduction in the pass.
    Lane(usize),
}

/// A view that a pass uses element by element.
pub(super) struct Stream {
    /// `None` if it is in registers.
    pub place: Option<Place>,
    pub loads: bool,
    pub stores: bool,
}

/// The calls of a pass, ready to take elements.
pub(super) struct Calls<'a> {
    pass: &'a Pass,
    calls: Vec<(Option<Arc<KernelBody>>, Vec<Evaluated>)>,
    pub streams: IndexMap<&'a View, Stream>,
    /// This thread's number in its team.
    pub rank: Reg,
    /// What a body can ask for besides its parameters.
    pub extras: BTreeMap<usize, Passed>,
    /// Whether its one team is smaller than the block.
    pub has_partial_team: bool,
}

/// One element of a pass.
pub(super) struct Element<'e> {
    pub index: Reg,
    /// The most that the index can be.
    pub last: u64,
    /// Its value in each stream, and its lane of each reduction.
    pub values: Vec<Value>,
    pub lanes: &'e [Value],
}

fn small(most: u64) -> Option<Interval> {
    (most <= SMALL).then_some(Interval::new(0, SMALL))
}

fn number(register: Reg, known: Option<Interval>) -> Passed {
    Passed { known, ..Passed::from(smallvec![register]) }
}

fn slice(code: &mut Code, first: Place, len: Reg, known: Option<Interval>) -> Passed {
    Passed { memory: first.memory, known, ..Passed::from(smallvec![first.register(code), code.resize(len, 64)]) }
}

impl<'a> Calls<'a> {
    /// Evaluates the terms of all the calls.
    pub fn new(cx: &mut Context, pass: &'a Pass, tallies: &[Tally]) -> Result<Self> {
        let (thread, team) = (cx.code.thread, pass.team());
        let rank = cx.code.compute(op!(and.b32), (thread, team - 1));
        let has_partial_team = pass.is_in_every_block() && WARP < team && team < cx.code.threads;
        let extras = [(RANK, number(rank, small(0)))].into();
        let mut calls = Self { pass, calls: Vec::new(), streams: IndexMap::new(), rank, extras, has_partial_team };
        let (mut terms, mut lanes) = (Evaluator::new(cx, None), 0..);
        for call in &pass.calls {
            terms.site = Some(call.site);
            call.checks.iter().for_each(|check| drop(terms.value(check)));
            let owned = crate::image::of_call(call).transpose()?;
            let body = owned.as_deref();
            let evaluate = |(parameter, operand): (usize, &'a Operand)| match operand {
                Operand::Supplied => supplied(terms.cx, call, parameter),
                Operand::Value(term) => Evaluated::Fixed(by_value(&mut terms, term, body)),
                Operand::Element { view, writes } => {
                    let loads = body.map_or(parameter == 0 || call.work == Work::Swap, |it| it.reads(parameter));
                    calls.stream(&mut terms, view, loads, *writes)
                }
                Operand::Row { view, width, writes } => row(&mut terms, pass, view, width, *writes),
                Operand::Slice { view, .. } => {
                    let (first, len) = (terms.view(view), terms.length(&view.len, view.reach.end));
                    let first = tallies.iter().find(|it| std::ptr::eq(it.view, view)).map_or(first, |it| it.counts);
                    let has_runs = team > 1 || body.is_some_and(|body| body.has_runs(parameter));
                    let first = if has_runs { first.show_alignment(&mut terms.cx.code) } else { first };
                    Evaluated::Fixed(slice(&mut terms.cx.code, first, len, small(view.reach.end)))
                }
                Operand::Reduce(_) => Evaluated::Lane(lanes.next().unwrap_or_default()),
            };
            let operands = call.operands.iter().enumerate().map(evaluate).collect();
            calls.calls.push((owned, operands));
        }
        Ok(calls)
    }

    fn stream(&mut self, terms: &mut Evaluator, view: &'a View, loads: bool, stores: bool) -> Evaluated {
        let entry = self.streams.entry(view);
        let (number, home) = (entry.index(), terms.cx.storage.slots.home(view.slot));
        let is_in_memory = !matches!(home, Home::Uniform | Home::Held | Home::Passing);
        let stream = entry.or_insert_with(|| Stream {
            place: is_in_memory.then(|| terms.view(view)),
            loads: false,
            stores: false,
        });
        stream.loads |= loads && !stream.stores;
        stream.stores |= stores;
        Evaluated::Element(number)
    }

    /// Whether every body can be predicated, and one gains from that.
    pub fn gain_from_predication(&self) -> bool {
        let bodies = || self.calls.iter().filter_map(|(body, _)| body.as_deref());
        bodies().all(|body| body.predicated.is_some()) && bodies().any(|body| body.can_panic)
    }

    /// For each call, whether its body always goes the same way for one index.
    pub fn have_routes(&self) -> Vec<bool> {
        let has_route = |(call, (body, operands)): (&Call, &(Option<Arc<KernelBody>>, Vec<Evaluated>))| {
            let is_fixed = |Port { parameter, word }| match call.operands.get(parameter) {
                Some(Operand::Supplied) => matches!(operands[parameter], Evaluated::Index),
                Some(Operand::Value(term)) => !term.reads_memory(),
                Some(Operand::Slice { view: View { len, .. }, .. } | Operand::Row { width: len, .. }) => {
                    word == 1 && !len.reads_memory()
                }
                _ => false,
            };
            !call.extent.len.reads_memory() && body.as_ref().is_some_and(|body| body.has_route(is_fixed))
        };
        self.pass.calls.iter().zip(&self.calls).map(has_route).collect()
    }

    /// What the call at this position is given for an element, whose index is a 64-bit one.
    fn parameters(&self, code: &mut Code, at: usize, element: &Element, index: Reg) -> BTreeMap<usize, Passed> {
        let passed = self.calls[at].1.iter().map(|operand| match *operand {
            Evaluated::Fixed(ref passed) => passed.clone(),
            Evaluated::Index => number(index, small(element.last)),
            Evaluated::Element(stream) => element.values[stream].clone().into(),
            Evaluated::Lane(reduction) => element.lanes[reduction].clone().into(),
            Evaluated::Row { first, width, known, size, is_being_filled } => {
                let start = code.compute(op!(mul.lo.u64), (index, width));
                let row = first.advance(code, start, size);
                Passed { is_being_filled, ..slice(code, row, width, known) }
            }
        });
        passed.enumerate().chain(self.extras.clone()).collect()
    }

    /// The invocation of the body of the call at this position. A copy or a swap has none, and is done here.
    fn invocation(&self, code: &mut Code, at: usize, element: &Element, index: Reg) -> Option<Invocation> {
        let (call, parameters) = (&self.pass.calls[at], self.parameters(code, at, element, index));
        match call.work {
            Work::Kernel(_) => {
                return Some(Invocation { body: self.calls[at].0.clone()?, site: call.site, parameters });
            }
            Work::Swap => code.swap(&parameters[&0].words, &parameters[&1].words),
            Work::Copy => code.assign_all(&parameters[&1].words, &parameters[&0].words),
        }
        None
    }

    /// Takes an element through every call.
    pub fn run(&self, cx: &mut Context, element: &Element) {
        let Context { code, inliner, watch, .. } = cx;
        let index = code.resize(element.index, 64);
        for (at, call) in self.pass.calls.iter().enumerate() {
            let Some(invocation) = self.invocation(code, at, element, index) else { continue };
            let teamwork = (call.team() > 1).then_some(Teamwork { watch, is_partial: self.has_partial_team });
            if !invocation.body.is_harmless && teamwork.is_none() {
                watch.heed(code);
            }
            let follows = (call.team() < self.pass.team()).then(|| code.test(self.rank, Ne, 0));
            let done = follows.map(|follows| code.skip_if(follows));
            inliner.run(code, &invocation, teamwork);
            done.inspect(|&done| code.mark(done));
        }
    }

    /// The same without branches, where the element is `present`. `routes` has the route of each call that has one.
    pub fn run_predicated(
        &self,
        cx: &mut Context,
        element: &Element,
        present: Option<Guard>,
        routes: &[Option<Reg>],
    ) -> Vec<Unchecked> {
        let index = cx.code.resize(element.index, 64);
        let run = |at| {
            let invocation = self.invocation(&mut cx.code, at, element, index)?;
            cx.inliner.run_predicated(
                &mut cx.code,
                invocation,
                present,
                routes.get(at).copied().flatten().map(Route::Follow),
            )
        };
        (0..self.calls.len()).filter_map(run).collect()
    }

    /// Sets the `routes` of an element, and does nothing else.
    pub fn learn(
        &self,
        cx: &mut Context,
        element: &Element,
        present: Option<Guard>,
        routes: &[Option<Reg>],
    ) -> Vec<Unchecked> {
        let index = cx.code.resize(element.index, 64);
        let learn = |(at, route): (usize, &Option<Reg>)| {
            let (route, invocation) = (Route::Learn((*route)?), self.invocation(&mut cx.code, at, element, index)?);
            cx.inliner.run_predicated(&mut cx.code, invocation, present, Some(route))
        };
        routes.iter().enumerate().filter_map(learn).collect()
    }
}

fn row(terms: &mut Evaluator, pass: &Pass, view: &View, width: &Term, writes: bool) -> Evaluated {
    let known = width.as_word().map(Interval::exactly);
    let width = match width.as_word() {
        Some(width) => terms.cx.code.copy(Type::B64, width),
        None => terms.number(width),
    };
    let mut first = terms.view(view);
    if first.memory == Memory::ReadOnly && pass.team() > 1 && terms.cx.program.evicts_rows {
        first.memory = Memory::Streamed;
    }
    let (first, size) = (first.show_alignment(&mut terms.cx.code), terms.cx.storage.slots.size(view.slot));
    Evaluated::Row { first, width, known, size, is_being_filled: writes && pass.is_in_every_block() }
}

fn by_value(terms: &mut Evaluator, term: &Term, body: Option<&KernelBody>) -> Passed {
    let Some((value, body)) = crate::image::small(term).zip(body) else {
        // A repeated pass may change the scalar that this is the value of.
        let value = terms.value(term);
        return terms.cx.code.duplicate(&value).into();
    };
    let code = &mut terms.cx.code;
    let (register, known) = match body.divides {
        true => (code.copy(Type::B32, value), Some(Interval::exactly(value))),
        false => (code.own_argument(Argument::Value(Term::integer(term::Type::U32, value)))[0], small(value)),
    };
    number(code.resize(register, 8 * term.ty.size() as u32), known)
}

fn supplied(Context { code, storage, .. }: &mut Context, call: &Call, number: usize) -> Evaluated {
    let Work::Kernel(kernel) = call.work else { unreachable!("only kernels have such parameters") };
    let (size, thread) = (kernel.parameters[number].size as u64, code.thread);
    let (first, len) = match kernel.parameters[number].role {
        Role::Thread => (storage.shared_start(code), code.copy(Type::U32, Special::DynamicSmemSize)),
        Role::Block { .. } | Role::Shared => {
            let (each, teams) = (size.next_multiple_of(ALIGNMENT), code.threads.div_ceil(call.team()));
            let all = storage.part(code, Part::Team(std::ptr::from_ref(kernel).addr(), number), each * teams);
            let team = code.compute(op!(shr.u32), (thread, call.team().ilog2()));
            (all.advance(code, team, each), code.copy(Type::B32, size))
        }
        _ => return Evaluated::Index,
    };
    Evaluated::Fixed(slice(code, first, len, small(0)))
}

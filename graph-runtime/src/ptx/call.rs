//! Code for the calls of a pass: their operands, once for the pass, and their bodies, once for each element.

use std::sync::Arc;

use graph_device::abi::{RANK, Role};
use indexmap::IndexMap;
use smallvec::smallvec;

use super::code::{Reg, Value, When, emit};
use super::memory::{Part, Place, Space};
use super::paste::{Parameters, Passed, Route, Unchecked};
use super::tally::{self, Tally};
use super::{Argument, Emitter};
use crate::Result;
use crate::checked::{Call, Operand, View, Work};
use crate::image::{Body, Known, Port, SMALL};
use crate::plan::Home;
use crate::plan::program::ALIGNMENT;
use crate::term::{Term, Type};

/// An operand, once its terms have been evaluated.
enum Prepared {
    /// The same for every element.
    Fixed(Passed),
    Index,
    /// The number of its stream.
    Element(usize),
    Row {
        first: Place,
        width: Reg,
        known: Option<Known>,
        size: u64,
    },
    /// The number of its reduction in the pass.
    Reduce(usize),
}

/// A view that a pass uses element by element.
pub(super) struct Stream {
    /// `None` if it is in registers.
    pub place: Option<Place>,
    pub loads: bool,
    pub stores: bool,
}

type PreparedCall<'a> = (&'a Call, Option<Arc<Body>>, Vec<Prepared>);

pub(super) struct Context<'a> {
    team: u64,
    calls: Vec<PreparedCall<'a>>,
    pub streams: IndexMap<&'a View, Stream>,
    /// What a body can ask for besides its parameters.
    pub extras: Parameters,
}

/// One element of a pass.
pub(super) struct Element<'e> {
    pub index: Reg,
    /// The most that the index can be.
    pub last: u64,
    /// Its value in each stream, and its lane of each reduction.
    pub values: Vec<Value>,
    pub lanes: &'e [Value],
    /// For flat bodies: whether it is within the extent.
    pub flat: Option<When>,
    /// The route of each call that has one, or nothing. While they are learnt, the other calls do not run.
    pub routes: Vec<Option<Route>>,
}

impl Context<'_> {
    /// Whether every body can be flat, and one gains from that.
    pub fn flattens(&self) -> bool {
        let bodies = || self.calls.iter().filter_map(|(_, body, _)| body.as_deref());
        bodies().all(Body::can_be_flat) && bodies().any(|body| body.can_panic)
    }

    /// For each call, whether its body always goes the same way for one index.
    pub fn have_routes(&self) -> Vec<bool> {
        let has_route = |(call, body, operands): &(&Call, Option<Arc<Body>>, Vec<Prepared>)| {
            let is_fixed = |Port { parameter, word }| match call.operands.get(parameter) {
                Some(Operand::Supplied) => matches!(operands[parameter], Prepared::Index),
                Some(Operand::Value(term)) => !term.reads_memory(),
                Some(Operand::Slice { view: View { len, .. }, .. } | Operand::Row { width: len, .. }) => {
                    word == 1 && !len.reads_memory()
                }
                _ => false,
            };
            !call.extent.len.reads_memory() && body.as_ref().is_some_and(|body| body.has_route(is_fixed))
        };
        self.calls.iter().map(has_route).collect()
    }
}

fn small(most: u64) -> Option<Known> {
    (most <= SMALL).then_some(Known::Small)
}

fn number(register: Reg, known: Option<Known>) -> Passed {
    Passed { words: smallvec![register], space: Space::Global, known, is_row: false }
}

impl<'a> Emitter<'a> {
    /// Evaluates the terms of all the calls.
    pub(super) fn prepare(&mut self, calls: &'a [Call], team: u64, tallies: &[Tally]) -> Result<Context<'a>> {
        let rank = self.code.compute(4, "and.b32", format_args!("{}, {}", self.thread, team - 1));
        let mut context = Context {
            team,
            calls: Vec::new(),
            streams: IndexMap::new(),
            extras: Parameters::from([(RANK, number(rank, Some(Known::Small)))]),
        };
        let mut reductions = 0..;
        self.evaluated = Some(Default::default());
        for call in calls {
            self.site = Some(call.site);
            call.checks.iter().for_each(|check| drop(self.term(check)));
            let owned = crate::image::of_call(call).transpose()?;
            let body = owned.as_deref();
            let mut operands = Vec::new();
            for (parameter, operand) in call.operands.iter().enumerate() {
                operands.push(match operand {
                    Operand::Supplied => self.supplied(call, parameter),
                    Operand::Value(term) => Prepared::Fixed(self.by_value(term, body)),
                    Operand::Element { view, writes } => {
                        let loads =
                            body.map_or(parameter == 0 || matches!(call.work, Work::Swap), |it| it.reads(parameter));
                        let entry = context.streams.entry(view);
                        let number = entry.index();
                        let stream = entry.or_insert_with(|| Stream {
                            place: self.in_memory(view),
                            loads: false,
                            stores: false,
                        });
                        stream.loads |= loads && !stream.stores;
                        stream.stores |= writes;
                        Prepared::Element(number)
                    }
                    Operand::Row { view, width, .. } => {
                        let known = width.as_word().map(Known::Exactly);
                        let width = match width.as_word() {
                            Some(width) => self.code.compute(8, "mov.b64", width),
                            None => self.number(width),
                        };
                        let mut first = self.view(view);
                        if first.space == Space::ReadOnly && team > 1 && self.program.evicts_rows {
                            first.space = Space::Streamed;
                        }
                        Prepared::Row {
                            first: self.show_alignment(first),
                            width,
                            known,
                            size: self.slots.size(view.slot),
                        }
                    }
                    Operand::Slice { view, .. } => {
                        let (first, len) = (self.view(view), self.length(&view.len, view.reach.end));
                        let first = tally::counts(tallies, view).unwrap_or(first);
                        let has_runs = team > 1 || body.is_some_and(|body| body.has_runs(parameter));
                        let first = if has_runs { self.show_alignment(first) } else { first };
                        Prepared::Fixed(self.slice(first, len, small(view.reach.end)))
                    }
                    Operand::Reduce(_) => Prepared::Reduce(reductions.next().unwrap_or_default()),
                });
            }
            context.calls.push((call, owned, operands));
        }
        (self.site, self.evaluated) = (Some(calls[0].site), None);
        Ok(context)
    }

    fn in_memory(&mut self, view: &View) -> Option<Place> {
        (!matches!(self.slots.home(view.slot), Home::Uniform | Home::Held | Home::Passing)).then(|| self.view(view))
    }

    fn slice(&mut self, first: Place, len: Reg, known: Option<Known>) -> Passed {
        Passed {
            words: smallvec![self.flatten(first), self.code.resize(len, 64)],
            space: first.space,
            known,
            is_row: false,
        }
    }

    fn by_value(&mut self, term: &Term, body: Option<&Body>) -> Passed {
        let Some((small, body)) = crate::image::small(term).zip(body) else {
            // A repeated pass may change the scalar that this is the value of.
            let (value, copy) = (self.term(term), self.code.value(term.ty.size() as u64));
            self.code.copy(&copy, &value);
            return copy.into();
        };
        let (value, known) = match body.divides {
            true => (self.code.compute(4, "mov.b32", small), Known::Exactly(small)),
            false => (self.own_argument(Argument::Value(Term::integer(Type::U32, small)))[0], Known::Small),
        };
        number(self.code.resize(value, 8 * term.ty.size() as u64), Some(known))
    }

    fn supplied(&mut self, call: &Call, number: usize) -> Prepared {
        let Work::Kernel(kernel) = call.work else { unreachable!("only kernels have such parameters") };
        let size = kernel.parameters[number].size as u64;
        let (first, len) = match kernel.parameters[number].role {
            Role::Thread => (self.shared_start(), self.code.compute(4, "mov.u32", "%dynamic_smem_size")),
            Role::Block { .. } | Role::Shared => {
                let each = size.next_multiple_of(ALIGNMENT);
                let all = self.shared_part(
                    Part::Team(std::ptr::from_ref(kernel).addr(), number),
                    each * self.program.threads.div_ceil(call.team()),
                );
                let team = self.code.compute(4, "shr.u32", format_args!("{}, {}", self.thread, call.team().ilog2()));
                (self.advance(all, team, each), self.code.compute(4, "mov.b32", size))
            }
            _ => return Prepared::Index,
        };
        Prepared::Fixed(self.slice(first, len, Some(Known::Small)))
    }

    /// Takes an element through every call.
    pub(super) fn calls(&mut self, context: &Context, element: Element) -> Vec<Unchecked> {
        let (index, mut unchecked) = (self.code.resize(element.index, 64), Vec::new());
        let learns = element.routes.iter().any(|route| matches!(route, Some(Route::Learn(_))));
        for (at, (call, body, operands)) in context.calls.iter().enumerate() {
            let route = element.routes.get(at).copied().flatten();
            if learns && route.is_none() {
                continue;
            }
            self.site = Some(call.site);
            let passed = operands.iter().map(|operand| match *operand {
                Prepared::Fixed(ref passed) => passed.clone(),
                Prepared::Index => number(index, small(element.last)),
                Prepared::Element(stream) => element.values[stream].clone().into(),
                Prepared::Reduce(reduction) => element.lanes[reduction].clone().into(),
                Prepared::Row { first, width, known, size } => {
                    let start = self.code.compute(8, "mul.lo.u64", format_args!("{index}, {width}"));
                    let row = self.advance(first, start, size);
                    Passed { is_row: true, ..self.slice(row, width, known) }
                }
            });
            let mut passed: Parameters = passed.enumerate().collect();
            passed.extend(context.extras.clone());
            match (body, element.flat, call.work) {
                (Some(body), Some(active), _) => unchecked.extend(self.paste_flat(body, passed, active, route)),
                (Some(body), None, _) => {
                    // A team's loads overlap the read of the status, which its body then heeds by itself.
                    if !body.is_harmless && call.team() == 1 {
                        self.heed_failure(false);
                    }
                    let done = self.code.label();
                    if call.team() < context.team {
                        let follows = self.code.test("ne.u32", context.extras[&RANK].words[0], 0);
                        emit!(self, "@{follows} bra {done}");
                    }
                    self.heeds_in_body = call.team() > 1;
                    self.paste(body, &passed);
                    self.heeds_in_body = false;
                    self.code.mark(done);
                }
                (None, _, Work::Swap) => self.code.swap(&passed[&0].words, &passed[&1].words),
                (None, ..) => self.code.copy(&passed[&1].words, &passed[&0].words),
            }
        }
        unchecked
    }
}

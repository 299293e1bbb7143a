//! Code for the calls of a pass: their operands, once for the pass, and their bodies, once for each element.

use std::collections::BTreeMap;
use std::sync::Arc;

use ptx_ir::Comparison::Ne;
use ptx_ir::analysis::Interval;
use ptx_ir::rewrite::Memory;
use ptx_ir::{Guard, Label, Reg, Special, Type, op};
use smallvec::smallvec;

use super::arguments::Argument;
use super::cells::{self, Bound, Gathered};
use super::code::{Code, Value};
use super::context::{Context, Preloaded};
use super::inline::{Invocation, Passed, Route, Teamwork, Unchecked};
use super::place::{Place, aligned};
use super::term::Evaluator;
use super::tile;
use crate::abi::{AROUND, RANK, WARP};
use crate::graph::{Call, Operand, Passing, Reference, SMALL, Supplied, Usage, View, Work};
use crate::hash::IndexMap;
use crate::kernel::{Early, KernelBody, PRELOADED, VariantForm};
use crate::plan::{Method, Part, Pass, TiledPass};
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
    /// The number of its stream of cells.
    Cells(usize),
    /// The address of a whole view of a grid, and its shape and strides.
    Grid([Passed; 2]),
    /// The lengths of the axes that a position is in.
    Position(Vec<Bound>),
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
    pass: &'a TiledPass,
    calls: Vec<(Option<Arc<KernelBody>>, Vec<Evaluated>)>,
    pub streams: IndexMap<&'a View, Stream>,
    pub cells: cells::Streams<'a>,
    /// This thread's number in its team.
    pub rank: Reg,
    /// What a body can ask for besides its parameters.
    pub extras: BTreeMap<usize, Passed>,
    /// Whether its one team is smaller than the block.
    pub has_partial_team: bool,
    /// Those of its tile, if that is its call.
    tile: Option<tile::Operands<'a>>,
}

/// One element of a pass.
pub(super) struct Element<'e> {
    pub index: Reg,
    /// The most that the index can be.
    pub last: u64,
    /// Its value in each stream, and its lane of each reduction.
    pub values: Vec<Value>,
    pub lanes: &'e [Value],
    /// What it has of each stream of cells.
    pub cells: &'e [Gathered],
    /// What has been loaded ahead for its first call.
    pub preloaded: Option<Preloaded>,
}

fn small(most: u64) -> Option<Interval> {
    (most <= SMALL).then_some(Interval::new(0, SMALL))
}

fn number(register: Reg, known: Option<Interval>) -> Passed {
    Passed { known, ..Passed::from(smallvec![register]) }
}

impl<'a> Calls<'a> {
    /// Evaluates the terms of all the calls.
    pub fn new(cx: &mut Context, pass: &'a TiledPass) -> Self {
        let (thread, team) = (cx.code.thread, pass.team());
        let rank = cx.code.compute(op!(and.b32), (thread, team - 1));
        let has_partial_team = pass.is_in_every_block() && WARP < team && team < cx.code.threads;
        let extras = [(RANK, number(rank, small(0)))].into();
        let mut calls = Self {
            pass,
            calls: Vec::new(),
            streams: IndexMap::default(),
            cells: IndexMap::default(),
            rank,
            extras,
            has_partial_team,
            tile: pass.tile().map(|tile| tile::Operands::new(cx, &pass.calls[0], tile)),
        };
        let (mut terms, mut lanes) = (Evaluator::new(cx, None), 0..);
        for (at, call) in pass.calls.iter().enumerate().filter(|it| it.1.tile.is_none()) {
            terms.site = Some(call.site);
            call.checks.iter().for_each(|check| drop(terms.value(check)));
            let body = call.body();
            let evaluate = |(parameter, operand): (usize, &'a Operand)| match operand {
                Operand::Supplied(it) => supplied(terms.cx, call, parameter, *it),
                Operand::Position(lens) => {
                    let ty = cells::coordinate_type(call.extent.capacity);
                    Evaluated::Position(lens.iter().map(|len| Bound::of(&mut terms, len, ty)).collect())
                }
                Operand::Value(_)
                    if let Some(first) = first_with_value(&pass.calls, call, parameter).filter(|&first| first < at)
                        && let Evaluated::Fixed(passed) = &calls.calls[first].1[parameter] =>
                {
                    Evaluated::Fixed(passed.clone())
                }
                Operand::Value(term) => {
                    Evaluated::Fixed(by_value(&mut terms, term, operand.small().zip(body.as_deref())))
                }
                Operand::Reference(Reference { view, footprint, writes }) => match footprint.passing() {
                    Passing::Value => calls.stream(&mut terms, view, loads(call, body.as_deref(), parameter), *writes),
                    Passing::Cells(it) if it.usage == Usage::Anywhere => {
                        Evaluated::Grid(cells::Stream::new(&mut terms, view, it).whole(&mut terms.cx.code))
                    }
                    Passing::Cells(it) => {
                        let entry = calls.cells.entry((view, it));
                        let (number, body) = (entry.index(), body.as_deref());
                        let stream = entry.or_insert_with(|| cells::Stream::new(&mut terms, view, it));
                        stream.serve(body, parameter, loads(call, body, parameter), *writes);
                        Evaluated::Cells(number)
                    }
                    Passing::Row(width) => row(&mut terms, pass, view, width, *writes),
                    Passing::Whole => {
                        let has_runs = team > 1 || body.as_ref().is_some_and(|body| body.has_runs(parameter));
                        whole(&mut terms, view, pass.tally(at, parameter).map(|tally| tally.counts), has_runs)
                    }
                    Passing::Lane => Evaluated::Lane(lanes.next().unwrap_or_default()),
                },
            };
            let operands = call.operands.iter().enumerate().map(evaluate).collect();
            calls.calls.push((body, operands));
        }
        calls
    }

    fn stream(&mut self, terms: &mut Evaluator, view: &'a View, loads: bool, stores: bool) -> Evaluated {
        let entry = self.streams.entry(view);
        let (number, home) = (entry.index(), terms.cx.storage.slots.home(view.slot));
        let is_in_memory = !home.is_in_registers();
        let stream = entry.or_insert_with(|| Stream {
            place: is_in_memory.then(|| terms.view(view)),
            loads: false,
            stores: false,
        });
        stream.loads |= loads && !stream.stores;
        stream.stores |= stores;
        Evaluated::Element(number)
    }

    /// What the call at this position is given for an element, whose index is a 64-bit one.
    fn parameters(&self, code: &mut Code, at: usize, element: &Element, index: Reg) -> BTreeMap<usize, Passed> {
        let mut extras = self.extras.clone();
        let passed = self.calls[at].1.iter().enumerate().map(|(parameter, operand)| match *operand {
            Evaluated::Cells(stream) => {
                let [(_, own), more @ ..] = element.cells[stream].passed(parameter);
                extras.extend(more);
                own
            }
            Evaluated::Grid([ref address, ref layout]) => {
                extras.insert(parameter + AROUND, layout.clone());
                address.clone()
            }
            Evaluated::Position(ref lens) => {
                let position = cells::position(code, lens, element.index);
                cells::index_words(code, &position, lens).into()
            }
            Evaluated::Fixed(ref passed) => passed.clone(),
            Evaluated::Index => number(index, small(element.last)),
            Evaluated::Element(stream) => element.values[stream].clone().into(),
            Evaluated::Lane(reduction) => element.lanes[reduction].clone().into(),
            Evaluated::Row { first, width, known, size, is_being_filled } => {
                let start = code.compute(op!(mul.lo.u64), (index, width));
                let stride = known.and_then(|it| it.value(Type::U64)).unwrap_or(1) * size;
                let row = Place { alignment: aligned(first.alignment, stride), ..first.advance(code, start, size) };
                Passed { is_being_filled, ..Passed::slice(code, row, width, known) }
            }
        });
        let mut all: BTreeMap<_, _> = passed.enumerate().collect();
        all.append(&mut extras);
        all
    }

    /// Loads what the element with this `index` has of each stream of cells.
    pub fn gather(&self, code: &mut Code, index: Reg, present: Option<Guard>) -> Vec<Gathered> {
        self.cells.values().map(|stream| stream.load(code, index, present)).collect()
    }

    /// Skips the call at this position up to the label that is returned, for an element that its colour leaves out.
    fn skip_other_colour(&self, code: &mut Code, at: usize, element: &Element) -> Option<Label> {
        let is_chosen = self.calls[at].1.iter().find_map(|operand| match *operand {
            Evaluated::Cells(stream) => element.cells[stream].is_chosen,
            _ => None,
        });
        is_chosen.map(|is_chosen| code.skip_if(!is_chosen))
    }

    /// The invocation of the body of the call at this position. A copy or a swap has none, and is done here.
    pub fn invocation(&self, code: &mut Code, at: usize, element: &Element, index: Reg) -> Option<Invocation> {
        let (call, parameters) = (&self.pass.calls[at], self.parameters(code, at, element, index));
        match call.work {
            Work::Kernel(_) => {
                return Some(Invocation { body: self.calls[at].0.clone()?, site: call.site, parameters });
            }
            Work::Tile => unreachable!("a tile has code of its own"),
            Work::Swap => code.swap(&parameters[&0].words, &parameters[&1].words),
            Work::Copy => code.assign_all(&parameters[&1].words, &parameters[&0].words),
        }
        None
    }

    /// Makes the `early` loads of the call at this position for an element, where that is `present`.
    pub fn preload(
        &self,
        cx: &mut Context,
        at: usize,
        element: &Element,
        early: Early,
        present: Option<Guard>,
    ) -> Preloaded {
        let (code, form) = (&mut cx.code, VariantForm::Early(early));
        let index = code.resize(element.index, 64);
        let mut invocation = self.invocation(code, at, element, index).expect("a call that preloads has a body");
        let words = invocation.add_ports(code, form);
        let done = present.map(|present| code.skip_if(!present));
        cx.inliner.run_as(code, &invocation, form, None);
        done.inspect(|&done| code.mark(done));
        Preloaded { early, words, always: false }
    }

    /// The same the first time that the thread comes by. It keeps the results, and this gives a copy of them.
    fn keep(&self, cx: &mut Context, at: usize, element: &Element, early: Early) -> Preloaded {
        let has_loaded = cx.code.flag();
        let done = cx.code.skip_if(has_loaded);
        let Preloaded { words, .. } = self.preload(cx, at, element, early, None);
        cx.code.assign(has_loaded, 1);
        cx.code.mark(done);
        Preloaded { early, words: cx.code.duplicate(&words), always: true }
    }

    /// Takes an element through every call.
    pub fn run(&self, cx: &mut Context, element: &Element) {
        if let Some(operands) = &self.tile {
            return tile::write(cx, operands, element.index, element.lanes);
        }
        let is_first = cx.program.first_pass().is_some_and(|it| std::ptr::eq(it, self.pass));
        let ahead = element.preloaded.clone().or_else(|| cx.preloaded.clone().filter(|_| is_first));
        let index = cx.code.resize(element.index, 64);
        for (at, call) in self.pass.calls.iter().enumerate() {
            if self.pass.reloading.contains(&at) {
                // The driver's compiler carries no loaded value past this. It would otherwise, and spill them.
                cx.code.emit(op!(bar.warp.sync), -1);
            }
            let kept = self.pass.kept.iter().find(|it| it.0 == at).map(|it| self.keep(cx, at, element, it.1));
            let preloaded = kept.as_ref().or(ahead.as_ref().filter(|_| at == 0));
            let Context { code, inliner, watch, .. } = cx;
            let skipped = self.skip_other_colour(code, at, element);
            let Some(mut invocation) = self.invocation(code, at, element, index) else {
                skipped.inspect(|&skipped| code.mark(skipped));
                continue;
            };
            let teamwork = (call.team() > 1).then_some(Teamwork { watch, is_partial: self.has_partial_team });
            if !invocation.body.is_harmless && teamwork.is_none() {
                watch.heed(code);
            }
            let follows = (call.team() < self.pass.team()).then(|| code.test(self.rank, Ne, 0));
            let done = follows.map(|follows| code.skip_if(follows));
            let usual = if self.pass.batched.contains(&at) { VariantForm::Batched } else { VariantForm::Branching };
            let form = preloaded.map_or(usual, |it| {
                invocation.parameters.insert(PRELOADED, it.words.clone().into());
                VariantForm::Preloaded { early: it.early, always: it.always }
            });
            inliner.run_as(code, &invocation, form, teamwork);
            done.into_iter().chain(skipped).for_each(|done| code.mark(done));
        }
    }

    /// The same without branches, where the element is `present`, for the `calls` at these positions. Each comes with the
    /// route that it learns or follows, if it has one.
    pub fn run_predicated(
        &self,
        cx: &mut Context,
        element: &Element,
        present: Option<Guard>,
        calls: impl Iterator<Item = (usize, Option<Route>)>,
    ) -> Vec<Unchecked> {
        let index = cx.code.resize(element.index, 64);
        let run = |(at, route)| {
            let invocation = self.invocation(&mut cx.code, at, element, index)?;
            cx.inliner.run_predicated(&mut cx.code, invocation, present, route)
        };
        calls.filter_map(run).collect()
    }
}

/// Whether the value of an operand has to be loaded before `call`, which runs `body`.
pub(super) fn loads(call: &Call, body: Option<&KernelBody>, parameter: usize) -> bool {
    body.map_or_else(|| call.reads(parameter), |body| body.reads(parameter) || call.may_skip(parameter))
}

fn row(terms: &mut Evaluator, pass: &Pass, view: &View, width: &Term, writes: bool) -> Evaluated {
    let known = width.as_word().map(Interval::exactly);
    let width = match width.as_word() {
        Some(width) => terms.cx.code.copy(Type::B64, width),
        None => terms.number(width),
    };
    let mut first = terms.view(view);
    if first.memory == Memory::ReadOnly && pass.team() > 1 && terms.cx.program.evicts_rows {
        first.memory = if terms.cx.program.reads_rows_once { Memory::ReadOnce } else { Memory::Streamed };
    }
    let (first, size) = (first.show_alignment(&mut terms.cx.code), terms.cx.storage.slots.size(view.slot));
    Evaluated::Row {
        first,
        width,
        known,
        size,
        is_being_filled: writes && terms.cx.program.fetching(view) == Some(Method::Columns),
    }
}

/// The body gets the block's `counts` in place of the view, if there are any. It `has_runs` if it would gain from wide loads.
fn whole(terms: &mut Evaluator, view: &View, counts: Option<Part>, has_runs: bool) -> Evaluated {
    let first = match counts {
        Some(counts) => terms.cx.storage.part(&mut terms.cx.code, counts),
        None => terms.view(view),
    };
    let (len, code) = (terms.length(&view.len, view.reach.end), &mut terms.cx.code);
    let first = if has_runs { first.show_alignment(code) } else { first };
    Evaluated::Fixed(Passed::slice(code, first, len, small(view.reach.end)))
}

/// The position of the first of the `calls` that repeat the statement of `call`, if all have its value for this `parameter`.
/// They share one argument, since a kernel waits for each line of its arguments when it first comes to it.
fn first_with_value(calls: &[Call], call: &Call, parameter: usize) -> Option<usize> {
    let repeats = |other: &Call| other.site == call.site && other.work == call.work;
    let agrees = |other: &Call| other.operands[parameter] == call.operands[parameter];
    calls.iter().position(repeats).filter(|_| calls.iter().filter(|it| repeats(it)).all(agrees))
}

/// `constant` has the term's value if that is small, with the body that is to take it.
fn by_value(terms: &mut Evaluator, term: &Term, constant: Option<(u64, &KernelBody)>) -> Passed {
    let Some((value, body)) = constant else {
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

fn supplied(
    Context { code, storage, .. }: &mut Context,
    call: &Call,
    parameter: usize,
    supplied: Supplied,
) -> Evaluated {
    let (first, len) = match supplied {
        Supplied::Index => return Evaluated::Index,
        // A warp asks for its rank, and never for this.
        Supplied::Warp => return Evaluated::Fixed(Value::new().into()),
        Supplied::LaunchMemory => (storage.shared_start(code), code.copy(Type::U32, Special::DynamicSmemSize)),
        Supplied::Block(bytes) | Supplied::TeamMemory(bytes) => {
            let (part, each) =
                Part::of_teams(call, parameter, supplied, code.threads).expect("these have shared memory");
            let (all, thread) = (storage.part(code, part), code.thread);
            let team = code.compute(op!(shr.u32), (thread, call.team().ilog2()));
            (all.advance(code, team, each), code.copy(Type::B32, bytes))
        }
    };
    Evaluated::Fixed(Passed::slice(code, first, len, small(0)))
}

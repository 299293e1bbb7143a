//! Code for a pass: each thread loads its elements, takes them through every call in registers, and stores them.

use std::collections::HashMap;

use graph_device::abi::{COORDINATES, RANK, Role};
use indexmap::IndexMap;
use smallvec::smallvec;

use super::Emitter;
use super::code::{Reg, Value, When, emit, word};
use super::memory::{Part, Place, SHARED, Space};
use super::paste::Passed;
use crate::Result;
use crate::checked::{Call, Operand, View, Work};
use crate::image::Body;
use crate::plan::Home;
use crate::plan::program::{Pass, Tiling};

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
        size: u64,
    },
    /// The number of its reduction in the pass.
    Reduce(usize),
}

/// A view that a pass uses element by element.
struct Stream {
    /// `None` if it is in registers.
    place: Option<Place>,
    loads: bool,
    stores: bool,
}

struct Context<'a> {
    calls: Vec<(&'a Call, Option<&'static Body>, Vec<Prepared>)>,
    streams: IndexMap<&'a View, Stream>,
    /// What a body can ask for besides its parameters.
    extras: HashMap<usize, Passed>,
}

/// The elements that a thread has in one round.
struct Round {
    /// The first one.
    index: Reg,
    /// Whether each is within the extent.
    present: Vec<Reg>,
    /// For each stream, the value of each.
    values: Vec<Vec<Value>>,
}

impl<'a> Emitter<'a> {
    pub(super) fn pass(&mut self, pass: &'a Pass) -> Result<()> {
        let context = self.prepare(&pass.calls)?;
        let Some(tiling) = pass.tiling else {
            let values: Vec<_> = context.streams.keys().map(|view| self.uniform(view.slot)).collect();
            let zero = self.code.compute(4, "mov.b32", 0);
            self.calls(&context, zero, &values, &[]);
            return Ok(());
        };
        let (threads, stride) = (self.program.threads, self.program.stride(tiling));
        let step = stride * tiling.depth;
        let extent = self.length(&pass.extent().len, pass.threads() + step);
        let (bits, size) = (extent.bits(), extent.bits() / 8);
        let [block, thread] = [self.block, self.thread].map(|number| self.code.resize(number, bits));
        let mad = format!("mad.lo.u{bits}");
        let first = self.code.compute(size, &mad, format_args!("{block}, {}, {thread}", tiling.groups * threads));
        let reductions: Vec<_> = pass.reductions().map(|it| self.start_reduction(it, tiling.groups)).collect();

        let [next_group, next_round, rounds_done] = [(); 3].map(|()| self.code.label());
        let group = self.code.compute(4, "mov.b32", 0);
        self.code.mark(next_group);
        let lanes: Vec<Vec<_>> =
            (0..tiling.width).map(|_| reductions.iter().map(|&it| self.identity(it)).collect()).collect();
        let wide_group = self.code.resize(group, bits);
        let position = self.code.compute(size, &mad, format_args!("{wide_group}, {threads}, {first}"));
        let index = match pass.team() {
            1 => self.code.compute(size, format_args!("mul.lo.u{bits}"), format_args!("{position}, {}", tiling.width)),
            team => self.code.compute(size, format_args!("shr.u{bits}"), format_args!("{position}, {}", team.ilog2())),
        };
        let repeats = pass.threads() > step;
        self.code.mark(next_round);
        if repeats {
            let past = self.code.test(format_args!("ge.u{bits}"), index, extent);
            emit!(self, "@{past} bra {rounds_done}");
        }
        self.rounds(pass, &context, tiling, [index, extent], &lanes);
        if repeats {
            emit!(self, "add.u{bits} {index}, {index}, {}", step / pass.team());
            emit!(self, "bra {next_round}");
        }
        self.code.mark(rounds_done);
        for (number, &reduction) in reductions.iter().enumerate() {
            self.leave_part(reduction, lanes.iter().map(|lane| lane[number].clone()).collect(), group)?;
        }
        if tiling.groups > 1 {
            emit!(self, "add.u32 {group}, {group}, 1");
            let more = self.code.test("lt.u32", group, tiling.groups);
            emit!(self, "@{more} bra {next_group}");
        }
        Ok(())
    }

    /// The whole of an `unsafe` kernel.
    pub(super) fn shaped(&mut self, call: &'a Call) -> Result<()> {
        let mut context = self.prepare(std::slice::from_ref(call))?;
        let mut coordinates = Value::new();
        for name in ["tid", "ctaid", "ntid", "nctaid"] {
            coordinates.extend(
                ['x', 'y', 'z'].map(|axis| self.code.compute(8, "cvt.u64.u32", format_args!("%{name}.{axis}"))),
            );
        }
        context.extras.insert(COORDINATES, coordinates.into());
        self.calls(&context, self.thread, &[], &[]);
        Ok(())
    }

    /// Evaluates the terms of all the calls.
    fn prepare(&mut self, calls: &'a [Call]) -> Result<Context<'a>> {
        let rank = self.code.compute(4, "and.b32", format_args!("{}, {}", self.thread, calls[0].team() - 1));
        let mut context = Context {
            calls: Vec::new(),
            streams: IndexMap::new(),
            extras: HashMap::from([(RANK, Passed::from(smallvec![rank] as Value))]),
        };
        let mut reductions = 0..;
        for call in calls {
            self.site = Some(call.site);
            call.checks.iter().for_each(|check| drop(self.term(check)));
            let body =
                if let Work::Kernel(kernel) = call.work { Some(crate::image::body(kernel, None)?) } else { None };
            let mut operands = Vec::new();
            for (parameter, operand) in call.operands.iter().enumerate() {
                operands.push(match operand {
                    Operand::Supplied => self.supplied(call, parameter),
                    Operand::Value(term) => {
                        // A repeated pass may change the scalar that this is the value of.
                        let (value, copy) = (self.term(term), self.code.value(term.ty.size() as u64));
                        self.code.copy(&copy, &value);
                        Prepared::Fixed(copy.into())
                    }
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
                        let width = match width.as_word() {
                            Some(width) => self.code.compute(8, "mov.b64", width),
                            None => self.number(width),
                        };
                        Prepared::Row { first: self.view(view), width, size: self.plan.slots.size(view.slot) }
                    }
                    Operand::Slice { view, .. } => {
                        let (first, len) = (self.view(view), self.length(&view.len, view.reach.end));
                        Prepared::Fixed(self.slice(first, len))
                    }
                    Operand::Reduce(_) => Prepared::Reduce(reductions.next().unwrap_or_default()),
                });
            }
            context.calls.push((call, body, operands));
        }
        self.site = Some(calls[0].site);
        Ok(context)
    }

    fn in_memory(&mut self, view: &View) -> Option<Place> {
        (!matches!(self.plan.slots.home(view.slot), Home::Uniform | Home::Held | Home::Passing))
            .then(|| self.view(view))
    }

    fn slice(&mut self, first: Place, len: Reg) -> Passed {
        Passed { words: smallvec![self.generic(first), self.code.resize(len, 64)], space: first.space }
    }

    fn supplied(&mut self, call: &Call, number: usize) -> Prepared {
        let Work::Kernel(kernel) = call.work else { unreachable!("only kernels have such parameters") };
        let size = kernel.parameters[number].size as u64;
        let (first, len) = match kernel.parameters[number].role {
            Role::Thread => {
                let first = Place {
                    space: Space::Shared,
                    address: self.code.compute(8, "mov.u64", SHARED),
                    offset: 0,
                    alignment: 32,
                };
                (first, self.code.compute(4, "mov.u32", "%dynamic_smem_size"))
            }
            Role::Block { .. } | Role::Shared => {
                let each = size.next_multiple_of(32);
                let all = self.shared_part(
                    Part::Team(std::ptr::from_ref(kernel).addr(), number),
                    each * self.program.threads / call.team(),
                );
                let team = self.code.compute(4, "shr.u32", format_args!("{}, {}", self.thread, call.team().ilog2()));
                (self.advance(all, team, each), self.code.compute(4, "mov.b32", size))
            }
            _ => return Prepared::Index,
        };
        Prepared::Fixed(self.slice(first, len))
    }

    /// All the loads of `tiling.depth` rounds, then each round's calls and stores.
    fn rounds(
        &mut self,
        pass: &Pass,
        context: &Context,
        tiling: Tiling,
        [first, extent]: [Reg; 2],
        lanes: &[Vec<Value>],
    ) {
        let (bits, width) = (first.bits(), tiling.width);
        // If the extent is a multiple of the width, a thread has all of its elements of a round or none.
        let whole = width == 1 || pass.extent().len.as_word().is_some_and(|len| len % width == 0);
        let add = |this: &mut Self, index: Reg, more: u64| {
            this.code.compute(bits / 8, format_args!("add.u{bits}"), format_args!("{index}, {more}"))
        };
        let mut rounds = Vec::new();
        for depth in 0..tiling.depth {
            let index = add(self, first, depth * self.program.stride(tiling) / pass.team());
            let present = (0..if whole { 1 } else { width }).map(|at| {
                let element = add(self, index, at);
                self.code.test(format_args!("lt.u{bits}"), element, extent)
            });
            let mut round = Round { index, present: present.collect(), values: Vec::new() };
            for (view, stream) in &context.streams {
                let size = self.plan.slots.size(view.slot);
                round.values.push(match self.plan.slots.home(view.slot) {
                    Home::Held => self.resident(view.slot, tiling.depth * width)[(depth * width) as usize..]
                        [..width as usize]
                        .to_vec(),
                    _ => (0..width).map(|_| self.code.literal(&vec![0; size as usize])).collect(),
                });
                if let Some(place) = stream.place.filter(|_| stream.loads) {
                    self.stream("ld", place, size, &round, &round.values[round.values.len() - 1]);
                }
            }
            rounds.push(round);
        }
        for mut round in rounds {
            let done = self.code.label();
            for (at, lane) in lanes.iter().enumerate() {
                if let Some(present) = round.present.get(at) {
                    emit!(self, "@!{present} bra {done}");
                }
                let values: Vec<_> = round.values.iter().map(|stream| stream[at].clone()).collect();
                let index = add(self, round.index, at as u64);
                self.calls(context, index, &values, lane);
            }
            if pass.team() > 1 && context.streams.values().any(|stream| stream.stores) {
                round.present[0] = self.let_leader_store(pass, context, round.present[0]);
            }
            self.code.mark(done);
            for ((view, stream), values) in context.streams.iter().zip(&round.values) {
                if let Some(place) = stream.place.filter(|_| stream.stores) {
                    self.heed_failure(false);
                    self.stream("st", place, self.plan.slots.size(view.slot), &round, values);
                }
            }
        }
    }

    /// Waits until the team has its copies of the elements, and narrows `present` to the team's first thread.
    fn let_leader_store(&mut self, pass: &Pass, context: &Context, present: Reg) -> Reg {
        if context.streams.values().any(|stream| stream.stores && stream.loads) {
            emit!(self, "{}", if pass.team() == 32 { "bar.warp.sync -1" } else { "barrier.sync 1" });
        }
        emit!(self, "setp.eq.u32 {present}, {}, 0", context.extras[&RANK].words[0]);
        present
    }

    /// Moves one round of a stream: all at once if the thread has all of its elements, and otherwise one by one.
    fn stream(&mut self, operation: &str, first: Place, size: u64, round: &Round, values: &[Value]) {
        let start = self.advance(first, round.index, size);
        // The index is a multiple of the width.
        let start =
            Place { alignment: first.alignment.min(1 << (size * values.len() as u64).trailing_zeros()), ..start };
        let (&all, some) = round.present.split_last().expect("a round has an element");
        let words: Vec<_> = values.iter().flatten().copied().collect();
        self.transfer(operation, start, &words, word(size), When(Some(all)));
        for ((present, value), at) in some.iter().zip(values).zip(0..) {
            let alone = self.code.predicate();
            emit!(self, "xor.pred {alone}, {present}, {all}");
            self.transfer(operation, start.plus(at * size), value, word(size), When(Some(alone)));
        }
    }

    /// Takes the element at `index` through every call.
    fn calls(&mut self, context: &Context, index: Reg, values: &[Value], lane: &[Value]) {
        let index = self.code.resize(index, 64);
        for (call, body, operands) in &context.calls {
            self.site = Some(call.site);
            let passed = operands.iter().map(|operand| match operand {
                Prepared::Fixed(passed) => passed.clone(),
                Prepared::Index => Passed::from(smallvec![index] as Value),
                Prepared::Element(stream) => values[*stream].clone().into(),
                Prepared::Reduce(reduction) => lane[*reduction].clone().into(),
                Prepared::Row { first, width, size } => {
                    let start = self.code.compute(8, "mul.lo.u64", format_args!("{index}, {width}"));
                    let row = self.advance(*first, start, *size);
                    self.slice(row, *width)
                }
            });
            let mut passed: HashMap<_, _> = passed.enumerate().collect();
            match (body, call.work) {
                (Some(body), _) => {
                    if !body.is_harmless {
                        self.heed_failure(false);
                    }
                    passed.extend(context.extras.clone());
                    self.paste(body, &passed);
                }
                (None, Work::Swap) => {
                    let [a, b] = [&passed[&0].words, &passed[&1].words];
                    let spare: Value = a.iter().map(|it| self.code.reg(it.bits() / 8)).collect();
                    [(&spare, a), (a, b), (b, &spare)].into_iter().for_each(|(to, from)| self.code.copy(to, from));
                }
                (None, _) => self.code.copy(&passed[&1].words, &passed[&0].words),
            }
        }
    }
}

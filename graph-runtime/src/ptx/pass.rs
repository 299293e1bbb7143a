//! Code for a pass: each thread loads its elements, takes them through every call in registers, and stores them.

use graph_device::abi::{COORDINATES, RANK};

use super::Emitter;
use super::call::{Context, Element};
use super::code::{Reg, Value, When, emit, word};
use super::memory::Place;
use super::paste::Route;
use crate::Result;
use crate::checked::Call;
use crate::plan::Home;
use crate::plan::program::{Pass, Step, Tiling, has_loop};

/// The elements that a thread has in one round.
struct Round {
    /// The first one: `skip` after the thread's `first` of these rounds.
    first: Reg,
    skip: u64,
    /// Whether each is within the extent, or all are.
    present: Vec<When>,
    /// For each stream, the value of each.
    values: Vec<Vec<Value>>,
    /// For each, the register of each call's route. Empty if they have none.
    routes: Vec<Vec<Option<Reg>>>,
}

impl<'a> Emitter<'a> {
    pub(super) fn pass(&mut self, pass: &'a Pass) -> Result<()> {
        self.team = Some(pass.team()).filter(|&team| pass.is_in_every_block() && team < self.program.threads);
        let tallies = self.start_tallies(pass);
        let context = self.prepare(&pass.calls, pass.team(), &tallies)?;
        let Some(tiling) = pass.tiling else {
            let values: Vec<_> = context.streams.keys().map(|view| self.uniform(view.slot)).collect();
            let zero = self.code.compute(4, "mov.b32", 0);
            self.calls(&context, Element { index: zero, last: 0, values, lanes: &[], flat: None, routes: Vec::new() });
            return Ok(());
        };
        let (threads, stride) = (self.program.threads, self.program.stride(tiling));
        let step = stride * tiling.depth;
        let extent = self.length(&pass.extent().len, pass.threads() + step);
        let (bits, size) = (extent.bits(), extent.bits() / 8);
        let [block, thread] = [self.block_of(tiling), self.thread].map(|number| self.code.resize(number, bits));
        let (mad, runs) = (format!("mad.lo.u{bits}"), tiling.runs());
        let first = self.code.compute(size, &mad, format_args!("{block}, {}, {thread}", runs * threads));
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
        let (repeats, stride) = (pass.threads() > step, step / pass.team());
        if repeats && tiling.is_reversed {
            let rounds = self.code.compute(size, format_args!("div.u{bits}"), format_args!("{extent}, {stride}"));
            let start = self.code.compute(size, &mad, format_args!("{rounds}, {stride}, {index}"));
            let past = self.code.test(format_args!("ge.u{bits}"), start, extent);
            emit!(self, "mov.b{bits} {index}, {start}");
            // Below the first round the index wraps around, which is past the extent too.
            emit!(self, "@{past} sub.u{bits} {index}, {index}, {stride}");
        }
        self.code.mark(next_round);
        if repeats {
            let past = self.code.test(format_args!("ge.u{bits}"), index, extent);
            emit!(self, "@{past} bra {rounds_done}");
        }
        self.rounds(pass, &context, tiling, [index, extent], &lanes);
        if repeats {
            emit!(self, "{}.u{bits} {index}, {index}, {stride}", if tiling.is_reversed { "sub" } else { "add" });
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
        self.finish_tallies(&tallies);
        if tiling.is_in_every_block {
            self.store_outputs(pass);
        }
        Ok(())
    }

    /// The number under which this block takes its elements.
    fn block_of(&mut self, tiling: Tiling) -> Reg {
        // Blocks start in order, so a pass goes backwards only if they take each other's places. That changes an element's
        // owner, which another step could rely on.
        let is_alone = matches!(self.program.steps[..], [Step::Pass(_)]);
        match () {
            _ if tiling.is_in_every_block => self.code.compute(4, "mov.b32", 0),
            _ if tiling.is_reversed && is_alone => {
                self.code.compute(4, "sub.u32", format_args!("{}, {}", self.program.blocks - 1, self.block))
            }
            _ if tiling.first_block > 0 => {
                self.code.compute(4, "xor.b32", format_args!("{}, {}", self.block, tiling.first_block))
            }
            _ => self.block,
        }
    }

    /// The whole of an `unsafe` kernel.
    pub(super) fn shaped(&mut self, call: &'a Call) -> Result<()> {
        let mut context = self.prepare(std::slice::from_ref(call), 1, &[])?;
        let mut coordinates = Value::new();
        for name in ["tid", "ctaid", "ntid", "nctaid"] {
            coordinates.extend(
                ['x', 'y', 'z'].map(|axis| self.code.compute(8, "cvt.u64.u32", format_args!("%{name}.{axis}"))),
            );
        }
        context.extras.insert(COORDINATES, coordinates.into());
        self.calls(
            &context,
            Element { index: self.thread, last: 0, values: Vec::new(), lanes: &[], flat: None, routes: Vec::new() },
        );
        Ok(())
    }

    /// All the loads of `tiling.depth` rounds, then their calls, and then their stores.
    fn rounds(
        &mut self,
        pass: &Pass,
        context: &Context,
        tiling: Tiling,
        [first, extent]: [Reg; 2],
        lanes: &[Vec<Value>],
    ) {
        let stride = self.program.stride(tiling);
        let mut rounds: Vec<_> =
            (0..tiling.depth).map(|depth| self.load_round(pass, context, tiling, depth, [first, extent])).collect();
        let last = pass.threads() + stride * tiling.depth;
        // Flat bodies pay off where their loads can overlap, or where a loop can hoist their addresses.
        let flat = pass.team() == 1
            && context.flattens()
            && (tiling.width * tiling.depth > 1 || has_loop(&self.program.steps));
        if flat && self.in_loop && self.program.takes_at_once(pass, tiling) {
            self.learn_routes(context, &mut rounds, last, lanes);
        }
        let mut unchecked = Vec::new();
        for round in &mut rounds {
            let done = self.code.label();
            for (at, lanes) in lanes.iter().enumerate() {
                if let Some(When(Some(present))) = round.present.get(at).filter(|_| !flat) {
                    emit!(self, "@!{present} bra {done}");
                }
                let element = self.element_of(round, at, last, lanes, Route::Follow);
                unchecked.extend(self.calls(context, Element { flat: element.flat.filter(|_| flat), ..element }));
            }
            if pass.team() > 1
                && !pass.is_in_every_block()
                && context.streams.values().any(|stream| stream.stores && stream.loads)
            {
                // The team needs its copies of an element before the first thread replaces it.
                emit!(self, "{}", if pass.team() == 32 { "bar.warp.sync -1" } else { "barrier.sync 1" });
            }
            self.code.mark(done);
            if pass.team() > 1 {
                let leads = self.code.test("eq.u32", context.extras[&RANK].words[0], 0);
                round.present[0].0.inspect(|present| emit!(self, "and.pred {leads}, {leads}, {present}"));
                round.present[0] = When(Some(leads));
            }
        }
        self.check(unchecked);
        for round in &mut rounds {
            round.present.iter_mut().for_each(|present| *present = self.unless_failed(*present));
            for ((view, stream), values) in context.streams.iter().zip(&round.values) {
                if let Some(place) = stream.place.filter(|_| stream.stores) {
                    self.stream("st", place, self.slots.size(view.slot), round, values);
                }
            }
        }
    }

    fn element_of<'e>(
        &mut self,
        round: &Round,
        at: usize,
        last: u64,
        lanes: &'e [Value],
        route: fn(Reg) -> Route,
    ) -> Element<'e> {
        Element {
            index: self.code.add(round.first, round.skip + at as u64),
            last,
            values: round.values.iter().map(|it| it[at].clone()).collect(),
            lanes,
            flat: Some(round.present[at.min(round.present.len() - 1)]),
            routes: round.routes.get(at).into_iter().flatten().map(|it| it.map(route)).collect(),
        }
    }

    /// Finds the routes of a thread's elements, which `rounds` has all of, the first time that it comes by.
    fn learn_routes(&mut self, context: &Context, rounds: &mut [Round], last: u64, lanes: &[Vec<Value>]) {
        let have_routes = context.have_routes();
        if !have_routes.contains(&true) {
            return;
        }
        let (learnt, done, mut unchecked) = (self.code.predicate(), self.code.label(), Vec::new());
        self.code.start += &format!("mov.pred {learnt}, 0;\n");
        emit!(self, "@{learnt} bra {done}");
        for round in rounds {
            for (at, lanes) in lanes.iter().enumerate() {
                round.routes.push(have_routes.iter().map(|has| has.then(|| self.code.reg(4))).collect());
                let element = self.element_of(round, at, last, lanes, Route::Learn);
                unchecked.extend(self.calls(context, element));
            }
        }
        self.check(unchecked);
        emit!(self, "mov.pred {learnt}, 1");
        self.code.mark(done);
    }

    fn load_round(
        &mut self,
        pass: &Pass,
        context: &Context,
        tiling: Tiling,
        depth: u64,
        [first, extent]: [Reg; 2],
    ) -> Round {
        let (width, stride) = (tiling.width, self.program.stride(tiling));
        let skip = depth * if tiling.is_packed { self.program.threads * width } else { stride } / pass.team();
        let divides = |part: u64| {
            pass.extent().len.as_word().is_some_and(|len| len > 0 && (len * pass.team()).is_multiple_of(part))
        };
        let mut is_present = |at| {
            let element = self.code.add(first, skip + at);
            When(Some(self.code.test(format_args!("lt.u{}", first.bits()), element, extent)))
        };
        let present = match () {
            _ if divides(stride * tiling.depth) => vec![When(None)],
            _ if width == 1 || divides(width) => vec![is_present(0)],
            _ => (0..width).map(is_present).collect(),
        };
        let mut round = Round { first, skip, present, values: Vec::new(), routes: Vec::new() };
        for (view, stream) in &context.streams {
            let size = self.slots.size(view.slot);
            let values = match self.slots.home(view.slot) {
                Home::Held => self.resident(view.slot, tiling.depth * width).split_off((depth * width) as usize),
                _ => (0..width).map(|_| self.code.literal(&vec![0; size as usize])).collect(),
            };
            let values = values[..width as usize].to_vec();
            if let Some(place) = stream.place.filter(|_| stream.loads) {
                self.stream("ld", place, size, &round, &values);
            }
            round.values.push(values);
        }
        round
    }

    /// Moves one round of a stream: all at once if the thread has all of its elements, and otherwise one by one.
    fn stream(&mut self, operation: &str, first: Place, size: u64, round: &Round, values: &[Value]) {
        let start = self.advance(first, round.first, size).plus(round.skip * size);
        // The index is a multiple of the width.
        let start =
            Place { alignment: first.alignment.min(1 << (size * values.len() as u64).trailing_zeros()), ..start };
        let (&all, some) = round.present.split_last().expect("a round has an element");
        let words: Vec<_> = values.iter().flatten().copied().collect();
        self.transfer(operation, start, &words, word(size), all);
        for (((present, all), value), at) in some.iter().filter_map(|present| present.0.zip(all.0)).zip(values).zip(0..)
        {
            let alone = self.code.predicate();
            emit!(self, "xor.pred {alone}, {present}, {all}");
            self.transfer(operation, start.plus(at * size), value, word(size), When(Some(alone)));
        }
    }
}

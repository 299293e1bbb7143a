//! The elements that a thread has in flight: their loads, then their calls, and then their stores.

use ptx_ir::Comparison::{Eq, Lt};
use ptx_ir::rewrite::Memory;
use ptx_ir::{Guard, Opcode, Reg, Type, op};

use super::call::{Calls, Element};
use super::cells::Gathered;
use super::code::{Code, Value};
use super::context::{Context, Preloaded};
use super::inline::Route;
use super::place::Place;
use crate::abi::{WARP, word};
use crate::plan::{Home, TiledPass};

/// A pass, at the point where a thread takes its next `tiling.depth` rounds.
#[derive(Clone, Copy)]
pub(super) struct Rounds<'r> {
    pub pass: &'r TiledPass,
    pub calls: &'r Calls<'r>,
    /// The thread's first element of these rounds, and the number of elements in all.
    pub first: Reg,
    pub extent: Reg,
    /// For each of the thread's lanes, its value in each reduction.
    pub lanes: &'r [Vec<Value>],
}

/// The `tiling.width` neighbouring elements that a thread has in one round.
struct Round {
    /// How far they are after the first of all rounds.
    skip: u64,
    /// Whether each is within the extent. One entry stands for all.
    present: Vec<Option<Guard>>,
    /// For each stream, the value of each.
    values: Vec<Vec<Value>>,
    /// For each, what it has of each stream of cells.
    cells: Vec<Vec<Gathered>>,
    /// For each, the register of each call's route, if they have any.
    routes: Vec<Vec<Option<Reg>>>,
    /// For each, what has been loaded ahead, if anything is.
    preloaded: Vec<Preloaded>,
}

impl Round {
    fn is_present(&self, at: usize) -> Option<Guard> {
        self.present[at.min(self.present.len() - 1)]
    }
}

impl Rounds<'_> {
    pub fn write(&self, cx: &mut Context) {
        let Self { pass, calls, .. } = *self;
        let mut rounds: Vec<_> = (0..pass.tiling.depth).map(|depth| self.load(cx, depth)).collect();
        if let Some(have_routes) = pass.routes.as_ref().filter(|have_routes| have_routes.contains(&true)) {
            self.learn_routes(cx, &mut rounds, have_routes);
        }
        let mut unchecked = Vec::new();
        self.preload(cx, rounds.first_mut());
        for number in 0..rounds.len() {
            self.preload(cx, rounds.get_mut(number + 1));
            let round = &mut rounds[number];
            if pass.routes.is_none() {
                self.run_with_branches(cx, round);
                continue;
            }
            for at in 0..self.lanes.len() {
                let (element, routes) =
                    (self.element(cx, round, at), round.routes.get(at).map_or(&[][..], Vec::as_slice));
                let all =
                    (0..pass.calls.len()).map(|call| (call, routes.get(call).copied().flatten().map(Route::Follow)));
                unchecked.extend(calls.run_predicated(cx, &element, round.is_present(at), all));
            }
        }
        cx.inliner.check(&mut cx.code, unchecked);
        for round in &mut rounds {
            round.present.iter_mut().for_each(|present| *present = cx.watch.unless_failed(&mut cx.code, *present));
            for ((view, stream), values) in calls.streams.iter().zip(&round.values) {
                if let Some(place) = stream.place.filter(|_| stream.stores) {
                    self.transfer(&mut cx.code, Opcode::St, place, cx.storage.slots.size(view.slot), round, values);
                }
            }
            for (at, gathered) in round.cells.iter().enumerate() {
                calls
                    .cells
                    .values()
                    .zip(gathered)
                    .for_each(|(it, own)| it.store(&mut cx.code, own, round.is_present(at)));
            }
        }
    }

    /// Makes the first loads of a `round`, if there is one and the pass loads ahead.
    fn preload(&self, cx: &mut Context, round: Option<&mut Round>) {
        let Some((round, early)) = round.zip(self.pass.ahead) else { return };
        for at in 0..self.lanes.len() {
            let element = self.element(cx, round, at);
            let preloaded = self.calls.preload(cx, 0, &element, early, round.is_present(at));
            round.preloaded.push(preloaded);
        }
    }

    fn run_with_branches(&self, cx: &mut Context, round: &mut Round) {
        let (Self { pass, calls, .. }, done) = (*self, cx.code.label());
        for at in 0..self.lanes.len() {
            round.present.get(at).copied().flatten().inspect(|&present| cx.code.jump_if(!present, done));
            let element = self.element(cx, round, at);
            calls.run(cx, &element);
        }
        let code = &mut cx.code;
        let updates =
            calls.streams.values().any(|it| it.stores && it.loads) || calls.cells.values().any(|it| it.stores);
        if pass.team() > 1 && !pass.is_in_every_block() && updates {
            // The team needs its copies of an element before the first thread replaces it.
            if pass.team() == WARP { code.emit(op!(bar.warp.sync), -1) } else { code.emit(op!(barrier.sync), 1) }
        }
        code.mark(done);
        if pass.team() > 1 {
            let leads = code.test(calls.rank, Eq, 0);
            round.present[0].inspect(|&present| code.emit(op!(and.pred), (leads, leads, present)));
            round.present[0] = Some(leads.into());
        }
    }

    fn element<'e>(&'e self, cx: &mut Context, round: &'e Round, at: usize) -> Element<'e> {
        Element {
            index: cx.code.add(self.first, round.skip + at as u64),
            last: self.pass.threads() + cx.program.stride(self.pass) * self.pass.tiling.depth,
            values: round.values.iter().map(|it| it[at].clone()).collect(),
            lanes: &self.lanes[at],
            cells: &round.cells[at],
            preloaded: round.preloaded.get(at).cloned(),
        }
    }

    /// Finds the routes of a thread's elements, which `rounds` has all of, the first time that it comes by.
    fn learn_routes(&self, cx: &mut Context, rounds: &mut [Round], have_routes: &[bool]) {
        let has_learnt = cx.code.flag();
        let (done, mut unchecked) = (cx.code.skip_if(has_learnt), Vec::new());
        for round in rounds {
            for at in 0..self.lanes.len() {
                let routes: Vec<_> = have_routes.iter().map(|has| has.then(|| cx.code.register(Type::B32))).collect();
                let element = self.element(cx, round, at);
                let learning =
                    routes.iter().enumerate().filter_map(|(call, &route)| Some((call, Some(Route::Learn(route?)))));
                unchecked.extend(self.calls.run_predicated(cx, &element, round.is_present(at), learning));
                round.routes.push(routes);
            }
        }
        cx.inliner.check(&mut cx.code, unchecked);
        cx.code.assign(has_learnt, 1);
        cx.code.mark(done);
    }

    fn load(&self, cx: &mut Context, depth: u64) -> Round {
        let (pass, tiling, Context { code, storage, program, .. }) = (self.pass, self.pass.tiling, &mut *cx);
        let (width, stride) = (tiling.width, program.stride(pass));
        let skip = depth * if tiling.is_packed { code.threads * width } else { stride } / pass.team();
        let divides = |part: u64| {
            pass.extent().len.as_word().is_some_and(|len| len > 0 && (len * pass.team()).is_multiple_of(part))
        };
        let mut is_present = |at| {
            let element = code.add(self.first, skip + at);
            Some(code.test(element, Lt, self.extent).into())
        };
        let present = match () {
            _ if divides(stride * tiling.depth) => vec![None],
            _ if width == 1 || divides(width) => vec![is_present(0)],
            _ => (0..width).map(is_present).collect(),
        };
        let mut round =
            Round { skip, present, values: Vec::new(), cells: Vec::new(), routes: Vec::new(), preloaded: Vec::new() };
        for view in self.calls.streams.keys() {
            let size = storage.slots.size(view.slot);
            round.values.push(match storage.slots.home(view.slot) {
                Home::Held => storage.held(code, view.slot, tiling.depth * width)[(depth * width) as usize..]
                    [..width as usize]
                    .to_vec(),
                _ => (0..width).map(|_| code.literal(&vec![0; size as usize])).collect(),
            });
        }
        // The loads from memory are under way while the block waits for its copies.
        let waits = cx.is_fetching;
        for is_copy in [false, true] {
            for ((view, stream), values) in self.calls.streams.iter().zip(&round.values) {
                let is_due = |place: &Place| stream.loads && is_copy == (waits && place.memory == Memory::Shared);
                if let Some(place) = stream.place.filter(is_due) {
                    self.transfer(&mut cx.code, Opcode::Ld, place, cx.storage.slots.size(view.slot), &round, values);
                }
            }
            cx.finish_fetching();
        }
        let code = &mut cx.code;
        for at in 0..width {
            let index = if self.calls.cells.is_empty() { self.first } else { code.add(self.first, skip + at) };
            round.cells.push(self.calls.gather(code, index, round.is_present(at as usize)));
        }
        round
    }

    /// Moves one round of a stream: all at once if the thread has all of its elements, and otherwise one by one.
    fn transfer(&self, code: &mut Code, opcode: Opcode, stream: Place, size: u64, round: &Round, values: &[Value]) {
        let start = stream.advance(code, self.first, size).plus(round.skip * size);
        // The index is a multiple of the width.
        let start =
            Place { alignment: stream.alignment.min(1 << (size * values.len() as u64).trailing_zeros()), ..start };
        let (&all, some) = round.present.split_last().expect("a round has an element");
        start.transfer(code, opcode, &values.iter().flatten().copied().collect::<Vec<_>>(), word(size), all);
        for (((present, all), value), at) in some.iter().filter_map(|present| present.zip(all)).zip(values).zip(0..) {
            let is_alone = code.compute(op!(xor.pred), (present, all));
            start.plus(at * size).transfer(code, opcode, value, word(size), Some(is_alone.into()));
        }
    }
}

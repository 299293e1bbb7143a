//! Tiling the iterations of a loop. The last one, at least, always runs as written, so tiles leave only what that reads.
//!
//! ```text
//! repeat t in 0..25 { A }    =>    12 steps of A, to the spares; 12 steps of A, back; A
//! while c { A }              =>    while the next 8 are each followed by another { 8 steps of A }; the loop as it was
//! ```
//!
//! To tell how far a loop goes, its assignments run ahead on copies of their scalars. If they read a reduction, the tile
//! runs first, and all its reductions land at one barrier. Should the loop then turn out to end among those steps, the
//! tile's results are dropped: its input is untouched, and the loop as written goes on from there.

use super::Tiler;
use super::body::Iteration;
use super::calls::Run;
use super::flow::Purpose;
use super::recipe::{Recipe, Statement, grid_of};
use crate::cost::tile::{self as estimate, Repetition};
use crate::graph::tile::{Geometry, Mail};
use crate::graph::{Action, Assign, Call, Count, Extent, Operand, SlotInfo, Vertex, View, Work};
use crate::hash::{HashMap, IndexMap};
use crate::phases::unroll::assemble;
use crate::plan::{Home, Refusal};
use crate::term::{Binary, Bits, Comparison, Slot, Term, Type};
use crate::{Site, cost};

/// Vertices that run one after another.
pub(super) fn chain(site: Site, actions: impl IntoIterator<Item = Action>) -> Vec<Vertex> {
    let vertex = |(at, action): (usize, Action)| {
        let own = if let Action::Call(call) = &action { call.site } else { site };
        Vertex::new(own, Vec::from_iter(at.checked_sub(1)), action)
    };
    actions.into_iter().enumerate().map(vertex).collect()
}

fn in_order(site: Site, parts: impl IntoIterator<Item = Vec<Vertex>>) -> Vec<Vertex> {
    assemble(parts.into_iter().enumerate().map(|(at, part)| (site, Vec::from_iter(at.checked_sub(1)), part)))
}

fn set(site: Site, slot: Slot, value: Term) -> Action {
    Action::Assign(Assign::scalar(site, slot, value))
}

impl Tiler<'_> {
    /// What replaces the loop `vertex`, and whether that still needs the first value of its counter.
    pub(super) fn tile_loop(&mut self, vertex: &Vertex) -> Result<(Vec<Vertex>, bool), Refusal> {
        let Action::Loop { enter, again, body, count } = &vertex.action else { unreachable!("it is a loop") };
        let iteration = Iteration::of(body, again, self.slots)?;
        let counts_alone =
            |count: &&Count| iteration.carried().iter().all(|&it| it == count.counter) && iteration.tested().is_empty();
        if let Some(count @ Count { counter, start, iterations }) = count.as_ref().filter(counts_alone) {
            let (mut rest, mut reads) = (body.clone(), Vec::new());
            body[..body.len() - 1].iter().for_each(|vertex| vertex.accesses(&mut reads));
            let is_read = reads.iter().any(|it| it.resource == *counter);
            // Tiles that need not know the count are all alike, so their kernel is written once.
            let (tiles, made) = self.counted(&iteration, *iterations, is_read.then_some(count), vertex.site)?;
            rest.last_mut().into_iter().filter(|_| !is_read).for_each(|step| step.action = Action::Empty);
            let next = set(vertex.site, *counter, start.clone().binary(Binary::Add, Term::integer(start.ty, made)));
            let tiles = chain(vertex.site, tiles.into_iter().chain(is_read.then_some(next)));
            return Ok((
                in_order(vertex.site, [tiles].into_iter().chain((made..*iterations).map(|_| rest.clone()))),
                false,
            ));
        }
        let guess = count
            .as_ref()
            .map(|it| it.iterations)
            .or(iteration.limit())
            .map_or(cost::SWEEPS, |it| it.min(cost::MOST_SWEEPS));
        let (recipe, geometry) = self.prepare(&iteration, Repetition::Open(guess))?;
        let entered = self.scalar(Type::Bool, "entered");
        let mut actions = vec![set(vertex.site, entered, enter.clone())];
        let enter = Term::scalar(Type::Bool, entered);
        actions.extend(self.open(&iteration, &recipe, geometry, enter.clone(), vertex.site));
        actions.push(Action::Loop { enter, again: again.clone(), body: body.clone(), count: None });
        Ok((chain(vertex.site, actions), true))
    }

    fn scalar(&mut self, ty: Type, label: &'static str) -> Slot {
        self.slots.add(SlotInfo::scalar(ty, label), Home::Nowhere)
    }

    /// The recipe for `iteration`, and its best geometry, if tiles can run it and are faster.
    fn prepare(&self, iteration: &Iteration, repetition: Repetition) -> Result<(Recipe, Geometry), Refusal> {
        let (statements, tested) = (iteration.without_tests()?, iteration.tested());
        let calls = || statements.iter().filter_map(Statement::call);
        let grid = calls().find_map(grid_of).ok_or(Refusal::Size)?;
        let is_ahead = !tested.is_empty() || iteration.passes_break;
        let mut failing = iteration.assignments().filter(|it| is_ahead && it.value.can_fail()).map(|it| it.site);
        if let Some(site) = failing.next().or(iteration.again.can_fail().then(|| statements[0].site())) {
            return Err(Refusal::Ahead(site));
        }
        let recipe = Recipe::of(&statements, &grid, Purpose::Repeated { tested: &tested, is_ahead }, self.slots)?;
        if recipe.replaced().next().is_none() || recipe.sweep.stencils().all(|it| it.kernel().is_none()) {
            return Err(Refusal::Independent);
        }
        if let Some((_, site)) =
            recipe.operands.iter().find(|it| iteration.passes_break && it.0.terms().any(Term::can_fail))
        {
            return Err(Refusal::Ahead(*site));
        }
        // The copies of the scalars would run ahead of the buffers too.
        let is_written = |slot| calls().flat_map(Call::data).any(|it| it.writes && it.view.slot == slot);
        let mut terms = iteration.assignments().map(|it| &it.value).chain([&iteration.again]);
        if terms.any(|it| it.reads_any(|slot| is_written(*slot))) {
            return Err(Refusal::Moving(statements[0].site()));
        }
        self.spares.admit(&recipe, self.slots, self.abilities)?;
        let plain = estimate::untiled(calls(), self.slots, self.abilities);
        let plain = plain * if recipe.sweep.rank == 3 { cost::UNTILED_SOLID } else { 1.0 };
        let choice = estimate::choose(&recipe.sweep, repetition, plain, self.abilities).ok_or(Refusal::Registers)?;
        let count = match repetition {
            Repetition::Once => 1.0,
            Repetition::Counted(count) | Repetition::Open(count) => count as f64,
        };
        if choice.time >= count * plain {
            return Err(Refusal::Slower { tiled: choice.time / count.max(1.0), plain });
        }
        Ok((recipe, choice.geometry))
    }

    /// The tiles for the first of this many `iterations`, and how many of those they make. Only a counter is carried.
    pub(super) fn counted(
        &mut self,
        iteration: &Iteration,
        iterations: u64,
        count: Option<&Count>,
        site: Site,
    ) -> Result<(Vec<Action>, u64), Refusal> {
        let most = Some(iterations.saturating_sub(1)).filter(|&it| it > 1).ok_or(Refusal::Independent)?;
        let (recipe, geometry) = self.prepare(iteration, Repetition::Counted(most))?;
        let (mut tiles, made) = estimate::tiles_for(most, &geometry, &recipe.sweep);
        let replaced = recipe.replaced().filter(|_| !geometry.is_in_place(&recipe.sweep));
        let mail = geometry.is_resident.then(|| {
            let len = 2 * Mail::of(&recipe.sweep, &geometry).half / Mail::LETTER;
            self.slots.add(SlotInfo { len, ..SlotInfo::scalar(Type::SIZE, "mail") }, Home::Nowhere)
        });
        let most_steps = estimate::most_steps(&geometry);
        let spares: HashMap<_, _> = replaced.map(|it| (it, self.spares.of(it, self.slots))).collect();
        let ty = count.map_or(Type::SIZE, |it| it.start.ty);
        let trips = (tiles > cost::TILES_IN_A_ROW)
            .then(|| (self.scalar(Type::SIZE, "trip"), tiles / cost::TILES_IN_A_BODY - 1));

        // The tile with this `number` starts `done` iterations after the first.
        let tile = |number: u64, done: Term, steps| {
            let homes = |buffer| {
                let spare = spares.get(&buffer).copied().unwrap_or(buffer);
                if number.is_multiple_of(2) { [buffer, spare] } else { [spare, buffer] }
            };
            let start = |slot| match count {
                Some(count) if count.counter == slot => count.start.clone().binary(Binary::Add, done.clone().cast(ty)),
                _ => Term::constant(self.slots.info(slot).ty, Bits::zero(self.slots.size(slot) as usize)),
            };
            Action::Call(recipe.call(
                Run { geometry, steps, homes: &homes, side: None, mail, start: &start, targets: &[] },
                self.slots,
            ))
        };
        let (mut actions, mut done) = (Vec::new(), 0);
        if let Some((counter, trips)) = trips {
            let (steps, trip) = (made / tiles, Term::scalar(Type::SIZE, counter));
            let each = cost::TILES_IN_A_BODY * steps;
            let first = |at: u64| {
                trip.clone().binary(Binary::Multiply, Term::size(each)).binary(Binary::Add, Term::size(at * steps))
            };
            // The tiles after the loop make up for what the division has left over.
            let body = (0..cost::TILES_IN_A_BODY).map(|at| tile(at, first(at), steps));
            let body = chain(site, body.chain([set(site, counter, trip.clone().binary(Binary::Add, Term::size(1)))]));
            let trips = if steps == most_steps { trips } else { made / each - 1 };
            let again = trip.compare(Comparison::Less, Term::size(trips));
            actions.extend([
                set(site, counter, Term::size(0)),
                Action::Loop { enter: Term::truth(true), again, body, count: None },
            ]);
            done = trips * each;
            tiles = if geometry.moves {
                (made - done) / steps
            } else {
                (made - done).div_ceil(most_steps).next_multiple_of(2)
            };
        }
        for number in 0..tiles {
            let steps = (made - done).div_ceil(tiles - number);
            actions.push(tile(number, Term::size(done), steps));
            done += steps;
        }
        Ok((actions, made))
    }

    /// A loop of tiles that stops at most one tile before the loop of `iteration` would, which runs if `enter`.
    fn open(
        &mut self,
        iteration: &Iteration,
        recipe: &Recipe,
        geometry: Geometry,
        enter: Term,
        site: Site,
    ) -> Vec<Action> {
        let (carried, info) = (iteration.carried(), |this: &Self, slot| this.slots.info(slot));
        let copies: IndexMap<_, _> =
            iteration.scalars().into_iter().map(|it| (it, self.slots.add(info(self, it), Home::Nowhere))).collect();
        let each_step = (0..geometry.steps).flat_map(|_| &recipe.targets);
        let results: Vec<_> = each_step.map(|&it| self.slots.add(info(self, it), Home::Nowhere)).collect();
        let spares: IndexMap<_, _> = recipe.replaced().map(|it| (it, self.spares.of(it, self.slots))).collect();
        let [side, goes_on] = [(Type::U32, "side"), (Type::Bool, "goes_on")].map(|(ty, label)| self.scalar(ty, label));
        let value = |slot| Term::scalar(self.slots.info(slot).ty, slot);
        let start = |slot| match carried.contains(&slot) {
            true => value(slot),
            false => Term::constant(self.slots.info(slot).ty, Bits::zero(self.slots.size(slot) as usize)),
        };
        let copied = |term: &Term| term.map(&|slot| copies.get(slot).copied().unwrap_or(*slot));

        let mut ahead: Vec<_> = copies.iter().map(|(&slot, &copy)| set(site, copy, start(slot))).collect();
        let mut landed = results.iter();
        for _ in 0..geometry.steps {
            for statement in &iteration.statements {
                let Statement::Assign(it) = statement else {
                    let targets = statement.targets().into_iter().filter(|it| recipe.targets.contains(it));
                    ahead.extend(
                        targets.zip(&mut landed).map(|(target, &result)| set(site, copies[&target], value(result))),
                    );
                    continue;
                };
                let (copy, next) = (copies[&it.slot], copied(&it.value));
                ahead.push(set(
                    it.site,
                    copy,
                    if next.can_fail() { value(goes_on).select(next, value(copy)) } else { next },
                ));
            }
            ahead.push(set(site, goes_on, value(goes_on).and(copied(&iteration.again))));
        }
        let turned = value(side).binary(Binary::Xor, value(goes_on).cast(Type::U32));
        let commit =
            carried.iter().map(|&slot| set(site, slot, value(goes_on).select(value(copies[&slot]), value(slot))));
        let commit: Vec<_> = commit.chain([set(site, side, turned)]).collect();
        let homes = |buffer| [buffer, spares.get(&buffer).copied().unwrap_or(buffer)];
        let run = Run {
            geometry,
            steps: geometry.steps,
            homes: &homes,
            side: Some(value(side)),
            mail: None,
            start: &start,
            targets: &results,
        };
        let tile = vec![Action::Call(recipe.call(run, self.slots))];
        let (before, body) = if results.is_empty() {
            (ahead.clone(), [tile, commit, ahead])
        } else {
            (Vec::new(), [tile, ahead, commit])
        };

        let mut actions = vec![set(site, side, Term::integer(Type::U32, 0)), set(site, goes_on, enter)];
        actions.extend(before);
        actions.push(Action::Loop {
            enter: value(goes_on),
            again: value(goes_on),
            body: chain(site, body.concat()),
            count: None,
        });
        actions.extend(spares.iter().map(|(&buffer, &spare)| {
            let capacity = self.slots.info(buffer).len;
            let len = value(side).cast(Type::SIZE).binary(Binary::Multiply, Term::size(capacity));
            let part = |slot, writes| Operand::element(View { len: len.clone(), ..self.slots.whole(slot) }, writes);
            let copy = Call::fixed(site.moving(), Work::Copy, capacity, [part(spare, false), part(buffer, true)]);
            Action::Call(Call { extent: Extent { len, capacity }, ..copy })
        }));
        actions
    }
}

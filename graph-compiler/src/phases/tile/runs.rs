//! Tiling calls that follow each other in a block.
//!
//! ```text
//! A; A; A; A; A                           =>    2 steps of A, to the spares; 2 steps of A, back; A
//! red(u); black(u); residual(u, r); ...   =>    one tile of all three, from u to its spare; swap(u, spare); ...
//! ```
//!
//! Two such swaps cancel, and one that is left over becomes a copy.

use std::ops::Range;

use super::body::Iteration;
use super::calls::Run;
use super::flow::Purpose;
use super::loops::chain;
use super::recipe::{Recipe, Statement, grid_of};
use super::{Piece, Tiler};
use crate::cost::TILE_STATEMENTS;
use crate::cost::tile::{self as estimate, Repetition};
use crate::graph::tile::Geometry;
use crate::graph::{Action, Call, Operand, Vertex, Work};
use crate::hash::{HashMap, HashSet, IndexMap};
use crate::phases::zeros::overwritten;
use crate::plan::{Refusal, Slots};
use crate::term::Slot;

/// The fewest repetitions that count as a loop.
const FEWEST_REPETITIONS: usize = 4;

/// What takes the place of some vertices.
enum Replacement {
    Repeated(Vec<Action>),
    Once(Box<Recipe>, Geometry),
}

/// A block, with the vertices that touch each slot.
struct Block<'a> {
    vertices: &'a [Vertex],
    users: HashMap<Slot, Vec<usize>>,
}

impl Block<'_> {
    /// The calls from vertex `start` on, with their positions, up to the first vertex that a tile cannot take or step over.
    fn calls(&self, start: usize, steps_over_lives: bool) -> impl Iterator<Item = (usize, &Call)> {
        let is_passive = move |it: &Vertex| match it.action {
            Action::Alloc(_) | Action::Free(_) => steps_over_lives,
            _ => matches!(it.action, Action::Empty),
        };
        (start..).zip(&self.vertices[start..]).filter(move |it| !is_passive(it.1)).map_while(|(at, it)| {
            match &it.action {
                Action::Call(call) if it.enabled && call.tile.is_none() => Some((at, call)),
                _ => None,
            }
        })
    }

    /// Whether nothing reads the values that `slot` has before vertex `end`.
    fn is_dead(&self, slot: Slot, end: usize, slots: &Slots) -> bool {
        let users = &self.users[&slot];
        let Some(&next) = users.get(users.partition_point(|&at| at < end)) else {
            return matches!(self.vertices[users[0]].action, Action::Alloc(_));
        };
        match &self.vertices[next] {
            Vertex { action: Action::Alloc(_) | Action::Free(_), .. } => true,
            Vertex { action: Action::Call(call), enabled: true, .. } => {
                overwritten(call, slot, slots).contains(&(0..slots.info(slot).len))
                    && !call.terms().any(|term| term.reads(slot))
            }
            _ => false,
        }
    }
}

impl Tiler<'_> {
    /// The vertices of a block, with tiles in the place of some runs of calls.
    pub(super) fn tile_runs(&mut self, vertices: Vec<Vertex>) -> Vec<Piece> {
        let mut block = Block { vertices: &vertices, users: HashMap::default() };
        for (at, vertex) in vertices.iter().enumerate() {
            super::slots_of(std::slice::from_ref(vertex))
                .into_iter()
                .for_each(|slot| block.users.entry(slot).or_default().push(at));
        }
        let (mut found, mut at, mut repeats_from) = (Vec::new(), 0, 0);
        let mut declined = HashSet::default();
        while at < vertices.len() {
            let is_call = matches!(vertices[at].action, Action::Call(_));
            let repeated =
                (is_call && at >= repeats_from).then(|| self.repeated(&block, at, &mut repeats_from)).flatten();
            let once = || {
                // The iterations of an unrolled loop would each be declined for the same reason.
                let ahead = Vec::from_iter(block.calls(at, true).take(TILE_STATEMENTS).map(|(_, call)| {
                    (call.site, Vec::from_iter(call.data().map(|it| (it.view.slot, it.view.reach.clone()))))
                }));
                let tile = (is_call && !declined.contains(&ahead)).then(|| self.once(&block, at)).flatten();
                declined.extend((is_call && tile.is_none()).then_some(ahead));
                tile
            };
            match repeated.or_else(once) {
                Some((end, replacement)) => found.push((std::mem::replace(&mut at, end)..end, replacement)),
                None => at += 1,
            }
        }
        let (mut pieces, mut moved): (Vec<_>, _) = (vertices.into_iter().map(Piece::of).collect(), self.moved(&found));
        let mut ends = HashMap::default();
        for (number, (range, replacement)) in found.into_iter().enumerate() {
            let mut actions = match replacement {
                Replacement::Repeated(actions) => actions,
                Replacement::Once(recipe, geometry) => {
                    self.single(&recipe, geometry, moved.remove(&number).unwrap_or_default())
                }
            };
            // The tiles stand at the last of the vertices. The others stay as places, but a life ends after the tiles.
            for piece in &mut pieces[range.clone()] {
                let action = &mut piece.vertices[0].action;
                if !matches!(action, Action::Alloc(_)) {
                    actions.extend(
                        Some(std::mem::replace(action, Action::Empty)).filter(|it| matches!(it, Action::Free(_))),
                    );
                }
            }
            let last = &mut pieces[range.end - 1];
            last.after.extend(range.start..range.end - 1);
            (last.vertices, last.has_tile) = (chain(last.site, actions), true);
            ends.extend(range.clone().map(|at| (at, range.end - 1)));
        }
        for (at, piece) in pieces.iter_mut().enumerate() {
            piece
                .after
                .iter_mut()
                .for_each(|earlier| *earlier = ends.get(earlier).copied().filter(|&end| end < at).unwrap_or(*earlier));
        }
        pieces
    }

    /// Tiles for calls that repeat from vertex `start` on, and the vertex after those that they replace. If there are such
    /// calls, no others are looked for before `next`.
    fn repeated(&mut self, block: &Block, start: usize, next: &mut usize) -> Option<(usize, Replacement)> {
        let first: Vec<_> =
            block.calls(start, false).map(|it| it.1).take(FEWEST_REPETITIONS * TILE_STATEMENTS).collect();
        let repeats = |&len: &usize| (len..FEWEST_REPETITIONS * len).all(|at| first[at] == first[at - len]);
        let len = (1..=first.len() / FEWEST_REPETITIONS)
            .find(repeats)
            .filter(|&len| first[..len].iter().any(|it| grid_of(it).is_some()))?;
        let alike = block.calls(start, false).enumerate().take_while(|(at, it)| it.1 == first[at % len]);
        let positions: Vec<_> = alike.map(|(_, it)| it.0).collect();
        *next = positions[positions.len() - 1];
        let statements = first[..len].iter().map(|&call| Statement::Call(call.clone())).collect();
        let (iteration, site) = (Iteration::repeating(statements), first[0].site);
        let tiles = self.counted(&iteration, (positions.len() / len) as u64, None, site);
        let (actions, made) = tiles.map_err(|refusal| self.refusals.insert(site, refusal)).ok()?;
        Some((positions[made as usize * len - 1] + 1, Replacement::Repeated(actions)))
    }

    /// One tile for as many calls from vertex `start` on as gain the most, and the vertex after them.
    fn once(&self, block: &Block, start: usize) -> Option<(usize, Replacement)> {
        let calls: Vec<_> = block.calls(start, true).take(TILE_STATEMENTS).collect();
        let (first_near, grid) = calls.iter().enumerate().find_map(|(at, it)| Some((at, grid_of(it.1)?)))?;
        let statements: Vec<_> = calls.iter().map(|it| Statement::Call(it.1.clone())).collect();
        let recipe = |len: usize| {
            let is_dead = |slot| block.is_dead(slot, calls[len - 1].0 + 1, self.slots);
            let recipe = Recipe::of(&statements[..len], &grid, Purpose::Once { is_dead: &is_dead }, self.slots)?;
            self.spares.admit(&recipe, self.slots, self.abilities)?;
            if recipe.sweep.stencils().any(|it| it.kernel().is_some()) { Ok(recipe) } else { Err(Refusal::Independent) }
        };
        let longest = (first_near + 1..=calls.len())
            .take_while(|&len| matches!(recipe(len), Ok(_) | Err(Refusal::Independent)))
            .last()?;
        let lens = std::iter::successors(Some(longest), |len| Some(len / 2)).take_while(|&len| len > first_near);
        let gain = |len: usize| {
            let (recipe, range) = (recipe(len).ok()?, start..calls[len - 1].0 + 1);
            let plain = estimate::untiled(calls[..len].iter().map(|it| it.1), self.slots, self.abilities);
            let choice = estimate::choose(&recipe.sweep, Repetition::Once, plain, self.abilities)?;
            let copy = |buffer| self.share_of_copy(block, buffer, (len == longest).then_some(&range));
            let copies: f64 = spared(&recipe, &choice.geometry).into_iter().map(copy).sum();
            Some((
                (plain - choice.time - copies) / len as f64,
                range.end,
                Replacement::Once(Box::new(recipe), choice.geometry),
            ))
        };
        lens.filter_map(gain).filter(|it| it.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| (it.1, it.2))
    }

    /// What it costs that a tile leaves `buffer` in its spare. If it has the whole `range` of a run, another may well bring
    /// it back. Parting a run adds a turn, and so upsets such a pair.
    fn share_of_copy(&self, block: &Block, buffer: Slot, range: Option<&Range<usize>>) -> f64 {
        let writes = |&at: &usize| matches!(&block.vertices[at].action, Action::Call(call) if grid_of(call).is_some() && call.data().any(|it| it.writes && it.view.slot == buffer));
        let has_partner =
            range.is_some_and(|range| block.users[&buffer].iter().filter(|at| !range.contains(at)).any(writes));
        if has_partner { 0.0 } else { estimate::of_copy(self.slots.info(buffer).bytes(), self.abilities) }
    }

    /// For each single tile, the buffers that it stores to their spares: those that it must, and those that make their numbers even.
    fn moved(&self, found: &[(Range<usize>, Replacement)]) -> HashMap<usize, Vec<Slot>> {
        let (mut moved, mut is_odd, mut could) =
            (HashMap::<usize, Vec<Slot>>::default(), HashSet::default(), IndexMap::default());
        for (number, (_, replacement)) in found.iter().enumerate() {
            let Replacement::Once(recipe, geometry) = replacement else { continue };
            let must = moved.entry(number).or_insert(spared(recipe, geometry));
            is_odd = &is_odd ^ &must.iter().copied().collect();
            let stored =
                recipe.buffers.iter().zip(&recipe.sweep.fields).filter(|it| it.1.is_stored[0] && !must.contains(it.0));
            could.extend(stored.map(|it| (*it.0, number)));
        }
        could
            .into_iter()
            .filter(|it| is_odd.contains(&it.0))
            .for_each(|(buffer, number)| moved.entry(number).or_default().push(buffer));
        moved
    }

    fn single(&mut self, recipe: &Recipe, geometry: Geometry, moved: Vec<Slot>) -> Vec<Action> {
        let spares: IndexMap<_, _> = moved.into_iter().map(|it| (it, self.spares.of(it, self.slots))).collect();
        let homes = |buffer| [buffer, spares.get(&buffer).copied().unwrap_or(buffer)];
        let start = |_| unreachable!("a run has no assignment");
        let tile = recipe.call(
            Run { geometry, steps: 1, homes: &homes, side: None, mail: None, start: &start, targets: &recipe.targets },
            self.slots,
        );
        let swap = |(&buffer, &spare): (&Slot, &Slot)| {
            let operands = [spare, buffer].map(|slot| Operand::element(self.slots.whole(slot), true));
            Call::fixed(tile.site.moving(), Work::Swap, self.slots.info(buffer).len, operands)
        };
        let swaps: Vec<_> = spares.iter().map(swap).collect();
        [tile].into_iter().chain(swaps).map(Action::Call).collect()
    }
}

/// The buffers that cannot be stored in place.
fn spared(recipe: &Recipe, geometry: &Geometry) -> Vec<Slot> {
    recipe.replaced().filter(|_| !geometry.is_in_place(&recipe.sweep)).collect()
}

/// Makes a copy of each swap with a spare that has not cancelled. What it would leave in the spare is dead.
pub(super) fn copy_back(block: &mut [Vertex]) {
    for vertex in block {
        match &mut vertex.action {
            Action::Call(call) if call.work == Work::Swap && call.site.is_move() => {
                call.work = Work::Copy;
                call.operands[0].reference_mut().into_iter().for_each(|spare| spare.writes = false);
            }
            Action::Branch { arms, .. } => arms.iter_mut().for_each(|arm| copy_back(arm)),
            Action::Loop { body, .. } => copy_back(body),
            _ => {}
        }
    }
}

//! Making the call that runs a recipe in tiles, and the second homes of its fields.

use std::sync::Arc;

use super::recipe::Recipe;
use crate::graph::tile::{Geometry, Tile};
use crate::graph::{Call, Extent, Footprint, Operand, SlotInfo, Supplied, View, Work};
use crate::hash::HashMap;
use crate::plan::{Home, Refusal, Slots};
use crate::term::{Slot, Term, Type};
use crate::{Abilities, cost};

/// Other tiles still need the rim that one would overwrite. So a field that is loaded and stored goes to a *spare*.
#[derive(Default)]
pub(super) struct Spares(HashMap<Slot, Slot>);

impl Spares {
    pub fn of(&mut self, buffer: Slot, slots: &mut Slots) -> Slot {
        *self
            .0
            .entry(buffer)
            .or_insert_with(|| slots.add(SlotInfo { label: Some("spare"), ..slots.info(buffer) }, Home::Nowhere))
    }

    /// Refuses `recipe` if its spares, with those so far, would take too much memory.
    pub fn admit(&self, recipe: &Recipe, slots: &Slots, abilities: Abilities) -> Result<(), Refusal> {
        let buffers = recipe.replaced().filter(|it| !self.0.contains_key(it)).chain(self.0.keys().copied());
        let (needed, most) =
            (buffers.map(|it| slots.info(it).bytes()).sum(), cost::SPARE_CACHES * u64::from(abilities.cache));
        if needed > most { Err(Refusal::Memory { needed, most }) } else { Ok(()) }
    }
}

/// How one call of a recipe runs.
pub(super) struct Run<'a> {
    pub geometry: Geometry,
    pub steps: u64,
    /// From where and to where a buffer's field goes.
    pub homes: &'a dyn Fn(Slot) -> [Slot; 2],
    /// A `u32` that turns those round.
    pub side: Option<Term>,
    pub mail: Option<Slot>,
    /// The value that a scalar has before the first step.
    pub start: &'a dyn Fn(Slot) -> Term,
    /// Where the reductions go, step by step.
    pub targets: &'a [Slot],
}

impl Recipe {
    /// The buffers whose fields are both loaded and stored.
    pub fn replaced(&self) -> impl Iterator<Item = Slot> {
        self.buffers.iter().zip(&self.sweep.fields).filter(|it| it.1.is_replaced()).map(|it| *it.0)
    }

    pub fn call(&self, Run { geometry, steps, homes, side, mail, start, targets }: Run, slots: &Slots) -> Call {
        let site = self.sweep.stencils().next().expect("a tile has a call that reads neighbours").site;
        let (mut operands, mut sites): (Vec<_>, Vec<_>) = self.operands.iter().cloned().unzip();
        self.scalars.iter().for_each(|(&slot, &at)| operands[at] = Operand::Value(start(slot)));
        let mut add = |operand| {
            operands.push(operand);
            operands.len() - 1
        };
        let homes = self.buffers.iter().zip(&self.sweep.fields).map(|(&buffer, field)| {
            let mut whole = |slot, writes| add(Operand::new(slots.whole(slot), Footprint::Anywhere, writes));
            let ([from, to], is_stored) = (homes(buffer), field.is_stored[0]);
            let source = field.is_loaded[0].then(|| whole(from, is_stored && (from == to || side.is_some())));
            [source, is_stored.then(|| source.filter(|_| from == to).unwrap_or_else(|| whole(to, true)))]
        });
        let homes = homes.collect();
        let (steps, side) =
            (add(Operand::Value(Term::integer(Type::U32, steps))), side.map(|it| add(Operand::Value(it))));
        let mail = mail.map(|it| add(Operand::new(slots.whole(it), Footprint::Anywhere, true)));
        let first_reduction = add(Operand::Supplied(Supplied::Block(geometry.shared_bytes(&self.sweep)))) + 1;
        operands
            .extend(targets.iter().map(|&target| Operand::new(View::fixed(target, 0..1), Footprint::Reduction, true)));
        sites.resize(operands.len(), site);
        let extent = Extent::fixed(geometry.tiles(&self.sweep));
        let tile = Tile { sweep: self.sweep.clone(), geometry, homes, steps, side, mail, first_reduction, sites };
        Call { site, work: Work::Tile, extent, shape: None, checks: Vec::new(), operands, tile: Some(Arc::new(tile)) }
    }
}

//! Turning statements into the steps of a tile: which operands become fields, and where each call's elements lie.

use super::flow::{self, Purpose};
use super::placement::{Placement, positions};
use crate::abi::{AROUND, WRITTEN, word};
use crate::graph::tile::{Area, Argument, Field, FieldUse, Neighbour, SharedBody, Span, Stencil, Sweep, TileStep};
use crate::graph::{Assign, Border, Call, Cells, Footprint, Operand, Passing, Reference, Supplied, Usage, Work};
use crate::hash::{HashSet, IndexMap, IndexSet};
use crate::kernel::Algebra;
use crate::plan::{Refusal, Slots};
use crate::term::{Binary, Form, Slot, Term};
use crate::{Site, cost};

/// A tile's coordinates have 32 bits, with room for a sign and for a window past the edge.
const LARGEST_GRID: u64 = 1 << 30;

#[derive(Clone)]
pub(super) enum Statement {
    Call(Call),
    Assign(Assign),
}

/// A sweep with the operands that it refers to, before a geometry or the homes of its fields are chosen.
pub(super) struct Recipe {
    pub sweep: Sweep,
    pub operands: Vec<(Operand, Site)>,
    /// The buffer of each field.
    pub buffers: IndexSet<Slot>,
    /// The scalars that change from step to step, each with the operand that has its first value.
    pub scalars: IndexMap<Slot, usize>,
    /// The target of each reduction that is used.
    pub targets: Vec<Slot>,
}

impl Statement {
    pub fn call(&self) -> Option<&Call> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }

    pub fn site(&self) -> Site {
        match self {
            Self::Call(Call { site, .. }) | Self::Assign(Assign { site, .. }) => *site,
        }
    }

    pub fn terms(&self) -> Vec<&Term> {
        match self {
            Self::Call(call) => call.terms().collect(),
            Self::Assign(assign) => vec![&assign.value],
        }
    }

    /// The scalars that it replaces.
    pub fn targets(&self) -> Vec<Slot> {
        match self {
            Self::Call(call) => {
                call.references().filter(|it| it.footprint.is_reduction()).map(|it| it.view.slot).collect()
            }
            Self::Assign(assign) => vec![assign.slot],
        }
    }
}

/// The shape of the grid whose neighbours `call` reads, if it reads any.
pub(super) fn grid_of(call: &Call) -> Option<Vec<u64>> {
    call.data().filter_map(|it| it.footprint.cells()).find(|it| it.usage == Usage::Near).map(Cells::grid)
}

struct Builder<'a> {
    recipe: Recipe,
    grid: &'a [u64],
    slots: &'a Slots,
    purpose: Purpose<'a>,
    /// The scalars that the statements replace, and the buffers that they write.
    written: HashSet<Slot>,
    /// The buffers that are written straight to memory.
    streamed: HashSet<Slot>,
    site: Site,
}

impl Recipe {
    /// The recipe for `statements` on a grid of this shape. None of them may read what a reduction gives.
    pub fn of(statements: &[Statement], grid: &[u64], purpose: Purpose, slots: &Slots) -> Result<Self, Refusal> {
        let (mut shape, site) = ([1; 3], statements[0].site());
        shape[3 - grid.len()..].copy_from_slice(grid);
        let cells: u64 = grid.iter().product();
        if !(1..LARGEST_GRID).contains(&cells) || statements.len() > cost::TILE_STATEMENTS {
            return Err(Refusal::Size);
        }
        let (fields, steps, none) = (Vec::new(), Vec::new(), [[0; 2]; 3]);
        let sweep = Sweep {
            grid: shape,
            rank: grid.len(),
            wraps: [false; 3],
            fields,
            steps,
            growth: none,
            reach: none,
            radius: [0; 3],
            registers: 0,
        };
        let recipe = Self {
            sweep,
            operands: Vec::new(),
            buffers: IndexSet::default(),
            scalars: IndexMap::default(),
            targets: Vec::new(),
        };
        let calls = || statements.iter().filter_map(Statement::call);
        let buffers = calls().flat_map(Call::references).filter(|it| it.writes).map(|it| it.view.slot);
        let written = statements.iter().flat_map(Statement::targets).chain(buffers).collect();
        let mut builder = Builder { recipe, grid, slots, purpose, written, streamed: HashSet::default(), site };
        builder.streamed = calls().flat_map(|call| builder.streams(call, statements)).collect();
        for statement in statements {
            if let Statement::Assign(Assign { slot, site, value, .. }) = statement
                && !builder.recipe.scalars.contains_key(slot)
            {
                builder.recipe.scalars.insert(*slot, builder.recipe.operands.len());
                builder.recipe.operands.push((Operand::Value(Term::scalar(value.ty, *slot)), *site));
            }
        }
        for statement in statements {
            builder.site = statement.site();
            let step = builder.step(statement)?;
            builder.recipe.sweep.steps.push(step);
        }
        let mut recipe = builder.recipe;
        recipe.check_failures(purpose)?;
        if recipe.sweep.fields.iter().any(|it| it.size * shape[2] >= LARGEST_GRID) {
            return Err(Refusal::Size);
        }
        flow::analyze(&mut recipe.sweep, purpose, &recipe.buffers);
        Ok(recipe)
    }

    /// Blocks are at different steps, so a launch reports the failure that comes first as written only if one statement
    /// alone can fail in a step, and none can before the first that stands after it.
    fn check_failures(&self, purpose: Purpose) -> Result<(), Refusal> {
        let site = |step: &TileStep| match step {
            TileStep::Apply(stencil) => Some(stencil.site),
            TileStep::Assign { site, .. } => Some(*site),
            TileStep::Swap(_) => None,
        };
        let fails = |step: &TileStep| {
            step.stencil().is_some_and(Stencil::can_panic) || step.terms().into_iter().any(Term::can_fail)
        };
        let steps = &self.sweep.steps;
        let Some((at, first)) = steps.iter().position(fails).and_then(|at| Some((at, site(&steps[at])?))) else {
            return Ok(());
        };
        if matches!(purpose, Purpose::Repeated { is_ahead: true, .. }) {
            return Err(Refusal::Ahead(first));
        }
        let fails_at_once = |site| self.operands.iter().any(|it| it.1 == site && it.0.terms().any(Term::can_fail));
        let mut later = steps[at + 1..].iter().filter_map(|step| Some((step, site(step)?))).filter(|it| it.1 != first);
        later
            .find(|(step, site)| fails(step) || fails_at_once(*site))
            .map_or(Ok(()), |it| Err(Refusal::Failures(first, it.1)))
    }
}

impl Builder<'_> {
    /// The buffers that `call` alone touches, and only to write a part that is needed afterwards. As fields, they would
    /// have to be loaded for the sake of the rest.
    fn streams(&self, call: &Call, statements: &[Statement]) -> Vec<Slot> {
        let Purpose::Once { is_dead } = self.purpose else { return Vec::new() };
        let uses = |slot| {
            statements.iter().filter_map(Statement::call).flat_map(Call::data).filter(|it| it.view.slot == slot).count()
        };
        let streams = |(at, operand): (usize, &Operand)| {
            let Reference { view, footprint, .. } =
                operand.data().filter(|it| it.writes && it.footprint.is_exclusive())?;
            let is_whole = footprint.is_by_value() && self.slots.is_whole(view);
            (!is_whole && !reads(call, at) && uses(view.slot) == 1 && !is_dead(view.slot)).then_some(view.slot)
        };
        call.operands.iter().enumerate().filter_map(streams).collect()
    }

    fn step(&mut self, statement: &Statement) -> Result<TileStep, Refusal> {
        let call = match statement {
            Statement::Call(call) => call,
            Statement::Assign(Assign { site, slot, value, .. }) => {
                return Ok(TileStep::Assign {
                    site: *site,
                    operand: self.recipe.scalars[slot],
                    value: self.term(value)?,
                });
            }
        };
        let site = call.site;
        if call.team() > 1 || call.shape.is_some() || call.kernel().is_some_and(|it| it.body.prints()) {
            return Err(Refusal::Statement(site));
        }
        if call.data().any(|it| self.slots.is_pinned(it.view.slot)) {
            return Err(Refusal::Statement(site));
        }
        let place = |operand: &Operand| Placement::of(operand.data()?, self.grid, self.slots);
        let places: Vec<_> = call.operands.iter().map(place).collect();
        if let Some(pair) = self.slots.whole_swap(call).filter(|_| places[0].is_some()) {
            return Ok(TileStep::Swap(pair.map(|slot| self.field(slot))));
        }
        // The elements lie at the cells that the call writes, or else at those whose neighbours it reads.
        let rank = |&at: &usize| call.operands[at].data().map(|it| (it.writes, it.footprint.is_shared()));
        let anchor = (0..places.len()).rev().filter(|&at| places[at].is_some()).max_by_key(rank);
        let anchor = anchor.and_then(|at| places[at].as_ref()).ok_or(Refusal::Elsewhere(site))?;

        for check in &call.checks {
            self.fixed(check)?;
        }
        let mut spans = Vec::new();
        for axis in &anchor.axes {
            spans.push(Span { first: self.bound(&axis.first)?, len: self.bound(&axis.len)?, step: axis.step });
        }
        let mut area = Area { spans: std::array::from_fn(|at| spans[at].clone()), colour: None };
        let mut arguments = Vec::new();
        for (at, operand) in call.operands.iter().enumerate() {
            arguments.push(match operand {
                Operand::Value(term) => Argument::Value(self.term(term)?),
                Operand::Supplied(Supplied::Index) => Argument::Index,
                Operand::Supplied(_) => return Err(Refusal::Statement(site)),
                Operand::Position(lens) => Argument::Position(positions(lens, anchor).ok_or(Refusal::Elsewhere(site))?),
                Operand::Reference(it) if it.footprint.is_reduction() => self.lane(call, at, it.view.slot)?,
                Operand::Reference(it) => {
                    let shift = places[at].as_ref().and_then(|place| place.shift_from(anchor));
                    let shift = shift.filter(|shift| !it.writes || *shift == [0; 3]);
                    if let Some(colour) = it.footprint.cells().and_then(|cells| cells.colour.clone()) {
                        let is_odd = shift.ok_or(Refusal::Elsewhere(site))?.iter().sum::<i64>() % 2 != 0;
                        let colour = if is_odd { colour.binary(Binary::Xor, Term::size(1)) } else { colour };
                        area.colour = Some(if colour.as_word().is_some() { colour } else { self.term(&colour)? });
                    }
                    match places[at].as_ref().zip(shift).filter(|_| !self.streamed.contains(&it.view.slot)) {
                        Some((place, shift)) => Argument::Field(self.field_use(call, at, place, shift)?),
                        None => self.memory(call, at, it)?,
                    }
                }
            });
        }
        let body = call.body().map(SharedBody);
        Ok(TileStep::Apply(Box::new(Stencil { site, work: call.work, body, area, arguments, depth: [[0; 2]; 3] })))
    }

    fn field(&mut self, slot: Slot) -> usize {
        let (number, is_new) = self.recipe.buffers.insert_full(slot);
        let field = Field { size: self.slots.size(slot), is_loaded: [false; 2], is_stored: [false; 2] };
        self.recipe.sweep.fields.extend(is_new.then_some(field));
        number
    }

    fn field_use(&mut self, call: &Call, at: usize, place: &Placement, shift: [i64; 3]) -> Result<FieldUse, Refusal> {
        let Some(Reference { view, footprint, writes }) = call.operands[at].reference() else {
            unreachable!("it has a place")
        };
        let (field, reads) = (self.field(view.slot), reads(call, at));
        // Two views of one buffer would each make their own version of it.
        if *writes && call.data().filter(|it| it.writes && it.view.slot == view.slot).count() > 1 {
            return Err(Refusal::Elsewhere(call.site));
        }
        let mut it = FieldUse { field, shift, reads, writes: *writes, cube: 0, neighbours: Vec::new(), border: None };
        let Some((cells, body)) = footprint.cells().filter(|it| it.usage == Usage::Near).zip(call.body()) else {
            return Ok(it);
        };
        if body.words_read(at + WRITTEN).any(|number| !cells.is_clear(&cells.offset(number))) {
            return Err(Refusal::Colours(call.site));
        }
        let (size, mut ends) = (self.slots.size(view.slot), [[false; 2]; 3]);
        let words = (size / word(size)) as usize;
        for port in std::collections::BTreeSet::from_iter(body.words_read(at + AROUND)) {
            let mut offset = [0; 3];
            offset[3 - self.grid.len()..].copy_from_slice(&cells.offset(port / words));
            for axis in (0..3).filter(|&axis| offset[axis] != 0 && place.axes[axis].can_leave(offset[axis])) {
                ends[axis][usize::from(offset[axis] > 0)] = true;
            }
            it.neighbours.push(Neighbour { port, offset, word: port % words });
        }
        it.cube = cells.neighbours();
        match &cells.border {
            Some(Border::Wrapped) => {
                (0..3).for_each(|axis| self.recipe.sweep.wraps[axis] |= ends[axis].contains(&true))
            }
            Some(Border::Clamped) => it.border = Some((Border::Clamped, ends)),
            Some(Border::Padded(value)) => it.border = Some((Border::Padded(self.term(value)?), ends)),
            None => {}
        }
        // Another view's bounds have their own checks.
        for bound in place.axes.iter().flat_map(|axis| [&axis.first, &axis.len]) {
            self.bound(bound)?;
        }
        Ok(it)
    }

    fn memory(&mut self, call: &Call, at: usize, reference: &Reference) -> Result<Argument, Refusal> {
        let (Reference { view, footprint, writes }, site) = (reference, call.site);
        let footprint = match footprint.passing() {
            Passing::Value if view.as_fixed().is_some() => Footprint::Cells(Box::new(Cells::whole([view.capacity()]))),
            Passing::Whole | Passing::Cells(_) => footprint.clone(),
            Passing::Value | Passing::Row(_) | Passing::Lane => return Err(Refusal::Elsewhere(site)),
        };
        // Blocks repeat each other's rims, and are at different steps.
        let is_safe = match writes {
            true => footprint.is_exclusive() && self.streamed.contains(&view.slot),
            false => !self.written.contains(&view.slot),
        };
        if !is_safe {
            return Err(Refusal::Far(site));
        }
        let operand = Operand::new(view.clone(), footprint, *writes);
        operand.terms().try_for_each(|term| self.require_fixed(term))?;
        self.recipe.operands.push((operand, site));
        Ok(Argument::Memory { operand: self.recipe.operands.len() - 1, reads: reads(call, at), writes: *writes })
    }

    fn lane(&mut self, call: &Call, at: usize, target: Slot) -> Result<Argument, Refusal> {
        let is_used = match self.purpose {
            Purpose::Once { .. } => true,
            Purpose::Repeated { tested, .. } => tested.contains(&target),
        };
        if is_used && call.kernel().is_some_and(|kernel| kernel.reducer(at).algebra == Algebra::Ordered) {
            return Err(Refusal::Ordered(call.site));
        }
        if is_used && matches!(self.purpose, Purpose::Once { .. }) && self.recipe.targets.contains(&target) {
            return Err(Refusal::Statement(call.site));
        }
        self.recipe.targets.extend(is_used.then_some(target));
        Ok(Argument::Lane { size: self.slots.size(target), is_used })
    }

    fn is_fixed(&self, term: &Term) -> bool {
        !term.reads_any(|slot| self.written.contains(slot))
    }

    fn require_fixed(&self, term: &Term) -> Result<(), Refusal> {
        if self.is_fixed(term) { Ok(()) } else { Err(Refusal::Moving(self.site)) }
    }

    /// A term that no step changes, as an operand. Constants stay apart, so that the code does not depend on which are equal.
    fn fixed(&mut self, term: &Term) -> Result<Term, Refusal> {
        self.require_fixed(term)?;
        let operands = &mut self.recipe.operands;
        let known =
            operands.iter().position(|it| it.0.value() == Some(term) && !matches!(*term.form, Form::Constant(_)));
        let at = known.unwrap_or_else(|| {
            operands.push((Operand::Value(term.clone()), self.site));
            operands.len() - 1
        });
        Ok(Term::scalar(term.ty, Slot(at)))
    }

    fn bound(&mut self, term: &Term) -> Result<Term, Refusal> {
        if term.as_word().is_some() { Ok(term.clone()) } else { self.fixed(term) }
    }

    fn term(&mut self, term: &Term) -> Result<Term, Refusal> {
        if self.is_fixed(term) { self.fixed(term) } else { self.changing(term) }
    }

    /// A term for each step to evaluate. A part that can fail stays in it, since it may be on a side that is not chosen.
    fn changing(&mut self, term: &Term) -> Result<Term, Refusal> {
        let form = match &*term.form {
            Form::Constant(_) => return Ok(term.clone()),
            _ if self.is_fixed(term) && !term.can_fail() => return self.fixed(term),
            Form::Param(_) => unreachable!("a param is fixed"),
            Form::Load(slot, index) if let Some(&at) = self.recipe.scalars.get(slot) => {
                Form::Load(Slot(at), self.changing(index)?)
            }
            Form::Load(slot, _) if self.written.contains(slot) => return Err(Refusal::Moving(self.site)),
            Form::Load(slot, index) => {
                let at = self.recipe.operands.len();
                self.recipe
                    .operands
                    .push((Operand::new(self.slots.whole(*slot), Footprint::Anywhere, false), self.site));
                Form::Load(Slot(at), self.changing(index)?)
            }
            Form::Unary(operator, a) => Form::Unary(*operator, self.changing(a)?),
            Form::Binary(operator, a, b) => Form::Binary(*operator, self.changing(a)?, self.changing(b)?),
            Form::Select(a, b, c) => Form::Select(self.changing(a)?, self.changing(b)?, self.changing(c)?),
        };
        Ok(Term::new(term.ty, form))
    }
}

/// Whether the work of `call` itself looks at the value of this operand.
fn reads(call: &Call, at: usize) -> bool {
    call.body().map_or(at == 0 || call.work == Work::Swap, |body| body.reads(at))
}

//! The flow of values through the steps of a sweep: which fields a tile loads and stores, and how wide its rim is.

use crate::graph::tile::{Area, Margin, Stencil, Sweep, TileStep, Variety};
use crate::hash::{HashSet, IndexSet};
use crate::term::{Slot, Term};

/// What becomes of a sweep's results.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// It runs once, and leaves all that is not dead.
    Once { is_dead: &'a dyn Fn(Slot) -> bool },
    /// It is an iteration of a loop, and another one follows it as written. So it leaves only what that one reads, and the
    /// reductions that are `tested`. It `is_ahead` if the loop may turn out not to have this iteration.
    Repeated { tested: &'a HashSet<Slot>, is_ahead: bool },
}

/// The cells of a field whose values are needed: some areas, or with `None`, all.
type Live<'a> = Vec<Option<&'a Area>>;

/// Fills in what follows from the steps of `sweep`, and drops those whose results are dead.
pub(super) fn analyze(sweep: &mut Sweep, purpose: Purpose, buffers: &IndexSet<Slot>) {
    let all = |needed: &[bool]| {
        needed.iter().map(|&is_needed| Vec::from_iter(is_needed.then_some(None))).collect::<Vec<Live>>()
    };
    let written = written(sweep);
    let is_written: Vec<_> = written.iter().map(|areas| !areas.is_empty()).collect();
    // The fields whose every cell is needed after a step, in each variety.
    let needed = match purpose {
        Purpose::Once { is_dead } => {
            let needed = Vec::from_iter(
                buffers.iter().zip(&is_written).map(|(&slot, &is_written)| is_written && !is_dead(slot)),
            );
            [needed.clone(), needed]
        }
        Purpose::Repeated { .. } => {
            let general = backwards(sweep, Variety::General, written, true).inputs;
            let afterwards = Vec::from_iter(general.iter().zip(&is_written).map(|(a, b)| a | b));
            let inputs = backwards(sweep, Variety::Interior, all(&afterwards), true).inputs;
            // A tile knows where the interior is only by the calls that it keeps.
            let kept = backwards(sweep, Variety::General, all(&general), false).is_needed;
            let mut dropped = sweep.steps.iter().zip(kept).filter(|it| !it.1).filter_map(|it| it.0.stencil());
            let is_unknown = dropped.any(|it| it.uses().any(|it| it.writes));
            let interior = Vec::from_iter(general.iter().zip(inputs).map(|(&a, b)| a && (b || is_unknown)));
            [general, interior]
        }
    };
    let flows = [Variety::General, Variety::Interior].map(|it| backwards(sweep, it, all(&needed[it as usize]), false));
    for (at, field) in sweep.fields.iter_mut().enumerate() {
        field.is_stored = [0, 1].map(|it| needed[it][at] && is_written[at]);
        field.is_loaded =
            [0, 1].map(|it| flows[it].inputs[at] || needed[it][at] && matches!(purpose, Purpose::Repeated { .. }));
    }
    let offsets: Vec<_> = sweep.stencils().flat_map(Stencil::uses).flat_map(|it| it.taps(1)).collect();
    sweep.radius = std::array::from_fn(|axis| offsets.iter().map(|it| it.0[axis].unsigned_abs()).max().unwrap_or(0));
    let mut is_needed = flows[0].is_needed.iter();
    sweep.steps.retain(|_| is_needed.next() == Some(&true));
    sweep.registers = flows[0].registers;
    measure(sweep, &needed[0]);
}

/// The cells of each field that a step can change.
fn written(sweep: &Sweep) -> Vec<Live<'_>> {
    let mut written = vec![Live::new(); sweep.fields.len()];
    for step in &sweep.steps {
        match step {
            TileStep::Apply(it) => {
                it.uses().filter(|it| it.writes).for_each(|to| written[to.field].push(Some(&it.area)))
            }
            TileStep::Swap(pair) => pair.iter().for_each(|&field| written[field].push(None)),
            TileStep::Assign { .. } => {}
        }
    }
    written
}

struct Flow {
    /// For each field, whether its values are needed before a step; and for each part of the step, whether it is.
    inputs: Vec<bool>,
    is_needed: Vec<bool>,
    registers: u64,
}

/// Liveness, from what is `live` after a step. With `keeps_all`, every call counts as needed.
fn backwards<'a>(sweep: &'a Sweep, variety: Variety, mut live: Vec<Live<'a>>, keeps_all: bool) -> Flow {
    let held = |live: &[Live]| {
        sweep.fields.iter().zip(live).filter(|it| !it.1.is_empty()).map(|it| it.0.registers()).sum::<u64>()
    };
    let (mut is_needed, mut registers) = (vec![true; sweep.steps.len()], held(&live));
    for (step, is_needed) in sweep.steps.iter().zip(&mut is_needed).rev() {
        match step {
            TileStep::Swap([a, b]) => live.swap(*a, *b),
            TileStep::Apply(stencil) if stencil.runs_in(variety, sweep.grid) => {
                let is_read = stencil.uses().any(|it| it.writes && !live[it.field].is_empty());
                *is_needed =
                    keeps_all || is_read || stencil.has_effect() || step.terms().into_iter().any(Term::can_fail);
                if *is_needed {
                    before(stencil, stencil.covers(variety, sweep.grid), &mut live);
                }
            }
            TileStep::Apply(_) | TileStep::Assign { .. } => {}
        }
        registers = held(&live).max(registers);
    }
    Flow { inputs: live.iter().map(|it| !it.is_empty()).collect(), is_needed, registers }
}

fn before<'a>(stencil: &'a Stencil, covers: bool, live: &mut [Live<'a>]) {
    // A colour that is not a constant may differ between two calls that spell it alike.
    let own = Some(&stencil.area).filter(|area| area.colour.as_ref().is_none_or(|it| it.as_word().is_some()));
    for it in stencil.uses().filter(|it| it.writes) {
        live[it.field].retain(|area| !covers && (area.is_none() || *area != own));
    }
    for it in stencil.uses() {
        live[it.field].extend(it.taps(1).into_iter().map(|(offset, _)| own.filter(|_| offset == [0; 3])));
        live[it.field].dedup();
    }
}

/// Works out how far from a window's edge each call has sound inputs, and so what a step spoils of the `needed` fields.
fn measure(sweep: &mut Sweep, needed: &[bool]) {
    let widen = |a: &mut Margin, b: Margin| {
        a.as_flattened_mut().iter_mut().zip(b.as_flattened()).for_each(|(a, b)| *a = *b.max(a))
    };
    let mut depths = vec![Margin::default(); sweep.fields.len()];
    for step in &mut sweep.steps {
        match step {
            TileStep::Swap([a, b]) => depths.swap(*a, *b),
            TileStep::Apply(stencil) => {
                let mut depth = Margin::default();
                for (field, (offset, _)) in
                    stencil.uses().flat_map(|it| it.taps(1).into_iter().map(|tap| (it.field, tap)))
                {
                    let ends = |axis: usize| {
                        [0, 1].map(|end| depths[field][axis][end] + (offset[axis] * [-1, 1][end]).max(0) as u64)
                    };
                    widen(&mut depth, std::array::from_fn(ends));
                }
                for it in stencil.uses().filter(|it| it.writes) {
                    let kept =
                        if stencil.covers(Variety::General, sweep.grid) { Margin::default() } else { depths[it.field] };
                    depths[it.field] = depth;
                    widen(&mut depths[it.field], kept);
                }
                if stencil.has_effect() {
                    widen(&mut sweep.reach, depth);
                }
                stencil.depth = depth;
            }
            TileStep::Assign { .. } => {}
        }
    }
    depths.into_iter().zip(needed).filter(|it| *it.1).for_each(|(depth, _)| widen(&mut sweep.growth, depth));
    widen(&mut sweep.reach, sweep.growth);
}

//! The phases that turn the draft of one kernel into its program.

mod balance;
mod barriers;
mod census;
mod distribute;
mod hold;
pub(super) mod layout;
mod overlap;
mod postpone;
mod predicate;
pub(super) mod reductions;
mod rename;
mod roll;
mod scalars;
mod shadow;
mod shape;
mod share;
mod table;
mod tally;

pub(super) use census::Census;

use crate::hash::HashSet;
use crate::kernel::Stack;
use crate::plan::{Draft, Home, Program, Scope, Slots, Step, TiledPass, Tiling, accesses, bodies, passes};
use crate::term::Slot;
use crate::text::Snapshot;
use crate::{Abilities, cost};

/// Makes every decision about one kernel that its neighbours have no part in. `after` hears of each phase.
pub(super) fn program(
    mut steps: Draft,
    slots: &mut Slots,
    abilities: Abilities,
    census: &Census,
    after: &mut dyn FnMut(&'static str, Snapshot),
) -> Program {
    if let Some(pass) = steps.first().and_then(Step::pass).filter(|pass| pass.calls[0].shape.is_some()) {
        // An `unsafe` kernel has made the decisions itself.
        let program = Program::new(vec![Step::Pass(TiledPass::new(pass.clone(), Tiling::PLAIN))]);
        return Program { stack: Stack::of(bodies(&program.steps)), ..program };
    }
    let (all, first_added) = (accesses(&steps), slots.end());
    let alone = census.only_in(&all);
    // A pass that every block repeats has its own barrier and its own homes, and comes back when the rest has its shape.
    let repeated = steps.first().and_then(Step::pass).filter(|pass| pass.is_in_every_block()).cloned();
    steps.drain(..usize::from(repeated.is_some()));
    // No other node has a private slot's values, before or after. One that the kernel owns, none touches meanwhile.
    let temporaries: HashSet<_> = alone.iter().copied().filter(|&slot| slots.home(slot) == Home::Nowhere).collect();
    let private = &|slot: Slot| slot >= first_added || temporaries.contains(&slot);
    let overwritten: HashSet<_> = all
        .iter()
        .filter(|it| it.writes && it.range == (0..slots.info(it.resource).len))
        .map(|it| it.resource)
        .collect();
    let owns = &|slot: Slot| slot >= first_added || alone.contains(&slot) || overwritten.contains(&slot);

    // First the steps get their final order, while iterations of a `for` still look alike and name the graph's own slots.
    postpone::passes(&mut steps, slots);
    after("postpone", Snapshot::Draft(&steps, slots));
    roll::repeats(&mut steps, slots, private);
    after("roll", Snapshot::Draft(&steps, slots));

    // Then values get their homes. The moves that this adds must not count towards the size of the kernel's work.
    let usual = if cost::fits_one_block(&steps, slots) { Scope::Block } else { Scope::Grid };
    // A team would otherwise wait for a scalar's load after it has waited for its predecessor.
    let promotes_all = repeated.is_some() || passes(&steps).iter().any(|pass| pass.team() > 1);
    scalars::promote(&mut steps, slots, private, promotes_all);
    after("scalars", Snapshot::Draft(&steps, slots));
    // A shadow comes with a swap. Both of its buffers may then move to shared memory, before the swap becomes a renaming.
    shadow::buffers(&mut steps, slots, abilities);
    after("shadow", Snapshot::Draft(&steps, slots));
    let settle = |steps: &mut Draft, slots: &mut Slots, widest, after: &mut dyn FnMut(&'static str, Snapshot)| {
        if widest != Scope::Grid {
            share::buffers(steps, slots, widest, abilities, private, owns);
            after("share", Snapshot::Draft(steps, slots));
        }
        rename::swaps(steps, slots, private);
        after("rename", Snapshot::Draft(steps, slots));
        // A renamed buffer has to stay in memory.
        hold::within_passes(steps, slots, private);
        after("hold_within", Snapshot::Draft(steps, slots));
        // All that crosses threads is now known.
        barriers::insert(steps, slots);
        after("barriers", Snapshot::Draft(steps, slots));
    };
    // Only its barriers tell whether a cluster would be faster, so those phases first run on trial.
    let is_cluster = repeated.is_none() && cost::might_suit_cluster(&steps, usual, slots, abilities) && {
        let (mut trial, mut slots) = (steps.clone(), slots.clone());
        settle(&mut trial, &mut slots, Scope::Cluster, &mut |_, _| {});
        cost::suits_cluster(&trial, usual, &slots, abilities)
    };
    let widest = if is_cluster { Scope::Cluster } else { usual };
    settle(&mut steps, slots, widest, after);

    // Whether there is a barrier decides the shape.
    let mut program = shape::choose(steps, repeated, widest, slots, abilities);
    after("shape", Snapshot::Program(&program, slots));
    // Only a shape says how many registers an element takes. The moves that this adds need no barrier.
    hold::across_passes(&mut program, slots, private);
    after("hold_across", Snapshot::Program(&program, slots));

    // The steps are final. What remains is how each is done, and what that takes.
    distribute::buffers(&mut program, slots);
    after("distribute", Snapshot::Program(&program, slots));
    predicate::choose(&mut program);
    after("predicate", Snapshot::Program(&program, slots));
    reductions::assign(&mut program, slots, abilities);
    after("reductions", Snapshot::Program(&program, slots));
    (program.shared, program.stack) = (layout::of(&program, slots), Stack::of(bodies(&program.steps)));
    after("layout", Snapshot::Program(&program, slots));
    // Tallies take only the room that is left.
    tally::choose(&mut program, slots);
    after("tally", Snapshot::Program(&program, slots));
    // Passes that are predicated, or that have tallies, have no use for loads ahead.
    overlap::loads(&mut program, slots);
    after("overlap", Snapshot::Program(&program, slots));
    program
}

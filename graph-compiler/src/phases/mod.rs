//! The pipeline from a graph to its plan. A *phase* is one transformation, with a module of its own.
//!
//! Every schedule goes through the same pipeline. [`plan`] has the phases that see the whole graph, and
//! `kernel::program` those that see one kernel.

mod arena;
mod coherence;
mod edges;
mod extents;
mod fills;
mod fuse;
mod kernel;
mod lengths;
mod memory_nodes;
mod prefetch;
mod region;
mod repeat;
#[cfg(feature = "sabotage")]
mod sabotage;
mod setting;
mod swaps;
mod tile;
mod turns;
mod unroll;
mod uses;
mod watchdog;
mod zeros;

use setting::Setting;

use crate::graph::Graph;
use crate::hash::HashSet;
use crate::plan::{Draft, Options, Plan, PlanNode, Refusal, Slots, Step, statements, walk};
use crate::term::Slot;
use crate::text::Snapshot;
use crate::{Abilities, Site, verify};

/// Plans `graph`. A counted loop that would be a WHILE node is planned again, unrolled. So is a kernel that the GPU could
/// not run, with its statements kept apart.
///
/// Only a single statement can then be left that does not [fit](crate::plan::Program::misfit). The CPU device runs it
/// even so, and [writing](crate::ptx::Writer) it is an error.
pub fn plan(graph: &Graph, options: Options) -> Plan {
    plan_observed(graph, options, None)
}

/// The text of the graph, and of what it is after each phase, each under a heading such as `== after fuse`.
pub fn trace(graph: &Graph, options: Options) -> String {
    let mut text = String::new();
    plan_observed(graph, options, Some(&mut |phase, snapshot| text += &format!("== after {phase}\n{snapshot}")));
    text
}

/// Hears the name of each phase, with its result.
type Observer<'a> = &'a mut dyn FnMut(&'static str, Snapshot);

fn plan_observed(graph: &Graph, mut options: Options, mut observe: Option<Observer>) -> Plan {
    let is_observed = observe.is_some() || cfg!(debug_assertions);
    options.fuses &= !graph.has_aliases;
    let mut after = |phase, snapshot: Snapshot| {
        if cfg!(debug_assertions)
            && let Err(fault) = verify::snapshot(snapshot)
        {
            panic!("after the phase `{phase}`, {fault}:\n{snapshot}");
        }
        observe.iter_mut().for_each(|observe| observe(phase, snapshot));
    };
    let mut setting = Setting {
        options,
        is_observed,
        has_aliases: graph.has_aliases,
        apart: HashSet::default(),
        unrolled: HashSet::default(),
    };
    // Why a loop is not tiled is best said of it as it was written.
    let mut first_untiled = None;
    loop {
        match attempt(graph, &setting, &mut after) {
            Attempt::Unroll { counters, untiled } => {
                setting.unrolled.extend(counters);
                first_untiled.get_or_insert(untiled);
            }
            Attempt::Planned(mut plan) => {
                let known = setting.apart.len();
                note_misfits(&plan.root, options.abilities, false, &mut setting.apart);
                if setting.apart.len() == known {
                    plan.untiled = first_untiled.unwrap_or(plan.untiled);
                    return plan;
                }
            }
        }
    }
}

enum Attempt {
    Planned(Plan),
    /// It has to start again, with the loops of these counters unrolled.
    Unroll {
        counters: Vec<Slot>,
        untiled: Vec<(Site, Refusal)>,
    },
}

fn attempt(graph: &Graph, setting: &Setting, after: Observer) -> Attempt {
    let options @ Options { abilities, fuses, .. } = setting.options;
    let (mut root, mut slots) = (graph.root.clone(), Slots::of(&graph.slots));
    after("checking", Snapshot::Vertices(&root, &slots));

    // These rewrite whole statements, whose order fusing is about to blur. A plan that fuses keeps its
    // temporaries in an arena, and so needs no memory nodes.
    if fuses {
        root = unroll::loops(root, &mut slots, &setting.unrolled);
        after("unroll", Snapshot::Vertices(&root, &slots));
        swaps::cancel(&mut root, &slots);
        after("swaps", Snapshot::Vertices(&root, &slots));
        zeros::drop_dead(&mut root, &slots);
        after("zeros", Snapshot::Vertices(&root, &slots));
    } else {
        root = memory_nodes::hoist(root);
        after("memory_nodes", Snapshot::Vertices(&root, &slots));
    }
    // Only calls of one capacity fuse, and every estimate of time rests on it.
    if !graph.has_aliases {
        extents::bound(&mut root, &slots);
        after("extents", Snapshot::Vertices(&root, &slots));
    }
    if fuses {
        lengths::unify(&mut root);
        after("lengths", Snapshot::Vertices(&root, &slots));
    }

    // Tiles take calls as they were written, with the swaps and the zeros that are left.
    let mut untiled = Vec::new();
    if fuses && options.tiles {
        untiled.extend(tile::stencils(&mut root, &mut slots, abilities));
        after("tile", Snapshot::Vertices(&root, &slots));
    }

    let mut stages = fuse::stages(root, &slots, setting);
    after("fuse", Snapshot::Stages(&stages, &slots));
    // This needs the time of a loop's fused body, and makes the loops that the next phase may put in a kernel.
    if fuses && abilities.has_watchdog {
        watchdog::strip_mine(&mut stages, &mut slots, abilities);
        after("watchdog", Snapshot::Stages(&stages, &slots));
    }

    // From here on the graph's accesses only move between nodes, so a kernel can tell which slots are its alone.
    let census = kernel::Census::of(&stages, fuses);
    let region::Regions { nodes: drafts, conditions, mut counters, mut first } =
        region::form(stages, &slots, setting, &census);
    counters.retain(|counter| counter.0 < graph.slots.len() && !setting.unrolled.contains(counter));
    if !counters.is_empty() {
        return Attempt::Unroll { counters, untiled };
    }
    after("region", Snapshot::Drafts(&drafts, &slots));
    let mut finish = |draft: Draft| match first.take().filter(|trial| trial.steps == draft.len()) {
        Some(trial) if !setting.is_observed => {
            slots = trial.slots;
            trial.program
        }
        trial => {
            let program = kernel::program(draft, &mut slots, abilities, &census, after);
            debug_assert!(
                trial.is_none_or(|it| it.program == program && it.slots == slots),
                "it differs from its trial"
            );
            program
        }
    };
    let root = drafts.into_iter().map(|node| node.map_kernels(&mut finish)).collect();
    let mut plan = Plan { options, slots, root, conditions, arena: 0, can_fail: false, untiled };
    after("assemble", Snapshot::Plan(&plan));

    // A temporary is still apart from all others, which it may not be in the arena.
    if fuses {
        fills::advance(&mut plan.root, &plan.slots, abilities);
        after("fills", Snapshot::Plan(&plan));
    }
    // Only now is it known which temporaries are stored at all. Sharing their space adds edges.
    plan.arena = arena::place(&mut plan.root, &mut plan.slots);
    after("arena", Snapshot::Plan(&plan));
    // All edges are there, and each kernel's size says whether it can overlap another.
    edges::finish(&mut plan.root, &plan.slots, abilities, fuses);
    after("edges", Snapshot::Plan(&plan));
    // What can be fetched early follows from the overlaps, and the room for it from the rest of the kernel's layout.
    if fuses {
        prefetch::fetch(&mut plan.root, &plan.slots, abilities);
        repeat::keep_private(&mut plan);
        after("prefetch", Snapshot::Plan(&plan));
    }
    // A pass may change its owners only if it is still its kernel's one step.
    turns::alternate(&mut plan);
    after("turns", Snapshot::Plan(&plan));
    // These sum up the final accesses and steps.
    coherence::mark_read_only(&mut plan);
    plan.can_fail = coherence::can_fail(&plan);
    plan.number_nodes();
    after("coherence", Snapshot::Plan(&plan));
    Attempt::Planned(plan)
}

/// Adds the statements of each kernel that the GPU could not run.
fn note_misfits(nodes: &[PlanNode], abilities: Abilities, is_nested: bool, apart: &mut HashSet<Site>) {
    for node in nodes {
        node.bodies().iter().for_each(|body| note_misfits(body, abilities, true, apart));
        if let Some(program) = node.kernel().filter(|program| program.misfit(abilities, is_nested).is_some()) {
            apart.extend(statements(&program.steps));
            walk(&program.steps, &mut |step| apart.extend(Step::site(step)));
        }
    }
}

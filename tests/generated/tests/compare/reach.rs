//! The cases are only worth running if they reach every shape of plan, and if some of them panic but most do not.

use cuda_graph::{Abilities, Schedule};
use generated_kernels::FAMILIES;

use crate::build::contents;
use crate::family::Family;
use crate::outcome::Outcome;

/// Whether a plan has a shape, from its explanation and its PTX.
type Test = fn(&str, &dyn Fn() -> String) -> bool;

const SHAPES: &[(&str, Test)] = &[
    ("fused calls", |plan, _| plan.contains("), k")),
    ("one block that waits at barriers", |plan, _| is_one_kernel(plan, ": kernel of 1 x") && plan.contains("barrier")),
    ("a cluster", |plan, _| plan.contains("cluster kernel")),
    ("a cooperative grid", |plan, _| plan.contains("cooperative")),
    ("a reduction that the last block ends", |plan, _| {
        is_one_kernel(plan, ": kernel of") && !plan.contains("of 1 x") && plan.contains("barrier")
    }),
    ("overlapping kernels", |plan, _| plan.contains("overlapping")),
    ("buffers in shared memory", |plan, _| plan.lines().any(|line| line.contains("move(") && line.contains("@shared"))),
    ("held registers", |plan, _| plan.lines().any(|line| line.contains("move(") && line.contains("@registers"))),
    ("a length that comes at run time", |plan, _| plan.contains("over up to")),
    ("tiles", |plan, _| plan.contains("tiles of")),
    ("loops in batches", |plan, _| plan.contains("loops in batches")),
    ("loads ahead", |plan, _| plan.contains("loads a round ahead")),
    ("kept loads", |plan, _| plan.contains("keeps its first loads")),
    ("equal shares", |plan, _| plan.lines().any(|line| line.contains("owners") && line.contains(" a block"))),
    // The explanation does not show these.
    ("tallies", |plan, ptx| !plan.contains("@shared") && ptx().contains("atom.shared")),
];

fn is_one_kernel(plan: &str, kind: &str) -> bool {
    plan.matches("kernel of").count() == 1 && plan.contains(kind)
}

pub fn every_shape_of_plan(abilities: Abilities) -> Result<(), String> {
    let mut missing = SHAPES.to_vec();
    for family in FAMILIES.iter().map(Family::new) {
        for graph in family.cases.iter().map(|case| family.graph(case).unwrap()) {
            let plan = graph.explain(abilities, Schedule::Optimized);
            missing.retain(|(_, test)| !test(&plan, &|| graph.ptx(abilities, Schedule::Optimized).unwrap().concat()));
        }
        if missing.is_empty() {
            return Ok(());
        }
    }
    Err(format!("no plan has {}", Vec::from_iter(missing.iter().map(|it| it.0)).join(", or ")))
}

pub fn some_panics() -> Result<(), String> {
    let (mut panics, mut cases) = (0, 0);
    for family in FAMILIES.iter().take(8).map(Family::new) {
        for case in &family.cases {
            panics += usize::from(matches!(family.on_host(case, &contents(case))?, Outcome::Panic(..)));
            cases += 1;
        }
    }
    if 0 < panics && 4 * panics <= cases { Ok(()) } else { Err(format!("{panics} of {cases} cases panic")) }
}

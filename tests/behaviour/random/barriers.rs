//! A plan that lacks a barrier gives a wrong result on the shuffled CPU device, so the other tests would find it.

use std::cell::Cell;

use cuda_graph::Result;
use cuda_graph::prelude::*;

use super::build::Memory;
use super::syntax::{Place, Real, Size, Statement};
use super::{Case, cases, runner};

/// For each barrier of the plan, whether the result changes without it, in any of four shuffles.
fn deletions(case: &Case) -> Vec<bool> {
    let (start, mut wanted) = (case.start(), case.start());
    wanted.run(&case.program);
    let goes_wrong = |barrier, seed| -> Result<Option<bool>> {
        let device = Device::cpu_shuffled(seed);
        let mut memory = Memory::new(&device, &start)?;
        let mut executable = memory.graph(&case.program)?.instantiate(&device)?;
        let is_removed = executable.remove_barrier(barrier)?;
        let is_wrong = executable.launch()?.wait().is_err() || memory.read(&start)?.difference(&wanted).is_some();
        assert!(is_removed || !is_wrong);
        Ok(is_removed.then_some(is_wrong))
    };
    let ever = |barrier| (0..4).map(|seed| goes_wrong(barrier, seed).unwrap()).find(|it| *it != Some(false));
    (0..).map_while(|barrier| ever(barrier).unwrap_or(Some(false))).collect()
}

#[test]
fn each_barrier_in_a_solvers_loop_is_missed() {
    for len in [1024, 20_000] {
        let [p, q, r] = [0, 1, 2].map(|buffer| Place::View { buffer, start: Size::Fixed(0), len: Size::Fixed(len) });
        let body = vec![
            Statement::Reach(p, q),
            Statement::Total(q, 0),
            Statement::Mix(Real::Scalar(0), q, r),
            Statement::Total(r, 1),
            Statement::Mix(Real::Scalar(1), r, p),
        ];
        let noticed = deletions(&Case { seed: 1, lengths: [len; 6], program: vec![Statement::Repeat(3, body)] });
        // The fourth is outside the loop.
        assert_eq!((noticed.len(), noticed.iter().filter(|it| **it).count()), (4, 3), "{noticed:?}");
    }
}

/// The rest are in an arm that is not taken, guard a value that is overwritten, or part accesses that only might meet.
#[test]
fn so_are_many_in_random_graphs() {
    let (deleted, noticed) = (Cell::new(0), Cell::new(0));
    let outcome = runner(0, 20).run(&cases(&[[1024, 256], [5000, 100]]), |case| {
        for is_noticed in deletions(&case) {
            deleted.update(|count| count + 1);
            noticed.update(|count| count + u32::from(is_noticed));
        }
        Ok(())
    });
    outcome.unwrap();
    let [deleted, noticed] = [deleted.get(), noticed.get()];
    println!("{noticed} of {deleted} deletions changed a result");
    assert!(deleted > 100 && 3 * noticed > deleted, "{noticed} of {deleted}");
}

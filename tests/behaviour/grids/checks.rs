//! What is refused when a graph on grids is built, and what fails when it runs.

use cuda_graph::kernels::gather;
use cuda_graph::prelude::*;
use cuda_graph::{Error, Fault, Grid, Result, Rule};
use test_kernels::*;

use super::views::numbered;
use crate::setup::{assert_mentions, each, message};

fn grid(shape: [usize; 2]) -> Grid<u32, 2> {
    Device::cpu().grid(shape).unwrap()
}

#[test]
fn views_that_do_not_suit_their_call_are_refused() {
    let (mut u, mut v, mut tall) = (grid([4, 6]), grid([4, 6]), grid([6, 4]));
    let (mut flat, far) = (Device::cpu().zeros::<u32>(8).unwrap(), 7);
    for (graph, parts) in [
        (cuda_graph! { copy(&u, &mut tall); }, &["shapes", "`u` has [4, 6]", "`tall` has [6, 4]"][..]),
        (cuda_graph! { swap(&mut u, &mut tall); }, &["shapes"]),
        (cuda_graph! { copy(&u[..2, ..4], &mut flat); }, &["shapes", "[2, 4]", "[8]"]),
        (cuda_graph! { fill(&mut u[.., 1..far], 0); }, &["`u` has the shape [4, 6]", "axis 1", "7"]),
        (cuda_graph! { fill(&mut u[4, ..], 0); }, &["axis 0", "index is out of range"]),
        (cuda_graph! { fill(&mut u[0, 0, 0], 0); }, &["has 2 axes, and is cut along 3"]),
        (cuda_graph! { fill(&mut u[.., (..).step_by(0)], 0); }, &["step of zero"]),
        (cuda_graph! { blend2::<1>(0, &u, &mut v); }, &["leaves the grid `u`", ".wrapped()"]),
        (cuda_graph! { blend2::<2>(0, &u[1..3, 2..4], &mut v[1..3, 2..4]); }, &["reads 2 past"]),
        (cuda_graph! { blend2::<1>(0, &u.wrapped().clamped(), &mut v); }, &["two borders"]),
        (cuda_graph! { blend3::<1>(0, &u.wrapped(), &mut v); }, &["`Near<_, 3>`", "has 2 axes"]),
        (cuda_graph! { sweep2(&v, &mut u.wrapped()); }, &["`NearMut`", "colour"]),
        (cuda_graph! { place2(&mut flat); }, &["`Index2`", "[8]"]),
        (cuda_graph! { copy(&u.colour(0), &mut v.colour(1)); }, &["colours"]),
        (cuda_graph! { gather(&u, &v[.., ..2], &mut tall); }, &["`gather` needs contiguous memory", "`v`"]),
    ] {
        assert_mentions(&message(graph), parts);
    }
    assert_mentions(&message(flat.into_grid([3, 3])), &["8 values", "[3, 3]"]);
}

#[test]
fn boxes_conflict_only_where_their_cells_do() {
    let (mut u, mut v) = (grid([6, 6]), grid([6, 6]));
    for (number, graph) in [
        cuda_graph! { node a = fill(&mut u[.., 0], 1); node b = fill(&mut u[.., 5], 1); node c = fill(&mut u[2, 1..5], 1); },
        cuda_graph! { node a = fill(&mut u.colour(0), 1); node b = fill(&mut u.colour(1), 2); },
        cuda_graph! { node a = fill(&mut u[.., (..).step_by(2)], 1); node b = fill(&mut u[.., (1..).step_by(4)], 2); },
        cuda_graph! { node a = blend2::<1>(0, &u[.., 1..3].wrapped(), &mut v[.., ..2]); node b = fill(&mut u[.., 4..], 2); },
        cuda_graph! { copy(&u[.., 1], &mut u[.., 0]); },
    ]
    .into_iter()
    .enumerate()
    {
        assert!(graph.is_ok(), "{number}: {graph:?}");
    }
    for graph in [
        cuda_graph! { node a = fill(&mut u[.., 0], 1); node b = fill(&mut u[5, ..], 1); },
        cuda_graph! { node a = fill(&mut u[.., (..).step_by(2)], 1); node b = fill(&mut u[.., (1..).step_by(3)], 2); },
        cuda_graph! { node a = blend2::<1>(0, &u[.., 1..3].wrapped(), &mut v[.., ..2]); node b = fill(&mut u[.., 3], 2); },
        cuda_graph! { node a = blend2::<1>(0, &u[.., ..2].wrapped(), &mut v[.., ..2]); node b = fill(&mut u[.., 5], 2); },
        cuda_graph! { node a = sweep2(&v, &mut u.wrapped().colour(0)); node b = sweep2(&v, &mut u.wrapped().colour(1)); },
    ] {
        assert_mentions(&message(graph), &["`a` and `b` race on `u`"]);
    }
    assert_mentions(&message(cuda_graph! { blend2::<1>(0, &u[1..5, 1], &mut u[1..5, 0]); }), &["`u` twice"]);
}

#[test]
fn named_statements_on_disjoint_boxes_run() {
    each(|it| {
        let mut u = numbered(it, [3, 3])?;
        it.run(&cuda_graph! {
            node left = copy(&u[.., 1], &mut u[.., 0]);
            node right = fill(&mut u[.., 2], 5);
        }?)?;
        assert_eq!(u.to_vec()?, [1, 1, 5, 11, 11, 5, 21, 21, 5]);
        Ok(())
    });
}

fn fault(outcome: Result<()>) -> Option<Fault> {
    match outcome {
        Ok(()) => None,
        Err(Error::Failed { fault, .. }) => Some(fault),
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn bounds_that_come_at_run_time_are_checked_then() {
    each(|it| {
        let (u, mut v) = (numbered(it, [4, 5])?, numbered(it, [4, 5])?);
        let (start, end, other) = (Param::new(1_usize), Param::new(4_usize), Param::new(4_usize));
        let mut executable =
            it.instantiate(&cuda_graph! { blend2::<1>(0, &u[1..3, start..end], &mut v[1..3, start..other]); }?)?;
        for (bounds, rule) in [
            ([1, 4, 4], None),
            ([0, 0, 0], None),
            ([0, 4, 4], Some(Rule::Edge)),
            ([1, 5, 5], Some(Rule::Edge)),
            ([1, 6, 6], Some(Rule::View)),
            ([1, 4, 3], Some(Rule::Lengths)),
        ] {
            [&start, &end, &other]
                .into_iter()
                .zip(bounds)
                .try_for_each(|(param, value)| executable.set(param, value))?;
            let broken = fault(executable.launch()?.wait())
                .map(|it| if let Fault::Broke { rule, .. } = it { rule } else { panic!("{it}") });
            assert_eq!(broken, rule, "{bounds:?}");
        }
        Ok(())
    });
}

#[test]
fn reading_past_the_radius_or_a_cell_that_is_written_panics() {
    each(|it| {
        let (mut even, mut odd, mut v) = (numbered(it, [4, 4])?, numbered(it, [4, 5])?, numbered(it, [4, 4])?);
        for (number, (graph, panics)) in [
            (cuda_graph! { neighbour_at(0, 2, &even.wrapped(), &mut v); }, true),
            (cuda_graph! { transposed(&odd[..3], &mut v); }, true),
            (cuda_graph! { take_neighbour(0, 1, &mut even.wrapped().colour(0)); }, false),
            (cuda_graph! { take_neighbour(1, 1, &mut even.wrapped().colour(0)); }, true),
            (cuda_graph! { take_neighbour(0, 1, &mut odd.wrapped().colour(0)); }, true),
            (cuda_graph! { take_neighbour(0, 1, &mut odd.clamped().colour(0)); }, false),
            (cuda_graph! { take_neighbour(1, 1, &mut odd[1..2, 1..4].colour(0)); }, false),
            (cuda_graph! { take_neighbour(1, 1, &mut odd[1..3, (1..4).step_by(2)]); }, false),
            (cuda_graph! { take_neighbour(1, 0, &mut odd[1..3, (1..4).step_by(2)]); }, true),
            (cuda_graph! { sweep2(&v[..2, ..3], &mut odd[1..3, 1..4].colour(1)); }, false),
            (cuda_graph! { sweep2(&v[..1, ..2], &mut odd[1..2, (1..4).step_by(2)]); }, false),
            (cuda_graph! { sweep2(&v[..2, ..2], &mut odd[1..3, (1..4).step_by(2)]); }, true),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(matches!(fault(it.run(&graph?)), Some(Fault::Panic { .. })), panics, "{number}");
        }
        Ok(())
    });
}

#[test]
fn a_grid_is_rebound_only_to_one_of_its_shape() {
    each(|it| {
        let (mut u, other) = (numbered(it, [2, 3])?, numbered(it, [2, 3])?);
        let mut executable = it.instantiate(&cuda_graph! { fill(&mut u[.., 1], 7); }?)?;
        assert_mentions(&message(executable.rebind(&u, &numbered(it, [3, 2])?)), &["[3, 2]", "[2, 3]"]);
        assert_mentions(&message(executable.rebind(&*u, &it.device.zeros(4)?)), &["shape [2, 3]", "4 values"]);
        executable.rebind(&u, &other)?;
        executable.launch()?.wait()?;
        assert_eq!(other.to_vec()?, [0, 7, 2, 10, 7, 12]);
        Ok(())
    });
}

//! Tiles that keep their cells for a whole loop, and mail their rims to each other.

use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Error, Result};
use test_kernels::{count_below, diffuse, slide};

use super::tiles::{compare, gpu, words};
use crate::setup::assert_mentions;

/// What a plan says of them.
pub(super) const MAIL: &str = "letters at a time";

#[test]
fn any_shape_and_number_of_steps_gives_the_same_cells() -> Result<()> {
    for (shape, steps) in [([48, 128], 120), ([51, 101], 121), ([90, 67], 143)] {
        let wrapped = compare(shape, words, |[u, v], _| {
            cuda_graph! { for _ in 0..steps { slide(&u.wrapped(), &mut v); swap(&mut u, &mut v); } }
        })?;
        let clamped = compare(shape, words, |[u, v], _| {
            cuda_graph! { repeat _t in 0..steps { slide(&u.clamped(), &mut v); copy(&v, &mut u); } }
        })?;
        for (outcome, plan) in [wrapped, clamped] {
            outcome.unwrap();
            assert_mentions(&plan, &[MAIL]);
        }
    }
    Ok(())
}

/// The mail of one turn of the outer loop is still there in the next.
#[test]
fn old_letters_are_never_taken_for_new_ones() -> Result<()> {
    let turns = Param::new(3_u32);
    let (outcome, plan) = compare([48, 128], words, |[u, v], made| {
        cuda_graph! {
            while made < turns {
                repeat _t in 0..120 { slide(&u.wrapped(), &mut v); swap(&mut u, &mut v); }
                made += 1;
            }
        }
    })?;
    assert_eq!(outcome, Ok(3));
    assert_mentions(&plan, &[MAIL]);
    Ok(())
}

#[test]
fn a_panic_in_one_tile_stops_those_that_wait_for_it() -> Result<()> {
    let run = |limit: u32| {
        compare(
            [48, 128],
            |it| [u32::from(it > 99.9) * 1000, it as u32, 7],
            |[u, v], _| cuda_graph! { repeat _t in 0..120 { count_below(limit, &u.wrapped(), &mut v); swap(&mut u, &mut v); } },
        )
    };
    let (outcome, plan) = run(120)?;
    outcome.unwrap();
    assert_mentions(&plan, &[MAIL]);
    assert_mentions(&run(1025)?.0.unwrap_err(), &["count_below", "panicked"]);
    Ok(())
}

#[test]
fn a_long_loop_can_be_cancelled() -> Result<()> {
    let device = gpu(0);
    let [mut u, mut v] = [device.grid::<[u32; 3], 2>([48, 128])?, device.grid([48, 128])?];
    let graph = cuda_graph! { repeat _t in 0..1 << 29 { slide(&u.wrapped(), &mut v); swap(&mut u, &mut v); } }?;
    let mut executable = graph.instantiate(&device)?;
    assert_mentions(&executable.explain(), &[MAIL]);
    for _ in 0..2 {
        let launch = executable.launch()?;
        std::thread::sleep(std::time::Duration::from_millis(10));
        launch.cancel();
        assert!(matches!(launch.wait(), Err(Error::Cancelled)));
    }
    Ok(())
}

#[test]
fn light_cells_large_grids_and_watchdogs_get_ordinary_tiles() -> Result<()> {
    let device = Device::cpu();
    let slides = |side: usize| -> Result<Graph> {
        let [mut u, mut v] = [device.grid::<[u32; 3], 2>([side; 2])?, device.grid([side; 2])?];
        cuda_graph! { repeat _t in 0..500 { slide(&u.wrapped(), &mut v); swap(&mut u, &mut v); } }
    };
    let [mut u, mut v] = [device.grid::<f32, 2>([512; 2])?, device.grid([512; 2])?];
    let light = cuda_graph! { repeat _t in 0..500 { diffuse(0.1, &u.wrapped(), &mut v); swap(&mut u, &mut v); } }?;
    let mut watched = Abilities::H100;
    watched.has_watchdog = true;
    let plans = [
        (slides(512)?, Abilities::H100),
        (slides(512)?, watched),
        (slides(2048)?, Abilities::H100),
        (light, Abilities::H100),
    ];
    let plans = plans.map(|(graph, abilities)| graph.explain(abilities, Schedule::Optimized));
    assert_eq!(
        plans.map(|it| [it.contains("tiles of"), it.contains(MAIL)]),
        [[true; 2], [true, false], [true, false], [true, false]]
    );
    Ok(())
}

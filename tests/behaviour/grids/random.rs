//! Random calls on random views of three grids, in each form of loop, against a sequential model.

use std::cell::Cell;
use std::ops::Range;

use cuda_graph::builder::{Cut, Node, View};
use cuda_graph::prelude::*;
use cuda_graph::{GraphBuilder, Grid, Index, Max, NearMut, Result, Sum};
use fastrand::Rng;
use test_kernels::*;

use super::model::{Border, Plain, product};
use super::resident::MAIL;
use super::tiles::gpu;
use crate::setup::{Setup, assert_mentions, simulated_gpus};

/// A box of one of the grids: its first cell, and the length and the step of each axis.
#[derive(Clone, Copy, Debug)]
struct Part<const D: usize> {
    grid: usize,
    first: [usize; D],
    lens: [usize; D],
    steps: [usize; D],
    colour: Option<usize>,
    border: Border<u32>,
}

#[derive(Debug)]
enum Op<const D: usize> {
    Blend(usize, Part<D>, Part<D>),
    Sweep(Part<D>, Part<D>),
    Stir(Part<D>, Part<D>),
    Copy(Part<D>, Part<D>),
    Fill(Part<D>, u32),
    Swap(usize, usize),
    Gauge(Part<D>),
}

impl<const D: usize> Op<D> {
    /// What it reads and what it writes, or else the grids that it swaps.
    fn parts(&self) -> Result<[&Part<D>; 2], [usize; 2]> {
        match self {
            Self::Blend(_, a, b) | Self::Sweep(a, b) | Self::Stir(a, b) | Self::Copy(a, b) => Ok([a, b]),
            Self::Fill(it, _) | Self::Gauge(it) => Ok([it, it]),
            Self::Swap(a, b) => Err([*a, *b]),
        }
    }
}

impl<const D: usize> Part<D> {
    fn cells(&self) -> Vec<[usize; D]> {
        product(std::array::from_fn(|at| (0..self.lens[at]).map(|it| self.first[at] + it * self.steps[at]).collect()))
    }

    fn has(&self, cell: [usize; D]) -> bool {
        self.colour.is_none_or(|colour| cell.iter().sum::<usize>() % 2 == colour)
    }

    fn of<Mode>(&self, all: View<u32, Mode>) -> View<u32, Mode> {
        let cut = |at: usize| {
            Cut::from(self.first[at]..=self.first[at] + (self.lens[at] - 1) * self.steps[at]).step_by(self.steps[at])
        };
        let view = self.colour.into_iter().fold(all.cut((0..D).map(cut)), View::colour);
        match self.border {
            Border::None => view,
            Border::Wrapped => view.wrapped(),
            Border::Clamped => view.clamped(),
            Border::Padded(value) => view.padded(value),
        }
    }
}

/// Two boxes of one shape in different grids, mostly large and at the same place. The first can be read within `radius`.
fn parts<const D: usize>(random: &mut Rng, shape: [usize; D], radius: usize) -> [Part<D>; 2] {
    let (margin, grid) = ([0, 0, radius, 3][random.usize(..4)], random.usize(..3));
    let mut first = shape.map(|len| margin.min((len - 1) / 2));
    let (mut lens, mut steps): ([usize; D], _) = (std::array::from_fn(|at| shape[at] - 2 * first[at]), [1; D]);
    let axis = random.usize(..D);
    match random.usize(..8) {
        0 | 1 => (first[axis], lens[axis]) = ([0, shape[axis] / 2, shape[axis] - 1][random.usize(..3)], 1),
        2 => (lens[axis], steps[axis]) = (lens[axis].div_ceil(2), 2),
        _ => {}
    }
    let is_inside = (0..D).all(|at| first[at] >= radius && first[at] + (lens[at] - 1) * steps[at] + radius < shape[at]);
    let borders = [Border::Wrapped, Border::Clamped, Border::Padded(random.u32(..)), Border::None];
    let from =
        Part { grid, first, lens, steps, colour: None, border: borders[random.usize(..3 + usize::from(is_inside))] };
    let mut to = Part { grid: (grid + random.usize(1..3)) % 3, border: Border::None, ..from };
    if random.usize(..5) == 0 {
        to.first[axis] = if random.bool() { 0 } else { to.first[axis].saturating_sub(1) };
    }
    to.colour = (random.usize(..8) == 0).then(|| random.usize(..2));
    [from, to]
}

fn op<const D: usize>(random: &mut Rng, shape: [usize; D], is_first: bool, can_gauge: bool) -> Op<D> {
    let radius = 1 + usize::from(D < 3 && random.usize(..4) == 0);
    let [from, to] = parts(random, shape, radius);
    match random.usize(..if is_first { 4 } else { 11 }) {
        0..3 => Op::Blend(radius, from, to),
        3 | 4 => {
            // Around an odd axis, a colour is its own neighbour.
            let is_odd = from.border == Border::Wrapped && shape.iter().any(|len| len % 2 == 1);
            let border = if is_odd { Border::Clamped } else { from.border };
            Op::Sweep(Part { colour: None, ..to }, Part { colour: Some(random.usize(..2)), border, ..from })
        }
        5 => Op::Stir(from, to),
        6 => Op::Copy(from, to),
        7 => Op::Fill(to, random.u32(..)),
        8 if can_gauge => Op::Gauge(to),
        _ => Op::Swap(from.grid, to.grid),
    }
}

struct Model<const D: usize> {
    grids: [Plain<u32, D>; 3],
    gauges: [u32; 2],
}

/// The kernels of one number of axes, on the device and in the model.
trait Axes<const D: usize> {
    fn add(
        builder: &mut GraphBuilder,
        op: &Op<D>,
        grids: &mut [Grid<u32, D>; 3],
        gauges: &mut [Scalar<u32>; 2],
    ) -> Node;
    fn run(&mut self, op: &Op<D>);
}

macro_rules! axes {
    ($($axes:literal: $blend:ident $sweep:ident;)*) => {$(
        impl Axes<$axes> for Model<$axes> {
            fn add(builder: &mut GraphBuilder, op: &Op<$axes>, grids: &mut [Grid<u32, $axes>; 3], gauges: &mut [Scalar<u32>; 2]) -> Node {
                let (from, to) = match op.parts() {
                    Ok([from, to]) => (from.of(grids[from.grid].view()), to.of(grids[to.grid].view_mut())),
                    Err([a, b]) => return builder.swap(grids[a].view_mut(), grids[b].view_mut()),
                };
                let [greatest, total] = gauges;
                match op {
                    Op::Blend(1, ..) => builder.call($blend::<1>::call(7_u32, from, to)),
                    Op::Blend(..) => builder.call($blend::<2>::call(7_u32, from, to)),
                    Op::Sweep(..) => builder.call($sweep::call(from, to)),
                    Op::Stir(..) => builder.call(stir_in::call(from, to)),
                    Op::Copy(..) => builder.copy(from, to),
                    Op::Fill(_, value) => builder.fill(to, *value),
                    Op::Gauge(_) | Op::Swap(..) => builder.call(gauge::call(from, greatest, total)),
                }
            }

            fn run(&mut self, op: &Op<$axes>) {
                let (before, grids) = (self.grids.clone(), &mut self.grids);
                let [from, to] = match op.parts() {
                    Ok(parts) => parts,
                    Err([a, b]) => return grids.swap(a, b),
                };
                let (read, gauges) = (&before[from.grid], [0; 2].map(Cell::new));
                for (index, (a, b)) in from.cells().into_iter().zip(to.cells()).enumerate().filter(|(_, (_, b))| to.has(*b)) {
                    let own = &mut grids[to.grid][b];
                    match op {
                        Op::Blend(1, ..) => read.near(a, from.border, |near| $blend::<1>(7, near, own)),
                        Op::Blend(..) => read.near(a, from.border, |near| $blend::<2>(7, near, own)),
                        Op::Sweep(..) => before[to.grid].near(b, to.border, |near| $sweep(&read[a], NearMut::new(near, own))),
                        Op::Stir(..) => stir_in(Index::new(index), &read[a], own),
                        Op::Copy(..) => *own = read[a],
                        Op::Fill(_, value) => *own = *value,
                        Op::Gauge(_) | Op::Swap(..) => gauge(own, Max::new(&gauges[0]), Sum::new(&gauges[1])),
                    }
                }
                if let Op::Gauge(_) = op {
                    self.gauges = gauges.map(Cell::into_inner);
                }
            }
        }
    )*};
}
axes! {
    1: blend1 sweep1;
    2: blend2 sweep2;
    3: blend3 sweep3;
}

/// Runs one random graph, and returns whether its plan has tiles.
fn compare<const D: usize>(setups: &[Setup], random: &mut Rng, shape: [usize; D]) -> Result<bool>
where
    Model<D>: Axes<D>,
{
    let (form, most) = (random.usize(..4), random.u32(1..20));
    let ops = Vec::from_iter((0..random.usize(1..5)).map(|at| op(random, shape, at == 0, form >= 2)));
    Ok(compare_loop(setups, random, shape, form, most, &ops)?.contains("tiles of"))
}

/// Runs these `ops` in a loop of this `form` that has at `most` this many iterations, and returns the plans of the GPUs.
fn compare_loop<const D: usize>(
    setups: &[Setup],
    random: &mut Rng,
    shape: [usize; D],
    form: usize,
    most: u32,
    ops: &[Op<D>],
) -> Result<String>
where
    Model<D>: Axes<D>,
{
    let start = [(); 3].map(|()| Plain::new(shape, |_| random.u32(..)));
    let (source, mut plans) = (shape.map(|len| random.usize(..len)), String::new());
    println!("{shape:?}, form {form}, at most {most} times, source {source:?}: {ops:?}");

    let (mut model, mut made) = (Model { grids: start.clone(), gauges: [0; 2] }, 0);
    while made < most && (form != 3 || made == 0 || model.gauges[1] % 8 != 1) {
        ops.iter().for_each(|op| model.run(op));
        if form == 1 {
            model.grids[0][source] = made * 3;
        }
        made += 1;
    }
    for it in setups {
        let mut grids =
            start.each_ref().map(|plain| it.device.upload(&plain.values).unwrap().into_grid(shape).unwrap());
        let (mut gauges, mut passes) = ([it.device.scalar(0_u32)?, it.device.scalar(0)?], it.device.scalar(0_u32)?);
        let mut builder = GraphBuilder::new();
        ops.iter().for_each(|op| _ = Model::add(&mut builder, op, &mut grids, &mut gauges));
        let (body, total, mut point) =
            (builder.build()?, &gauges[1], cuda_graph::Window::new(grids[0].view().cut(source)));
        let graph = match form {
            0 => cuda_graph! { for _ in 0..most { graph(&body); } passes = most; },
            1 => {
                cuda_graph! { repeat t in 0..most { graph(&body); let value = t * 3; fill(&mut point, value); } passes = most; }
            }
            2 => cuda_graph! { repeat _t in 0..most { graph(&body); passes += 1; } },
            _ => cuda_graph! { do { graph(&body); passes += 1; } while total % 8 != 1 && passes < most; },
        }?;
        let mut executable = it.instantiate(&graph)?;
        let context = format!("{}, {}\n{}", it.device.name(), it.schedule, executable.explain());
        plans.extend(it.device.is_gpu().then_some(&*context));
        executable.launch()?.wait().inspect_err(|_| println!("{context}"))?;
        for (number, (grid, plain)) in grids.iter().zip(&model.grids).enumerate() {
            let wrong = grid.to_vec()?.iter().zip(&plain.values).position(|(a, b)| a != b);
            assert_eq!(wrong, None, "in grid {number} on {context}");
        }
        assert_eq!(([gauges[0].get()?, gauges[1].get()?], passes.get()?), (model.gauges, made), "on {context}");
    }
    Ok(plans)
}

/// This many, unless the environment asks for others.
fn seeds(count: u64) -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = number("CUDA_GRAPH_TEST_SEED", 0) << 20;
    first..first + number("CUDA_GRAPH_TEST_GRAPHS", count)
}

#[test]
fn random_graphs_on_grids_match_the_model() -> Result<()> {
    let (best, count, mut tiled) = (Device::best()?, seeds(36).count() as u64, 0);
    for seed in seeds(36) {
        let mut random = Rng::with_seed(seed);
        let is_real = best.is_gpu() && !best.is_simulated();
        let gpu = if is_real { best.clone() } else { simulated_gpus(seed)[random.usize(..3)].clone() };
        let other = Setup { device: Device::cpu_shuffled(seed), schedule: Schedule::ALL[random.usize(..3)] };
        let setups = [Setup { device: gpu, schedule: Schedule::default() }, other];
        // Small grids are not tiled. The others have several tiles along some axes, and less than one along others.
        let (mut len, scale) = (
            |low: usize, high: usize| random.usize(low..high) & !(seed as usize / 6 % 2 * 3),
            1 + usize::from(is_real) * 3,
        );
        let [long, wide, tall, small] = [
            [len(4100, 6000), 1],
            [len(20, 40) * scale, len(210, 400)],
            [len(90, 140), len(48, 70) * scale],
            [len(4, 9), len(4, 40)],
        ];
        let solid = [len(12, 20) * scale, len(12, 20) * scale, len(32, 70)];
        print!("seed {seed}: ");
        tiled += u64::from(match seed % 6 {
            0 => compare(&setups, &mut random, [long[0]]),
            1 => compare(&setups, &mut random, solid),
            2 => compare(&setups, &mut random, small),
            3 => compare(&setups, &mut random, tall),
            _ => compare(&setups, &mut random, wide),
        }?);
    }
    assert!(tiled >= count / 4, "only {tiled} of {count} have tiles");
    Ok(())
}

/// Tiles stay resident only if enough of each cell changes, so here all three grids do.
#[test]
fn random_graphs_in_resident_tiles_match_the_model() -> Result<()> {
    fn is_resident<const D: usize>(seed: u64, random: &mut Rng, shape: [usize; D]) -> Result<bool>
    where
        Model<D>: Axes<D>,
    {
        let whole = |grid, border| Part { grid, first: [0; D], lens: shape, steps: [1; D], colour: None, border };
        let is_even = shape.iter().all(|len| len % 2 == 0);
        let border = [Border::Clamped, Border::Padded(5), Border::Wrapped][random.usize(..2 + usize::from(is_even))];
        let sweep =
            |from, to, colour| Op::Sweep(whole(from, Border::None), Part { colour: Some(colour), ..whole(to, border) });
        let mut ops = vec![sweep(0, 1, 0), Op::Stir(whole(1, Border::None), whole(2, Border::None)), sweep(2, 0, 1)];
        ops.insert(random.usize(..4), op(random, shape, false, false));
        let (setup, form, most) =
            (Setup { device: gpu(3 * seed), schedule: Schedule::default() }, random.usize(..2), random.u32(100..130));
        Ok(compare_loop(&[setup], random, shape, form, most, &ops)?.contains(MAIL))
    }

    let mut resident = 0;
    for seed in seeds(12) {
        let random = &mut Rng::with_seed(seed);
        let [flat, solid @ ..] = [random.usize(30..90), random.usize(10..16), random.usize(10..16)];
        let wide = random.usize(64..128) & !(seed as usize % 2 * 3);
        print!("seed {seed}: ");
        resident += u32::from(match seed % 4 {
            0 => is_resident(seed, random, [solid[0], solid[1], wide / 2]),
            _ => is_resident(seed, random, [flat, wide]),
        }?);
    }
    assert!(resident >= 3, "only {resident} have resident tiles");
    Ok(())
}

/// Tiles leave out the cells of a field that the next step overwrites unread. Each of these only seems to do that.
#[test]
fn tiles_carry_the_cells_that_still_matter() -> Result<()> {
    let shape = [36, 276];
    let part = |grid, margin: usize, border| Part {
        grid,
        first: [margin; 2],
        lens: shape.map(|len| len - 2 * margin),
        steps: [1; 2],
        colour: None,
        border,
    };
    let blend = |from, to, margin| Op::Blend(1, part(from, margin, Border::Wrapped), part(to, margin, Border::None));
    let bodies = [
        // A sweep is overwritten in the middle, but its border reads old cells there.
        vec![
            Op::Blend(2, part(1, 3, Border::Wrapped), part(2, 3, Border::None)),
            Op::Swap(2, 0),
            Op::Sweep(
                Part { first: [0, 1], ..part(0, 1, Border::None) },
                Part { colour: Some(0), ..part(2, 1, Border::Wrapped) },
            ),
            Op::Copy(part(0, 0, Border::None), part(1, 0, Border::None)),
        ],
        // The last iteration hands grid 2 on to grid 0, which the next would overwrite.
        vec![Op::Fill(part(0, 0, Border::None), 5), Op::Swap(2, 0), blend(1, 2, 3)],
        // Only the last iteration needs the call with the smaller box.
        vec![blend(2, 1, 0), blend(2, 0, 3), Op::Swap(0, 1)],
    ];
    for (ops, seed) in bodies.iter().zip(0..) {
        let setups = simulated_gpus(seed).map(|device| Setup { device, schedule: Schedule::default() });
        for (form, most) in [(0, 14), (2, 13)] {
            assert_mentions(&compare_loop(&setups, &mut Rng::with_seed(seed), shape, form, most, ops)?, &["tiles of"]);
        }
    }
    Ok(())
}

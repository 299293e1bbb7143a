//! A window that moves through the planes of its grid, on the schedule of a [`Pipeline`].

use ptx_ir::Comparison::Ge;
use ptx_ir::{Reg, Special, Type, op};

use super::apply::{Application, Values};
use super::memory::Rows;
use super::planes::Plane;
use super::window::Window;
use super::{Writer, assign_at_once, start_loop};
use crate::graph::tile::{Pipeline, Stage, Z};
use crate::hash::HashMap;
use crate::ptx::code::Code;
use crate::ptx::context::Context;

/// The registers that carry planes from one turn to the next.
struct Carried {
    /// For each field, the pieces of its next plane, which are on their way.
    ahead: Vec<Option<Rows>>,
    /// For each version, its planes of the last turns, the newest first.
    kept: Vec<Vec<Rows>>,
}

impl Writer<'_> {
    pub(super) fn moving(&mut self, cx: &mut Context) {
        let Window { sweep, geometry, variety, origin, .. } = *self.window;
        let (pipeline, turn) = (Pipeline::new(sweep, geometry.steps, variety), cx.code.copy(Type::U32, 0));
        let ahead = self.fetch(&mut cx.code, turn);
        self.heed(cx);
        let mut values = HashMap::default();
        for (step, (at, part)) in
            (0..geometry.steps).flat_map(|step| sweep.steps.iter().enumerate().map(move |it| (step, it)))
        {
            values.extend(self.evaluate(cx, part).map(|it| ((step, at), it)));
        }
        let code = &mut cx.code;
        let kept = pipeline.versions.iter().map(|it| (0..it.kept).map(|_| self.planes.zeros(code, it.field)).collect());
        let carried = Carried { ahead, kept: kept.collect() };
        let left = code.compute(op!(sub.u32), (sweep.grid[Z], origin[Z]));
        let planes = code.compute(op!(min.u32), (left, geometry.rim[Z][0] + geometry.pitch[Z]));
        let (turns, done) = (code.add(planes, pipeline.lag()), code.label());
        // The first turns have code of their own, without the stages that would only make garbage.
        let first_turn = |stage: &Stage| stage.first_turn(sweep, geometry);
        let filling = pipeline.stages.iter().map(first_turn).max().filter(|_| geometry.unroll > 1);
        for number in 0..filling.unwrap_or(0) {
            self.turn(cx, &pipeline, &values, &carried, turn, &|stage| first_turn(stage) <= number);
        }
        self.planes.end_trip(&mut cx.code);
        let top = start_loop(&mut cx.code);
        for _ in 0..geometry.unroll {
            self.turn(cx, &pipeline, &values, &carried, turn, &|_| true);
            let is_done = cx.code.test(turn, Ge, turns);
            cx.code.jump_if(is_done, done);
        }
        self.planes.end_trip(&mut cx.code);
        cx.code.jump(top);
        cx.code.mark(done);
    }

    /// Starts to load the plane at this position in the window.
    fn fetch(&self, code: &mut Code, position: Reg) -> Vec<Option<Rows>> {
        let line = self.window.line(code, Z, position);
        let fetch = |field| self.is_loaded(field).then(|| self.movers[field].fetch(code, self.home(field, 0), line));
        (0..self.movers.len()).map(fetch).collect()
    }

    fn turn(
        &mut self,
        cx: &mut Context,
        pipeline: &Pipeline,
        values: &HashMap<(u64, usize), Values>,
        carried: &Carried,
        turn: Reg,
        runs: &dyn Fn(&Stage) -> bool,
    ) {
        let (operands, window @ Window { sweep, geometry, .. }, code) = (self.operands, self.window, &mut cx.code);
        // The driver does not know this 1. It would share the tests of planes among turns, and run out of predicates.
        let one = code.copy(Type::U32, Special::NctaidY);
        let next = code.compute(op!(add.u32), (turn, one));
        let ahead = self.fetch(code, next);
        // The planes of each version by their age, of which the first is made in this turn.
        let mut ages: Vec<Vec<Option<Plane>>> = Vec::new();
        for (version, kept) in pipeline.versions.iter().zip(&carried.kept) {
            ages.push(
                [None]
                    .into_iter()
                    .chain(kept.iter().map(|rows| Some(self.planes.add(version.field, rows.clone()))))
                    .collect(),
            );
        }
        let source = |ages: &[Vec<Option<Plane>>], stage: &Stage, field: usize, distance: i64| {
            let version = stage.sources[field]?;
            *ages[version].get(usize::try_from(stage.lag - pipeline.versions[version].lag - distance).ok()?)?
        };
        let stencil = |stage: &Stage| sweep.steps[stage.at].stencil().expect("a stage is a call");
        let parcels: Vec<_> = pipeline
            .stages
            .iter()
            .filter(|stage| runs(stage))
            .flat_map(|stage| stencil(stage).parcels(sweep, geometry.patch).into_iter().map(move |it| (stage, it)))
            .collect();
        self.planes.exchange(
            code,
            parcels.iter().filter_map(|(stage, it)| Some((source(&ages, stage, it.field, it.planes)?, it))),
        );
        for (field, (version, pieces)) in pipeline.first.iter().zip(&carried.ahead).enumerate() {
            if let Some((version, pieces)) = version.zip(pieces.clone()) {
                ages[version][0] = Some(self.planes.add(field, self.movers[field].sort(code, pieces, true)));
            }
        }

        let behind = |code: &mut Code, lag: i64| {
            let position = code.compute(op!(sub.s32), (turn, lag));
            window.line(code, Z, position)
        };
        let mut made = pipeline.first.iter().flatten().count()..;
        for stage in &pipeline.stages {
            if !runs(stage) {
                made.start += stencil(stage).uses().filter(|it| it.writes).count();
                continue;
            }
            let (step, plane) = (cx.code.copy(Type::U32, stage.step), behind(&mut cx.code, stage.lag));
            let lanes = self
                .lanes_of(&self.lanes[self.lanes.len() / geometry.steps as usize * stage.step as usize..], stage.at);
            let (values, source) =
                (&values[&(stage.step, stage.at)], &|field, distance| source(&ages, stage, field, distance));
            let outputs = Application { operands, window, stencil: stencil(stage), values, step, plane, source, lanes }
                .run(cx, &mut self.planes);
            outputs.into_iter().zip(&mut made).for_each(|((_, plane), version)| ages[version][0] = Some(plane));
        }

        let (code, mut pairs) = (&mut cx.code, vec![(turn, next)]);
        for (field, version) in pipeline.last.iter().enumerate().filter(|it| self.is_stored(it.0)) {
            let version = version.expect("a field that is stored has values");
            let Some(plane) = ages[version][0] else { continue };
            let (cells, line) =
                (self.planes.rows(code, Some(plane), field), behind(code, pipeline.versions[version].lag));
            self.movers[field].store(code, self.home(field, 1), line, cells);
        }
        for ((kept, ages), version) in carried.kept.iter().zip(ages).zip(&pipeline.versions) {
            for (rows, plane) in kept.iter().zip(ages) {
                pairs.extend(
                    rows.iter()
                        .flatten()
                        .copied()
                        .zip(self.planes.rows(code, plane, version.field).into_iter().flatten()),
                );
            }
        }
        let words = |all: &[Option<Rows>]| all.iter().flatten().flatten().flatten().copied().collect::<Vec<_>>();
        pairs.extend(words(&carried.ahead).into_iter().zip(words(&ahead)));
        assign_at_once(code, pairs);
    }
}

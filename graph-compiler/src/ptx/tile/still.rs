//! A window that stays where it is: it is loaded, goes through a loop of steps or of rounds, and is stored.

use ptx_ir::Comparison::{Eq, Gt};
use ptx_ir::{Reg, Type, op};

use super::apply::Application;
use super::mail::Courier;
use super::memory::Rows;
use super::planes::Plane;
use super::test::Test;
use super::window::Window;
use super::{Writer, assign_at_once, start_loop};
use crate::graph::tile::{TileStep, Z};
use crate::ptx::code::Code;
use crate::ptx::context::Context;

/// For each field, each of its planes that has values.
type Fields = Vec<Vec<Option<Plane>>>;

impl Writer<'_> {
    pub(super) fn still(&mut self, cx: &mut Context) {
        let (window @ Window { sweep, geometry, .. }, code) = (self.window, &mut cx.code);
        let mut loaded = vec![Vec::<Rows>::new(); sweep.fields.len()];
        for field in (0..loaded.len()).filter(|&field| self.is_loaded(field)) {
            loaded[field] = window.lines[Z]
                .iter()
                .map(|&plane| self.movers[field].fetch(code, self.home(field, 0), plane))
                .collect();
        }
        self.heed(cx);
        let code = &mut cx.code;
        for (planes, mover) in loaded.iter_mut().zip(&self.movers) {
            planes.iter_mut().for_each(|rows| *rows = mover.sort(code, std::mem::take(rows), true));
        }
        let (step, mut fields) = (code.copy(Type::U32, 0), self.start(&loaded));
        let steps = self.scalars[&self.operands.tile.steps][0];
        if let Some(mail) = self.operands.mail {
            let courier = Courier::new(code, window, mail);
            courier.open(cx);
            let (top, code) = (start_loop(&mut cx.code), &mut cx.code);
            let now = code.compute(op!(min.u32), (steps, geometry.steps));
            code.emit(op!(mov.u32), (step, 0));
            self.repeat(cx, &loaded, step, now);
            cx.code.emit(op!(sub.u32), (steps, steps, now));
            let is_last = cx.code.test(steps, Eq, 0);
            let done = cx.code.skip_if(is_last);
            let first = cx.code.is_first(true);
            cx.watch.poll_in_loop(&mut cx.code, self.operands.site(), first, true);
            courier.deliver(cx, &loaded);
            cx.code.jump(top);
            cx.code.mark(done);
        } else if geometry.steps == 1 {
            self.step(cx, &mut fields, step, 0);
        } else if let Some(steps) = self.operands.steps().filter(|_| geometry.narrows(sweep)) {
            (0..steps).for_each(|made| self.carried_step(cx, &loaded, step, made));
        } else {
            self.repeat(cx, &loaded, step, steps);
        }

        let code = &mut cx.code;
        if self.operands.tile.is_in_place() {
            code.emit(op!(bar.sync), 0);
        }
        for (field, planes) in fields.into_iter().enumerate().filter(|it| self.is_stored(it.0)) {
            for (plane, &line) in planes.into_iter().zip(&window.lines[Z]) {
                if window.owns(code, Z, line) != Test::Never {
                    let cells = self.planes.rows(code, plane, field);
                    self.movers[field].store(code, self.home(field, 1), line, cells);
                }
            }
        }
    }

    /// The planes in the registers that each step starts from.
    fn start(&mut self, homes: &[Vec<Rows>]) -> Fields {
        let depth = self.window.geometry.patch[Z] as usize;
        let planes = |(field, rows): (usize, &Vec<Rows>)| {
            (0..depth).map(|at| Some(self.planes.add(field, rows.get(at)?.clone()))).collect()
        };
        homes.iter().enumerate().map(planes).collect()
    }

    /// Makes steps until `step` has counted to `steps`.
    ///
    /// Fields that trade places are back in their registers after two steps. An exit between the two would need them there
    /// as well, so an odd step has code of its own.
    fn repeat(&mut self, cx: &mut Context, homes: &[Vec<Rows>], step: Reg, steps: Reg) {
        let unroll = self.window.geometry.unroll;
        for together in (1..=unroll).rev() {
            let (done, top) = (cx.code.label(), start_loop(&mut cx.code));
            let reached = cx.code.compute(op!(add.u32), (step, together));
            let is_done = cx.code.test(reached, Gt, steps);
            cx.code.jump_if(is_done, done);
            (0..together).for_each(|_| self.carried_step(cx, homes, step, 0));
            self.planes.end_trip(&mut cx.code);
            if together == unroll {
                cx.code.jump(top);
            }
            cx.code.mark(done);
        }
    }

    /// Makes a step that starts and ends in `homes`, and counts it.
    fn carried_step(&mut self, cx: &mut Context, homes: &[Vec<Rows>], step: Reg, made: u64) {
        let mut fields = self.start(homes);
        self.step(cx, &mut fields, step, made);
        self.carry(&mut cx.code, homes, &fields);
        cx.code.emit(op!(add.u32), (step, step, 1));
    }

    /// Puts the `fields` that a step has left into the registers that the next one takes them from.
    fn carry(&self, code: &mut Code, homes: &[Vec<Rows>], fields: &Fields) {
        let mut pairs = Vec::new();
        for (field, planes) in homes.iter().enumerate() {
            for (rows, &plane) in planes.iter().zip(&fields[field]) {
                let now = self.planes.rows(code, plane, field);
                pairs.extend(rows.iter().flatten().copied().zip(now.into_iter().flatten()));
            }
        }
        // The lanes of the next step come to the front.
        let mut rotated = self.lanes.to_vec();
        rotated.rotate_left(self.lanes.len() / self.window.geometry.steps as usize);
        pairs.extend(self.lanes.iter().flatten().copied().zip(rotated.into_iter().flatten()));
        assign_at_once(code, pairs);
    }

    /// At least `made` steps have come before it.
    fn step(&mut self, cx: &mut Context, fields: &mut Fields, step: Reg, made: u64) {
        let (operands, window @ Window { sweep, geometry, .. }) = (self.operands, self.window);
        for (at, part) in sweep.steps.iter().enumerate() {
            if let TileStep::Swap([a, b]) = *part {
                fields.swap(a, b);
            }
            let Some((values, stencil)) =
                self.evaluate(cx, part).zip(part.stencil()).filter(|it| it.1.runs_in(window.variety, sweep.grid))
            else {
                continue;
            };
            // A plane that is known to be spoilt is left as it is.
            let spoilt = |end: usize| (made * sweep.growth[Z][end] + stencil.depth[Z][end]) as usize;
            let [low, high] = if geometry.holds_all(sweep, Z) { [0; 2] } else { [0, 1].map(spoilt) };
            let (before, sound) = (fields.clone(), low..window.lines[Z].len().saturating_sub(high));
            let source = |plane: usize, field: usize, distance: i64| {
                *before[field].get(plane.checked_add_signed(distance as isize)?)?
            };
            let parcels = stencil.parcels(sweep, geometry.patch);
            let wanted = sound
                .clone()
                .flat_map(|plane| parcels.iter().filter_map(move |it| Some((source(plane, it.field, it.planes)?, it))));
            self.planes.exchange(&mut cx.code, wanted);
            for plane in sound {
                let (source, lanes) =
                    (&|field, distance| source(plane, field, distance), self.lanes_of(self.lanes, at));
                let application = Application {
                    operands,
                    window,
                    stencil,
                    values: &values,
                    step,
                    plane: window.lines[Z][plane],
                    source,
                    lanes,
                };
                application
                    .run(cx, &mut self.planes)
                    .into_iter()
                    .for_each(|(field, new)| fields[field][plane] = Some(new));
            }
        }
    }
}

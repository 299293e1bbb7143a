//! Code for a [tile](crate::graph::tile): its choice of variety, and what its two kinds of window share.

mod apply;
mod mail;
mod memory;
mod moving;
mod operands;
mod planes;
mod still;
mod test;
mod window;

pub(super) use operands::Operands;
use ptx_ir::{Label, Reg, Statement, op};

use self::apply::Values;
use self::memory::Mover;
use self::operands::Scalars;
use self::planes::Planes;
use self::test::Tests;
use self::window::Window;
use super::code::{Code, Value};
use super::context::Context;
use crate::graph::tile::{Stencil, Tile, TileStep, Variety, Y};

/// Runs the tile with this `number`, and adds to the thread's `lanes` of its reductions.
pub(super) fn write(cx: &mut Context, operands: &Operands, number: Reg, lanes: &[Value]) {
    let (Tile { sweep, geometry, .. }, code) = (operands.tile, &mut cx.code);
    // The block's last tile may still be using its shared memory.
    if geometry.shared_bytes(sweep) > 0 {
        code.emit(op!(bar.sync), 0);
    }
    let (general, done) = (Window::new(code, operands, number), code.label());
    if geometry.has_interior {
        let otherwise = general.is_interior(code, operands).guard(code).map(|is_interior| code.skip_if(!is_interior));
        variety(cx, operands, &Window::interior(&general), lanes);
        cx.code.jump(done);
        otherwise.inspect(|&otherwise| cx.code.mark(otherwise));
    }
    variety(cx, operands, &general, lanes);
    cx.code.mark(done);
}

fn variety(cx: &mut Context, operands: &Operands, window: &Window, lanes: &[Value]) {
    let (&Window { sweep, geometry, .. }, code) = (window, &mut cx.code);
    let [first, second, staging] = [0, 1, 2].map(|at| operands.shared.plus(at * geometry.exchange_bytes));
    let mut writer = Writer {
        operands,
        window,
        planes: Planes::new(sweep, geometry.patch, [first, second]),
        movers: sweep.fields.iter().map(|it| Mover::new(code, window, it, staging)).collect(),
        scalars: operands
            .values
            .iter()
            .collect::<std::collections::BTreeMap<_, _>>()
            .into_iter()
            .map(|(&at, it)| (at, code.duplicate(it)))
            .collect(),
        lanes,
    };
    if geometry.moves { writer.moving(cx) } else { writer.still(cx) }
}

/// The state of the code of one variety.
struct Writer<'a> {
    operands: &'a Operands<'a>,
    window: &'a Window<'a>,
    planes: Planes<'a>,
    /// One for each field.
    movers: Vec<Mover<'a>>,
    /// The thread's own copies, which steps can assign to.
    scalars: Scalars,
    lanes: &'a [Value],
}

impl Writer<'_> {
    /// Skips the rest if the launch has failed. The first loads have overlapped the read of that. Warps can disagree on
    /// it, and a guarded call must not run on what one that has left was to send.
    fn heed(&self, cx: &mut Context) {
        cx.watch.heed(&mut cx.code);
        if self.window.sweep.stencils().any(Stencil::is_guarded) {
            cx.watch.block_barrier(&mut cx.code);
        }
    }

    /// Makes the assignment that `step` is, or evaluates the terms of its call.
    fn evaluate(&self, cx: &mut Context, step: &TileStep) -> Option<Values> {
        let mut value = |term, site| {
            let value = self.operands.evaluate(cx, &self.scalars, term, site);
            cx.code.duplicate(&value)
        };
        match step {
            TileStep::Swap(_) => None,
            TileStep::Assign { site, operand, value: term } => {
                let value = value(term, *site);
                cx.code.assign_all(&self.scalars[operand], &value);
                None
            }
            TileStep::Apply(stencil) => {
                let arguments =
                    stencil.arguments.iter().map(|it| it.term().map(|term| value(term, stencil.site))).collect();
                let colour = stencil.area.colour.as_ref().map(|term| value(term, stencil.site)[0]);
                let (window, code, span) = (self.window, &mut cx.code, &stencil.area.spans[Y]);
                let bounds = self.operands.bounds(code, span);
                let rows = window.lines[Y].iter().map(|&line| window.is_in(code, Y, line, span, bounds)).collect();
                let rows = Tests::new(code, rows, window.sweep.rank == 3);
                Some(Values { arguments, colour: colour.map(|it| code.resize(it, 32)), rows })
            }
        }
    }

    /// The lanes of the call at this position of the sweep, among those of one step.
    fn lanes_of<'l>(&self, lanes: &'l [Value], at: usize) -> &'l [Value] {
        let count = |steps: &[TileStep]| steps.iter().filter_map(TileStep::stencil).flat_map(Stencil::lanes).count();
        &lanes[count(&self.window.sweep.steps[..at])..count(&self.window.sweep.steps[..=at])]
    }

    fn is_loaded(&self, field: usize) -> bool {
        self.window.sweep.fields[field].is_loaded[self.window.variety as usize]
    }

    fn is_stored(&self, field: usize) -> bool {
        self.window.sweep.fields[field].is_stored[self.window.variety as usize]
    }

    /// Where a field is loaded from, or with `end` 1, stored to.
    fn home(&self, field: usize, end: usize) -> super::place::Place {
        self.operands.homes[field][end].expect("the general variety moves all that any does")
    }
}

impl Window<'_> {
    fn interior(&self) -> Self {
        let mut interior = self.clone();
        interior.variety = Variety::Interior;
        interior
    }
}

/// Starts a loop that the driver is not to unroll, since the plan has decided that.
fn start_loop(code: &mut Code) -> Label {
    let top = code.label();
    code.mark(top);
    code.push(Statement::Pragma("\"nounroll\"".into()));
    top
}

/// Gives each register the value that its partner has now, though some may be both.
fn assign_at_once(code: &mut Code, pairs: Vec<(Reg, Reg)>) {
    let values: Vec<_> = pairs.iter().map(|it| code.copy(it.1.ty(), it.1)).collect();
    pairs.into_iter().zip(values).for_each(|((to, _), value)| code.assign(to, value));
}

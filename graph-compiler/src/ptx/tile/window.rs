//! Where the cells of a thread lie in the grid, and the tests on that.

use ptx_ir::Comparison::{Eq, Lt};
use ptx_ir::{Operand, Reg, Type, op};

use super::Operands;
use super::test::Test;
use crate::abi::WARP;
use crate::graph::tile::{Geometry, Margin, Span, Sweep, Tile, Variety, X, Y, Z};
use crate::ptx::code::Code;

/// The cells of a thread that have one position along an axis. The numbers are signed, and have 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Line {
    /// Its position in the window, and in the patch unless the window moves.
    pub local: Reg,
    pub at: Option<u64>,
    /// Its coordinate, which can be past the edge of the grid, and the same after wrapping.
    pub raw: Reg,
    pub coordinate: Reg,
}

/// The `first` and the `len` of a [`Span`].
pub(super) type Bounds = [Reg; 2];

/// One thread's part of the window of one tile.
#[derive(Clone)]
pub(super) struct Window<'a> {
    pub sweep: &'a Sweep,
    pub geometry: &'a Geometry,
    pub variety: Variety,
    pub lane: Reg,
    pub warp: Reg,
    /// The coordinates of the first cell of the block, and of this thread's window.
    start: [Reg; 3],
    pub origin: [Reg; 3],
    /// For each axis, those of its patch.
    pub lines: [Vec<Line>; 3],
    /// For each axis that the [core](Sweep::moves_core) does not fill, its first cell and the one after its last.
    core: [Option<[Reg; 2]>; 3],
}

impl<'a> Window<'a> {
    /// That of the tile with this `number`.
    pub fn new(code: &mut Code, operands: &Operands<'a>, number: Reg) -> Self {
        let (Tile { sweep, geometry, .. }, thread) = (operands.tile, code.thread);
        let (lane, warp) =
            (code.compute(op!(and.b32), (thread, WARP - 1)), code.compute(op!(shr.u32), (thread, WARP.ilog2())));
        let (counts, mut rest) = (geometry.counts(sweep), code.resize(number, 32));
        let mut start = [rest; 3];
        for axis in [X, Y, Z] {
            // A number past the last tile's is that of a window past the end of the grid, which owns nothing.
            let higher =
                if axis > sweep.axes().start { code.quotient(rest, counts[axis]) } else { code.copy(Type::U32, 0) };
            let each = geometry.pitch[axis] * geometry.windows(sweep, axis);
            let at = code.compute(op!(mad.lo.s32), (higher, -(counts[axis] as i64), rest));
            start[axis] = code.compute(op!(mad.lo.s32), (at, each, -(geometry.rim[axis][0] as i64)));
            rest = higher;
        }
        let mut origin = start;
        if sweep.rank == 1 {
            origin[X] = code.compute(op!(mad.lo.s32), (warp, geometry.pitch[X], start[X]));
        }
        let core = std::array::from_fn(|axis| {
            let spans = sweep.stencils().map(|it| &it.area.spans[axis]).filter(|it| !it.is_whole(sweep.grid[axis]));
            let ends = Vec::from_iter(spans.map(|span| ends(code, operands, span)));
            let common = |a: [Reg; 2], b: [Reg; 2]| {
                [code.compute(op!(max.s32), (a[0], b[0])), code.compute(op!(min.s32), (a[1], b[1]))]
            };
            let ([first, end], reach) = (ends.into_iter().reduce(common)?, sweep.reach[axis].into_iter().max()? as i64);
            Some([(first, reach), (end, -reach)].map(|it| code.compute(op!(add.s32), it)))
        });
        let (variety, lines) = (Variety::General, Default::default());
        let mut window = Self { sweep, geometry, variety, lane, warp, start, origin, lines, core };
        for (axis, thread) in [(Z, None), (Y, (sweep.rank > 1).then_some(warp)), (X, Some(lane))] {
            for at in 0..geometry.patch[axis] {
                let local = match thread {
                    Some(thread) => code.compute(op!(mad.lo.u32), (thread, geometry.patch[axis], at)),
                    None => code.copy(Type::U32, at),
                };
                let line = Line { at: Some(at), ..window.line(code, axis, local) };
                window.lines[axis].push(line);
            }
        }
        window
    }

    /// The line at a position in the window that is known only while the kernel runs.
    pub fn line(&self, code: &mut Code, axis: usize, local: Reg) -> Line {
        let raw = code.compute(op!(add.s32), (self.origin[axis], local));
        let coordinate = if self.sweep.wraps[axis] { wrap(code, raw, self.sweep.grid[axis]) } else { raw };
        Line { local, at: None, raw, coordinate }
    }

    /// Whether the window is known to lie within the grid, away from its edges.
    fn is_inside(&self, axis: usize) -> bool {
        !self.sweep.axes().contains(&axis) || self.variety == Variety::Interior && self.is_tested(axis)
    }

    /// Whether the choice of variety looks at `axis`.
    fn is_tested(&self, axis: usize) -> bool {
        !self.sweep.wraps[axis] || self.sweep.has_edge(axis)
    }

    /// Whether a line is one of the grid's.
    pub fn exists(&self, code: &mut Code, axis: usize, line: Line) -> Test {
        match self.sweep.wraps[axis] || self.is_inside(axis) && line.at.is_some() {
            true => Test::Always,
            false => Test::If(code.test(line.raw, Lt, self.sweep.grid[axis])),
        }
    }

    /// Whether this block is the one that stores a line.
    pub fn owns(&self, code: &mut Code, axis: usize, line: Line) -> Test {
        let Geometry { rim, pitch, patch, .. } = *self.geometry;
        let is_clear = match line.at {
            Some(at) if axis == Z || rim[axis] == [0; 2] => {
                Test::known((rim[axis][0]..rim[axis][0] + pitch[axis]).contains(&at))
            }
            // Along the last axis, a rim is made of whole patches.
            Some(_) if axis == X => Test::within(code, self.lane, rim[X][0] / patch[X], pitch[X] / patch[X]),
            _ => Test::within(code, line.local, rim[axis][0], pitch[axis]),
        };
        if self.is_inside(axis) {
            return is_clear;
        }
        let exists = Test::If(code.test(line.raw, Lt, self.sweep.grid[axis]));
        is_clear.and(code, exists)
    }

    /// How many lines of the window hold values. Where the grid wraps, the last resident tile keeps only a rim beyond it.
    fn kept(&self, code: &mut Code, axis: usize) -> Option<Reg> {
        let (Geometry { rim, pitch, is_resident, .. }, size) = (*self.geometry, self.sweep.grid[axis]);
        (is_resident && self.sweep.wraps[axis] && !size.is_multiple_of(pitch[axis])).then(|| {
            let len = code.compute(op!(sub.s32), (size + rim[axis][1], self.origin[axis]));
            code.compute(op!(min.s32), (len, self.geometry.window(axis)))
        })
    }

    pub fn is_kept(&self, code: &mut Code, axis: usize, line: Line) -> Test {
        match self.kept(code, axis) {
            Some(len) => Test::If(code.test(line.local, Lt, len)),
            None => self.exists(code, axis, line),
        }
    }

    /// Whether a line that this block owns lies in the rim of some window, for the part of it that [is kept](Self::is_kept).
    pub fn is_in_a_rim(&self, code: &mut Code, axis: usize, line: Line) -> Test {
        let ([rim, _], pitch, size) = (self.geometry.rim[axis], self.geometry.pitch[axis], self.sweep.grid[axis]);
        let inner = 2 * rim..pitch.max(2 * rim);
        let is_inner = match line.at {
            _ if rim == 0 => return Test::Never,
            Some(at) if axis == Z => Test::known(inner.contains(&at)),
            _ => Test::within(code, line.local, inner.start, inner.end - inner.start),
        };
        let is_last = match self.sweep.wraps[axis] {
            true => Test::If(code.compute(op!(setp.ge.s32), (line.raw, size as i64 - rim as i64))),
            false => Test::Never,
        };
        is_inner.not(code).or(code, is_last)
    }

    /// Whether any of the `count` lines from this one on is outside the core.
    pub fn leaves_core(&self, code: &mut Code, axis: usize, line: Line, count: u64) -> Test {
        let Some([first, end]) = self.core[axis] else { return Test::Never };
        let (after, is_below) =
            (code.add(line.coordinate, count), code.compute(op!(setp.lt.s32), (line.coordinate, first)));
        Test::If(code.compute(op!(setp.gt.or.s32), (after, end, is_below)))
    }

    /// Whether a line is one of the grid's, and a call that needs this `depth` has sound inputs there in this `step`.
    pub fn is_sound(&self, code: &mut Code, axis: usize, line: Line, depth: &Margin, step: Reg) -> Test {
        let exists = self.exists(code, axis, line);
        if self.geometry.holds_all(self.sweep, axis) {
            return exists;
        }
        let (depth, growth) = (depth[axis], self.sweep.growth[axis]);
        let start = code.compute(op!(mad.lo.u32), (step, growth[0], depth[0]));
        let kept = self.kept(code, axis).map_or(self.geometry.window(axis).into(), Operand::from);
        let first = code.compute(op!(sub.s32), (kept, depth[0] + depth[1]));
        let len = code.compute(op!(mad.lo.s32), (step, -((growth[0] + growth[1]) as i64), first));
        let len = code.compute(op!(max.s32), (len, 0));
        Test::within(code, line.local, start, len).and(code, exists)
    }

    /// Whether a line is one of those of `span`.
    pub fn is_in(&self, code: &mut Code, axis: usize, line: Line, span: &Span, [first, len]: Bounds) -> Test {
        let patch = self.geometry.patch[axis];
        let known =
            |period| line.at.zip(span.first.as_word()).filter(|_| self.geometry.repeats(self.sweep, axis, period));
        // A span of a few cells misses most positions of a patch.
        if let (Some((at, first)), Some(len)) = (known(patch), span.len.as_word())
            && !(0..len.min(patch)).any(|cell| (first + cell * span.step) % patch == at)
        {
            return Test::Never;
        }
        let mut is_in = Test::Always;
        if !span.is_whole(self.sweep.grid[axis]) && self.variety == Variety::General {
            let len = code.compute(op!(mul.lo.u32), (len, span.step));
            is_in = Test::within(code, line.coordinate, first, len);
        }
        let is_on_step = match known(span.step) {
            _ if span.step == 1 => Test::Always,
            Some((at, first)) => Test::known(at % span.step == first % span.step),
            None => {
                let distance = code.compute(op!(sub.u32), (line.coordinate, first));
                let rest = wrap(code, distance, span.step);
                Test::If(code.test(rest, Eq, 0))
            }
        };
        is_in.and(code, is_on_step)
    }

    /// Whether a cell has a `colour`, whose value may be `known`.
    pub fn has_colour(&self, code: &mut Code, cell: [Line; 3], colour: Reg, known: Option<u64>) -> Test {
        let parity = |axis: usize| cell[axis].at.filter(|_| self.geometry.repeats(self.sweep, axis, 2));
        if let Some(sum) = (0..3).map(parity).chain([known]).sum::<Option<u64>>() {
            return Test::known(sum % 2 == 0);
        }
        // What is known of the last axes is the same for many cells, which then share the rest.
        let add = |(sum, constant): (Reg, u64), axis: usize| match parity(axis) {
            Some(at) => (sum, constant + at),
            None => (code.compute(op!(xor.b32), (sum, cell[axis].coordinate)), constant),
        };
        let (sum, constant) = (0..3).fold((colour, 0), add);
        let odd = code.compute(op!(and.b32), (sum, 1));
        Test::If(code.test(odd, Eq, constant % 2))
    }

    /// Whether the block can run the [interior](Variety::Interior) variety.
    pub fn is_interior(&self, code: &mut Code, operands: &Operands) -> Test {
        let (sweep, geometry, mut all) = (self.sweep, self.geometry, Test::Always);
        // The first cell that the block touches along each axis, and the one after the last.
        let touched: [[Reg; 2]; 3] = std::array::from_fn(|axis| {
            let len = geometry.window(axis) + (geometry.windows(sweep, axis) - 1) * geometry.pitch[axis];
            [-(sweep.radius[axis] as i64), (len + sweep.radius[axis]) as i64]
                .map(|it| code.compute(op!(add.s32), (self.start[axis], it)))
        });
        let at_most = |code: &mut Code, a: Operand, b: Operand| Test::If(code.compute(op!(setp.le.s32), (a, b)));
        for axis in sweep.axes().filter(|&axis| self.is_tested(axis)) {
            let [low, high] = touched[axis].map(Operand::from);
            for (a, b) in [(0.into(), low), (high, sweep.grid[axis].into())] {
                all = at_most(code, a, b).and(code, all);
            }
        }
        for stencil in sweep.stencils() {
            let is_narrow = stencil.is_narrow(sweep.grid);
            let mut suits = Test::known(!is_narrow);
            for axis in sweep.axes().filter(|&axis| !stencil.area.spans[axis].is_whole(sweep.grid[axis])) {
                let [first, end] = ends(code, operands, &stencil.area.spans[axis]);
                let [low, high] = touched[axis].map(Operand::from);
                let [below, above] = if is_narrow { [end, first] } else { [first, end] };
                for (a, b) in [(below.into(), low), (high, above.into())] {
                    let holds = at_most(code, a, b);
                    suits = if is_narrow { suits.or(code, holds) } else { suits.and(code, holds) };
                }
            }
            all = all.and(code, suits);
        }
        all
    }
}

/// The first cell of `span`, and where one more would be.
fn ends(code: &mut Code, operands: &Operands, span: &Span) -> [Reg; 2] {
    let [first, len] = operands.bounds(code, span);
    [first, code.compute(op!(mad.lo.s32), (len, span.step, first))]
}

/// `value`, which is a few windows below zero at the least, modulo `period`.
pub(super) fn wrap(code: &mut Code, value: Reg, period: u64) -> Reg {
    let raised = code.add(value, (1_u64 << 24).next_multiple_of(period));
    let periods = code.quotient(raised, period);
    code.compute(op!(mad.lo.s32), (periods, -(period as i64), raised))
}

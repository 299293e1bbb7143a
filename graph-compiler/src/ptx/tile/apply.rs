//! Running one call on one plane of a patch.

use std::collections::BTreeMap;

use ptx_ir::analysis::Interval;
use ptx_ir::{Reg, Type, op};
use smallvec::smallvec;

use super::memory::Rows;
use super::operands::{InMemory, Operands};
use super::planes::{Plane, Planes};
use super::test::{Test, Tests};
use super::window::{Bounds, Line, Window};
use crate::abi::{AROUND, WRITTEN};
use crate::graph::tile::{Argument, FieldUse, Offset, Stencil, Variety, X, Y, Z};
use crate::graph::{Border, Work};
use crate::hash::HashMap;
use crate::ptx::cells::Gathered;
use crate::ptx::code::{Code, Value};
use crate::ptx::context::Context;
use crate::ptx::inline::{Invocation, Passed, Unchecked};

/// A call in one step, about to run on one plane.
pub(super) struct Application<'a> {
    pub operands: &'a Operands<'a>,
    pub window: &'a Window<'a>,
    pub stencil: &'a Stencil,
    /// The value of each argument's term, and that of its colour.
    pub values: &'a Values,
    pub step: Reg,
    pub plane: Line,
    /// The plane of a field that lies this far along the first axis.
    pub source: &'a dyn Fn(usize, i64) -> Option<Plane>,
    /// The thread's lane of each of the call's reductions that is used.
    pub lanes: &'a [Value],
}

pub(super) struct Values {
    pub arguments: Vec<Option<Value>>,
    pub colour: Option<Reg>,
    /// Whether each row of the patch is one of the call's.
    pub rows: Tests,
}

/// One cell that can be an element.
struct Cell {
    lines: [Line; 3],
    /// Its row and its column in the patch.
    at: [usize; 2],
    /// Whether the body is to run for it.
    runs: Test,
    /// Whether what the body did there stands. It is the same for a whole row. A test for each row and one for each
    /// column fit the predicate registers, where one for each cell would not.
    stands: Test,
}

/// What a cell's body gets of the fields, by the number of the parameter.
type Inputs = BTreeMap<usize, Passed>;

impl Application<'_> {
    /// Returns the new plane of each field that the call writes.
    pub fn run(&self, cx: &mut Context, planes: &mut Planes) -> Vec<(usize, Plane)> {
        let (Self { window, stencil, .. }, code) = (self, &mut cx.code);
        let bounds = stencil.area.spans.each_ref().map(|span| self.operands.bounds(code, span));
        let (cells, any) = self.cells(code, &bounds);
        let (mut outputs, mut olds) = (BTreeMap::new(), Vec::new());
        for (parameter, it) in self.uses().filter(|it| it.1.writes) {
            let old = planes.rows(code, (self.source)(it.field, 0), it.field);
            outputs.insert(parameter, (it.field, old.iter().map(|row| code.duplicate(row)).collect::<Rows>()));
            olds.push(old);
        }
        // Most threads skip a narrow call, and some may end in a guarded one. The shuffles of those therefore come first.
        let (is_narrow, mut edges) = (stencil.is_narrow(window.sweep.grid), HashMap::default());
        let mut inputs = |code: &mut Code, cell: &Cell| self.inputs(code, planes, cell, &outputs, &mut edges);
        let mut ready =
            Vec::from_iter(cells.iter().filter(|_| is_narrow || stencil.is_guarded()).map(|cell| inputs(code, cell)))
                .into_iter();
        // Every warp has some cell of a column. Selecting the values for that takes less than the moves around a branch do.
        let selects = window.geometry.patch[X] > 1 && stencil.only_fills_columns(window.sweep.grid);
        let skipped = any.guard(code).filter(|_| is_narrow && !selects).map(|any| code.skip_if(!any));

        // The cells of a row count towards a reduction together, unless the edge of the grid can part them.
        let together = window.sweep.grid[X].is_multiple_of(window.geometry.patch[X]);
        let (mut unchecked, mut stores) = (Vec::new(), Vec::new());
        for group in cells.chunk_by(|a, b| together && a.at[0] == b.at[0]) {
            let lanes: Vec<_> = self.lanes.iter().map(|lane| cx.code.duplicate(lane)).collect();
            for cell in group {
                let inputs = ready.next().unwrap_or_else(|| inputs(&mut cx.code, cell));
                let (parameters, gathered) = self.parameters(&mut cx.code, cell, inputs, &lanes, &bounds);
                unchecked.extend(self.invoke(cx, cell, parameters));
                stores.extend(gathered.into_iter().map(|it| (cell, it)));
                let Some(stands) = cell.stands.guard(&mut cx.code) else { continue };
                for ((field, new), old) in outputs.values().zip(&olds) {
                    let ([row, column], words) = (cell.at, window.sweep.fields[*field].words());
                    for (&to, &from) in new[row].iter().zip(&old[row]).skip(column * words).take(words) {
                        cx.code.emit_when(Some(!stands), op!(mov.{to.ty()}), (to, from));
                    }
                }
            }
            if !lanes.is_empty() {
                let counts = self.owns(&mut cx.code, &group[0]).and(&mut cx.code, group[0].stands).guard(&mut cx.code);
                let words = self.lanes.iter().flatten().zip(lanes.iter().flatten());
                words.for_each(|(&to, &from)| cx.code.emit_when(counts, op!(mov.{to.ty()}), (to, from)));
            }
        }
        let code = &mut cx.code;
        cx.inliner.check(code, unchecked);
        for (cell, (operand, gathered)) in stores {
            let when = self.owns(code, cell).and(code, cell.runs).guard(code);
            if let InMemory::Cells(stream) = &self.operands.memory[&operand] {
                stream.store(code, &gathered, when);
            }
        }
        skipped.inspect(|&skipped| code.mark(skipped));
        // No thread may wait for the cells of one that has panicked.
        if stencil.can_panic() {
            cx.watch.block_barrier(code);
        }
        outputs.into_values().map(|(field, rows)| (field, planes.add(field, rows))).collect()
    }

    fn uses(&self) -> impl Iterator<Item = (usize, &FieldUse)> {
        self.stencil
            .arguments
            .iter()
            .enumerate()
            .filter_map(|(at, it)| if let Argument::Field(it) = it { Some((at, it)) } else { None })
    }

    fn owns(&self, code: &mut Code, cell: &Cell) -> Test {
        (0..3).fold(Test::Always, |all, axis| self.window.owns(code, axis, cell.lines[axis]).and(code, all))
    }

    /// The cells of the plane that can be elements, and a test that holds if any is one.
    fn cells(&self, code: &mut Code, bounds: &[Bounds; 3]) -> (Vec<Cell>, Test) {
        let Self { window, stencil, .. } = self;
        let lines = [std::slice::from_ref(&self.plane), &window.lines[Y], &window.lines[X]];
        let tests: [Vec<Test>; 3] = std::array::from_fn(|axis| {
            let test = |&line: &Line| {
                let is_in = window.is_in(code, axis, line, &stencil.area.spans[axis], bounds[axis]);
                if stencil.is_guarded() {
                    window.is_sound(code, axis, line, &stencil.depth, self.step).and(code, is_in)
                } else {
                    is_in
                }
            };
            lines[axis].iter().map(test).collect()
        });
        let is_lost = |(_, it): (usize, &FieldUse)| !it.writes || (self.source)(it.field, 0).is_none();
        let (mut cells, spoils_nothing) = (Vec::new(), self.lanes.is_empty() && self.uses().all(is_lost));
        let has_rows = self.values.rows.and(code, tests[Z][0]);
        for (row, &y) in lines[Y].iter().enumerate().filter(|it| ![tests[Z][0], tests[Y][it.0]].contains(&Test::Never))
        {
            let has_row = has_rows.get(code, row);
            for (column, &x) in lines[X].iter().enumerate() {
                let (lines, known) = ([self.plane, y, x], stencil.area.colour.as_ref().and_then(|it| it.as_word()));
                let has_colour =
                    self.values.colour.map_or(Test::Always, |colour| window.has_colour(code, lines, colour, known));
                let (runs, stands) = match (tests[X][column].and(code, has_colour), has_row) {
                    (Test::Never, _) | (_, Test::Never) => continue,
                    (runs, _) if stencil.is_guarded() => {
                        (runs.and(code, has_row).and(code, tests[Y][row]), Test::Always)
                    }
                    _ if spoils_nothing => (Test::Always, Test::Always),
                    both => both,
                };
                cells.push(Cell { lines, at: [row, column], runs, stands });
            }
        }
        let any = tests.each_ref().map(|tests| Test::any(code, tests.iter().copied()));
        (cells, Test::all(code, any))
    }

    /// `edges` remembers whether a line, moved by some distance, is in the grid.
    fn inputs(
        &self,
        code: &mut Code,
        planes: &mut Planes,
        cell: &Cell,
        outputs: &BTreeMap<usize, (usize, Rows)>,
        edges: &mut HashMap<(Reg, i64), Test>,
    ) -> Inputs {
        let mut inputs = Inputs::new();
        for (parameter, it) in self.uses() {
            let (words, padding) =
                (self.window.sweep.fields[it.field].words(), self.values.arguments[parameter].as_ref());
            let mut reader = Reader { application: self, planes, edges, cell, it, padding };
            let own: Value = match outputs.get(&parameter) {
                Some((_, rows)) => rows[cell.at[0]][cell.at[1] * words..][..words].into(),
                None if it.reads => (0..words).map(|word| reader.read(code, [0; 3], word, 3)).collect(),
                None => Value::new(),
            };
            if it.cube > 0 {
                let none = code.copy(Type::B32, 0);
                let mut around = Value::from_elem(none, it.cube * words);
                it.neighbours.iter().for_each(|near| around[near.port] = reader.read(code, near.offset, near.word, 0));
                inputs.extend([
                    (parameter + AROUND, around.into()),
                    (parameter + WRITTEN, Value::from_elem(none, it.cube).into()),
                ]);
            }
            inputs.insert(parameter, own.into());
        }
        inputs
    }

    /// All that the body gets, and what it is to leave in memory for each operand.
    fn parameters(
        &self,
        code: &mut Code,
        cell: &Cell,
        mut all: Inputs,
        lanes: &[Value],
        bounds: &[Bounds; 3],
    ) -> (Inputs, Vec<(usize, Gathered)>) {
        let (spans, mut lanes, mut stores) = (&self.stencil.area.spans, lanes.iter(), Vec::new());
        let position = |code: &mut Code, axis: usize| {
            let distance = code.compute(op!(sub.u32), (cell.lines[axis].coordinate, bounds[axis][0]));
            code.quotient(distance, spans[axis].step)
        };
        let index = |code: &mut Code| {
            let first = position(code, Z);
            [Y, X].into_iter().fold(first, |index, axis| {
                let next = position(code, axis);
                code.compute(op!(mad.lo.u32), (index, bounds[axis][1], next))
            })
        };
        for (parameter, argument) in self.stencil.arguments.iter().enumerate() {
            let passed = match argument {
                Argument::Field(_) => continue,
                Argument::Value(_) => self.values.arguments[parameter].clone().unwrap_or_default().into(),
                Argument::Index => {
                    let index = index(code);
                    Passed {
                        known: Some(Interval::new(0, u32::MAX)),
                        ..Passed::from(smallvec![code.resize(index, 64)])
                    }
                }
                Argument::Position(axes) => {
                    let mut words: Value = axes
                        .iter()
                        .map(|it| if let Some(axis) = *it { position(code, axis) } else { code.copy(Type::U32, 0) })
                        .collect();
                    words.extend(
                        axes.iter().map(|it| it.map_or_else(|| code.copy(Type::U32, 1), |axis| bounds[axis][1])),
                    );
                    words.into_iter().map(|it| code.resize(it, 64)).collect::<Value>().into()
                }
                Argument::Lane { is_used: true, .. } => lanes.next().cloned().unwrap_or_default().into(),
                Argument::Lane { size, .. } => code.literal(&vec![0; *size as usize]).into(),
                Argument::Memory { operand, writes, .. } => match &self.operands.memory[operand] {
                    InMemory::Whole(passed, layout) => {
                        all.extend(layout.clone().map(|it| (parameter + AROUND, it)));
                        passed.clone()
                    }
                    InMemory::Cells(stream) => {
                        let (index, runs) = (index(code), cell.runs.guard(code));
                        let gathered = stream.load(code, index, runs);
                        all.extend(gathered.passed(parameter));
                        stores.extend(writes.then_some((*operand, gathered)));
                        continue;
                    }
                },
            };
            all.insert(parameter, passed);
        }
        (all, stores)
    }

    fn invoke(
        &self,
        Context { code, inliner, .. }: &mut Context,
        cell: &Cell,
        parameters: Inputs,
    ) -> Option<Unchecked> {
        let runs = cell.runs.guard(code);
        let Some(body) = self.stencil.body.as_ref().map(|it| it.0.clone()) else {
            let (first, second) = (code.duplicate(&parameters[&0].words), code.duplicate(&parameters[&1].words));
            let back = (self.stencil.work == Work::Swap).then_some((0, second));
            for (parameter, words) in [(1, first)].into_iter().chain(back) {
                parameters[&parameter]
                    .words
                    .iter()
                    .zip(words)
                    .for_each(|(&to, from)| code.emit_when(runs, op!(mov.{to.ty()}), (to, from)));
            }
            return None;
        };
        let invocation = Invocation { body, site: self.stencil.site, parameters };
        if invocation.body.predicated.is_some() {
            return inliner.run_predicated(code, invocation, runs, None);
        }
        let skipped = runs.map(|runs| code.skip_if(!runs));
        inliner.run(code, &invocation, None);
        skipped.inspect(|&skipped| code.mark(skipped));
        None
    }
}

/// Reads the neighbours of one cell in one field.
struct Reader<'r, 'p> {
    application: &'r Application<'r>,
    planes: &'r mut Planes<'p>,
    edges: &'r mut HashMap<(Reg, i64), Test>,
    cell: &'r Cell,
    it: &'r FieldUse,
    padding: Option<&'r Value>,
}

impl Reader<'_, '_> {
    /// A word of the neighbour at `offset`, after the border has had its say on the axes from `first` on.
    fn read(&mut self, code: &mut Code, offset: Offset, word: usize, first: usize) -> Reg {
        let (&Application { window, source, .. }, it) = (self.application, self.it);
        let border = it.border.as_ref().filter(|_| window.variety == Variety::General);
        let can_leave = |&axis: &usize| {
            offset[axis] != 0 && border.is_some_and(|(_, ends)| ends[axis][usize::from(offset[axis] > 0)])
        };
        let Some(axis) = (first..3).find(can_leave) else {
            let [planes, rows, columns]: Offset = std::array::from_fn(|axis| it.shift[axis] + offset[axis]);
            return match source(it.field, planes) {
                Some(plane) => {
                    self.planes.word(code, plane, self.cell.at[0] as i64 + rows, self.cell.at[1] as i64 + columns, word)
                }
                None => code.literal(&vec![0; window.sweep.fields[it.field].size as usize])[word],
            };
        };
        let (line, distance, size) = (self.cell.lines[axis], it.shift[axis] + offset[axis], window.sweep.grid[axis]);
        // Where the edges of the grid are edges of patches, only a neighbour in another patch can be past one.
        let patch = window.geometry.patch[axis];
        let is_own = line.at.is_some_and(|at| (0..patch as i64).contains(&(at as i64 + distance)));
        let inside = self.read(code, offset, word, axis + 1);
        if is_own && size.is_multiple_of(patch) && window.geometry.repeats(window.sweep, axis, patch) {
            return inside;
        }
        let is_inside = self
            .edges
            .entry((line.coordinate, distance))
            .or_insert_with(|| Test::within(code, line.coordinate, -distance, size));
        let Test::If(is_inside) = *is_inside else { unreachable!("it is not known now") };
        let outside = match (border, self.padding) {
            (Some((Border::Padded(_), _)), Some(padding)) => padding[word],
            _ => self.read(
                code,
                std::array::from_fn(|at| offset[at] - if at == axis { offset[at].signum() } else { 0 }),
                word,
                axis,
            ),
        };
        code.compute(op!(selp.{inside.ty()}), (inside, outside, is_inside))
    }
}

//! Loading and storing one plane of a field.
//!
//! A thread moves each row of its patch in *pieces*. Those are its own cells, unless a warp's accesses would then be far
//! apart, as for arrays of structs. In that case the lanes take turns along the row, and sort it out in shared memory.

use std::ops::Range;

use ptx_ir::Comparison::Lt;
use ptx_ir::{Opcode, Reg, op};

use super::test::{Test, Tests};
use super::window::{Line, Window, wrap};
use crate::abi::{ALIGNMENT, WARP, word};
use crate::graph::tile::{Field, X, Y, Z};
use crate::ptx::code::{Code, Value};
use crate::ptx::place::{Place, aligned};

/// The words of each row of a patch, as its cells or as its pieces.
pub(super) type Rows = Vec<Value>;

/// The accesses with which a thread moves the values of one field.
pub(super) struct Mover<'w> {
    window: &'w Window<'w>,
    field: &'w Field,
    pieces: Vec<Piece>,
    /// The bytes that a piece's position counts, and that its address is a multiple of.
    step: u64,
    alignment: u64,
    /// The warp's row in shared memory, if the pieces are not the thread's cells.
    staging: Option<Place>,
    /// For each piece of each row, in any plane.
    exists: Tests,
    is_owned: Tests,
    leaves_core: Tests,
}

struct Piece {
    words: Range<usize>,
    /// Where it is in a row of the grid.
    position: Reg,
    exists: Test,
    is_owned: Test,
    leaves_core: Test,
}

impl<'w> Mover<'w> {
    /// `shared` is where the block has the rows of all its warps.
    pub fn new(code: &mut Code, window: &'w Window, field: &'w Field, shared: Place) -> Self {
        let (&Window { sweep, geometry, lane, .. }, size) = (window, field.size);
        let (cells, run) = (geometry.patch[X], geometry.patch[X] * size);
        let Some(unit) = geometry.staging_unit(sweep, size) else {
            let each = geometry.cells_together(sweep);
            let words = (each * size / word(size)) as usize;
            let piece = |(at, &line): (usize, &Line)| Piece {
                words: at * words..(at + 1) * words,
                position: line.coordinate,
                exists: window.exists(code, X, line),
                is_owned: window.owns(code, X, line),
                leaves_core: window.leaves_core(code, X, line, each),
            };
            let pieces = window.lines[X].iter().step_by(each as usize).enumerate().map(piece).collect();
            return Self::of(code, window, field, pieces, [size, aligned(ALIGNMENT, each * size)], None);
        };
        let (units, words) = (|cells: u64| cells * size / unit, (unit / word(size)) as usize);
        let patches = code.compute(op!(shr.s32), (window.origin[X], cells.ilog2()));
        let piece = |at: u64| {
            let local = code.add(lane, at * WARP);
            let raw = code.compute(op!(mad.lo.s32), (patches, run / unit, local));
            let is_inside = Test::If(code.test(raw, Lt, units(sweep.grid[X])));
            let is_owned =
                Test::within(code, local, units(geometry.rim[X][0]), units(geometry.pitch[X])).and(code, is_inside);
            let (position, exists) =
                if sweep.wraps[X] { (wrap(code, raw, units(sweep.grid[X])), Test::Always) } else { (raw, is_inside) };
            let words = at as usize * words..(at as usize + 1) * words;
            Piece { words, position, exists, is_owned, leaves_core: Test::Always }
        };
        let pieces = (0..run / unit).map(piece).collect();
        let staging = Some(shared.advance(code, window.warp, geometry.staging_bytes(sweep)));
        Self::of(code, window, field, pieces, [unit; 2], staging)
    }

    fn of(
        code: &mut Code,
        window: &'w Window,
        field: &'w Field,
        pieces: Vec<Piece>,
        [step, alignment]: [u64; 2],
        staging: Option<Place>,
    ) -> Self {
        let mut each = |test: &dyn Fn(&mut Code, Line, &Piece) -> Test| {
            let all = window.lines[Y].iter().flat_map(|&row| pieces.iter().map(move |piece| (row, piece)));
            let tests = all.map(|(row, piece)| test(code, row, piece)).collect();
            Tests::new(code, tests, window.sweep.rank == 3)
        };
        let exists = each(&|code, row, piece| window.exists(code, Y, row).and(code, piece.exists));
        let is_owned = each(&|code, row, piece| window.owns(code, Y, row).and(code, piece.is_owned));
        let leaves_core = each(&|code, row, piece| window.leaves_core(code, Y, row, 1).or(code, piece.leaves_core));
        Self { window, field, pieces, step, alignment, staging, exists, is_owned, leaves_core }
    }

    /// Starts to load the pieces of a plane of the field at `first`. What is past the edge of the grid, or does not matter, is zero.
    pub fn fetch(&self, code: &mut Code, first: Place, plane: Line) -> Rows {
        let bytes = vec![0; self.field.size as usize];
        let row = |code: &mut Code| (0..self.window.geometry.patch[X]).flat_map(|_| code.literal(&bytes)).collect();
        let rows: Rows = self.window.lines[Y].iter().map(|_| row(code)).collect();
        self.transfer(code, Opcode::Ld, first, plane, &rows);
        rows
    }

    /// Stores the `cells` of a plane that the block owns.
    pub fn store(&self, code: &mut Code, first: Place, plane: Line, cells: Rows) {
        let pieces = self.sort(code, cells, false);
        self.transfer(code, Opcode::St, first, plane, &pieces);
    }

    /// Whether each piece of each row of a plane is to be loaded, or stored; and a test that fails where most threads have none.
    fn wanted(&self, code: &mut Code, loads: bool, plane: Line) -> (Tests, Test) {
        let (window, field) = (self.window, self.field);
        let (present, has_plane, varieties) = match loads {
            true => (&self.exists, window.exists(code, Z, plane), field.is_loaded),
            false => (&self.is_owned, window.owns(code, Z, plane), field.is_stored),
        };
        let present = present.and(code, has_plane);
        if window.sweep.moves_core(varieties) || self.staging.is_some() {
            return (present, Test::Always);
        }
        let is_plane_outside = window.leaves_core(code, Z, plane, 1);
        let wanted = present.and_each(code, &self.leaves_core, is_plane_outside);
        let any = wanted.any(code);
        (wanted, any)
    }

    fn transfer(&self, code: &mut Code, opcode: Opcode, first: Place, plane: Line, rows: &Rows) {
        let (window, grid) = (self.window, self.window.sweep.grid);
        let (wanted, any) = self.wanted(code, opcode == Opcode::Ld, plane);
        let skipped = any.guard(code).map(|any| code.skip_if(!any));
        let (stride, mut places) = (grid[X] * self.field.size, Vec::<Place>::new());
        for (at, (&line, words)) in window.lines[Y].iter().zip(rows).enumerate() {
            // Unless the rows wrap, each is a constant away from the first, which may be outside the grid.
            if at == 0 || window.sweep.wraps[Y] {
                let number = code.compute(op!(mad.lo.s32), (plane.coordinate, grid[Y], line.coordinate));
                let number = code.compute(op!(cvt.s64.s32), number);
                let row = first.advance(code, number, stride);
                places = self.pieces.iter().map(|piece| row.advance(code, piece.position, self.step)).collect();
            } else {
                places.iter_mut().for_each(|place| *place = place.plus(stride));
            }
            for (number, (piece, &place)) in self.pieces.iter().zip(&places).enumerate() {
                let when = wanted.get(code, at * self.pieces.len() + number).guard(code);
                let place = Place { alignment: self.alignment.min(first.alignment), ..place };
                place.transfer(code, opcode, &words[piece.words.clone()], word(self.field.size), when);
            }
        }
        skipped.inspect(|&skipped| code.mark(skipped));
    }

    /// The cells that these pieces make, or with `are_pieces` false, the other way round.
    pub fn sort(&self, code: &mut Code, rows: Rows, are_pieces: bool) -> Rows {
        let Some(staging) = self.staging else { return rows };
        let (lane, each) = (self.window.lane, word(self.field.size));
        let (turns, own) = (
            staging.advance(code, lane, self.step),
            staging.advance(code, lane, self.window.geometry.patch[X] * self.field.size),
        );
        let access = |code: &mut Code, opcode, words: &[Reg], as_pieces: bool| {
            for (piece, at) in self.pieces.iter().zip(0..).filter(|_| as_pieces) {
                turns.plus(at * WARP * self.step).transfer(code, opcode, &words[piece.words.clone()], each, None);
            }
            if !as_pieces {
                own.transfer(code, opcode, words, each, None);
            }
            code.emit(op!(bar.warp.sync), -1);
        };
        let sort = |words: Value| {
            let sorted: Value = words.iter().map(|it| code.register(it.ty())).collect();
            access(code, Opcode::St, &words, are_pieces);
            access(code, Opcode::Ld, &sorted, !are_pieces);
            sorted
        };
        rows.into_iter().map(sort).collect()
    }
}

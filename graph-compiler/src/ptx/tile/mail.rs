//! Code that takes the rims of resident tiles through the [mail](Mail).
//!
//! A tile overwrites its letters two rounds later. Its neighbours have read them by then: rims are as wide at both ends, so
//! it has heard from each of them in the round between, and a block has all of its letters before it goes on.

use std::ops::Range;

use ptx_ir::{Guard, Modifier, Opcode, Operand, Operation, Reg, Type, op};

use super::memory::Rows;
use super::test::{Test, Tests};
use super::window::{Line, Window};
use crate::abi::word;
use crate::graph::tile::{Mail, Route, X, Y, Z};
use crate::ptx::barrier;
use crate::ptx::code::Code;
use crate::ptx::context::Context;
use crate::ptx::place::Place;

/// One thread's part in the mail.
pub(super) struct Courier<'w> {
    window: &'w Window<'w>,
    mail: Mail,
    place: Place,
    pieces: Vec<Piece>,
    /// For each 32 pieces, whether the thread sends them, and whether it receives them.
    sends: Vec<Tests>,
    receives: Vec<Tests>,
    /// The number of the last round.
    round: Reg,
}

/// Neighbouring cells of a patch that travel together.
struct Piece {
    route: usize,
    /// Its plane and its row in the patch, and its words in that row.
    at: [usize; 2],
    words: Range<usize>,
    lines: [Line; 3],
}

impl<'w> Courier<'w> {
    pub fn new(code: &mut Code, window: &'w Window, place: Place) -> Self {
        let (&Window { sweep, geometry, .. }, mut pieces) = (window, Vec::new());
        let (mail, mut sends, mut receives) = (Mail::of(sweep, geometry), Vec::new(), Vec::new());
        for (number, route) in mail.routes.iter().enumerate() {
            let field = &sweep.fields[route.field];
            let words = route.cells as usize * field.words();
            let rows =
                (0..geometry.patch[Z] as usize).flat_map(|z| (0..geometry.patch[Y] as usize).map(move |y| [z, y]));
            for (at, piece) in rows.flat_map(|at| (0..route.pieces(geometry) as usize).map(move |it| (at, it))) {
                let positions = [at[0], at[1], piece * route.cells as usize];
                let lines: [Line; 3] = std::array::from_fn(|axis| window.lines[axis][positions[axis]]);
                let mut along = |test: &dyn Fn(&mut Code, usize, Line) -> Test| -> [Test; 3] {
                    std::array::from_fn(|axis| test(code, axis, lines[axis]))
                };
                let owns = along(&|code, axis, line| window.owns(code, axis, line));
                let is_kept = along(&|code, axis, line| window.is_kept(code, axis, line));
                let is_shared = along(&|code, axis, line| window.is_in_a_rim(code, axis, line));
                let matters = match sweep.changes_core(field) {
                    true => [Test::Always; 3],
                    false => along(&|code, axis, line| {
                        window.leaves_core(code, axis, line, if axis == X { route.cells } else { 1 })
                    }),
                };
                let (owns, matters) = (Test::all(code, owns), Test::any(code, matters));
                let (is_shared, is_foreign) = (Test::any(code, is_shared), owns.not(code));
                let sent = Test::all(code, [owns, is_shared, matters]);
                let received = Test::all(code, is_kept.into_iter().chain([is_foreign, matters]));
                sends.push(sent);
                receives.push(received);
                pieces.push(Piece { route: number, at, words: piece * words..(piece + 1) * words, lines });
            }
        }
        let [sends, receives] =
            [sends, receives].map(|all| all.chunks(32).map(|it| Tests::new(code, it.to_vec(), true)).collect());
        Self { window, mail, place, pieces, sends, receives, round: code.copy(Type::B32, 0) }
    }

    /// Empties the thread's letters, and waits until all have done so. Every tile has then loaded its window too, so
    /// the fields can be stored where they were.
    pub fn open(&self, cx: &mut Context) {
        for half in [0, self.mail.half] {
            self.send(&mut cx.code, self.place.plus(half), |code, _, letters| {
                (0..letters).map(|_| code.copy(Type::B32, 0)).collect()
            });
        }
        barrier::meet(cx);
    }

    /// Ends a round: the rims of `fields`, which has the rows of each plane of each, get their owners' values.
    pub fn deliver(&self, cx: &mut Context, fields: &[Vec<Rows>]) {
        let (code, round) = (&mut cx.code, self.round);
        code.emit(op!(add.u32), (round, round, 1));
        let parity = code.compute(op!(and.b32), (round, 1));
        let half = self.place.advance(code, parity, self.mail.half);
        let cells = |piece: &Piece| {
            let field = self.route(piece).field;
            (&fields[field][piece.at[0]][piece.at[1]][piece.words.clone()], word(self.window.sweep.fields[field].size))
        };
        self.send(code, half, |code, piece, _| code.pack(cells(piece).0, cells(piece).1));
        barrier::pause(code, true);

        let most = self.pieces.iter().map(|it| self.route(it).letters).max().unwrap_or(1);
        let together = (self.window.geometry.letters / most).max(1) as usize;
        for batch in Vec::from_iter(self.pieces.iter().enumerate()).chunks(together) {
            let code = &mut cx.code;
            let wanted = Vec::from_iter(batch.iter().map(|it| self.receives[it.0 / 32].get(code, it.0 % 32)));
            let any = Test::any(code, wanted.iter().copied()).guard(code);
            let done = any.map(|any| code.skip_if(!any));
            let wanted = Vec::from_iter(wanted.into_iter().map(|it| it.guard(code)));
            let mut payloads = Vec::new();
            barrier::retry(code, Some(barrier::PATIENCE), |code, is_complete| {
                let loaded =
                    Vec::from_iter(batch.iter().zip(&wanted).map(|(it, &when)| self.load(code, half, it.1, when)));
                for (letters, &when) in loaded.into_iter().zip(&wanted) {
                    payloads.push(barrier::untagged(code, &letters, round, is_complete, when));
                }
            });
            for ((&(_, piece), payload), when) in batch.iter().zip(payloads).zip(wanted) {
                code.unpack(cells(piece).0, cells(piece).1, &payload, when);
            }
            done.inspect(|&done| code.mark(done));
        }
        cx.watch.block_barrier(&mut cx.code);
    }

    fn route(&self, piece: &Piece) -> &Route {
        &self.mail.routes[piece.route]
    }

    /// Stores the `payload` of each piece that the thread sends, under the number of the round.
    fn send(&self, code: &mut Code, half: Place, payload: impl Fn(&mut Code, &Piece, u64) -> Vec<Reg>) {
        for (at, piece) in self.pieces.iter().enumerate() {
            let when = self.sends[at / 32].get(code, at % 32).guard(code);
            let done = when.map(|when| code.skip_if(!when));
            let payload = payload(code, piece, self.route(piece).letters);
            for ((address, store), values) in
                self.accesses(code, half, piece, Opcode::St).into_iter().zip(payload.chunks(2))
            {
                let letters = barrier::tagged(code, values, self.round);
                code.emit(store, (address, letters));
            }
            done.inspect(|&done| code.mark(done));
        }
    }

    /// The letters of `piece`, as they are now.
    fn load(&self, code: &mut Code, half: Place, piece: &Piece, when: Option<Guard>) -> Vec<Reg> {
        // A register that only some threads write would be kept from one round to the next.
        let letters = Vec::from_iter((0..self.route(piece).letters).map(|_| code.copy(Type::B64, 0)));
        for ((address, load), pair) in self.accesses(code, half, piece, Opcode::Ld).into_iter().zip(letters.chunks(2)) {
            code.emit_when(when, load, (Operand::vector(pair.iter().copied()), address));
        }
        letters
    }

    /// The address of `piece` in each of its arrays, with the load or store that moves it.
    fn accesses(&self, code: &mut Code, half: Place, piece: &Piece, opcode: Opcode) -> Vec<(Operand, Operation)> {
        let (route, grid, [z, y, x]) = (self.route(piece), self.window.sweep.grid, piece.lines.map(|it| it.coordinate));
        let (row, column) = (code.compute(op!(mad.lo.u32), (z, grid[Y], y)), code.quotient(x, route.cells));
        let entry = code.compute(op!(mad.lo.u32), (row, grid[X] / route.cells, column));
        let access = |(start, letters): (u64, u64)| {
            let Place { address, offset, .. } = half.plus(start).advance(code, entry, letters * Mail::LETTER);
            let operation = op!({ opcode }.relaxed.gpu.global).with((letters == 2).then_some(Modifier::V2));
            (Operand::address(address, offset), operation.with(Type::B64))
        };
        route.arrays().map(access).collect()
    }
}

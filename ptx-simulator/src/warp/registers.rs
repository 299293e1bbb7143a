//! The registers of one call, and which of their lanes hold no defined value.
//!
//! Compilers read unwritten registers freely: for padding, for the payload of a `None`, or under a false guard. So such a
//! read is no fault by itself. An unwritten register counts as all ones and has a *twin* of all zeros, and whatever is
//! computed from it is computed for both. A result is undefined only where the two differ, so masking, shifting or
//! selecting the garbage away makes it defined again, with no rule for each instruction.

use crate::code::{Compute, Lanes, Register, Row, Source, each, first, for_each, select};
use crate::report::{Checked, Kind, fault};

#[derive(Default)]
pub(crate) struct Registers {
    rows: Vec<Row>,
    /// The lanes whose value differs from its twin.
    undefined: Vec<Lanes>,
    /// Those of them that nothing has written, whose row and twin are not filled in.
    unwritten: Vec<Lanes>,
    twins: Vec<Row>,
}

/// A value and its twin.
pub(super) type Pair = [Row; 2];

impl Registers {
    /// Makes this `count` unwritten registers.
    pub(super) fn reset(&mut self, count: usize) {
        self.rows.resize(self.rows.len().max(count), [0; _]);
        for lanes in [&mut self.undefined, &mut self.unwritten] {
            lanes.clear();
            lanes.resize(count, Lanes::MAX);
        }
    }

    /// The value of `source`, which is arbitrary in its undefined lanes.
    #[inline(always)]
    pub(super) fn row<'a>(&'a self, source: Source, constants: &'a [Row]) -> &'a Row {
        match source {
            Source::Register(register) => &self.rows[register as usize],
            Source::Constant(constant) => &constants[constant as usize],
        }
    }

    #[inline(always)]
    pub(super) fn undefined(&self, source: Source) -> Lanes {
        if let Source::Register(register) = source { self.undefined[register as usize] } else { 0 }
    }

    /// The value of `source`, whose low `bits` must be defined in `lanes` since it is `what` the instruction uses.
    #[inline(always)]
    pub(super) fn defined<'a>(
        &'a self,
        source: Source,
        constants: &'a [Row],
        (lanes, bits): (Lanes, usize),
        what: &str,
    ) -> Checked<&'a Row> {
        if self.undefined(source) & lanes != 0 {
            Self::check(&self.pair(source, constants), (lanes, bits), what)?;
        }
        Ok(self.row(source, constants))
    }

    #[cold]
    fn check([value, twin]: &Pair, (lanes, bits): (Lanes, usize), what: &str) -> Checked {
        match select(lanes, |lane| (value[lane] ^ twin[lane]) << (64 - bits) != 0) {
            0 => Ok(()),
            lanes => fault(Kind::Unwritten, first(lanes), format!("{what} depends on an unwritten register")),
        }
    }

    pub(super) fn pair(&self, source: Source, constants: &[Row]) -> Pair {
        let [mut value, mut twin] = [*self.row(source, constants); 2];
        if let Source::Register(register) = source {
            let register = register as usize;
            each(self.undefined[register] & !self.unwritten[register])
                .for_each(|it| twin[it] = self.twins[register][it]);
            each(self.unwritten[register]).for_each(|lane| (value[lane], twin[lane]) = (u64::MAX, 0));
        }
        [value, twin]
    }

    /// Gives `lanes` of a register defined values, which the caller then puts in the row.
    #[inline(always)]
    pub(super) fn define(&mut self, register: Register, lanes: Lanes) -> &mut Row {
        self.undefined[register as usize] &= !lanes;
        self.unwritten[register as usize] &= !lanes;
        &mut self.rows[register as usize]
    }

    #[inline(always)]
    pub(super) fn set(&mut self, register: Register, lanes: Lanes, value: impl Fn(usize) -> u64) {
        let row = self.define(register, lanes);
        for_each(lanes, |lane| row[lane] = value(lane));
    }

    pub(super) fn set_pair(&mut self, register: Register, lanes: Lanes, [value, twin]: &Pair) {
        self.set(register, lanes, |lane| value[lane]);
        let (differing, register) = (select(lanes, |lane| value[lane] != twin[lane]), register as usize);
        if differing != 0 {
            self.make_twin(register);
            let row = &mut self.twins[register];
            for_each(differing, |lane| row[lane] = twin[lane]);
            self.undefined[register] |= differing;
        }
    }

    /// Those of `lanes` in which a guard holds, and the same for its twin.
    #[inline(always)]
    pub(super) fn guarded(&self, guard: Option<(Register, bool)>, lanes: Lanes) -> [Lanes; 2] {
        let Some((predicate, wanted)) = guard else { return [lanes; 2] };
        let holds = |row: &Row| select(lanes, |lane| (row[lane] & 1 == 1) == wanted);
        match self.undefined[predicate as usize] & lanes {
            0 => [holds(&self.rows[predicate as usize]); 2],
            _ => self.pair(Source::Register(predicate), &[]).each_ref().map(holds),
        }
    }

    /// Sets `to` in the lanes that its guard has left, for the value and for its twin. `scratch` is any two rows.
    #[inline(always)]
    pub(super) fn compute(
        &mut self,
        (to, from, compute): (Register, &[Source; 4], &Compute),
        [lanes, twin_lanes]: [Lanes; 2],
        constants: &[Row],
        scratch: &mut Pair,
    ) {
        let undefined = from.iter().fold(0, |all, &source| all | self.undefined(source));
        if undefined & lanes != 0 || lanes != twin_lanes {
            return self.compute_twice((to, from, compute), [lanes, twin_lanes], constants, scratch);
        }
        if from.contains(&Source::Register(to)) {
            scratch[0] = self.rows[to as usize];
        }
        self.define(to, lanes);
        let (before, rest) = self.rows.split_at_mut(to as usize);
        let (result, after) = rest.split_first_mut().expect("the register has a row");
        let row = |at: usize| match from[at] {
            Source::Constant(constant) => &constants[constant as usize],
            Source::Register(register) if register < to => &before[register as usize],
            Source::Register(register) if register > to => &after[(register - to - 1) as usize],
            Source::Register(_) => &scratch[0],
        };
        compute([row(0), row(1), row(2), row(3)], lanes, result);
    }

    #[inline(never)]
    fn compute_twice(
        &mut self,
        (to, from, compute): (Register, &[Source; 4], &Compute),
        lanes: [Lanes; 2],
        constants: &[Row],
        result: &mut Pair,
    ) {
        let either = lanes[0] | lanes[1];
        from.iter().for_each(|&source| self.complete(source, either));
        let (row, twin) =
            (|at: usize| self.row(from[at], constants), |at: usize| self.twin(from[at], either, constants));
        compute([row(0), row(1), row(2), row(3)], lanes[0], &mut result[0]);
        compute([twin(0), twin(1), twin(2), twin(3)], lanes[1], &mut result[1]);
        if lanes[0] != lanes[1] {
            let old = self.pair(Source::Register(to), constants);
            (0..2).for_each(|side| each(either & !lanes[side]).for_each(|lane| result[side][lane] = old[side][lane]));
        }
        self.set_pair(to, either, result);
    }

    /// Fills in `lanes` of the row and the twin of `source`, if any of them is undefined.
    fn complete(&mut self, source: Source, lanes: Lanes) {
        let (Source::Register(register), 1..) = (source, self.undefined(source) & lanes) else { return };
        let register = register as usize;
        self.make_twin(register);
        let (row, twin) = (&mut self.rows[register], &mut self.twins[register]);
        each(lanes & !self.undefined[register]).for_each(|lane| twin[lane] = row[lane]);
        each(std::mem::take(&mut self.unwritten[register])).for_each(|lane| (row[lane], twin[lane]) = (u64::MAX, 0));
    }

    /// The twin of a source that is [complete](Self::complete) in `lanes`.
    fn twin<'a>(&'a self, source: Source, lanes: Lanes, constants: &'a [Row]) -> &'a Row {
        match source {
            Source::Register(register) if self.undefined(source) & lanes != 0 => &self.twins[register as usize],
            _ => self.row(source, constants),
        }
    }

    fn make_twin(&mut self, register: usize) {
        if self.twins.len() <= register {
            self.twins.resize(register + 1, [0; _]);
        }
    }
}

//! The registers of one call, and which of their lanes hold no defined value.
//!
//! Compilers read unwritten registers freely: for padding, for the payload of a `None`, or under a false guard. So such a
//! read is no fault by itself. An unwritten register counts as all ones and has a *twin* of all zeros, and whatever is
//! computed from it is computed for both. A result is undefined only where the two differ, so masking, shifting or
//! selecting the garbage away makes it defined again, with no rule for each instruction.

use crate::code::{Compute, Lanes, Register, Row, Source, each, first, select};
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
            let [value, twin] = self.pair(source, constants);
            let differing = select(lanes, |lane| (value[lane] ^ twin[lane]) << (64 - bits) != 0);
            if differing != 0 {
                return fault(Kind::Unwritten, first(differing), format!("{what} depends on an unwritten register"));
            }
        }
        Ok(self.row(source, constants))
    }

    pub(super) fn pair(&self, source: Source, constants: &[Row]) -> Pair {
        let [mut value, mut twin] = [*self.row(source, constants); 2];
        if let Source::Register(register) = source {
            let register = register as usize;
            each(self.undefined[register] & !self.unwritten[register]).for_each(|it| twin[it] = self.twins[register][it]);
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
        match lanes {
            Lanes::MAX => *row = std::array::from_fn(value),
            _ => each(lanes).for_each(|lane| row[lane] = value(lane)),
        }
    }

    pub(super) fn set_pair(&mut self, register: Register, lanes: Lanes, [value, twin]: &Pair) {
        self.set(register, lanes, |lane| value[lane]);
        let (differing, register) = (select(lanes, |lane| value[lane] != twin[lane]), register as usize);
        if differing != 0 {
            self.twins.resize(self.twins.len().max(register + 1), [0; _]);
            each(differing).for_each(|lane| self.twins[register][lane] = twin[lane]);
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

    /// Sets `to` in the lanes that its guard has left, for the value and for its twin. `scratch` is any row.
    #[inline(always)]
    pub(super) fn compute(
        &mut self,
        (to, from, compute): (Register, &[Source; 4], &Compute),
        [lanes, twin_lanes]: [Lanes; 2],
        constants: &[Row],
        scratch: &mut Row,
    ) {
        let undefined = from.iter().fold(0, |all, &source| all | self.undefined(source));
        if undefined & lanes != 0 || lanes != twin_lanes {
            return self.compute_twice((to, from, compute), [lanes, twin_lanes], constants);
        }
        compute(from.map(|source| self.row(source, constants)), lanes, scratch);
        self.set(to, lanes, |lane| scratch[lane]);
    }

    #[cold]
    fn compute_twice(&mut self, (to, from, compute): (Register, &[Source; 4], &Compute), lanes: [Lanes; 2], constants: &[Row]) {
        let (inputs, mut result) = (from.map(|it| self.pair(it, constants)), self.pair(Source::Register(to), constants));
        for side in 0..2 {
            let mut row = [0; _];
            compute(inputs.each_ref().map(|pair| &pair[side]), lanes[side], &mut row);
            each(lanes[side]).for_each(|lane| result[side][lane] = row[lane]);
        }
        self.set_pair(to, lanes[0] | lanes[1], &result);
    }
}

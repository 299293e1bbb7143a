//! The body that a call runs, and what its operands let one know of that.

use std::ops::Range;
use std::sync::Arc;

use ptx_ir::Port;
use ptx_ir::analysis::Interval;
use ptx_ir::rewrite::Choice;

use super::{Call, Operand, Passing, Reference, Supplied, Usage};
use crate::abi::{RANK, WRITTEN};
use crate::kernel::{Constants, Early, KernelBody};

impl Call {
    /// The body that it runs, if it calls a kernel. Its loops are unrolled where constant row widths count them.
    pub fn body(&self) -> Option<Arc<KernelBody>> {
        let kernel = self.kernel()?;
        let mut constants = if kernel.body.has_loop { self.constants(&kernel.body) } else { Constants::new() };
        // A sweep in place need not test the neighbours that it cannot be writing.
        for (at, it) in self.operands.iter().enumerate().filter_map(|(at, it)| Some((at, it.reference()?))) {
            let Some(cells) = it.footprint.cells().filter(|cells| it.writes && cells.usage == Usage::Near) else {
                continue;
            };
            let clear = kernel.body.words_read(at + WRITTEN).filter(|&word| cells.is_clear(&cells.offset(word)));
            constants.extend(clear.map(|word| (Port { parameter: at + WRITTEN, word }, Interval::exactly(0))));
        }
        Some(if constants.is_empty() { kernel.body.clone() } else { kernel.unrolled(constants) })
    }

    /// What its body's first loads may use, at a time when only some operands are `known`, and only some of the memory that
    /// those point to is `settled`.
    pub fn early_with(
        &self,
        is_known: impl Fn(&Operand) -> bool,
        is_settled: impl Fn(&Reference) -> bool,
        choice: Choice,
    ) -> Option<Early> {
        let mut early = Early { unknown: 0, unsettled: 0, choice };
        for (parameter, operand) in self.operands.iter().enumerate() {
            let bit = 1_u64.checked_shl(parameter as u32)?;
            match operand {
                _ if !is_known(operand) => early.unknown |= bit,
                Operand::Reference(it) if it.footprint.is_reduction() => early.unknown |= bit,
                Operand::Reference(it) if it.footprint.is_by_address() && (it.writes || !is_settled(it)) => {
                    early.unsettled |= bit;
                }
                Operand::Supplied(Supplied::Block(_) | Supplied::TeamMemory(_)) => early.unsettled |= bit,
                _ => {}
            }
        }
        Some(early)
    }

    /// Whether it is given cells of a grid, or a position in one.
    pub fn is_on_grid(&self) -> bool {
        self.references().any(|it| it.footprint.cells().is_some())
            || self.operands.iter().any(|it| matches!(it, Operand::Position(_)))
    }

    /// What its body may use to load up to `most` bytes before its kernel waits, if only some operands are `settled` by then.
    /// It has to be a team's, with nothing to evaluate that could change or fail.
    pub fn early(&self, is_settled: impl Fn(&Reference) -> bool, most: u64) -> Option<Early> {
        let is_fixed =
            self.extent.len.as_word().is_some() && self.terms().all(|it| !it.reads_memory() && !it.can_fail());
        let is_plain = !self.is_on_grid() && !self.references().any(|it| it.footprint.is_reduction());
        let is_known = |it: &Operand| !it.reference().is_some_and(|it| it.footprint.is_by_value());
        self.early_with(is_known, is_settled, Choice::Leading(most)).filter(|_| is_fixed && is_plain && self.team() > 1)
    }

    /// How many bytes each thread then loads.
    pub fn early_bytes(&self, is_settled: impl Fn(&Reference) -> bool, most: u64) -> u64 {
        self.early(is_settled, most).and_then(|early| Some(self.body()?.early_bytes(early))).unwrap_or(0)
    }

    /// Whether it is sure to replace all of a row of this parameter, whose values have this `size`, without looking at it.
    ///
    /// The ranks that have the same number of columns are looked at together. No two write the same value, so they fill any run of
    /// columns that is no longer than they are many, and to which one of their stores keeps.
    pub fn fills_row(&self, parameter: usize, size: u64) -> bool {
        let width = self.operands[parameter].reference().filter(|it| it.footprint.is_streamed());
        let Some((kernel, width)) = self.kernel().zip(width.and_then(|it| it.footprint.stride())) else { return false };
        let (team, rank) = (self.team(), Port { parameter: RANK, word: 0 });
        let are_full = |ranks: Range<u64>| {
            let mut known = self.constants(&kernel.body);
            known.retain(|it| it.0 != rank);
            known.push((rank, Interval::new(ranks.start, ranks.end - 1)));
            let stores = kernel.unrolled(known.clone()).certain_stores(parameter, size, &known);
            let run = |first| Interval::new(first * size, (first + ranks.end - 1 - ranks.start) * size);
            (ranks.start..width).step_by(team as usize).all(|first| stores.iter().any(|it| it.is_within(run(first))))
        };
        kernel.body.only_stores_to(parameter)
            && [0..width % team, width % team..team].into_iter().filter(|it| !it.is_empty()).all(are_full)
    }

    /// The row widths that are known now, the lengths of slices that equal one of them, and the possible divisors. With
    /// any of those, the ranks of a team.
    fn constants(&self, body: &KernelBody) -> Constants {
        let is_a_width =
            |len: &u64| self.references().any(|it| it.footprint.is_streamed() && it.footprint.stride() == Some(*len));
        let constant = |(parameter, operand): (usize, &Operand)| {
            let (word, value) = match operand.reference().map(|it| (it.footprint.passing(), &it.view)) {
                None => (0, operand.small().filter(|_| body.divides)?),
                Some((Passing::Row(width), _)) => (1, width.as_word()?),
                Some((Passing::Whole, view)) => (1, view.len.as_word().filter(is_a_width)?),
                Some((Passing::Value | Passing::Lane | Passing::Cells(_), _)) => return None,
            };
            Some((Port { parameter, word }, Interval::exactly(value)))
        };
        let mut constants: Constants = self.operands.iter().enumerate().filter_map(constant).collect();
        if !constants.is_empty() && self.team() > 1 {
            constants.push((Port { parameter: RANK, word: 0 }, Interval::new(0, self.team() - 1)));
        }
        constants
    }
}

//! What the calls of a pass touch, and so whether another call can follow them in it.

use indexmap::IndexSet;

use crate::checked::{Access, Call, Operand, Work};
use crate::image;

#[derive(Default)]
pub(super) struct Uses {
    /// The distinct operands that are memory, each with whether its call has a team.
    operands: IndexSet<(Operand, bool)>,
    /// What the calls' terms read.
    reads: IndexSet<Access>,
}

impl Uses {
    pub fn of(calls: &[Call]) -> Self {
        let mut uses = Self::default();
        calls.iter().for_each(|call| uses.add(call));
        uses
    }

    pub fn add(&mut self, call: &Call) {
        let memory = call.operands.iter().filter(|operand| operand.access().is_some());
        self.operands.extend(memory.map(|operand| (operand.clone(), call.team() > 1)));
        self.reads.extend(reads(call));
    }

    /// Whether each element of `later` needs only the same element of these calls to be done first.
    pub fn allows(&self, later: &Call) -> bool {
        // Only the first thread of a team has an element's newest value, and no thread has a whole row's.
        let is_stale = |parameter| {
            matches!(later.work, Work::Kernel(kernel) if later.team() > 1
                && !image::body(kernel, None).is_ok_and(|body| !body.reads(parameter)))
        };
        let elementwise = |(a, has_team): &(Operand, bool), (parameter, b): (usize, &Operand)| match (a, b) {
            (Operand::Element { view: a, writes }, Operand::Element { view: b, .. }) => {
                a == b && !(*writes && is_stale(parameter))
            }
            (Operand::Row { view: a, width, .. }, Operand::Row { view: b, width: other, .. }) => {
                a == b && width == other && !has_team && later.team() == 1
            }
            _ => false,
        };
        let conflicts = |operand: &Operand, other: &Access| operand.access().is_some_and(|it| it.conflicts_with(other));
        let crosses = |a: &(Operand, bool), b: (usize, &Operand)| {
            b.1.access().is_some_and(|theirs| conflicts(&a.0, &theirs)) && !elementwise(a, b)
        };
        // A pass evaluates all of its terms first, and its reductions land after it.
        let mut overwriting = later.operands.iter().filter(|operand| !matches!(operand, Operand::Reduce(_)));
        !self.operands.iter().any(|a| later.operands.iter().enumerate().any(|b| crosses(a, b)))
            && !reads(later).iter().any(|read| self.operands.iter().any(|(operand, _)| conflicts(operand, read)))
            && !overwriting.any(|operand| self.reads.iter().any(|read| conflicts(operand, read)))
    }
}

fn reads(call: &Call) -> Vec<Access> {
    let mut reads = Vec::new();
    call.terms().for_each(|term| term.accesses(&mut reads));
    reads
}

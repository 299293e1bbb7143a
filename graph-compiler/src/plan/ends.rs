//! The ends of a range that moves. Two such ranges cannot conflict if one starts where the other stops, as a matrix's finished
//! rows and its next one do.

use std::borrow::Borrow;

use super::{Home, Pass, Slots, Step};
use crate::graph::{Assign, Reference};
use crate::term::{Binary, Term};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Ends([Term; 2]);

impl Ends {
    /// `None` unless they come at run time, from scalars that each thread has for itself.
    fn new(start: &Term, len: &Term, slots: &Slots) -> Option<Self> {
        let is_in_memory = |term: &&Term| term.reads_any(|slot| slots.home(*slot) != Home::Uniform);
        let ends = [start, len];
        (ends.iter().any(|it| it.as_word().is_none()) && !ends.iter().any(is_in_memory)).then(|| {
            let [start, len] = ends.map(Term::without_checks);
            Self([start.clone(), start.binary(Binary::Add, len)])
        })
    }

    pub fn of_operand(Reference { view, footprint, .. }: &Reference, slots: &Slots) -> Option<Self> {
        Self::new(&view.start, &view.len, slots).filter(|_| footprint.cells().is_none())
    }

    pub fn of_target(assign: &Assign, slots: &Slots) -> Option<Self> {
        Self::new(&assign.index, &Term::integer(assign.index.ty, 1), slots)
    }

    pub fn adjoin(a: &Option<Self>, b: &Option<Self>) -> bool {
        let (Some(Self(a)), Some(Self(b))) = (a, b) else { return false };
        [(a, b), (b, a)].into_iter().any(|(low, high)| low[1].distance_to(&high[0]) == Some(0))
    }

    /// Whether their terms are sure to have the same values after `step`.
    pub fn outlast<P: Borrow<Pass>, B>(&self, step: &Step<P, B>) -> bool {
        let mut accesses = Vec::new();
        step.accesses(&mut accesses);
        matches!(step, Step::Pass(_) | Step::Assign(_))
            && !accesses.iter().any(|it| it.writes && self.0.iter().any(|term| term.reads(it.resource)))
    }
}

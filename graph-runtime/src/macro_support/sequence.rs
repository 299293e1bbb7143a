//! The range of a `repeat` with `.rev()` and `.step_by()`. The loop counts from zero, and its variable follows.

use super::HostSide;
use crate::graph::{Counter, Expr, GraphBuilder, Integer, Node};

pub struct Sequence<T> {
    /// Reads the bounds and the steps, and then holds the loop.
    block: GraphBuilder,
    has_values: Expr<bool>,
    /// The position of the last value, which unlike their count cannot overflow.
    last: Expr<usize>,
    first: Expr<T>,
    /// `None` for 1.
    step: Option<Expr<T>>,
    descends: bool,
}

impl<T: Integer> Sequence<T> {
    #[track_caller]
    pub fn new(host: &HostSide, start: Expr<T>, end: Expr<T>, is_inclusive: bool) -> Self {
        let mut block = GraphBuilder::new();
        let (first, end) = (host.once(&mut block, start), host.once(&mut block, end));
        let distance = end.clone().cast::<usize>() - first.clone().cast::<usize>();
        let (has_values, last) =
            if is_inclusive { (first.clone().le(end), distance) } else { (first.clone().lt(end), distance - 1) };
        Self { block, has_values, last, first, step: None, descends: false }
    }

    pub fn rev(self) -> Self {
        Self { first: self.at(self.last.clone()), descends: !self.descends, ..self }
    }

    #[track_caller]
    pub fn step_by<I: Integer>(mut self, host: &HostSide, step: Expr<I>) -> Self {
        let mut step = host.once(&mut self.block, step).cast::<usize>();
        if step.term.as_word() == Some(0) {
            self.block.report("repeat", "the step of this `repeat` is zero", "use a step of at least 1");
            step = Expr::of(1);
        }
        let (last, factor) = (self.last / &step, step.cast::<T>());
        Self { last, step: Some(self.step.map_or(factor.clone(), |earlier| earlier * factor)), ..self }
    }

    pub fn counter(&self) -> Counter<usize> {
        Counter::new(0, self.has_values.clone().select(super::after(self.last.clone()), 0))
    }

    pub fn at(&self, position: Expr<usize>) -> Expr<T> {
        let distance = self.step.iter().fold(position.cast::<T>(), |position, step| position * step);
        if self.descends { self.first.clone() - distance } else { self.first.clone() + distance }
    }

    #[track_caller]
    pub fn repeat(mut self, builder: &mut GraphBuilder, counter: Counter<usize>, body: GraphBuilder) -> Node {
        self.block.repeat(counter, body);
        builder.group_as("repeat", self.block)
    }
}

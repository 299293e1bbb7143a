//! Loops that cannot end.

use super::Checker;
use super::flat::Effects;
use super::touch::Touch;
use crate::graph::excerpt::text;
use crate::graph::syntax::Loop;

impl Checker {
    /// Reports a loop whose `body` neither breaks nor writes what its `condition` reads.
    ///
    /// A variable of the condition may hold an `Expr` over memory that the body does write. Only its type tells, so
    /// then the verdict is left to rustc.
    pub(super) fn termination(&mut self, repeated: &mut Loop, condition: &[Touch], body: &Effects) {
        let writes: Vec<_> = body.touches.iter().filter(|touch| touch.access.writes).map(Touch::place).collect();
        let may_change = condition.iter().any(|read| writes.iter().any(|written| written.may_be(read.place())));
        if body.breaks || may_change || text(&repeated.condition.source) == "false" {
            return;
        }
        let undecided: Vec<&Touch> =
            condition.iter().filter(|read| read.may_be_expression() && !self.memory.contains(read.place())).collect();
        if writes.is_empty() || undecided.is_empty() {
            self.report.add(
                &repeated.condition.source,
                "this loop cannot end: its body neither changes its condition nor has a `break`",
                "write a scalar of the condition in the body, add a `break;`, or count passes with `repeat`",
            );
        } else if undecided.iter().all(|read| read.place().is_plain_variable()) {
            repeated.relies_on = undecided.into_iter().filter_map(|read| read.leaf.clone()).collect();
        }
    }
}

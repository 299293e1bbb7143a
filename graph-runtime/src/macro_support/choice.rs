//! An `if` or a `match`, of which only the arms that the host cannot rule out are built.

use graph_compiler::term::Term;

use super::HostSide;
use super::place::MaybeInput;
use crate::graph::{Expr, GraphBuilder, Integer, Node};
use crate::source::Input;

pub struct Choice {
    /// The conditions that are left to the device.
    conditions: Vec<Term<Input>>,
    /// One for each of those, and then one that runs if none holds.
    arms: Vec<GraphBuilder>,
    /// What any of its arms uses, built or not.
    inputs: Vec<Input>,
}

impl Choice {
    pub fn new<const N: usize>(inputs: [MaybeInput; N]) -> Self {
        Self { conditions: Vec::new(), arms: Vec::new(), inputs: inputs.into_iter().filter_map(|it| it.0).collect() }
    }

    /// False once it has an arm that is sure to run if no earlier one does.
    pub fn is_open(&self) -> bool {
        self.arms.len() == self.conditions.len()
    }

    /// Whether `condition` may hold. If so, its arm has to come next.
    pub fn may_hold(&mut self, host: &HostSide, condition: Expr<bool>) -> bool {
        let known = host.known(&condition.term).as_word();
        self.conditions.extend(known.is_none().then_some(condition.term));
        known != Some(0)
    }

    pub fn arm(&mut self, body: GraphBuilder) {
        self.arms.push(body);
    }

    /// `names` are those of the nodes in all of its arms, built or not.
    #[track_caller]
    pub fn finish(mut self, builder: &mut GraphBuilder, keyword: &'static str, names: &[&'static str]) -> Node {
        let otherwise = if self.is_open() { None } else { self.arms.pop() };
        let node = match self.conditions.is_empty() {
            true => builder.group_as(keyword, otherwise.unwrap_or_default()),
            false => builder.branch(keyword, self.conditions.into_iter().zip(self.arms), otherwise),
        };
        builder.allow(names, &self.inputs);
        node
    }
}

/// The condition of an arm of a `match` on integers.
pub fn is_any<T: Integer>(selector: &Expr<T>, cases: &[T]) -> Expr<bool> {
    selector.is_any(cases)
}

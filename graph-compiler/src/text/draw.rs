//! A plan as a picture: a box for each kernel, with its steps from top to bottom.

use super::brief::{self, Brief};
use super::names::Names;
use crate::dot::{Anchor, BODY, CHOICE, Dot, KERNEL, ends};
use crate::plan::{Plan, PlanNode, Step, Task};
use crate::term::Form;

impl Plan {
    pub fn to_dot(&self) -> String {
        let mut dot = Dot::default();
        Names::of(&self.slots).draw_block(&mut dot, &self.root);
        dot.finish()
    }
}

impl Names<'_> {
    /// Whether `step` only moves a scalar to or from registers.
    fn is_trivial(&self, step: &Step) -> bool {
        let label = |slot| self.slots.info(slot).label;
        matches!(step, Step::Assign(it) if matches!(*it.value.form, Form::Load(from, _) if label(from) == label(it.slot) && from != it.slot))
    }

    fn draw_block(&self, dot: &mut Dot, nodes: &[PlanNode]) -> Option<[Anchor; 2]> {
        let mut anchors = Vec::<[Anchor; 2]>::new();
        for node in nodes {
            let (title, reason) =
                (brief::task(&node.task, node.site), node.reason.as_ref().map(ToString::to_string).unwrap_or_default());
            let anchor = match &node.task {
                Task::Kernel(program) => {
                    dot.cluster(&[&title, &reason], KERNEL, |dot| self.draw_steps(dot, &program.steps))
                }
                Task::Conditional { bodies, .. } => dot.cluster(&[&title, &reason], CHOICE, |dot| {
                    dot.arms(bodies.iter().map(|body| ("", body)), |dot, body| self.draw_block(dot, body))
                }),
                _ => [dot.node(&[&title], ""); 2],
            };
            for &earlier in &node.after {
                dot.edge(
                    anchors[earlier][1],
                    anchor[0],
                    if node.starts_early() { "overlapping" } else { "" },
                    "penwidth=1.5 minlen=2",
                );
            }
            anchors.push(anchor);
        }
        ends(&anchors)
    }

    fn draw_steps(&self, dot: &mut Dot, steps: &[Step]) -> Option<[Anchor; 2]> {
        let mut anchors = Vec::<[Anchor; 2]>::new();
        for (step, line) in
            steps.iter().filter(|step| !self.is_trivial(step)).map(|step| (step, brief::step(self, step)))
        {
            let anchor = match step {
                Step::Pass(pass) => {
                    let calls: Vec<_> = pass.calls.iter().map(|call| brief::call(self, call)).collect();
                    let title = pass.brief();
                    [dot.node(&[&*title].into_iter().chain(calls.iter().map(String::as_str)).collect::<Vec<_>>(), "");
                        2]
                }
                Step::Branch { .. } | Step::Loop { .. } => dot.cluster(&[&line], BODY, |dot| match step.blocks() {
                    [body] => self.draw_steps(dot, body),
                    arms => dot.arms(arms.iter().map(|arm| ("", arm)), |dot, arm| self.draw_steps(dot, arm)),
                }),
                Step::Barrier(_) => [dot.node(&[&line], "style=filled fillcolor=\"#f8d7d4\" height=0.2"); 2],
                _ => [dot.node(&[&line], "shape=plain style=\"\""); 2],
            };
            anchors.last().inspect(|last| dot.edge(last[1], anchor[0], "", "color=gray40"));
            anchors.push(anchor);
        }
        ends(&anchors)
    }
}

//! A plan as a picture: a box for each kernel, with its steps from top to bottom.

use super::describe;
use super::program::Step;
use super::{Node, Plan, Task};
use crate::dot::{BODY, CHOICE, Dot, KERNEL, Shape, ends};

impl Plan {
    pub fn to_dot(&self) -> String {
        let mut dot = Dot::new();
        self.draw_block(&mut dot, &self.root);
        dot.finish()
    }

    fn draw_block(&self, dot: &mut Dot, nodes: &[Node]) -> Option<[Shape; 2]> {
        let mut shapes = Vec::<[Shape; 2]>::new();
        for node in nodes {
            let (title, reason) =
                (describe::node(node), node.reason.as_ref().map(ToString::to_string).unwrap_or_default());
            let shape = match &node.task {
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
                    shapes[earlier][1],
                    shape[0],
                    if node.starts_early() { "overlapping" } else { "" },
                    "penwidth=1.5 minlen=2",
                );
            }
            shapes.push(shape);
        }
        ends(&shapes)
    }

    fn draw_steps(&self, dot: &mut Dot, steps: &[Step]) -> Option<[Shape; 2]> {
        let mut shapes = Vec::<[Shape; 2]>::new();
        for (step, line) in steps.iter().filter_map(|step| Some((step, self.step(step)?))) {
            let shape = match step {
                Step::Pass(pass) => {
                    let calls: Vec<_> = pass.calls.iter().map(|call| self.call(call)).collect();
                    let title = describe::pass(pass);
                    [dot.node(&[&*title].into_iter().chain(calls.iter().map(String::as_str)).collect::<Vec<_>>(), "");
                        2]
                }
                Step::Branch { .. } | Step::Loop { .. } => dot.cluster(&[&line], BODY, |dot| match step.blocks() {
                    [body] => self.draw_steps(dot, body),
                    arms => dot.arms(arms.iter().map(|arm| ("", arm)), |dot, arm| self.draw_steps(dot, arm)),
                }),
                Step::Sync(_) => [dot.node(&[&line], "style=filled fillcolor=\"#f8d7d4\" height=0.2"); 2],
                _ => [dot.node(&[&line], "shape=plain style=\"\""); 2],
            };
            shapes.last().inspect(|last| dot.edge(last[1], shape[0], "", "color=gray40"));
            shapes.push(shape);
        }
        ends(&shapes)
    }
}

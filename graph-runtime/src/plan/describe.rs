//! A plan as text.

use std::fmt::{self, Display, Formatter};

use super::program::{Fetch, Scope, Step};
use super::{Control, Home, Node, Plan, Task};
use crate::checked::{Call, Operand, Work};

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.block(f, &self.root, 0)
    }
}

impl Plan {
    fn block(&self, f: &mut Formatter<'_>, nodes: &[Node], indent: usize) -> fmt::Result {
        for (number, node) in nodes.iter().enumerate() {
            write!(f, "{:indent$}{number}: {}", "", describe(node))?;
            if !node.after.is_empty() {
                let early = matches!(&node.task, Task::Kernel(program) if program.starts_early);
                write!(f, ", {} {:?}", if early { "overlapping" } else { "after" }, node.after)?;
            }
            writeln!(f, "{}", if node.enabled { "" } else { ", disabled" })?;
            match &node.task {
                Task::Kernel(program) => self.steps(f, &program.steps, indent + 4)?,
                Task::Conditional { bodies, .. } => {
                    bodies.iter().try_for_each(|body| self.block(f, body, indent + 4))?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn steps(&self, f: &mut Formatter<'_>, steps: &[Step], indent: usize) -> fmt::Result {
        for step in steps {
            let line = match step {
                Step::Pass(pass) => {
                    let calls: Vec<_> = pass.calls.iter().map(|call| self.call(call)).collect();
                    let each = match pass.tiling {
                        None => "every thread repeats",
                        Some(tiling) if tiling.is_in_every_block => "every block repeats",
                        Some(tiling) if tiling.is_reversed => "pass backwards over",
                        Some(_) => "pass over",
                    };
                    format!("{each} {}: {}", pass.extent().capacity, calls.join(", "))
                }
                Step::Fetch(fetches) => {
                    let label = |fetch: &Fetch| {
                        format!("{}{}", self.label(fetch.view.slot), if fetch.into_shared { "@shared" } else { "" })
                    };
                    format!("fetch {}", fetches.iter().map(label).collect::<Vec<_>>().join(", "))
                }
                Step::Stamp { .. } => continue,
                Step::Wait => "wait".to_owned(),
                Step::Pick { columns, .. } => format!(
                    "look up {}",
                    columns.iter().map(|column| self.label(column.0)).collect::<Vec<_>>().join(", ")
                ),
                Step::Assign(assign) if assign.sends => "send".to_owned(),
                Step::Assign(assign) => format!("assign {}", self.label(assign.slot)),
                Step::Sync(sync) => if sync.publishes { "barrier, publishing writes" } else { "barrier" }.to_owned(),
                Step::Branch { site, .. } => site.title(),
                Step::Loop { passes: Some(passes), .. } => format!("{passes} times"),
                Step::Loop { site, .. } => site.title(),
                Step::Rename([a, b]) => format!("exchange the names {} and {}", self.label(*a), self.label(*b)),
                Step::Decide { site, .. } => format!("set the condition of `{}`", site.title()),
            };
            writeln!(f, "{:indent$}{line}", "")?;
            step.blocks().iter().try_for_each(|block| self.steps(f, block, indent + 4))?;
        }
        Ok(())
    }

    fn call(&self, call: &Call) -> String {
        let action = match (call.work, &call.operands[..]) {
            (Work::Kernel(_), _) => call.site.title(),
            (Work::Copy, [Operand::Value(_), ..]) => "fill".to_owned(),
            (Work::Copy, _) => "copy".to_owned(),
            (Work::Swap, _) => "swap".to_owned(),
        };
        let memory: Vec<_> =
            call.operands.iter().filter_map(Operand::access).map(|it| self.label(it.resource)).collect();
        format!("{action}({})", memory.join(", "))
    }

    fn label(&self, slot: crate::term::Slot) -> String {
        let place = match self.slots.home(slot) {
            Home::Uniform | Home::Held | Home::Passing => "@registers",
            Home::Shared => "@shared",
            Home::Bound | Home::Nowhere | Home::Arena(_) | Home::Picked => "",
        };
        format!("{}{place}", self.slots.info(slot).label.unwrap_or("_"))
    }
}

fn describe(node: &Node) -> String {
    let kind = match &node.task {
        Task::Kernel(program) if program.shaped().is_some() => "kernel with its own shape",
        Task::Kernel(program) => {
            let resident = if program.scope == Scope::Grid { "cooperative " } else { "" };
            return format!("{resident}kernel of {} x {} threads", program.blocks, program.threads);
        }
        Task::Memcpy { .. } => "memcpy",
        Task::Memset { .. } => "memset",
        Task::Conditional { kind: Control::If, .. } => "IF node",
        Task::Conditional { kind: Control::While, .. } => "WHILE node",
        Task::Conditional { kind: Control::Switch, .. } => "SWITCH node",
        Task::Alloc(_) => "alloc",
        Task::Free(_) => "free",
        Task::Empty => "empty",
        Task::Effect(_) => return node.site.title(),
    };
    kind.to_owned()
}

//! A plan as text.

use std::fmt::{self, Display, Formatter};

use indexmap::{IndexMap, IndexSet};

use super::program::{Fetch, Pass, Scope, Step};
use super::{Control, Home, Node, Plan, Task};
use crate::checked::{Call, Operand, Work};
use crate::site::Site;
use crate::term::{Form, Slot};

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.block(f, &self.root, 0)
    }
}

impl Plan {
    fn block(&self, f: &mut Formatter<'_>, nodes: &[Node], indent: usize) -> fmt::Result {
        for (number, node) in nodes.iter().enumerate() {
            write!(f, "{:indent$}{number}: {}", "", self::node(node))?;
            if !node.after.is_empty() {
                write!(f, ", {} {:?}", if node.starts_early() { "overlapping" } else { "after" }, node.after)?;
            }
            let site = (!matches!(node.task, Task::Kernel(_))).then_some(node.site);
            writeln!(f, "{}{}", if node.enabled { "" } else { ", disabled" }, lines(site))?;
            node.reason.iter().try_for_each(|reason| writeln!(f, "{:indent$}    ({reason})", ""))?;
            match &node.task {
                Task::Kernel(program) => self.steps(f, &program.steps, indent + 4)?,
                Task::Conditional { bodies, .. } => self.arms(f, bodies, indent, Self::block)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn steps(&self, f: &mut Formatter<'_>, steps: &[Step], indent: usize) -> fmt::Result {
        for (step, line) in steps.iter().filter_map(|step| Some((step, self.step(step)?))) {
            let calls = step.pass().into_iter().flat_map(|pass| &pass.calls);
            writeln!(
                f,
                "{:indent$}{line}{}",
                "",
                lines(step.site().into_iter().chain(calls.map(|call| call.site)).filter(|site| !site.is_move()))
            )?;
            self.arms(f, step.blocks(), indent, Self::steps)?;
        }
        Ok(())
    }

    fn arms<T>(
        &self,
        f: &mut Formatter<'_>,
        arms: &[Vec<T>],
        indent: usize,
        write: fn(&Self, &mut Formatter<'_>, &[T], usize) -> fmt::Result,
    ) -> fmt::Result {
        for (number, arm) in arms.iter().enumerate() {
            if number > 0 {
                writeln!(f, "{:indent$}else", "")?;
            }
            write(self, f, arm, indent + 4)?;
        }
        Ok(())
    }

    /// `None` for a step that only moves a scalar to or from registers.
    pub(super) fn step(&self, step: &Step) -> Option<String> {
        let list = |labels: Vec<String>| labels.join(", ");
        Some(match step {
            Step::Pass(pass) => {
                format!("{}: {}", self::pass(pass), list(pass.calls.iter().map(|it| self.call(it)).collect()))
            }
            Step::Fetch(fetches) => {
                let label =
                    |it: &Fetch| format!("{}{}", self.label(it.view.slot), if it.into_shared { "@shared" } else { "" });
                format!("fetch {}", list(fetches.iter().map(label).collect()))
            }
            Step::Stamp { .. } => return None,
            Step::Wait => "wait".to_owned(),
            Step::Pick { columns, .. } => {
                format!("look up {}", list(columns.iter().map(|it| self.label(it.0)).collect()))
            }
            Step::Assign(assign) if assign.sends => "send".to_owned(),
            Step::Assign(assign) if assign.site.action() == "break" => "break".to_owned(),
            Step::Assign(assign) => match *assign.value.form {
                Form::Load(from, _) if self.name(from) == self.name(assign.slot) && from != assign.slot => return None,
                _ => format!("assign {}", self.label(assign.slot)),
            },
            Step::Sync(sync) => if sync.publishes { "barrier, publishing writes" } else { "barrier" }.to_owned(),
            Step::Loop { passes: Some(passes), .. } => format!("{passes} times"),
            Step::Branch { site, .. } if site.is_move() => "if the names are still exchanged".to_owned(),
            Step::Branch { site, .. } | Step::Loop { site, .. } => site.title(),
            Step::Rename([a, b]) => format!("exchange the names {} and {}", self.label(*a), self.label(*b)),
            Step::Decide { site, .. } => format!("set the condition of `{}`", site.title()),
        })
    }

    pub(super) fn call(&self, call: &Call) -> String {
        let action = match (call.work, &call.operands[..]) {
            (Work::Kernel(_), _) => call.site.title(),
            (Work::Copy, [Operand::Value(_), ..]) => "fill".to_owned(),
            (Work::Copy, _) if call.site.is_move() => call.site.title(),
            (Work::Copy, _) => "copy".to_owned(),
            (Work::Swap, _) => "swap".to_owned(),
        };
        let memory: Vec<_> = call.operands.iter().filter_map(|it| self.operand(it)).collect();
        format!("{action}({})", memory.join(", "))
    }

    /// A view shows its bounds, unless it is all of its buffer.
    fn operand(&self, operand: &Operand) -> Option<String> {
        let label = self.label(operand.access()?.resource);
        Some(match operand.view() {
            Some((view, _)) if !self.slots.is_whole(view) => format!("{label}[{}]", view.bounds()),
            _ => label,
        })
    }

    fn name(&self, slot: Slot) -> &'static str {
        self.slots.info(slot).label.unwrap_or("_")
    }

    fn label(&self, slot: Slot) -> String {
        let place = match self.slots.home(slot) {
            Home::Uniform | Home::Held | Home::Passing => "@registers",
            Home::Shared => "@shared",
            Home::Bound | Home::Nowhere | Home::Arena(_) | Home::Picked => "",
        };
        format!("{}{place}", self.name(slot))
    }
}

/// Where statements are written, as in `  [src/main.rs:4, 7]`.
fn lines(sites: impl IntoIterator<Item = Site>) -> String {
    let mut files = IndexMap::<_, IndexSet<_>>::new();
    for location in sites.into_iter().map(Site::location) {
        files.entry(location.file()).or_default().insert(location.line().to_string());
    }
    files.into_iter().map(|(file, lines)| format!("  [{file}:{}]", Vec::from_iter(lines).join(", "))).collect()
}

pub(super) fn pass(pass: &Pass) -> String {
    let each = match pass.tiling {
        None => "every thread repeats",
        Some(tiling) if tiling.is_in_every_block => "every block repeats",
        Some(tiling) if tiling.is_reversed => "pass backwards over",
        Some(_) => "pass over",
    };
    format!("{each} {}{}", if pass.extent().len.as_word().is_some() { "" } else { "up to " }, pass.extent().capacity)
}

pub(super) fn node(node: &Node) -> String {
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

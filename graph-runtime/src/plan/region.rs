//! Grouping stages into the nodes of a CUDA graph.
//!
//! A run of stages that can share a kernel becomes one if the cost model says so. Otherwise its control flow becomes
//! conditional nodes, and only what is nearly free to merge is merged: small stages with each other, and scalar work
//! with the pass before it.

use super::program::{self, Decision, Program, Step, Tiling};
use super::stage::{Body, Stage, is_transfer};
use super::{Condition, Control, Node, Reason, Slots, Task, cost, repeat};
use crate::Abilities;
use crate::checked::{Call, EffectKind, Operand, Work};
use crate::site::Site;
use crate::term::{Term, Type};

/// Returns the nodes, whose programs are not finished yet, and the number of their conditions.
pub(super) fn nodes(stages: Vec<Stage>, slots: &mut Slots, abilities: Abilities, fuse: bool) -> (Vec<Node>, usize) {
    let mut grouper = Grouper { slots, abilities, fuse, conditions: 0 };
    (grouper.block(stages), grouper.conditions)
}

struct Grouper<'a> {
    slots: &'a mut Slots,
    abilities: Abilities,
    fuse: bool,
    conditions: usize,
}

/// The nodes of one block so far.
#[derive(Default)]
struct Block {
    nodes: Vec<Node>,
    /// The node that ends each stage.
    ends: Vec<usize>,
    /// How the last node can grow, if it is a kernel that can.
    open: Option<Open>,
}

#[derive(Clone, Copy)]
struct Open {
    size: cost::Size,
    /// Whether it fits one block. If not, it takes only scalar work.
    small: bool,
}

impl Block {
    fn after(&self, stages: &[Stage]) -> Vec<usize> {
        stages.iter().flat_map(|stage| &stage.after).filter_map(|&earlier| self.ends.get(earlier).copied()).collect()
    }

    fn explain(&mut self, stage: usize, reason: Reason) {
        self.nodes[self.ends[stage]].reason.get_or_insert(reason);
    }

    fn push(&mut self, site: Site, after: Vec<usize>, task: Task, enabled: bool) -> usize {
        self.open = None;
        self.nodes.push(Node { enabled, ..Node::new(site, after, task) });
        self.nodes.len() - 1
    }
}

impl Grouper<'_> {
    fn block(&mut self, stages: Vec<Stage>) -> Vec<Node> {
        self.group(stages).nodes
    }

    fn group(&mut self, stages: Vec<Stage>) -> Block {
        let mut block = Block::default();
        if !self.fuse {
            stages.into_iter().for_each(|stage| self.split(stage, &mut block));
            return block;
        }
        let (mut run, mut size, mut cuts) = (Vec::new(), cost::Size::default(), Vec::new());
        for (at, stage) in stages.into_iter().enumerate() {
            let own = self.resident_size(&stage);
            let grown = own.and_then(|own| size.plus(own, stage.site));
            if let Err(reason) = grown {
                self.run(std::mem::take(&mut run), &mut block);
                cuts.extend((!matches!(stage.body, Body::Task(_))).then_some((at, reason)));
            }
            size = grown.or(own).unwrap_or_default();
            match own {
                Ok(_) => run.push(stage),
                Err(_) => self.split(stage, &mut block),
            }
        }
        self.run(run, &mut block);
        cuts.into_iter().for_each(|(stage, reason)| block.explain(stage, reason));
        block
    }

    /// The size of `stage`, if it can run inside a kernel with others.
    fn resident_size(&self, stage: &Stage) -> Result<cost::Size, Reason> {
        let site = stage.site;
        match &stage.body {
            Body::Step(Step::Pass(pass)) if pass.calls[0].shape.is_some() => Err(Reason::Shape(site)),
            Body::Step(Step::Pass(pass)) if is_transfer(&pass.calls[0], self.slots) => Err(Reason::Transfer(site)),
            Body::Step(step) => cost::Size::default().plus(cost::Size::of(step), site),
            Body::Branch { arms, .. } => self.total_size(cost::Size::CONTROL, arms.iter().flatten()),
            Body::Loop { body, .. } => self.total_size(cost::Size::CONTROL, body),
            Body::Task(Task::Empty) => Ok(cost::Size::default()),
            Body::Task(_) => Err(Reason::Opaque(site)),
        }
    }

    fn total_size<'s>(
        &self,
        size: cost::Size,
        stages: impl IntoIterator<Item = &'s Stage>,
    ) -> Result<cost::Size, Reason> {
        stages.into_iter().try_fold(size, |size, stage| size.plus(self.resident_size(stage)?, stage.site))
    }

    /// Adds stages that can share a kernel.
    fn run(&mut self, run: Vec<Stage>, block: &mut Block) {
        let first = block.ends.len();
        let reason = match run.len() {
            0 | 1 => None,
            _ => match self.fuse_if_faster(&run, block) {
                Ok(()) => return,
                Err(reason) => reason,
            },
        };
        for stage in run {
            let is_control = matches!(stage.body, Body::Branch { .. } | Body::Loop { .. });
            let fused = if is_control { self.fuse_if_faster(std::slice::from_ref(&stage), block) } else { Err(None) };
            if let Err(reason) = fused {
                self.split(stage, block);
                reason.into_iter().for_each(|reason| block.explain(block.ends.len() - 1, reason));
            }
        }
        // Small stages can still have merged.
        if block.ends[first..].windows(2).any(|pair| pair[0] != pair[1]) {
            reason.into_iter().for_each(|reason| block.explain(first, reason));
        }
    }

    /// Makes `run` one kernel, or says why not, unless it has nothing to do.
    fn fuse_if_faster(&mut self, run: &[Stage], block: &mut Block) -> Result<(), Option<Reason>> {
        let (steps, known) = (steps(run), self.slots.0.len());
        let trial = program::finish(steps.clone(), self.slots, self.abilities, &|_| false);
        let together = cost::of_program(&trial, self.slots, self.abilities);
        self.slots.0.truncate(known);
        let apart = cost::of_nodes(run, block.ends.len(), self.slots, self.abilities);
        match () {
            _ if steps.is_empty() => return Err(None),
            _ if !trial.is_practical() => return Err(Some(Reason::Reductions)),
            _ if together > apart => return Err(Some(Reason::Slower { apart, together })),
            _ => {}
        }
        let node = block.push(run[0].site, block.after(run), Task::Kernel(Program::unfinished(steps)), true);
        block.ends.extend(run.iter().map(|_| node));
        block.open =
            self.total_size(cost::Size::default(), run).ok().map(|size| Open { size, small: trial.blocks == 1 });
        Ok(())
    }

    /// Adds a stage as CUDA's own nodes.
    fn split(&mut self, stage: Stage, block: &mut Block) {
        let (site, after) = (stage.site, block.after(std::slice::from_ref(&stage)));
        let end = match stage.body {
            Body::Task(task) => block.push(site, after, task, stage.enabled),
            Body::Step(step) => self.step(site, after, step, stage.enabled, block),
            Body::Branch { selector, arms } => self.branch(site, after, selector, arms, block),
            Body::Loop { enter, again, body } => {
                let condition = self.condition();
                let decide = |term: Term, repeats| Step::Decide {
                    site,
                    selector: term.cast(Type::U32),
                    decisions: vec![Decision { condition, when: Some(1) }],
                    repeats,
                };
                let mut inside = self.group(body);
                let everything = (0..inside.nodes.len()).collect();
                self.step(site, everything, decide(again, true), true, &mut inside);
                let setter = self.step(site, after, decide(enter, false), true, block);
                block.push(
                    site,
                    vec![setter],
                    Task::Conditional { kind: Control::While, condition, bodies: vec![inside.nodes] },
                    true,
                )
            }
        };
        block.ends.push(end);
    }

    fn step(&mut self, site: Site, after: Vec<usize>, step: Step, enabled: bool, block: &mut Block) -> usize {
        let small = cost::fits_one_block(std::slice::from_ref(&step), self.slots);
        let mut size = Some(cost::Size::of(&step));
        if let Step::Pass(pass) = &step {
            if let [call] = &pass.calls[..]
                && (!self.fuse || !small)
                && let Some(task) = copy_node(call, self.slots)
            {
                return block.push(site, after, task, enabled);
            }
            size = size.filter(|_| pass.calls[0].shape.is_none());
        }
        let last = block.nodes.len().wrapping_sub(1);
        let scalar = !matches!(&step, Step::Pass(pass) if pass.extent().capacity > 1 || pass.team() > 1);
        let repeats = self.fuse && !small && after.contains(&last) && self.can_repeat(block, &step);
        let joins = |open: Open| match self.fuse {
            true if open.small => small || repeats,
            true => scalar && after.contains(&last),
            // Setting a condition is no statement, so it need not be a node.
            false => matches!(step, Step::Decide { .. }) && after.contains(&last),
        };
        if let (Some(open), Some(size)) = (block.open, size)
            && joins(open)
            && let Ok(size) = open.size.plus(size, site)
            && let Node { task: Task::Kernel(program), after: before, .. } = &mut block.nodes[last]
        {
            program.steps.push(step);
            before.extend(after.into_iter().filter(|&earlier| earlier != last));
            block.open = (!repeats).then_some(Open { size, ..open });
            if repeats && let Step::Pass(first) = &mut program.steps[0] {
                first.tiling = Some(Tiling { is_in_every_block: true, ..Tiling::PLAIN });
            }
            return last;
        }
        let reduces = matches!(&step, Step::Pass(pass) if pass.reductions().next().is_some());
        let node = block.push(site, after, Task::Kernel(Program::unfinished(vec![step])), enabled);
        let grows = if self.fuse { small || reduces } else { (scalar || reduces) && enabled && site.name().is_none() };
        block.open = size.filter(|_| grows).map(|size| Open { size, small });
        node
    }

    /// Whether the last node is one small pass, which each block of `step` should repeat.
    fn can_repeat(&self, block: &Block, step: &Step) -> bool {
        let (Some(Open { small: true, .. }), Some(Node { task: Task::Kernel(program), .. })) =
            (block.open, block.nodes.last())
        else {
            return false;
        };
        matches!((&program.steps[..], step), ([Step::Pass(small)], Step::Pass(consumer)) if repeat::pays(small, consumer, self.slots, self.abilities))
    }

    fn branch(
        &mut self,
        site: Site,
        after: Vec<usize>,
        selector: Term,
        arms: Vec<Vec<Stage>>,
        block: &mut Block,
    ) -> usize {
        let bodies: Vec<_> = arms.into_iter().map(|arm| self.body(site, arm)).collect();
        let mut child_graphs = false;
        for node in bodies.iter().flatten() {
            node.walk(&mut |node| {
                child_graphs |= matches!(&node.task, Task::Effect(it) if !matches!(it.kind, EffectKind::Foreign(..)));
            });
        }
        let native = bodies.len() > 1 && self.abilities.has_switch(child_graphs);
        let parts: Vec<_> = match bodies.len() {
            0 => return block.push(site, after, Task::Empty, true),
            // A named branch can be disabled, and only a SWITCH node can run no arm.
            2 if native && is_two_way(&selector) && site.name().is_none() => vec![(Control::If, Some(0), bodies)],
            _ if native => vec![(Control::Switch, None, bodies)],
            _ => (0..).zip(bodies).map(|(arm, body)| (Control::If, Some(arm), vec![body])).collect(),
        };
        let decisions: Vec<_> =
            parts.iter().map(|part| Decision { condition: self.condition(), when: part.1 }).collect();
        let decide = Step::Decide { site, selector, decisions: decisions.clone(), repeats: false };
        let mut last = self.step(site, after, decide, true, block);
        for ((kind, _, bodies), Decision { condition, .. }) in parts.into_iter().zip(decisions) {
            last = block.push(site, vec![last], Task::Conditional { kind, condition, bodies }, true);
        }
        last
    }

    fn body(&mut self, site: Site, stages: Vec<Stage>) -> Vec<Node> {
        let mut nodes = self.block(stages);
        // Drivers before 12.8 hang on a body with nothing to do.
        if nodes.iter().all(|node| !node.enabled || matches!(node.task, Task::Empty)) {
            nodes.push(Node::new(site, Vec::new(), Task::Kernel(Program::unfinished(Vec::new()))));
        }
        nodes
    }

    fn condition(&mut self) -> Condition {
        self.conditions += 1;
        Condition(self.conditions - 1)
    }
}

/// Whether `selector` is always 0 or 1.
fn is_two_way(selector: &Term) -> bool {
    matches!(&*selector.form, crate::term::Form::Select(_, a, b) if a.as_word() == Some(0) && b.as_word() == Some(1))
}

/// Stages that can share a kernel, as its steps.
fn steps(stages: &[Stage]) -> Vec<Step> {
    let step = |stage: &Stage| match &stage.body {
        Body::Step(step) => Some(step.clone()),
        Body::Branch { selector, arms } => Some(Step::Branch {
            site: stage.site,
            selector: selector.clone(),
            arms: arms.iter().map(|arm| steps(arm)).collect(),
        }),
        Body::Loop { enter, again, body } => Some(Step::Loop {
            site: stage.site,
            enter: enter.clone(),
            again: again.clone(),
            body: steps(body),
            passes: None,
        }),
        Body::Task(_) => None,
    };
    stages.iter().filter_map(step).collect()
}

/// The memcpy or memset node that does `call`, if there is one.
fn copy_node(call: &Call, slots: &Slots) -> Option<Task> {
    let (Work::Copy, [from, Operand::Element { view: to, .. }]) = (call.work, &call.operands[..]) else { return None };
    to.as_fixed().filter(|range| !range.is_empty())?;
    match from {
        Operand::Element { view: from, .. } => {
            from.as_fixed().map(|_| Task::Memcpy { from: from.clone(), to: to.clone() })
        }
        Operand::Value(value) if !slots.is_pinned(to.slot) => {
            let crate::term::Form::Constant(bits) = &*value.form else { return None };
            let size = graph_device::abi::word_size(bits.len()).min(4);
            let repeats = bits.chunks(size).all(|chunk| chunk == &bits[..size]);
            repeats.then(|| Task::Memset {
                to: to.clone(),
                pattern: (bits.word() & (u64::MAX >> (64 - 8 * size))) as u32,
                size: size as u32,
            })
        }
        _ => None,
    }
}

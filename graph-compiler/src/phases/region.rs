//! Forming regions: grouping stages into the nodes of a CUDA graph.
//!
//! ```text
//! pass A; while c { pass B; pass C }    =>    kernel [A; while c { B; C }]
//!                                       or    kernel [A; set c]; WHILE node { kernel [B]; kernel [C; set c] }
//! ```
//!
//! A run of stages that can share a kernel becomes one if the cost model says so. Otherwise its control flow becomes
//! conditional nodes, and only what is nearly free to merge is merged: small stages with each other, and scalar work
//! with the pass before it.

use super::setting::Setting;
use super::{kernel, repeat};
use crate::graph::{Call, EffectKind, Operand, Reference, Work};
use crate::hash::HashSet;
use crate::plan::{
    Condition, Control, Decision, Draft, DraftStep, Pass, PlanNode, Program, Reason, Replication, Slots, Stage,
    StageKind, Step, Task, passes,
};
use crate::term::{Form, Slot, Term, Type};
use crate::{Site, abi, cost};

pub(super) struct Regions {
    pub nodes: Vec<PlanNode<Draft>>,
    /// How many those have.
    pub conditions: usize,
    /// The counters of the WHILE nodes that could have been unrolled.
    pub counters: Vec<Slot>,
    pub first: Option<Trial>,
}

/// What the first node became when it was priced. No kernel comes before it, so planning it again would give the same,
/// unless it has grown since.
pub(super) struct Trial {
    pub steps: usize,
    pub program: Program,
    pub slots: Slots,
}

pub(super) fn form(stages: Vec<Stage>, slots: &Slots, setting: &Setting, census: &kernel::Census) -> Regions {
    let mut grouper = Grouper { slots, setting, census, conditions: 0, counters: Vec::new(), first: None };
    let nodes = grouper.group(stages, false).nodes;
    Regions { nodes, conditions: grouper.conditions, counters: grouper.counters, first: grouper.first }
}

struct Grouper<'a> {
    slots: &'a Slots,
    setting: &'a Setting,
    census: &'a kernel::Census,
    conditions: usize,
    counters: Vec<Slot>,
    first: Option<Trial>,
}

/// The nodes of one block so far.
#[derive(Default)]
struct Block {
    nodes: Vec<PlanNode<Draft>>,
    /// Whether it is the body of a conditional node.
    is_nested: bool,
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

    fn push(&mut self, site: Site, after: Vec<usize>, task: Task<Draft>, enabled: bool) -> usize {
        self.open = None;
        self.nodes.push(PlanNode { enabled, ..PlanNode::new(site, after, task) });
        self.nodes.len() - 1
    }
}

impl Grouper<'_> {
    fn group(&mut self, stages: Vec<Stage>, is_nested: bool) -> Block {
        let mut block = Block { is_nested, ..Block::default() };
        if !self.setting.options.fuses {
            stages.into_iter().for_each(|stage| self.split(stage, &mut block));
            return block;
        }
        let (mut run, mut size, mut cuts) = (Vec::new(), cost::Size::default(), Vec::new());
        for (at, stage) in stages.into_iter().enumerate() {
            let own = self.resident_size(&stage);
            let grown = own.and_then(|own| size.plus(own, stage.site));
            if let Err(reason) = grown {
                self.run(std::mem::take(&mut run), &mut block);
                cuts.extend((!matches!(stage.kind, StageKind::Task(_))).then_some((at, reason)));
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
        match &stage.kind {
            _ if self.setting.apart.contains(&site) => Err(Reason::Apart(site)),
            StageKind::Loop { is_brief: false, .. } if self.setting.options.abilities.has_watchdog => {
                Err(Reason::Watchdog(site))
            }
            StageKind::Step(Step::Pass(pass)) if pass.calls[0].shape.is_some() => Err(Reason::Shape(site)),
            StageKind::Step(Step::Pass(pass)) if pass.has_mail() => Err(Reason::Resident(site)),
            StageKind::Step(Step::Pass(pass)) if cost::is_transfer(&pass.calls[0], self.slots) => {
                Err(Reason::Transfer(site))
            }
            StageKind::Step(step) => cost::Size::default().plus(cost::Size::of(step), site),
            StageKind::Branch { arms, .. } => self.total_size(cost::Size::CONTROL, arms.iter().flatten()),
            StageKind::Loop { body, .. } => self.total_size(cost::Size::CONTROL, body),
            StageKind::Task(Task::Empty) => Ok(cost::Size::default()),
            StageKind::Task(_) => Err(Reason::Opaque(site)),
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
            let is_control = matches!(stage.kind, StageKind::Branch { .. } | StageKind::Loop { .. });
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
        let (draft, abilities) = (Stage::draft(run), self.setting.options.abilities);
        if draft.is_empty() {
            return Err(None);
        }
        // This is the very kernel that the draft would become. Its slots go with it.
        let mut slots = self.slots.clone();
        let trial = kernel::program(draft.clone(), &mut slots, abilities, self.census, &mut |_, _| {});
        let (together, apart) =
            (cost::of_program(&trial, &slots, abilities), cost::of_nodes(run, block.ends.len(), self.slots, abilities));
        match trial.misfit(abilities, block.is_nested) {
            _ if passes(&trial.steps)
                .iter()
                .any(|it| it.reduces() && it.tiling.groups * trial.threads > cost::MOST_PARTIAL_THREADS) =>
            {
                return Err(Some(Reason::Reductions));
            }
            _ if together > apart => return Err(Some(Reason::Slower { apart, together })),
            Some(misfit) => return Err(Some(Reason::Misfit(misfit))),
            None => {}
        }
        let small = trial.blocks == 1;
        if !block.is_nested && block.nodes.is_empty() {
            self.first = Some(Trial { steps: draft.len(), program: trial, slots });
        }
        let node = block.push(run[0].site, block.after(run), Task::Kernel(draft), true);
        block.ends.extend(run.iter().map(|_| node));
        block.open = self.total_size(cost::Size::default(), run).ok().map(|size| Open { size, small });
        Ok(())
    }

    /// Adds a stage as CUDA's own nodes.
    fn split(&mut self, stage: Stage, block: &mut Block) {
        let (site, after) = (stage.site, block.after(std::slice::from_ref(&stage)));
        let end = match stage.kind {
            StageKind::Task(task) => block.push(site, after, task, stage.enabled),
            StageKind::Step(step) => self.step(site, after, step, stage.enabled, block),
            StageKind::Branch { selector, arms } => self.branch(site, after, selector, arms, block),
            StageKind::Loop { enter, again, body, counter, .. } => {
                self.counters.extend(counter);
                let condition = self.condition();
                let decide = |term: Term, repeats| Step::Decide {
                    site,
                    selector: term.cast(Type::U32),
                    decisions: vec![Decision { condition, when: Some(1) }],
                    repeats,
                };
                let body = if self.setting.options.fuses { counting_last(body) } else { body };
                let mut inside = self.group(body, true);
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

    fn step(&mut self, site: Site, after: Vec<usize>, step: DraftStep, enabled: bool, block: &mut Block) -> usize {
        let small = cost::fits_one_block(std::slice::from_ref(&step), self.slots);
        let mut size = (!self.setting.apart.contains(&site)).then(|| cost::Size::of(&step));
        if let Step::Pass(pass) = &step {
            if let [call] = &pass.calls[..]
                && (!self.setting.options.fuses || !small)
                && let Some(task) = copy_node(call, self.slots)
                && (!self.setting.options.fuses || cost::suits_copy_node(&task, call, block.is_nested, self.slots))
            {
                return block.push(site, after, task, enabled);
            }
            size = size.filter(|_| pass.calls[0].shape.is_none() && !pass.has_mail());
        }
        let last = block.nodes.len().wrapping_sub(1);
        let scalar = !matches!(&step, Step::Pass(pass) if pass.extent().capacity > 1 || pass.team() > 1);
        let repeats = self.setting.options.fuses && !small && after.contains(&last) && self.can_repeat(block, &step);
        let is_assignment = |step: &DraftStep| matches!(step, Step::Assign(it) if !it.sends);
        let is_plain_assignment = is_assignment(&step) && enabled && site.name().is_none() && !self.setting.has_aliases;
        let last_draft = block.nodes.last().and_then(PlanNode::kernel);
        let joins = |open: Open| match self.setting.options.fuses {
            true if open.small => small || repeats,
            true => scalar && after.contains(&last),
            false if is_plain_assignment && matches!(&last_draft, Some(draft) if draft.iter().all(is_assignment)) => {
                true
            }
            // Setting a condition is no statement, so it need not be a node.
            false => matches!(step, Step::Decide { .. }) && after.contains(&last),
        };
        if let (Some(open), Some(size)) = (block.open, size)
            && joins(open)
            && let Ok(size) = open.size.plus(size, site)
            && (scalar || open.size.is_quick_to_compile() || last_draft.is_some_and(|draft| will_roll(draft, &step)))
            && let PlanNode { task: Task::Kernel(draft), after: before, .. } = &mut block.nodes[last]
        {
            draft.push(step);
            before.extend(after.into_iter().filter(|&earlier| earlier != last));
            block.open = (!repeats).then_some(Open { size, ..open });
            if repeats && let Step::Pass(first) = &mut draft[0] {
                first.replication = Replication::EveryBlock;
            }
            return last;
        }
        let reduces = matches!(&step, Step::Pass(pass) if pass.reduces());
        let node = block.push(site, after, Task::Kernel(vec![step]), enabled);
        let grows = if self.setting.options.fuses {
            small || reduces
        } else {
            (scalar || reduces) && enabled && site.name().is_none()
        };
        block.open = size.filter(|_| grows).map(|size| Open { size, small });
        node
    }

    /// Whether the last node is one small pass, which each block of `step` should repeat.
    fn can_repeat(&self, block: &Block, step: &DraftStep) -> bool {
        let (Some(Open { small: true, .. }), Some(PlanNode { task: Task::Kernel(draft), .. })) =
            (block.open, block.nodes.last())
        else {
            return false;
        };
        matches!((&draft[..], step), ([Step::Pass(small)], Step::Pass(consumer)) if repeat::pays(small, consumer, self.slots, self.setting.options.abilities))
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
        let options = self.setting.options;
        // If the host chooses the arm, one condition serves whatever the driver.
        let native = bodies.len() > 1 && (options.host_decides || options.abilities.has_switch(child_graphs));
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

    fn body(&mut self, site: Site, stages: Vec<Stage>) -> Vec<PlanNode<Draft>> {
        let mut nodes = self.group(stages, true).nodes;
        // Drivers before 12.8 hang on a body with nothing to do.
        if nodes.iter().all(|node| !node.enabled || matches!(node.task, Task::Empty)) {
            nodes.push(PlanNode::new(site, Vec::new(), Task::Kernel(Vec::new())));
        }
        nodes
    }

    fn condition(&mut self) -> Condition {
        self.conditions += 1;
        Condition(self.conditions - 1)
    }
}

/// Moves to the end of a loop's `body` the assignments that no other stage is ordered with, such as its count. They then
/// share the kernel that sets the condition.
fn counting_last(body: Vec<Stage>) -> Vec<Stage> {
    let followed: HashSet<_> = body.iter().flat_map(|stage| stage.after.iter().copied()).collect();
    let is_loose = |(at, stage): &(usize, Stage)| {
        matches!(&stage.kind, StageKind::Step(Step::Assign(it)) if !it.sends)
            && stage.after.is_empty()
            && !followed.contains(at)
    };
    let (loose, rest): (Vec<_>, Vec<_>) = body.into_iter().enumerate().partition(is_loose);
    let renumber = |old: &usize| old - loose.partition_point(|it| it.0 < *old);
    let mut body =
        Vec::from_iter(rest.into_iter().map(|(_, it)| Stage { after: it.after.iter().map(renumber).collect(), ..it }));
    for (_, stage) in loose {
        body.push(Stage { after: Vec::from_iter(body.len().checked_sub(1)), ..stage });
    }
    body
}

/// Whether `step` looks like one that `draft` has, so that the two may share their code.
fn will_roll(draft: &Draft, step: &DraftStep) -> bool {
    let is_like = |a: &Pass, b: &Pass| a.calls[0].site == b.calls[0].site && a.extent() == b.extent();
    step.pass().is_some_and(|new| passes(draft).into_iter().any(|old| is_like(old, new)))
}

/// Whether `selector` is always 0 or 1.
fn is_two_way(selector: &Term) -> bool {
    matches!(&*selector.form, Form::Select(_, a, b) if a.as_word() == Some(0) && b.as_word() == Some(1))
}

/// The memcpy or memset node that does `call`, if there is one.
fn copy_node(call: &Call, slots: &Slots) -> Option<Task<Draft>> {
    let (Work::Copy, [from, Operand::Reference(Reference { view: to, .. })]) = (call.work, &call.operands[..]) else {
        return None;
    };
    to.as_fixed().filter(|range| !range.is_empty() && call.references().all(|it| it.footprint.is_by_value()))?;
    match from {
        Operand::Reference(Reference { view: from, .. }) => {
            from.as_fixed().map(|_| Task::Memcpy { from: from.clone(), to: to.clone() })
        }
        Operand::Value(value) if !slots.is_pinned(to.slot) => {
            let Form::Constant(bits) = &*value.form else { return None };
            let size = abi::word(bits.len() as u64).min(4) as usize;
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

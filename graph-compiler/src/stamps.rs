//! Adding stamps to a plan, so that a launch logs when each of its parts starts.
//!
//! A kernel whose blocks all run at once stamps its own steps. Any other node gets a small kernel on each side.

use crate::graph::{Origin, SlotInfo, View};
use crate::plan::{Home, Plan, PlanNode, Program, Scope, Step, Task, statements};
use crate::term::{Slot, Type};
use crate::{Site, cost};

/// The words that all the logs have together, unless each would then have fewer than the least.
const WORDS: u64 = 1 << 21;
const LEAST_WORDS: u64 = 64;

/// What the time from one stamp to the next is spent on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Activity {
    Statements(Vec<Site>),
    /// A barrier, before which only other blocks than the one that stamps may have had these statements' elements.
    Awaiting(Vec<Site>),
    /// The kernel's own work before this statement.
    Overhead(&'static str, Site),
}

/// The stamps of one node. A log's first word counts the others, including those that it had no room for.
pub struct Logged {
    /// By the number of a stamp. The last one has none.
    pub activities: Vec<Activity>,
    pub log: View,
    /// The log of the kernel after the node, if it does not stamp itself.
    pub ends: Option<View>,
}

impl Plan {
    /// Returns the slot for the logs, which must be bound to zeros, and what each holds.
    pub fn add_stamps(&mut self) -> (Slot, Vec<Logged>) {
        let words = (WORDS / (2 * self.nodes().len() as u64).max(1)).max(LEAST_WORDS);
        let (slot, root) = (self.slots.end(), std::mem::take(&mut self.root));
        let mut stamper = Stamper { plan: self, slot, words, used: 0, logged: Vec::new() };
        let root = stamper.block(root);
        let Stamper { used, logged, .. } = stamper;
        self.slots
            .push(SlotInfo { ty: Type::of::<u64>(), len: used, origin: Origin::Device, label: None }, Home::Bound);
        self.root = root;
        self.number_nodes();
        (slot, logged)
    }
}

struct Stamper<'a> {
    plan: &'a Plan,
    slot: Slot,
    /// The length of each log, and of all so far.
    words: u64,
    used: u64,
    logged: Vec<Logged>,
}

impl Stamper<'_> {
    fn log(&mut self) -> View {
        self.used += self.words;
        View::fixed(self.slot, self.used - self.words..self.used)
    }

    fn block(&mut self, nodes: Vec<PlanNode>) -> Vec<PlanNode> {
        let (mut stamped, mut ends) = (Vec::new(), Vec::new());
        for mut node in nodes {
            node.after.iter_mut().for_each(|earlier| *earlier = ends[*earlier]);
            let is_one_wave = cost::is_one_wave(&node, self.plan.options.abilities);
            let (site, mut outside) = (node.site, None);
            match &mut node.task {
                _ if !node.enabled => {}
                Task::Alloc(_) | Task::Free(_) | Task::Empty => {}
                Task::Conditional { bodies, .. } => {
                    bodies.iter_mut().for_each(|it| *it = self.block(std::mem::take(it)))
                }
                Task::Kernel(program) if is_one_wave || program.scope == Scope::Grid => self.inside(program, site),
                Task::Kernel(program) => outside = Some(statements(&program.steps)),
                _ => outside = Some(vec![site]),
            }
            if let Some(sites) = outside {
                let (log, end) = (self.log(), self.log());
                let before = std::mem::replace(&mut node.after, vec![stamped.len()]);
                stamped.extend([alone(site, before, &log), node]);
                node = alone(site, vec![stamped.len() - 1], &end);
                self.logged.push(Logged { activities: vec![Activity::Statements(sites)], log, ends: Some(end) });
            }
            ends.push(stamped.len());
            stamped.push(node);
        }
        stamped
    }

    fn inside(&mut self, program: &mut Program, site: Site) {
        let mut logged = Logged { activities: Vec::new(), log: self.log(), ends: None };
        let least_for_all = if program.scope == Scope::Grid { program.blocks * program.threads } else { 0 };
        Marker { site, logged: &mut logged, least_for_all, elsewhere: Vec::new() }.mark(&mut program.steps);
        program.steps.push(Step::Stamp { log: logged.log.clone(), mark: logged.activities.len() as u64 });
        self.logged.push(logged);
    }
}

fn alone(site: Site, after: Vec<usize>, log: &View) -> PlanNode {
    let program = Program::new(vec![Step::Stamp { log: log.clone(), mark: 0 }]);
    PlanNode::new(site, after, Task::Kernel(program))
}

/// Stamps the steps of one kernel.
struct Marker<'a> {
    site: Site,
    logged: &'a mut Logged,
    /// A pass with fewer threads than this leaves some blocks idle.
    least_for_all: u64,
    /// The statements of such passes since the last barrier.
    elsewhere: Vec<Site>,
}

impl Marker<'_> {
    /// Scalar work counts with the step before it, if there is one.
    fn mark(&mut self, steps: &mut Vec<Step>) {
        let (mut rest, site) = (std::mem::take(steps).into_iter(), self.site);
        while let Some(mut step) = rest.next() {
            let next = || rest.as_slice().iter().find_map(Step::pass).map_or(site, |pass| pass.calls[0].site);
            let activity = match &step {
                Step::Pass(pass) => {
                    let sites = statements(std::slice::from_ref(&step));
                    let is_partial = pass.is_tiled() && pass.threads() < self.least_for_all;
                    self.elsewhere.extend(sites.iter().filter(|site| is_partial && !site.is_move()));
                    Some(Activity::Statements(sites))
                }
                Step::Barrier(_) if self.elsewhere.is_empty() => Some(Activity::Overhead("barrier", next())),
                Step::Barrier(_) => Some(Activity::Awaiting(Site::written(self.elsewhere.drain(..)))),
                Step::Fetch(_) => Some(Activity::Overhead("fetch", next())),
                Step::Wait => Some(Activity::Overhead("wait", next())),
                _ => self.logged.activities.is_empty().then(|| Activity::Overhead("scalar work", next())),
            };
            if let Some(activity) = activity {
                steps.push(Step::Stamp { log: self.logged.log.clone(), mark: self.logged.activities.len() as u64 });
                self.logged.activities.push(activity);
            }
            step.blocks_mut().iter_mut().for_each(|block| self.mark(block));
            steps.push(step);
        }
    }
}

//! Running a graph. Its nodes run one at a time in a seeded order, and the machine is told that only edges order them.

use std::collections::HashMap;

use cudarc::driver::sys::CUgraphExec;
use ptx_simulator::{Launch, Machine, Order, Report};

use super::Simulated;
use super::graph::{Graph, Pooled, SimulatedNode, Work};
use crate::Result;
use graph_compiler::plan::Control;

/// What memory from an `alloc` node holds at first.
const GARBAGE: u8 = 0xa5;

impl Simulated {
    pub fn launch(&self, exec: CUgraphExec) -> Result<()> {
        self.health()?;
        let (graph, context) = (self.graphs.with(exec, |graph| graph.clone()), self.context.clone());
        self.stream.submit(|| {
            let nodes = || graph.bodies[0].iter().map(|&at| (at, &graph.nodes[at].work));
            let waits = nodes()
                .filter_map(|(at, it)| if let Work::Wait(event) = it { Some((at, event.latest())) } else { None });
            let records = nodes()
                .filter_map(|(at, it)| if let Work::Record(event) = it { Some((at, event.expect())) } else { None });
            let records: HashMap<_, _> = waits.chain(records).collect();
            move || {
                context.run(|machine| {
                    machine.conditions.clear();
                    Run { graph: &graph, records: &records, machine }.body(0, &Order::default()).map(drop)
                });
                // After a fault, nobody is left waiting.
                for (&at, &number) in &records {
                    if let Work::Record(event) = &graph.nodes[at].work {
                        event.make(number);
                    }
                }
            }
        })
    }
}

impl Work {
    /// Runs the work of a command.
    pub(super) fn transfer_or_launch(&self, machine: &mut Machine, after: &Order) -> Result<Order, Report> {
        match *self {
            Self::Launch(ref launch) => Ok(machine.run_after(after, &[(launch, 0)])?.swap_remove(0)),
            Self::Memcpy { from, to, bytes } => machine.copy(after, to.address, from.address, bytes as usize),
            Self::Memset { to, pattern, size, count } => {
                machine.fill(after, to, &pattern.to_le_bytes()[..size as usize], count as usize)
            }
            _ => unreachable!("a command is a launch, a copy or a fill"),
        }
    }
}

impl SimulatedNode {
    fn launch(&self) -> Option<&Launch> {
        if let (Work::Launch(launch), true) = (&self.work, self.is_enabled) { Some(launch) } else { None }
    }
}

struct Run<'a> {
    graph: &'a Graph,
    /// For each event node, the number of the record that it makes or waits for.
    records: &'a HashMap<usize, u64>,
    machine: &'a mut Machine,
}

impl Run<'_> {
    /// Runs the nodes of a body after `start`, and returns what is ordered before the end of them all.
    fn body(&mut self, body: usize, start: &Order) -> Result<Order, Report> {
        let (nodes, mut end) = (&self.graph.nodes, start.clone());
        // For each node: how many of its predecessors are still to run, what those that have run know, and its successors.
        let mut states: HashMap<usize, (usize, Order, Vec<usize>)> = HashMap::new();
        let mut ready = Vec::new();
        for &at in &self.graph.bodies[body] {
            let earlier = || nodes[at].after.iter().chain(&nodes[at].prerequisite);
            earlier().for_each(|earlier| states.entry(*earlier).or_default().2.push(at));
            let state = states.entry(at).or_default();
            (state.0, state.1) = (earlier().count(), start.clone());
            ready.extend((state.0 == 0).then_some(at));
        }
        while !ready.is_empty() {
            let mut group = vec![(ready.swap_remove(self.machine.choose(ready.len())), 0)];
            let after = &states[&group[0].0].1;
            // A kernel runs together with those that may start before it has ended.
            let mut next = 0;
            while let Some(&(at, _)) = group.get(next).filter(|it| nodes[it.0].launch().is_some()) {
                let is_early = |&&it: &&usize| nodes[it].after.is_empty() && nodes[it].launch().is_some();
                group.extend(states[&at].2.iter().filter(is_early).map(|&successor| (successor, next)));
                next += 1;
            }
            let launches: Vec<_> =
                group.iter().filter_map(|&(at, earlier)| Some((nodes[at].launch()?, earlier))).collect();
            let orders = if launches.is_empty() {
                vec![self.node(group[0].0, after)?]
            } else {
                self.machine.run_after(after, &launches)?
            };
            let finished: Vec<_> = group.iter().filter_map(|(at, _)| states.remove(at)).collect();
            for ((_, _, successors), order) in finished.into_iter().zip(orders) {
                end.join(&order);
                for successor in successors {
                    let Some((missing, known, _)) = states.get_mut(&successor) else { continue };
                    known.join(&order);
                    *missing -= 1;
                    ready.extend((*missing == 0).then_some(successor));
                }
            }
        }
        Ok(end)
    }

    fn node(&mut self, at: usize, after: &Order) -> Result<Order, Report> {
        let node = &self.graph.nodes[at];
        match &node.work {
            _ if !node.is_enabled => {}
            Work::Empty => {}
            Work::Host(function) => function(),
            Work::Record(event) => event.make(self.records[&at]),
            Work::Wait(event) => event.wait_for(self.records[&at]),
            Work::Alloc(memory) => {
                memory.spare.lock().take().map(|allocation| self.machine.map(allocation));
                return self.spoil(memory, after);
            }
            Work::Free(memory) => {
                let order = self.spoil(memory, after);
                *memory.spare.lock() = self.machine.unmap(memory.address);
                return order;
            }
            Work::Conditional { control, condition, bodies } => {
                let value = |run: &Self| run.machine.conditions.get(condition).map_or(0, |&value| value as usize);
                let mut order = after.clone();
                let chosen = match control {
                    Control::If => usize::from(value(self) == 0),
                    Control::Switch => value(self),
                    Control::While => {
                        while value(self) != 0 {
                            order = self.body(bodies.start, &order)?;
                        }
                        return Ok(order);
                    }
                };
                return bodies.clone().nth(chosen).map_or(Ok(order), |body| self.body(body, after));
            }
            command => return command.transfer_or_launch(self.machine, after),
        }
        Ok(after.clone())
    }

    /// Overwrites memory as it is allocated or freed, which races with any use that edges do not keep in between.
    fn spoil(&mut self, memory: &Pooled, after: &Order) -> Result<Order, Report> {
        self.machine.fill(after, memory.address, &[GARBAGE], memory.size)
    }
}

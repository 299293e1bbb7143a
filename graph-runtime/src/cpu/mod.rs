//! The CPU device. It runs plans, not source graphs, so that what the optimizer does is tested without a GPU.

mod cells;
mod cursor;
mod located;
mod message;
mod overflow;
mod partial;
mod pass;
mod program;
mod shaped;
mod stack;
mod team;

use std::sync::Arc;

use crate::bindings::{Bindings, broke};
use crate::health::Health;
use crate::memory::{Allocation, Space};
use crate::schedule::Scheduled;
use crate::source::Payload;
use crate::walker::{Backend, Walker, run_host_node};
use crate::{Device, Error, Event, Result};
use graph_compiler::graph::{EffectKind, View};
use graph_compiler::plan::{Condition, Home, PlanNode, Task};
use graph_compiler::term::Slot;

/// A plan with the memory of its temporaries.
pub(crate) struct Machine {
    plan: Arc<Scheduled>,
    memory: Allocation,
    /// Where in `memory` each slot is, if it is there.
    offsets: Vec<Option<u64>>,
    shuffle: Option<u64>,
}

fn pointer(address: u64) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

impl Machine {
    pub fn new(plan: Arc<Scheduled>, device: &Device) -> Result<Self> {
        for node in plan.nodes() {
            if let Task::Effect(effect) = &node.task
                && matches!(effect.kind, EffectKind::Capture | EffectKind::Recorded | EffectKind::Foreign(..))
            {
                return Err(Error::Unsupported(format!("{} needs a GPU, and this device is the CPU", node.site)));
            }
        }
        // What a GPU keeps in registers or shared memory gets memory here.
        let mut size = plan.arena;
        let offsets = plan.slots.iter().map(|(_, info, home)| match home {
            Home::Arena(offset) => Some(offset),
            Home::Uniform | Home::Held | Home::Shared => {
                let end = size.saturating_add(info.bytes().next_multiple_of(64));
                Some(std::mem::replace(&mut size, end))
            }
            Home::Bound | Home::Nowhere | Home::Passing | Home::Picked => None,
        });
        let offsets = offsets.collect();
        let memory = Allocation::zeros(device, Space::Device, size as usize)?;
        Ok(Self { plan, memory, offsets, shuffle: device.shuffle })
    }

    /// Runs one launch, which must be the device's current job.
    pub fn run(&self, bindings: &Bindings, health: &Health, awaited: Vec<(usize, u64)>) {
        let launch = Launch { machine: self, plan: &self.plan, bindings, health };
        let state = State {
            launch,
            conditions: vec![0; self.plan.conditions],
            random: self.shuffle.map(fastrand::Rng::with_seed),
        };
        Walker { backend: state, plan: &self.plan, health, awaited }.block(&self.plan.root);
    }
}

#[derive(Clone, Copy)]
struct Launch<'a> {
    machine: &'a Machine,
    plan: &'a Scheduled,
    bindings: &'a Bindings,
    health: &'a Health,
}

impl Launch<'_> {
    fn address(&self, slot: Slot) -> u64 {
        match self.machine.offsets[slot.0] {
            Some(offset) => self.machine.memory.address + offset,
            None if self.plan.slots.home(slot) == Home::Bound => self.bindings.address(slot),
            None => 0,
        }
    }

    /// The bytes of a fixed view.
    fn bytes(&self, view: &View) -> (*mut u8, usize) {
        let size = self.plan.slots.size(view.slot);
        (pointer(self.address(view.slot) + view.reach.start * size), (view.capacity() * size) as usize)
    }
}

struct State<'a> {
    launch: Launch<'a>,
    conditions: Vec<u32>,
    random: Option<fastrand::Rng>,
}

impl Backend for State<'_> {
    fn run(&mut self, node: &PlanNode) -> Result<()> {
        let launch = self.launch;
        match &node.task {
            Task::Kernel(program) => return program::run(launch, program, &mut self.conditions, self.random.as_mut()),
            Task::Memcpy { from, to } => {
                let ((from, len), (to, _)) = (launch.bytes(from), launch.bytes(to));
                // SAFETY: checking found both views in range, of one length, and apart.
                unsafe { to.copy_from_nonoverlapping(from, len) };
            }
            Task::Memset { to, pattern, size } => {
                let (to, len) = launch.bytes(to);
                // SAFETY: checking found the view in range.
                unsafe { pass::fill(to, len, &pattern.to_le_bytes()[..*size as usize]) };
            }
            Task::Effect(effect) if let Some(Payload::Host(closure)) = launch.plan.payload(node) => {
                let regions = launch.bindings.regions(effect, &launch.plan.slots, |slot| launch.address(slot));
                run_host_node(closure, &regions.map_err(broke(node.site))?, node.site, launch.health);
            }
            _ => {}
        }
        Ok(())
    }

    fn condition(&mut self, condition: Condition) -> Result<u32> {
        Ok(self.conditions[condition.0])
    }

    fn record(&mut self, _: &Event) -> Result<()> {
        Ok(())
    }

    fn wait(&mut self, event: &Event) -> Result<()> {
        event.0.gpu.as_ref().map_or(Ok(()), |event| event.synchronize())
    }

    /// When shuffling: any order that the edges allow.
    fn order(&mut self, nodes: &[PlanNode]) -> Option<Vec<usize>> {
        let random = self.random.as_mut()?;
        let mut times = Vec::<u64>::new();
        for node in nodes {
            let ready = node.after.iter().map(|&earlier| times[earlier]).max().unwrap_or(0);
            times.push(ready + (1 << random.u32(..16)));
        }
        let mut order: Vec<_> = (0..nodes.len()).collect();
        order.sort_by_key(|&at| times[at]);
        Some(order)
    }
}

//! A plan that is compiled and has its memory, from which each node's command follows.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::compiled::{Compiled, Launchable, Own};
use crate::bindings::{Bindings, broke};
use crate::driver::{Command, Dimensions, Gpu, Launch, Location, PinnedSignals, Recording};
use crate::health::Health;
use crate::memory::{Allocation, Space};
use crate::schedule::Scheduled;
use crate::source::Payload;
use crate::{Device, Error, Result};
use graph_compiler::Breach;
use graph_compiler::abi::Status;
use graph_compiler::graph::{Effect, EffectKind, Operand, Reference, View};
use graph_compiler::plan::{Home, PlanNode, Program, Scope, Task};
use graph_compiler::ptx::Argument;
use graph_compiler::term::Slot;

/// What an executable keeps through all of its updates.
pub(crate) struct Shared {
    pub gpu: Arc<Gpu>,
    pub health: Arc<Health>,
    status: Allocation,
    healthy: Status,
}

impl Shared {
    pub fn new(device: &Device, gpu: &Arc<Gpu>) -> Result<Arc<Self>> {
        let signals = PinnedSignals::new(gpu)?;
        let healthy = Status { failed: 0, padding: 0, polled: 0, signals: signals.address };
        let status = Allocation::zeros(device, Space::Device, size_of::<Status>())?;
        let shared = Self { gpu: gpu.clone(), health: Arc::new(Health::new(Some(signals))), status, healthy };
        shared.reset_status()?;
        Ok(Arc::new(shared))
    }

    fn reset_status(&self) -> Result<()> {
        // SAFETY: the allocation is as large as a status.
        unsafe { self.gpu.upload(bytemuck::bytes_of(&self.healthy), self.status.address) }
    }
}

pub(crate) struct Loaded {
    pub plan: Arc<Scheduled>,
    pub shared: Arc<Shared>,
    compiled: Arc<Compiled>,
    memory: Allocation,
}

/// What the driver chose while a graph was built.
#[derive(Default)]
pub(super) struct Chosen {
    pub conditions: Vec<u64>,
    /// The addresses from memory nodes.
    pub addresses: HashMap<Slot, u64>,
}

impl Loaded {
    pub fn new(compiled: Arc<Compiled>, device: &Device, shared: Arc<Shared>) -> Result<Self> {
        let memory = Allocation::zeros(device, Space::Device, compiled.size as usize)?;
        Ok(Self { plan: compiled.plan.clone(), shared, compiled, memory })
    }

    /// Puts the state that kernels share back, after a failed launch.
    pub fn reset(&self) -> Result<()> {
        self.shared.reset_status()?;
        let Range { start, end } = self.compiled.scratch;
        // SAFETY: the range is part of the allocation.
        unsafe { self.shared.gpu.clear(self.memory.address + start, (end - start) as usize) }
    }

    pub(super) fn address(&self, slot: Slot, bindings: &Bindings, chosen: &Chosen) -> u64 {
        match (self.plan.slots.home(slot), &self.compiled.offsets) {
            (Home::Arena(offset), None) => self.memory.address + offset,
            (Home::Arena(_), Some(offsets)) => {
                offsets.get(&slot).map_or_else(|| chosen.addresses[&slot], |at| self.memory.address + at)
            }
            _ => bindings.address(slot),
        }
    }

    /// The command of `node`, if it is that kind. Arguments that go in a table are queued for upload.
    pub(super) fn command(&self, node: &PlanNode, bindings: &Bindings, chosen: &Chosen) -> Result<Option<Command<'_>>> {
        let slots = &self.plan.slots;
        let start = |view: &View| self.address(view.slot, bindings, chosen) + view.reach.start * slots.size(view.slot);
        let bytes = |view: &View| view.capacity() * slots.size(view.slot);
        let location = |view: &View| Location { address: start(view), on_host: slots.is_pinned(view.slot) };
        Ok(Some(match (&node.task, &self.compiled.kernels[node.number]) {
            (Task::Memcpy { from, to }, _) => {
                Command::Memcpy { from: location(from), to: location(to), bytes: bytes(to) }
            }
            (Task::Memset { to, pattern, size }, _) => {
                Command::Memset { to: start(to), pattern: *pattern, size: *size, count: bytes(to) / u64::from(*size) }
            }
            (Task::Kernel(program), Some(Launchable { function, own: Some(own) })) => {
                let dimensions = dimensions(program, bindings).map_err(broke(node.site))?;
                let arguments = self.arguments(own, bindings, chosen)?;
                Command::Launch(Launch {
                    function,
                    dimensions,
                    cooperative: program.scope == Scope::Grid,
                    arguments,
                    offsets: smallvec![0],
                })
            }
            (
                Task::Effect(Effect { kind: EffectKind::Foreign(shape), operands, .. }),
                Some(Launchable { function, .. }),
            ) => {
                let (mut arguments, mut offsets) = (Vec::new(), SmallVec::new());
                for operand in operands {
                    offsets.push(arguments.len());
                    if let Operand::Value(term) = operand {
                        arguments.extend(&term.evaluate(bindings).map_err(broke(node.site))?[..]);
                    } else if let Some(Reference { view, .. }) = operand.reference() {
                        let region = bindings.region(view, self.address(view.slot, bindings, chosen), slots);
                        arguments.extend(region.map_err(broke(node.site))?.0.to_le_bytes());
                    }
                }
                let dimensions = bindings.dimensions(shape).map_err(broke(node.site))?;
                Command::Launch(Launch { function, dimensions, cooperative: false, arguments, offsets })
            }
            _ => return Ok(None),
        }))
    }

    fn arguments(&self, own: &Own, bindings: &Bindings, chosen: &Chosen) -> Result<Vec<u8>> {
        let mut bytes = vec![0; own.arguments.size as usize];
        for (offset, argument) in &own.arguments.list {
            let mut put = |value: &[u8]| bytes[*offset as usize..][..value.len()].copy_from_slice(value);
            match argument {
                Argument::Value(term) => put(&term.evaluate(bindings).expect("an argument cannot fail")),
                Argument::Address(slot, offset) => put(&(self.address(*slot, bindings, chosen) + offset).to_le_bytes()),
                Argument::Status => put(&self.shared.status.address.to_le_bytes()),
                Argument::Scratch => put(&(self.memory.address + own.scratch).to_le_bytes()),
                Argument::Site(site) => put(&site.number().to_le_bytes()),
                Argument::Condition(condition) => put(&chosen.conditions[condition.0].to_le_bytes()),
            }
        }
        if !own.arguments.in_table {
            return Ok(bytes);
        }
        let table = self.memory.address + own.table;
        // SAFETY: that much was reserved there.
        unsafe { self.shared.gpu.upload(&bytes, table) }?;
        Ok(table.to_le_bytes().into())
    }

    /// The work of a `capture` node, which runs its closure. `nested` says whether the node is in a conditional body,
    /// or is `None` if the work will be a graph of its own.
    pub(super) fn recording(
        &self,
        node: &PlanNode,
        nested: Option<bool>,
        bindings: &Bindings,
        chosen: &Chosen,
    ) -> Result<Option<Recording>> {
        let gpu = &self.shared.gpu;
        let recording = match self.plan.effect(node) {
            Some((effect, Payload::Capture(closure))) => {
                let regions = bindings.regions(effect, &self.plan.slots, |slot| self.address(slot, bindings, chosen));
                let regions = regions.map_err(broke(node.site))?;
                Recording::on(gpu, node.site, |stream| closure.lock()(stream, &regions))?
            }
            Some((_, Payload::Recorded(recording))) => recording.clone(),
            _ => return Ok(None),
        };
        if !recording.is_for(gpu)? {
            return Err(Error::invalid(
                node.site,
                "the work was captured in another context",
                "capture on a stream of this GPU's primary context",
            ));
        }
        if let Some(kind) = nested.and_then(|nested| recording.forbidden_kind(nested)) {
            let place =
                if nested == Some(true) { "inside an `if`, a `match` or a loop" } else { "in part of a larger graph" };
            let message = format!("{} has a {kind} node, which CUDA does not allow {place}", node.site);
            return Err(Error::invalid(
                node.site,
                message,
                "allocate beforehand, give cuBLAS a workspace, and keep host and event work outside",
            ));
        }
        Ok(Some(recording))
    }

    /// Whether `node` is all that there is, so that captured work in it need not be a child graph.
    pub(super) fn is_alone(&self, node: &PlanNode) -> bool {
        matches!(&self.plan.root[..], [only] if only.number == node.number)
    }
}

fn dimensions(program: &Program, bindings: &Bindings) -> Result<Dimensions, Breach> {
    match program.shaped().and_then(|call| call.shape.as_deref()) {
        Some(shape) => bindings.dimensions(shape),
        None => Ok(Dimensions {
            grid: [program.blocks as u32, 1, 1],
            block: [program.threads as u32, 1, 1],
            shared: program.shared.bytes as u32,
        }),
    }
}

//! A plan with its kernels compiled and its memory allocated, from which each node's command follows.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;
use smallvec::{SmallVec, smallvec};

use super::driver::{Command, Function, Gpu, Launch, Location, PinnedSignals, Recording};
use crate::bindings::{Bindings, Dimensions, broke};
use crate::checked::{Effect, EffectKind, Operand, View};
use crate::health::{Health, Status};
use crate::memory::{Allocation, Space};
use crate::plan::program::Scope;
use crate::plan::{Home, Node, Plan, Program, Schedule, Task};
use crate::ptx::{self, Argument};
use crate::term::Slot;
use crate::{Device, Error, Result};

/// The bytes of stack with which a thread can format a float.
const PRINTING_STACK: usize = 8 << 10;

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
    pub plan: Arc<Plan>,
    pub shared: Arc<Shared>,
    /// The temporaries, then each kernel's scratch memory, then its table of arguments.
    memory: Allocation,
    scratch: std::ops::Range<u64>,
    /// The offset of each temporary that `memory` holds, if not the plan's.
    offsets: Option<HashMap<Slot, u64>>,
    /// By the node's number.
    kernels: Vec<Option<Kernel>>,
}

struct Kernel {
    function: Arc<Function>,
    /// A foreign kernel has none of this.
    own: Option<Own>,
}

struct Own {
    arguments: ptx::Arguments,
    shared: u32,
    scratch: u64,
    table: u64,
}

/// What the driver chose while a graph was built.
#[derive(Default)]
pub(super) struct Chosen {
    pub conditions: Vec<u64>,
    /// The addresses from memory nodes.
    pub addresses: HashMap<Slot, u64>,
}

impl Loaded {
    pub fn new(plan: Arc<Plan>, device: &Device, shared: Arc<Shared>) -> Result<Self> {
        let (offsets, mut size) = own_temporaries(&plan);
        let mut reserve = |bytes: u64| {
            let end = size.saturating_add(bytes.next_multiple_of(256));
            std::mem::replace(&mut size, end)
        };
        let start = reserve(0);
        let (nodes, writer) = (plan.nodes(), ptx::Writer::new(&plan));
        let mut images = indexmap::IndexMap::new();
        let mut parts = Vec::new();
        for node in &nodes {
            let (image, entry, own) = match &node.task {
                Task::Kernel(program) => {
                    let ptx::Kernel { name, text, arguments, shared: bytes, scratch, prints } =
                        writer.kernel(program)?;
                    if prints {
                        shared.gpu.deepen_stacks(PRINTING_STACK)?;
                    }
                    let own = Own { arguments, shared: bytes as u32, scratch: reserve(scratch), table: 0 };
                    ((text + "\0").into_bytes().into(), name, Some(own))
                }
                Task::Effect(Effect { kind: EffectKind::Foreign(kernel, _), .. }) => {
                    (kernel.image.clone(), kernel.entry.to_string(), None)
                }
                _ => continue,
            };
            let entry = images.entry((image, entry));
            parts.push((node.number, entry.index(), own));
            entry.or_insert(node.site);
        }
        let scratch = start..reserve(0);
        let images: Vec<_> = images.into_iter().collect();
        let load = |((image, entry), site): ((Arc<[u8]>, String), _)| {
            // SAFETY: our own PTX is well formed, and `foreign` makes its caller promise the same.
            unsafe { shared.gpu.function(image, &entry) }.map_err(|error| error.at(site))
        };
        let functions = if images.len() > 1 {
            images.into_par_iter().map(load).collect()
        } else {
            images.into_iter().map(load).collect::<Result<Vec<_>>>()
        }?;
        shared.gpu.trim_modules();

        let mut kernels: Vec<_> = nodes.iter().map(|_| None).collect();
        for (number, image, mut own) in parts {
            match (&mut own, &nodes[number].task) {
                (Some(own), _) if own.arguments.in_table => own.table = reserve(own.arguments.size),
                (None, Task::Effect(effect)) => check_arguments(&functions[image], effect, nodes[number])?,
                _ => {}
            }
            kernels[number] = Some(Kernel { function: functions[image].clone(), own });
        }
        let memory = Allocation::zeros(device, Space::Device, size as usize)?;
        Ok(Self { plan, shared, memory, scratch, offsets, kernels })
    }

    /// Puts the state that kernels share back, after a failed launch.
    pub fn reset(&self) -> Result<()> {
        self.shared.reset_status()?;
        // SAFETY: the range is part of the allocation.
        unsafe {
            self.shared
                .gpu
                .clear(self.memory.address + self.scratch.start, (self.scratch.end - self.scratch.start) as usize)
        }
    }

    pub(super) fn address(&self, slot: Slot, bindings: &Bindings, chosen: &Chosen) -> u64 {
        match (self.plan.slots.home(slot), &self.offsets) {
            (Home::Arena(offset), None) => self.memory.address + offset,
            (Home::Arena(_), Some(offsets)) => {
                offsets.get(&slot).map_or_else(|| chosen.addresses[&slot], |at| self.memory.address + at)
            }
            _ => bindings.address(slot),
        }
    }

    /// The command of `node`, if it is that kind. Arguments that go in a table are queued for upload.
    pub(super) fn command(&self, node: &Node, bindings: &Bindings, chosen: &Chosen) -> Result<Option<Command<'_>>> {
        let slots = &self.plan.slots;
        let start = |view: &View| self.address(view.slot, bindings, chosen) + view.reach.start * slots.size(view.slot);
        let bytes = |view: &View| view.capacity() * slots.size(view.slot);
        let location = |view: &View| Location { address: start(view), on_host: slots.is_pinned(view.slot) };
        Ok(Some(match (&node.task, &self.kernels[node.number]) {
            (Task::Memcpy { from, to }, _) => {
                Command::Memcpy { from: location(from), to: location(to), bytes: bytes(to) }
            }
            (Task::Memset { to, pattern, size }, _) => {
                Command::Memset { to: start(to), pattern: *pattern, size: *size, count: bytes(to) / u64::from(*size) }
            }
            (Task::Kernel(program), Some(Kernel { function, own: Some(own) })) => {
                let dimensions = dimensions(program, own, bindings).map_err(broke(node.site))?;
                let arguments = self.arguments(own, bindings, chosen)?;
                Command::Launch(Launch {
                    function,
                    dimensions,
                    cooperative: program.scope == Scope::Grid,
                    arguments,
                    offsets: smallvec![0],
                })
            }
            (Task::Effect(Effect { kind: EffectKind::Foreign(_, shape), operands }), Some(Kernel { function, .. })) => {
                let (mut arguments, mut offsets) = (Vec::new(), SmallVec::new());
                for operand in operands {
                    offsets.push(arguments.len());
                    if let Operand::Value(term) = operand {
                        arguments.extend(&term.evaluate(bindings).map_err(broke(node.site))?[..]);
                    } else if let Some((view, _)) = operand.view() {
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
        node: &Node,
        nested: Option<bool>,
        bindings: &Bindings,
        chosen: &Chosen,
    ) -> Result<Option<Recording>> {
        let gpu = &self.shared.gpu;
        let recording = match &node.task {
            Task::Effect(effect) if let EffectKind::Capture(closure) = &effect.kind => {
                let regions = bindings.regions(effect, &self.plan.slots, |slot| self.address(slot, bindings, chosen));
                let regions = regions.map_err(broke(node.site))?;
                Recording::on(gpu, node.site, |stream| closure.lock()(stream, &regions))?
            }
            Task::Effect(Effect { kind: EffectKind::Recorded(recording), .. }) => recording.clone(),
            _ => return Ok(None),
        };
        if !recording.is_for(gpu) {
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
    pub(super) fn is_alone(&self, node: &Node) -> bool {
        matches!(&self.plan.root[..], [only] if only.number == node.number)
    }
}

/// Where CUDA's memory nodes hold the buffers, the places of the remaining temporaries; and the bytes needed.
fn own_temporaries(plan: &Plan) -> (Option<HashMap<Slot, u64>>, u64) {
    let allocated = |node: &Node| if let Task::Alloc(slot) = node.task { Some(slot) } else { None };
    let allocated: std::collections::HashSet<_> = plan.root.iter().filter_map(allocated).collect();
    if plan.schedule != Schedule::AsWritten || allocated.is_empty() {
        return (None, plan.arena);
    }
    let (mut offsets, mut size) = (HashMap::new(), 0);
    for (number, (info, home)) in plan.slots.0.iter().enumerate() {
        if matches!(home, Home::Arena(_)) && !allocated.contains(&Slot(number)) {
            offsets.insert(Slot(number), size);
            size += info.bytes().next_multiple_of(256);
        }
    }
    (Some(offsets), size)
}

fn dimensions(program: &Program, own: &Own, bindings: &Bindings) -> Result<Dimensions, crate::Rule> {
    match program.shaped().and_then(|call| call.shape.as_deref()) {
        Some(shape) => bindings.dimensions(shape),
        None => Ok(Dimensions {
            grid: [program.blocks as u32, 1, 1],
            block: [program.threads as u32, 1, 1],
            shared: own.shared,
        }),
    }
}

fn check_arguments(function: &Function, effect: &Effect, node: &Node) -> Result<()> {
    let size = |operand: &Operand| if let Operand::Value(term) = operand { term.ty.size() } else { size_of::<u64>() };
    let (given, wanted): (Vec<_>, _) = (effect.operands.iter().map(size).collect(), function.parameter_sizes()?);
    if given == wanted {
        return Ok(());
    }
    let message = format!(
        "the kernel's parameters have the sizes {wanted:?} in bytes, and the arguments of {} have {given:?}",
        node.site
    );
    Err(Error::invalid(
        node.site,
        message,
        "pass one argument of the right type for each parameter; a view is one pointer",
    ))
}

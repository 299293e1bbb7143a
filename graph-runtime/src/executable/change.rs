//! Changing an executable. Every change affects later launches only, and one that fails changes nothing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use graph_device::Value;
use smallvec::SmallVec;

use super::{Executable, runner};
use crate::bindings::{Binding, Bindings};
use crate::device::refuse_in_closure;
use crate::graph::source::Input;
use crate::memory::Memory;
use crate::term::{Bits, Slot};
use crate::{Error, Graph, Param, Result, Storage};

/// How a change was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    /// The driver's executable graph was kept.
    InPlace,
    /// It had to be instantiated again, for this reason.
    Reinstantiated(String),
}

/// One replacement for [`Executable::rebind_all`].
pub struct Rebind(Arc<Memory>, Arc<Memory>);

impl Rebind {
    /// Puts `new` wherever `old` is bound.
    pub fn new<S: Storage>(old: &S, new: &S) -> Self {
        Self(old.memory().0.clone(), new.memory().0.clone())
    }
}

impl Executable {
    /// Gives a param a new value. Only the nodes that use it are touched.
    pub fn set<T: Value>(&mut self, param: &Param<T>, value: T) -> Result<()> {
        let slots = self.slots_of(&Input::Param(param.initial.clone()));
        if slots.is_empty() {
            return Err(Error::Usage("the graph does not use this `Param`".into()));
        }
        let changes: SmallVec<[_; 2]> =
            slots.into_iter().map(|slot| (slot, Binding::Param(Bits::of(&value)))).collect();
        if !self.refresh(&changes)? {
            let mut bindings = Bindings::clone(&self.bindings);
            changes.into_iter().for_each(|(slot, binding)| bindings.0[slot.0] = binding);
            self.replan(self.graph.clone(), bindings)?;
        }
        Ok(())
    }

    /// Puts `new` wherever `old` is bound now, and lets go of `old`.
    ///
    /// If `new` has the same length and is not in the graph yet, only the nodes that use it are touched. Otherwise the
    /// graph is checked and planned again.
    pub fn rebind<S: Storage>(&mut self, old: &S, new: &S) -> Result<Update> {
        self.rebind_all(&[Rebind::new(old, new)])
    }

    /// Makes several replacements at once: to exchange two buffers, or to change a length that several share.
    pub fn rebind_all(&mut self, replacements: &[Rebind]) -> Result<Update> {
        let mut changes = SmallVec::<[_; 2]>::new();
        let mut alike = true;
        for (at, Rebind(old, new)) in replacements.iter().enumerate() {
            let slots = self.slots_of(&Input::Memory(old.clone()));
            let is_replaced = |memory, among: &[Rebind]| among.iter().any(|other| Arc::ptr_eq(&other.0, memory));
            if slots.is_empty() || is_replaced(old, &replacements[..at]) {
                return Err(Error::Usage(
                    "the buffer to replace is not bound in this executable, or is replaced twice".into(),
                ));
            }
            let ((), allocation) = (old.allocation().map(drop)?, new.allocation()?);
            let is_taken = !self.slots_of(&Input::Memory(new.clone())).is_empty() && !is_replaced(new, replacements)
                || replacements[..at].iter().any(|other| Arc::ptr_eq(&other.1, new));
            alike &= old.len == new.len && !is_taken && Arc::ptr_eq(&allocation.queue, &self.device.queue);
            changes.extend(slots.into_iter().map(|slot| (slot, Binding::Memory(new.clone()))));
        }
        let bind = |graph_inputs: &mut Vec<crate::graph::Bound>| {
            for (slot, binding) in &changes {
                if let Binding::Memory(memory) = binding {
                    graph_inputs[slot.0].input = Input::Memory(memory.clone());
                }
            }
        };
        if alike && self.refresh(&changes)? {
            bind(&mut self.graph.inputs);
            return Ok(Update::InPlace);
        }
        let mut inputs = self.graph.inputs.clone();
        bind(&mut inputs);
        self.update_to(Graph::check(self.graph.source.clone(), inputs, &self.disabled, Vec::new())?)
    }

    /// Switches off every node of this name: it keeps its place in the order, and does nothing.
    pub fn disable(&mut self, name: &str) -> Result<Update> {
        self.set_enabled(name, false)
    }

    /// Switches the nodes of this name on again.
    pub fn enable(&mut self, name: &str) -> Result<Update> {
        self.set_enabled(name, true)
    }

    /// Makes this an executable of `graph`: in place where CUDA allows, and otherwise by instantiating again.
    ///
    /// The params that both graphs use keep their values. Nodes that were disabled are not any more.
    pub fn update(&mut self, graph: &Graph) -> Result<Update> {
        let update = self.update_to(graph.clone())?;
        self.disabled.clear();
        Ok(update)
    }

    fn set_enabled(&mut self, name: &str, enabled: bool) -> Result<Update> {
        let Some(name) = self.graph.checked.names.get(name) else {
            return Err(Error::Usage(format!("the graph has no node named `{name}` that can be switched off")));
        };
        let mut disabled: HashSet<_> = self.disabled.clone();
        if !(if enabled { disabled.remove(name) } else { disabled.insert(name.clone()) }) {
            return Ok(Update::InPlace);
        }
        let update =
            self.update_to(Graph::check(self.graph.source.clone(), self.graph.inputs.clone(), &disabled, Vec::new())?)?;
        self.disabled = disabled;
        Ok(update)
    }

    fn slots_of(&self, input: &Input) -> SmallVec<[Slot; 2]> {
        self.graph
            .inputs
            .iter()
            .enumerate()
            .filter(|(_, bound)| bound.input == *input)
            .map(|(at, _)| Slot(at))
            .collect()
    }

    /// Makes `changes` by touching only the nodes concerned, if that is possible.
    fn refresh(&mut self, changes: &[(Slot, Binding)]) -> Result<bool> {
        refuse_in_closure()?;
        let slots: SmallVec<[_; 2]> = changes.iter().map(|(slot, _)| *slot).collect();
        let (bindings, runner) =
            (Arc::make_mut(&mut self.bindings), self.runner.as_mut().expect("an executable has a runner"));
        let replace = |(slot, binding): &(Slot, Binding)| std::mem::replace(&mut bindings.0[slot.0], binding.clone());
        let old: SmallVec<[_; 2]> = changes.iter().map(replace).collect();
        let outcome = runner.refresh(&slots, bindings);
        if matches!(outcome, Ok(true)) {
            self.stats.updates += 1;
            return outcome;
        }
        slots.iter().zip(old).for_each(|(slot, binding)| bindings.0[slot.0] = binding);
        if outcome.is_err() && runner.refresh(&slots, bindings).is_err() {
            // Some nodes may still point at the new buffers.
            std::mem::forget(changes.to_vec());
        }
        outcome
    }

    fn update_to(&mut self, graph: Graph) -> Result<Update> {
        let current: HashMap<_, _> =
            self.graph.inputs.iter().map(|bound| bound.input.identity()).zip(&self.bindings.0).collect();
        let binding = |bound: &crate::graph::Bound| {
            current.get(&bound.input.identity()).map_or_else(|| Binding::initial(bound), |&it| it.clone())
        };
        let bindings = Bindings(graph.inputs.iter().map(binding).collect());
        self.replan(graph, bindings)
    }

    fn replan(&mut self, graph: Graph, bindings: Bindings) -> Result<Update> {
        refuse_in_closure()?;
        let plan = runner::plan(&graph, &bindings, &self.device, self.schedule)?;
        let (device, shared) = (self.device.clone(), self.shared.clone());
        let update = self.runner_mut().update(plan, &bindings, &device, shared.as_ref())?;
        (self.graph, self.bindings) = (graph, Arc::new(bindings));
        self.stats.allocations += 1;
        *if update == Update::InPlace { &mut self.stats.updates } else { &mut self.stats.instantiations } += 1;
        Ok(update)
    }
}

//! Building graphs, and changing executable ones.

use std::sync::Arc;

use cudarc::driver::sys::{CUgraph, CUgraphExec, CUgraphNode, CUresult};
use parking_lot::Mutex;
use ptx_simulator::{Allocation, Launch};

use super::super::{Command, Location};
use super::{Event, Simulated, hardware, new_handle, out_of_memory, refusal, refused, rules};
use crate::Result;
use graph_compiler::plan::Control;

#[derive(Clone, Default)]
pub(super) struct Graph {
    /// At every depth, in the order in which they were added. A node's handle is its position.
    pub nodes: Vec<SimulatedNode>,
    /// The positions of the nodes of the root, and then of each body.
    pub bodies: Vec<Vec<usize>>,
    /// The handle of each of those.
    handles: Vec<usize>,
    pub conditions: u64,
}

#[derive(Clone)]
pub(super) struct SimulatedNode {
    pub work: Work,
    pub body: usize,
    pub after: Vec<usize>,
    /// The kernel that it has a programmatic edge from.
    pub prerequisite: Option<usize>,
    pub is_enabled: bool,
}

#[derive(Clone)]
pub(in super::super) enum Work {
    Empty,
    Launch(Arc<Launch>),
    Memcpy { from: Location, to: Location, bytes: u64 },
    Memset { to: u64, pattern: u32, size: u32, count: u64 },
    Host(Arc<dyn Fn() + Send + Sync>),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    Alloc(Arc<Pooled>),
    Free(Arc<Pooled>),
    Conditional { control: Control, condition: u64, bodies: std::ops::Range<usize> },
}

/// The memory of an `alloc` node.
pub(in super::super) struct Pooled {
    pub address: u64,
    pub size: usize,
    /// It is here while it is not allocated.
    pub spare: Mutex<Option<Allocation>>,
}

impl Simulated {
    /// What `command` does, if the real driver's `operation` would accept it.
    pub fn work(&self, operation: &str, command: &Command) -> Result<Work> {
        let launch = match *command {
            Command::Launch(ref launch) => launch,
            Command::Memcpy { from, to, bytes } => return Ok(Work::Memcpy { from, to, bytes }),
            Command::Memset { to, pattern, size, count } => return Ok(Work::Memset { to, pattern, size, count }),
        };
        let (kernel, mut arguments) = (self.kernels.with(launch.function.raw, |it| it.clone()), Vec::new());
        for (&(offset, size), &given) in kernel.parameters().iter().zip(&launch.offsets) {
            arguments.resize(offset, 0);
            arguments.extend(launch.arguments[given..].iter().take(size));
        }
        let ([grid, block], shared) = (launch.shape(), launch.dimensions.shared);
        let launch = Launch { kernel, grid, block, shared, cooperative: launch.cooperative, arguments };
        launch.check(&hardware(self.abilities)).map_err(|it| refusal(operation, it))?;
        Ok(Work::Launch(Arc::new(launch)))
    }

    fn edit<H, R>(&self, graph: *mut H, edit: impl FnOnce(&mut Graph) -> R) -> R {
        self.graphs.with(graph, |graph| edit(Arc::make_mut(graph)))
    }

    pub fn create_graph(&self) -> CUgraph {
        let root: CUgraph = self.graphs.add(Arc::default());
        self.edit(root, |graph| (graph.bodies, graph.handles) = (vec![Vec::new()], vec![root.addr()]));
        root
    }

    /// Destroys a graph or an executable graph.
    pub fn destroy<H>(&self, graph: *mut H) {
        self.graphs.remove(graph);
    }

    pub fn condition(&self, graph: CUgraph) -> u64 {
        self.edit(graph, |graph| {
            graph.conditions += 1;
            graph.conditions
        })
    }

    /// Adds a node to a body of the graph `root`, or to that itself.
    pub fn add(&self, [root, body]: [CUgraph; 2], after: Vec<usize>, work: Work) -> CUgraphNode {
        self.edit(root, |graph| {
            let body = graph.handles.binary_search(&body.addr()).expect("the body is in the graph");
            graph.bodies[body].push(graph.nodes.len());
            graph.nodes.push(SimulatedNode { work, body, after, prerequisite: None, is_enabled: true });
            std::ptr::without_provenance_mut(graph.nodes.len() - 1)
        })
    }

    pub fn programmatic_edge(&self, root: CUgraph, from: CUgraphNode, to: CUgraphNode) -> Result<()> {
        self.edit(root, |graph| graph.nodes[to.addr()].prerequisite = Some(from.addr()));
        self.health()
    }

    /// The work of an `alloc` node, and its address.
    pub fn alloc(&self, size: usize) -> Result<(Work, u64)> {
        let allocation = Allocation::zeros(size).ok_or_else(|| out_of_memory(size))?;
        let address = allocation.address();
        Ok((Work::Alloc(Arc::new(Pooled { address, size, spare: Mutex::new(Some(allocation)) })), address))
    }

    /// The work of the node that frees `address`.
    pub fn free_node(&self, root: CUgraph, address: u64) -> Result<Work> {
        let is_its = |node: &SimulatedNode| match &node.work {
            Work::Alloc(memory) if memory.address == address => Some(Work::Free(memory.clone())),
            _ => None,
        };
        let work = self.graphs.with(root, |graph| graph.nodes.iter().rev().find_map(is_its));
        work.ok_or_else(|| refused("cuGraphAddMemFreeNode", CUresult::CUDA_ERROR_INVALID_VALUE, "no node allocates it"))
    }

    /// The work of a conditional node, and its empty bodies.
    pub fn conditional(&self, root: CUgraph, control: Control, condition: u64, count: usize) -> (Work, Vec<CUgraph>) {
        self.edit(root, |graph| {
            let (first, handles): (_, Vec<CUgraph>) = (graph.bodies.len(), (0..count).map(|_| new_handle()).collect());
            graph.bodies.resize(first + count, Vec::new());
            graph.handles.extend(handles.iter().map(|handle| handle.addr()));
            (Work::Conditional { control, condition, bodies: first..first + count }, handles)
        })
    }

    pub fn instantiate(&self, graph: CUgraph) -> Result<CUgraphExec> {
        self.health()?;
        let graph = self.graphs.with(graph, |graph| graph.clone());
        rules::check_graph(self.abilities, &graph)?;
        Ok(self.graphs.add(graph))
    }

    pub fn set(&self, exec: CUgraphExec, node: CUgraphNode, command: &Command) -> Result<()> {
        const OPERATION: &str = "cuGraphExecNodeSetParams";
        let work = self.work(OPERATION, command)?;
        self.edit(exec, |graph| {
            let node = &mut graph.nodes[node.addr()];
            if rules::obstacle_to_change(&node.work, &work).is_some() {
                return Err(refused(
                    OPERATION,
                    CUresult::CUDA_ERROR_INVALID_VALUE,
                    "the node cannot change in this way",
                ));
            }
            node.work = work;
            Ok(())
        })
    }

    pub fn enable(&self, exec: CUgraphExec, node: CUgraphNode, is_enabled: bool) -> Result<()> {
        self.edit(exec, |graph| {
            let node = &mut graph.nodes[node.addr()];
            if !matches!(node.work, Work::Launch(_) | Work::Memcpy { .. } | Work::Memset { .. }) {
                let reason = "only a kernel, a copy or a fill can be disabled";
                return Err(refused("cuGraphNodeSetEnabled", CUresult::CUDA_ERROR_INVALID_VALUE, reason));
            }
            node.is_enabled = is_enabled;
            Ok(())
        })
    }

    /// Gives `exec` the parameters of `graph`. If it cannot, returns the `CUgraphExecUpdateResult` that says why.
    pub fn update(&self, exec: CUgraphExec, graph: CUgraph) -> Result<Option<i32>> {
        self.health()?;
        let new = self.graphs.with(graph, |graph| graph.clone());
        Ok(self.edit(exec, |old| {
            let obstacle = rules::obstacle_to_update(old, &new);
            if obstacle.is_none() {
                old.nodes.iter_mut().zip(&new.nodes).for_each(|(old, new)| old.work = new.work.clone());
            }
            obstacle
        }))
    }
}

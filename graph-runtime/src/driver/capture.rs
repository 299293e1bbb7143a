//! Stream capture.
//!
//! Work is captured into a graph of its own, checked, and only then added to ours as a child: a capture that goes
//! wrong inside a conditional body can crash the driver.

use std::sync::Arc;

use cudarc::driver::{CudaStream, sys};
use parking_lot::{Mutex, MutexGuard};

use super::gpu::{Stream, named};
use super::{DriverGraph, Gpu, call, output};
use crate::closures::{catch_panic, refuse_in_closure, run_closure};
use crate::{Error, Result};
use graph_compiler::Site;

/// The kinds of node, by `CUgraphNodeType`.
const KINDS: [&str; 14] = [
    "kernel",
    "memcpy",
    "memset",
    "host",
    "child graph",
    "empty",
    "event wait",
    "event record",
    "semaphore signal",
    "semaphore wait",
    "memory allocation",
    "memory free",
    "batched memory",
    "conditional",
];
const CHILD: i32 = 4;

/// Captured work.
#[derive(Clone)]
pub(crate) struct Recording(Arc<Recorded>);

struct Recorded {
    graph: Mutex<DriverGraph>,
    /// The kind of each node, at any depth.
    kinds: Vec<i32>,
}

impl Recording {
    /// Captures what `work` queues on `stream`. Whatever happens, the stream is usable afterwards.
    ///
    /// # Safety
    /// No other thread relies on the event tracking of the stream's context meanwhile.
    pub unsafe fn of(stream: &Arc<CudaStream>, site: Site, work: impl FnOnce() -> Result<(), String>) -> Result<Self> {
        refuse_in_closure()?;
        super::newer::driver()?;
        let (context, stream) = (stream.context(), Stream::Cuda(stream.clone()));
        if stream.raw().is_null() {
            return Err(Error::invalid(
                site,
                "CUDA cannot capture the default stream",
                "use one from `context.new_stream()`",
            ));
        }
        stream.enter()?;
        let tracked = context.is_event_tracking();
        // SAFETY: a capture cannot wait for the events of earlier work, so tracking is off until it has ended.
        let (outcome, ended) = unsafe {
            call!(cuStreamBeginCapture_v2(
                stream.raw(),
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
            ))?;
            context.disable_event_tracking();
            let outcome = run_closure(|| catch_panic(work));
            let ended = output(|graph| call!(cuStreamEndCapture(stream.raw(), graph)));
            if tracked {
                context.enable_event_tracking();
            }
            (outcome, ended.map(|raw| DriverGraph { raw, stream: stream.clone() }))
        };
        // cudarc keeps an error from a `Drop` for some later call to return.
        let deferred = named("a call in the closure", context.check_err());
        let broken = |cause: String| {
            let help = "only queue work on the stream: do not synchronize or read results, and join each stream that is forked";
            Error::invalid(site, format!("{site} could not be captured: {cause}"), help)
        };
        outcome
            .map_err(|fault| Error::Failed { site, fault })?
            .map_err(|error| broken(format!("it returned {error}")))?;
        let graph = deferred.and(ended).map_err(|error| broken(error.to_string()))?;
        let mut kinds = Vec::new();
        collect_kinds(graph.raw, &mut kinds)?;
        Ok(Self(Arc::new(Recorded { graph: Mutex::new(graph), kinds })))
    }

    /// Captures on a new stream of `gpu`.
    pub fn on(gpu: &Gpu, site: Site, work: impl FnOnce(&Arc<CudaStream>) -> Result<(), String>) -> Result<Self> {
        let context = gpu.stream.cuda()?.context();
        let stream = named("cuStreamCreate", context.new_stream())?;
        // SAFETY: only a user's own context tracks events, and the `capture` statement makes its caller answer for that.
        let recording = unsafe { Self::of(&stream, site, || work(&stream)) };
        let recording = recording.inspect(|recording| recording.graph().stream = gpu.stream.clone());
        drop(stream);
        // Or cudarc would keep an error of that drop for some later call.
        let dropped = named("cuStreamDestroy", context.check_err());
        recording.and_then(|recording| dropped.map(|()| recording))
    }

    pub fn graph(&self) -> MutexGuard<'_, DriverGraph> {
        self.0.graph.lock()
    }

    /// The name of a kind of node in it that a child graph cannot have, there or in a `conditional` body.
    pub fn forbidden_kind(&self, conditional: bool) -> Option<&'static str> {
        let name = |kind: &i32| KINDS.get(*kind as usize).copied().unwrap_or("unknown");
        self.0.kinds.iter().map(name).find(|kind| match *kind {
            "kernel" | "memcpy" | "memset" | "child graph" | "empty" => false,
            "memory allocation" | "memory free" | "conditional" => true,
            _ => conditional,
        })
    }

    pub fn is_for(&self, gpu: &Gpu) -> Result<bool> {
        Ok(self.graph().stream.context() == gpu.stream.cuda()?.context().cu_ctx())
    }
}

fn collect_kinds(graph: sys::CUgraph, kinds: &mut Vec<i32>) -> Result<()> {
    // SAFETY: the graph is alive, and the list has room for the count that the driver gave.
    unsafe {
        let mut count = output(|count| call!(cuGraphGetNodes(graph, std::ptr::null_mut(), count)))?;
        let mut nodes = vec![std::ptr::null_mut(); count];
        if count > 0 {
            call!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
        }
        for node in nodes {
            kinds.push(output(|kind| call!(newer cuGraphNodeGetType(node, kind)))?);
            if kinds.last() == Some(&CHILD) {
                collect_kinds(output(|child| call!(cuGraphChildGraphNodeGetGraph(node, child)))?, kinds)?;
            }
        }
    }
    Ok(())
}

//! The peer's graph: stencil stages between two buffers, captured from a cudarc stream.

use std::ffi::c_void;
use std::sync::Arc;

use anyhow::{Context, Result};
use cuda_graph::cudarc::driver::{
    CudaFunction, CudaGraph, CudaSlice, CudaStream, DevicePtr, DriverError, LaunchConfig, PushKernelArg, result, sys,
};
use cuda_graph::cudarc::nvrtc::Ptx;

use crate::data::input;

/// The stock `stencil3`, with a quarter for each side.
pub const SMOOTH: &str = include_str!("smooth.ptx");
pub const THREADS: u32 = 256;

pub struct Smoother {
    pub stream: Arc<CudaStream>,
    function: CudaFunction,
    pub x: CudaSlice<f32>,
    y: CudaSlice<f32>,
}

impl Smoother {
    pub fn new(stream: &Arc<CudaStream>, len: usize) -> Result<Self> {
        let function = stream.context().load_module(Ptx::from_src(SMOOTH))?.load_function("smooth")?;
        let (x, y) = (stream.clone_htod(&input(len, 1))?, stream.alloc_zeros(len)?);
        stream.synchronize()?;
        Ok(Self { stream: stream.clone(), function, x, y })
    }

    /// Queues `stages` on the first `len` values.
    pub fn queue(&self, stream: &Arc<CudaStream>, stages: usize, len: usize) -> Result<(), DriverError> {
        let (len, centre) = (len as u32, 0.5_f32);
        let shape =
            LaunchConfig { grid_dim: (len.div_ceil(THREADS), 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 };
        for [from, to] in [[&self.x, &self.y], [&self.y, &self.x]].into_iter().cycle().take(stages) {
            // SAFETY: these are the kernel's parameters, and the stream orders its launches.
            unsafe { stream.launch_builder(&self.function).arg(&centre).arg(from).arg(to).arg(&len).launch(shape) }?;
        }
        Ok(())
    }

    pub fn capture(&self, work: impl FnOnce() -> Result<(), DriverError>) -> Result<CudaGraph> {
        self.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        work()?;
        let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        self.stream.end_capture(flags)?.context("nothing was captured")
    }

    pub fn graph(&self, stages: usize, len: usize) -> Result<CudaGraph> {
        self.capture(|| self.queue(&self.stream, stages, len))
    }

    pub fn run(&self, graph: &CudaGraph) -> Result<()> {
        graph.launch()?;
        Ok(self.stream.synchronize()?)
    }

    /// Captures the stages again, for the executable of `graph` to take on.
    pub fn update(&self, graph: &CudaGraph, stages: usize, len: usize) -> Result<()> {
        self.stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        self.queue(&self.stream, stages, len)?;
        // SAFETY: the stream is capturing, the new graph is used only here, and the driver fills in the report.
        unsafe {
            let new = result::stream::end_capture(self.stream.cu_stream())?;
            let mut report = std::mem::MaybeUninit::uninit();
            sys::cuGraphExecUpdate_v2(graph.cu_graph_exec(), new, report.as_mut_ptr()).result()?;
            Ok(result::graph::destroy(new)?)
        }
    }

    /// Changes the weight and the input of the first stage.
    pub fn change_first(&self, graph: &CudaGraph, centre: f32, from: &CudaSlice<f32>) -> Result<()> {
        let (node, len) = (first_node(graph)?, from.len() as u32);
        let [from, to] = [from, &self.y].map(|slice| slice.device_ptr(&self.stream).0);
        let mut arguments: [*const c_void; 4] =
            [(&raw const centre).cast(), (&raw const from).cast(), (&raw const to).cast(), (&raw const len).cast()];
        // SAFETY: the node is a kernel with these parameters, and the driver fills in its description.
        unsafe {
            let mut params = std::mem::MaybeUninit::uninit();
            sys::cuGraphKernelNodeGetParams_v2(node, params.as_mut_ptr()).result()?;
            let params =
                sys::CUDA_KERNEL_NODE_PARAMS { kernelParams: arguments.as_mut_ptr().cast(), ..params.assume_init() };
            Ok(sys::cuGraphExecKernelNodeSetParams_v2(graph.cu_graph_exec(), node, &params).result()?)
        }
    }
}

pub fn enable_first(graph: &CudaGraph, is_enabled: bool) -> Result<()> {
    // SAFETY: the node is a kernel of the executable's graph.
    Ok(unsafe { sys::cuGraphNodeSetEnabled(graph.cu_graph_exec(), first_node(graph)?, is_enabled.into()) }.result()?)
}

fn first_node(graph: &CudaGraph) -> Result<sys::CUgraphNode> {
    let mut node = std::ptr::null_mut();
    // SAFETY: there is room for one node.
    unsafe { sys::cuGraphGetNodes(graph.cu_graph(), &mut node, &mut 1) }.result()?;
    Ok(node)
}

/// Queues a host function that does nothing.
pub fn queue_host_function(stream: &CudaStream) -> Result<(), DriverError> {
    unsafe extern "C" fn nothing(_: *mut c_void) {}
    // SAFETY: the function touches nothing.
    unsafe { result::stream::launch_host_function(stream.cu_stream(), nothing, std::ptr::null_mut()) }
}

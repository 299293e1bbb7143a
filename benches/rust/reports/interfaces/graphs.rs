//! Making, changing and launching a graph of stencil stages. Each job ends with a launch and a wait.

use std::sync::Arc;

use anyhow::{Result, ensure};
use cuda_graph::cudarc::driver::{CudaStream, sys};
use cuda_graph::kernels::stencil3;
use cuda_graph::prelude::*;
use cuda_graph::{Foreign, GraphBuilder};

use super::Table;
use super::captured::{self, SMOOTH, Smoother, THREADS};
use crate::data::input;

struct Ours {
    centre: Param<f32>,
    x: Buffer<f32>,
    y: Buffer<f32>,
    stages: usize,
}

impl Ours {
    fn by_macro(&mut self, len: usize) -> Result<Graph> {
        let Self { centre, x, y, stages } = self;
        Ok(cuda_graph! {
            node first = stencil3(0.25, centre, 0.25, &x[..len], &mut y[..len]);
            stencil3(0.25, 0.5, 0.25, &y[..len], &mut x[..len]);
            for _ in 1..*stages / 2 {
                stencil3(0.25, 0.5, 0.25, &x[..len], &mut y[..len]);
                stencil3(0.25, 0.5, 0.25, &y[..len], &mut x[..len]);
            }
        }?)
    }

    fn by_builder(&mut self) -> Result<Graph> {
        let mut builder = GraphBuilder::new();
        for _ in 0..self.stages / 2 {
            builder.call(stencil3::call(0.25_f32, 0.5_f32, 0.25_f32, &self.x, &mut self.y));
            builder.call(stencil3::call(0.25_f32, 0.5_f32, 0.25_f32, &self.y, &mut self.x));
        }
        Ok(builder.build()?)
    }
}

fn run(executable: &mut Executable) -> Result<()> {
    Ok(executable.launch()?.wait()?)
}

pub fn compare(table: Table, device: &Device, stream: &Arc<CudaStream>, stages: usize, len: usize) -> Result<()> {
    let (x, y) = (device.upload(&input(len, 1))?, device.zeros(len)?);
    let (mut ours, plain) = (Ours { centre: Param::new(0.5), x, y, stages }, Smoother::new(stream, len)?);
    let (mut executable, graph) = (ours.by_macro(len)?.instantiate(device)?, plain.graph(stages, len)?);
    run(&mut executable)?;
    plain.run(&graph)?;
    ensure!(ours.x.to_vec()? == stream.clone_dtoh(&plain.x)?, "the two graphs disagree");

    let make_plain = |_| plain.run(&plain.graph(stages, len)?);
    table.row("making a graph with the macro", |_| run(&mut ours.by_macro(len)?.instantiate(device)?), make_plain)?;
    table.row("making one with `GraphBuilder`", |_| run(&mut ours.by_builder()?.instantiate(device)?), make_plain)?;
    // SAFETY: the peer's slices outlive the graph, and each launch is waited for.
    let capture = || unsafe { Graph::capture(stream, |stream| plain.queue(stream, stages, len)) };
    table.row("making one with `Graph::capture`", |_| run(&mut capture()?.instantiate(device)?), make_plain)?;

    table.row("a launch", |_| run(&mut executable), |_| plain.run(&graph))?;
    table.row(
        "an awaited launch",
        |_| Ok(futures_lite::future::block_on(executable.launch()?.into_future())?),
        |_| {
            graph.launch()?;
            Ok(stream.record_event(Some(sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC))?.synchronize()?)
        },
    )?;
    let mut captured = capture()?.instantiate(device)?;
    table.row("a launch of captured work", |_| run(&mut captured), |_| plain.run(&graph))?;
    other_nodes(&table, device, &mut ours, &plain)?;

    let weight = |turn: usize| [0.499, 0.5][turn % 2];
    table.row(
        "`set`",
        |turn| Ok((executable.set(&ours.centre, weight(turn))?, run(&mut executable)?)),
        |turn| Ok((plain.change_first(&graph, weight(turn), &plain.x)?, plain.run(&graph)?)),
    )?;
    table.row(
        "`disable` or `enable`",
        |turn| {
            Ok(([Executable::disable, Executable::enable][turn % 2](&mut executable, "first")?, run(&mut executable)?))
        },
        |turn| Ok((captured::enable_first(&graph, turn % 2 == 1)?, plain.run(&graph)?)),
    )?;
    captured::enable_first(&graph, true)?;
    table.row(
        "`update` to a new length",
        |turn| Ok((executable.update(&ours.by_macro(len - 1 - turn % 100)?)?, run(&mut executable)?)),
        |turn| Ok((plain.update(&graph, stages, len - 1 - turn % 100)?, plain.run(&graph)?)),
    )?;
    rebinding(&table, device, &mut ours, &plain)
}

/// The first stage reads one of two other buffers.
fn rebinding(table: &Table, device: &Device, ours: &mut Ours, plain: &Smoother) -> Result<()> {
    let (len, stages) = (ours.x.len(), ours.stages);
    let rest = ours.by_builder()?;
    let (inputs, slices) = ([device.zeros(len)?, device.zeros(len)?], [plain.x.clone(), plain.x.clone()]);
    let graph = cuda_graph! { stencil3(0.25, 0.5, 0.25, &inputs[0], &mut ours.x); graph(&rest); }?;
    let (mut executable, graph) = (graph.instantiate(device)?, plain.graph(stages + 1, len)?);
    table.row(
        "`rebind`",
        |turn| Ok((executable.rebind(&inputs[turn % 2], &inputs[1 - turn % 2])?, run(&mut executable)?)),
        |turn| Ok((plain.change_first(&graph, 0.5, &slices[turn % 2])?, plain.run(&graph)?)),
    )
}

fn other_nodes(table: &Table, device: &Device, ours: &mut Ours, plain: &Smoother) -> Result<()> {
    let (len, stages, stream) = (ours.x.len(), ours.stages, &plain.stream);
    let (smooth, blocks) = (Foreign::new(SMOOTH, "smooth"), (len as u32).div_ceil(THREADS));
    let foreign = cuda_graph! {
        for _ in 0..stages / 2 {
            // SAFETY: these are the kernel's parameters.
            unsafe { foreign(smooth<<<blocks, THREADS>>>(0.5_f32, &ours.x, &mut ours.y, len as u32)) }
            // SAFETY: as above.
            unsafe { foreign(smooth<<<blocks, THREADS>>>(0.5_f32, &ours.y, &mut ours.x, len as u32)) }
        }
    }?;
    let (mut executable, graph) = (foreign.instantiate(device)?, plain.graph(stages, len)?);
    table.row("a launch of `foreign` kernels", |_| run(&mut executable), |_| plain.run(&graph))?;

    let stencils = ours.by_builder()?;
    let mut executable = cuda_graph! { graph(&stencils); host(|| ()); }?.instantiate(device)?;
    let with_host =
        plain.capture(|| plain.queue(stream, stages, len).and_then(|()| captured::queue_host_function(stream)))?;
    table.row("a launch with a `host` closure", |_| run(&mut executable), |_| plain.run(&with_host))?;

    let (sender, receiver) = device.channel::<f32>()?;
    let mut executable = cuda_graph! { graph(&stencils); send(&sender, ours.x[0]); }?.instantiate(device)?;
    table.row(
        "a launch that sends a value",
        |_| {
            let launch = executable.launch()?;
            let value = launch.receive(&receiver).next();
            Ok((value, launch.wait()?))
        },
        |_| Ok((graph.launch()?, stream.clone_dtoh(&plain.x.slice(..1))?, stream.synchronize()?)),
    )
}

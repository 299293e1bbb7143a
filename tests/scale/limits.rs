//! What the manual's limits allow.

use cuda_graph::builder::Counter;
use cuda_graph::kernels::{affine, axpy, gather, sum};
use cuda_graph::prelude::*;
use cuda_graph::{Error, Expr, GraphBuilder, Result};
use test_kernels::count_indices;

use crate::alone;

/// A debug build plans ten times as slowly.
const NODES: usize = if cfg!(debug_assertions) { 4000 } else { 100_000 };

fn launch_each_way(device: &Device, graph: Result<Graph>) -> Result<()> {
    let graph = graph?;
    for schedule in Schedule::ALL {
        graph.instantiate_with(device, schedule)?.launch()?.wait()?;
    }
    Ok(())
}

#[test]
fn a_long_chain() -> Result<()> {
    let (_alone, device) = (alone(), Device::best()?);
    let mut x = device.zeros::<u32>(64)?;
    launch_each_way(&device, cuda_graph! { for _k in 0..NODES { affine(1, 1, &mut x); } })?;
    assert_eq!(x.to_vec()?, [3 * NODES as u32; 64]);
    Ok(())
}

#[test]
fn many_writes_side_by_side_and_then_many_reads_of_them_all() -> Result<()> {
    let (_alone, device, len) = (alone(), Device::best()?, NODES / 4);
    let (mut x, mut totals, picks) = (device.zeros::<u32>(len)?, device.zeros::<u32>(len)?, device.zeros::<u32>(len)?);
    launch_each_way(&device, {
        cuda_graph! {
            for k in 0..len { affine(1, 1, &mut x[k..k + 1]); }
            for k in 0..len { gather(&picks[k..k + 1], &x, &mut totals[k..k + 1]); }
        }
    })?;
    assert_eq!(totals.to_vec()?, vec![3; len]);
    Ok(())
}

#[test]
fn loops_and_branches_nest_sixty_deep() -> Result<()> {
    let (_alone, device) = (alone(), Device::best()?);
    let (mut x, mut depth) = (device.zeros::<u32>(5000)?, device.scalar(0_u32)?);
    let mut body = GraphBuilder::new();
    body.call(affine::call(1_u32, 1_u32, &mut x));
    for level in 0..60 {
        let mut outer = GraphBuilder::new();
        outer.assign(depth.view_mut(), Expr::of(&depth) + 1);
        match level % 2 {
            0 => outer.repeat(Counter::new(0_u32, 1 + u32::from(level < 4)), body),
            _ => outer.if_else([(Expr::of(&depth).gt(0), body)], None),
        };
        body = outer;
    }
    launch_each_way(&device, body.build())?;
    assert_eq!((x.to_vec()?, depth.get()?), (vec![12; 5000], 3 * 62));
    Ok(())
}

#[test]
fn what_is_past_a_limit_is_refused() -> Result<()> {
    let (_alone, device) = (alone(), Device::best()?);
    let mut total = device.scalar(0_u64)?;
    let too_many = cuda_graph! { count_indices<<<(1_u64 << 60)>>>(&mut total); };
    assert!(matches!(too_many, Err(Error::Invalid(_))), "{too_many:?}");

    let long = (0..20_000).fold(Expr::of(&total), |sum, _| sum + Expr::of(&total));
    let doubled = (0..100).fold(Expr::of(&total), |sum, _| sum.clone() + sum);
    for value in [long, doubled] {
        assert!(cuda_graph! { total = value; }.unwrap_err().to_string().contains("more than 1,000 parts"));
    }
    let deepest = (0..297).fold(Expr::of(&total), |value, _| !value);
    let graph = cuda_graph! { total = deepest; }?;
    assert!(!graph.ptx(device.abilities(), Schedule::Optimized)?.is_empty() && graph.to_dot().contains("total"));
    launch_each_way(&device, Ok(graph))?;
    assert_eq!(total.get()?, u64::MAX);

    let nest = |body, _| {
        let mut outer = GraphBuilder::new();
        outer.group(body);
        outer
    };
    assert!((0..100_000).fold(GraphBuilder::new(), nest).build().unwrap_err().to_string().contains("64 deep"));
    let child = cuda_graph! { for _k in 0..2000 { total += 1; } }?;
    let huge = cuda_graph! { for _k in 0..2000 { graph(&child); } };
    assert!(huge.unwrap_err().to_string().contains("1,000,000 statements"));
    Ok(())
}

#[test]
#[ignore = "needs a GPU with 40 GB"]
fn a_buffer_has_more_elements_than_32_bits_count() -> Result<()> {
    let (_alone, device, len) = (alone(), Device::gpu(0)?, (1 << 32) + 1001);
    let (mut x, mut y, mut ends) = (device.zeros::<u32>(len)?, device.zeros::<u32>(len)?, device.zeros::<u32>(4)?);
    let (mut total, mut indices, at) = (device.scalar(0_u32)?, device.scalar(0_u64)?, device.scalar(len - 2)?);
    let graph = cuda_graph! {
        fill(&mut x, 2);
        x[at] = 7;
        copy(&x, &mut y);
        repeat _i in 0..2 { axpy(1, &x, &mut y); sum(&y, &mut total); }
        count_indices<<<len>>>(&mut indices);
        copy(&y[at..at + 2], &mut ends[2..]);
        copy(&y[999..1001], &mut ends[..2]);
    }?;
    for schedule in Schedule::ALL {
        ends.write(&[0; 4])?;
        graph.instantiate_with(&device, schedule)?.launch()?.wait()?;
        assert_eq!((ends.to_vec()?, total.get()?), (vec![6, 6, 21, 6], 6 * 1001 + 15));
        assert_eq!(u128::from(indices.get()?), len as u128 * (len as u128 - 1) / 2);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU to itself"]
fn the_memory_of_a_dropped_graph_can_be_allocated_again() -> Result<()> {
    let (_alone, device) = (alone(), Device::gpu(0)?);
    let most = cuda_graph::cudarc::driver::CudaContext::new(0).unwrap().mem_get_info().unwrap().0 / 4 * 3 / 8;
    let mut y = device.zeros::<f64>(1)?;
    let graph = cuda_graph! { let huge = alloc::<f64>(most); test_kernels::reach(&huge, &mut y); }?;
    for schedule in Schedule::ALL {
        graph.instantiate_with(&device, schedule)?.launch()?.wait()?;
        let taken = device.zeros::<f64>(most)?;
        // A memory node gets its memory only when it is launched.
        let crowded = graph.instantiate_with(&device, schedule).and_then(|mut it| it.launch()?.wait());
        assert!(matches!(crowded, Err(Error::OutOfMemory(_))), "{crowded:?}");
        drop(taken);
        device.synchronize()?;
    }
    Ok(())
}

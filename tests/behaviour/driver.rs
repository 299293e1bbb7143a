//! What the driver holds.

use std::collections::BTreeMap;
use std::ptr::null_mut;

use cuda_graph::cudarc::driver::sys;
use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Result};
use test_kernels::mirror;

use crate::setup::{Setup, each_of};

/// The kind of each node of the outermost graph, with the nodes that it follows, in the order of their creation.
fn read_back(executable: &Executable) -> Vec<(String, Vec<usize>)> {
    let graph = executable.driver_graph().unwrap();
    let (mut nodes, mut count) = (vec![null_mut(); 100], 100);
    // SAFETY: the graph lives as long as the executable, and each list has the room that its count states.
    unsafe { sys::cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count) }.result().unwrap();
    let describe = |&node| {
        let (mut kind, mut before, mut count) =
            (sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_EMPTY, vec![null_mut(); 100], 100);
        // SAFETY: as above.
        unsafe {
            sys::cuGraphNodeGetType(node, &mut kind).result().unwrap();
            sys::cuGraphNodeGetDependencies_v2(node, before.as_mut_ptr(), null_mut(), &mut count).result().unwrap();
        }
        let mut before: Vec<_> =
            before[..count].iter().map(|it| nodes.iter().position(|node| node == it).unwrap()).collect();
        before.sort();
        (format!("{kind:?}").replace("CU_GRAPH_NODE_TYPE_", ""), before)
    };
    nodes[..count].iter().map(describe).collect()
}

#[test]
#[ignore = "needs a GPU"]
fn as_written_is_the_graph_that_was_drawn() -> Result<()> {
    let device = Device::gpu(0)?;
    let [mut x, mut y, mut z] = [(); 3].map(|()| device.zeros::<f32>(64).unwrap());
    let (mut pinned, event) = (device.host_zeros::<f32>(64)?, device.event()?);
    let graph = cuda_graph! {
        node arrive = wait(&event);
        node a = fill(&mut x, 1.0);
        node b = scale(2.0, &x, &mut y);
        node c = scale(3.0, &x, &mut z);
        node join = empty();
        node d = while y[0] < 9.0 { axpy(1.0, &z, &mut y); };
        node down = copy(&y, &mut pinned);
        node check = host(|values: &[f32]| assert_eq!(values, [11.0; 64]), &pinned);
        node leave = record(&event);
        edge arrive -> a -> [b, c] -> join -> d -> down -> [check, leave];
        let t = alloc::<f32>(64);
        affine(1.0, 1.0, &mut t);
        free(t);
    }?;
    let mut executable = graph.instantiate_with(&device, Schedule::AsWritten)?;
    let drawn: [(&str, &[usize]); 14] = [
        ("WAIT_EVENT", &[]),
        ("MEMSET", &[0]),
        ("KERNEL", &[1]),
        ("KERNEL", &[1]),
        ("EMPTY", &[2, 3]),
        ("KERNEL", &[4]),
        ("CONDITIONAL", &[5]),
        ("MEMCPY", &[6]),
        ("HOST", &[7]),
        ("EVENT_RECORD", &[7]),
        ("MEM_ALLOC", &[]),
        ("MEMSET", &[10]),
        ("KERNEL", &[11]),
        ("MEM_FREE", &[12]),
    ];
    assert_eq!(read_back(&executable), drawn.map(|(kind, before)| (kind.to_owned(), before.to_vec())));
    executable.launch()?.wait()
}

#[test]
#[ignore = "needs a GPU"]
fn else_and_match_are_one_node_only_where_the_driver_can() -> Result<()> {
    let gpu = Device::gpu(0)?;
    let mut k = gpu.scalar(0_u32)?;
    let graph = cuda_graph! {
        if k == 0 { k = 1; } else { k = 2; }
        match k { 0 => { k = 10; } 1 => { k = 11; } _ => { k = 12; } }
    }?;
    let mut counts = BTreeMap::new();
    for device in [gpu.limited_to(Abilities::OLDEST), gpu.clone()] {
        let nodes = read_back(&graph.instantiate_with(&device, Schedule::AsWritten)?);
        counts
            .insert(device.abilities().driver >= (12, 8), nodes.iter().filter(|node| node.0 == "CONDITIONAL").count());
    }
    assert!(counts.into_iter().all(|(is_new, count)| count == if is_new { 2 } else { 5 }));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn temporaries_that_do_not_fit_together_run_in_turn() {
    let context = cuda_graph::cudarc::driver::CudaContext::new(0).unwrap();
    let len = context.total_mem().unwrap() / 4 / 5;
    each_of([Device::gpu(0).unwrap()], |it: &Setup| {
        let mut ends = it.device.zeros::<f32>(6)?;
        it.run(&cuda_graph! {
            for k in 0..6_usize {
                let t = alloc::<f32>(len);
                ramp({ k as f32 }, 0.0, &mut t);
                mirror(&t, &mut ends[k..k + 1]);
            }
        }?)?;
        assert_eq!(ends.to_vec()?, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
        Ok(())
    });
}

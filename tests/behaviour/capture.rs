//! Stream capture and foreign kernels, which need a GPU.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each closure and kernel here touches only the views it is given"
)]

use std::sync::Arc;

use cuda_graph::cudarc::driver::{CudaContext, CudaSlice, CudaStream, DriverError};
use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Foreign};

use crate::setup::{assert_mentions, each_of, each_on_gpu, message, simulated_gpus};

/// Adds a `u32` to each of the first values of a buffer, one for each thread.
const ADD: &str = "
.version 7.0
.target sm_75
.address_size 64
.visible .entry add(.param .u64 values, .param .u32 amount) {
    .reg .b64 %address;
    .reg .b32 %thread, %amount;
    ld.param.u64 %address, [values];
    ld.param.u32 %amount, [amount];
    mov.u32 %thread, %tid.x;
    mad.wide.u32 %address, %thread, 4, %address;
    red.global.add.u32 [%address], %amount;
    ret;
}";

#[test]
fn the_cpu_device_says_that_these_need_a_gpu() {
    each_of([Device::cpu().limited_to(Abilities::OLDEST)], |it| {
        let (mut x, add) = (it.device.zeros::<u32>(4)?, Foreign::new(ADD, "add"));
        let captures = cuda_graph! { unsafe { capture(|stream, x| stream.memset_zeros(x), &mut x) } }?;
        assert_mentions(&message(it.run(&captures)), &["capture", "needs a GPU", file!()]);
        let calls = cuda_graph! { unsafe { foreign(add<<<1, 4>>>(&mut x, 1_u32)) } }?;
        assert_mentions(&message(it.run(&calls)), &["foreign", "needs a GPU"]);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn captured_work_runs_in_loops_and_in_either_arm() {
    each_on_gpu(|it| {
        let (mut p, mut q) = (it.device.upload(&[1_u32; 100])?, it.device.zeros::<u32>(100)?);
        let mut executable = it.instantiate(&cuda_graph! {
            repeat i in 0..5 {
                if i != 3 {
                    unsafe { capture(|stream, p, q| stream.memcpy_dtod(p, q), &p, &mut q) }
                } else {
                    unsafe { capture(|stream, q| stream.memset_zeros(q), &mut q) }
                }
                axpy(1, &q, &mut p);
            }
        }?)?;
        executable.launch()?;
        assert_eq!(p.to_vec()?, [16; 100]);
        let other = it.device.upload(&[3; 100])?;
        executable.rebind(&p, &other)?;
        executable.launch()?;
        assert_eq!((p.to_vec()?, other.to_vec()?), (vec![16; 100], vec![48; 100]));
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_closure_that_breaks_the_rules_is_an_error_that_names_its_node() {
    each_on_gpu(|it| {
        let mut x = it.device.zeros::<u32>(4)?;
        type Work = fn(&Arc<CudaStream>) -> Result<(), DriverError>;
        let cases: [(Work, &str); 4] = [
            (|stream| stream.synchronize(), "could not be captured"),
            (
                |stream| stream.fork().and_then(|fork| fork.alloc_zeros::<u8>(1)).map(std::mem::forget),
                "could not be captured",
            ),
            (|_| panic!("gave up"), "gave up"),
            (|stream| stream.alloc_zeros::<u8>(8).map(drop), "memory"),
        ];
        for (work, cause) in cases {
            let graph = cuda_graph! { repeat _i in 0..2 { node library = unsafe { capture(move |stream, _| work(stream), &mut x) }; } }?;
            assert_mentions(&message(it.run(&graph)), &["library", cause]);
        }
        it.run(&cuda_graph! { fill(&mut x, 3); unsafe { capture(|stream, x| stream.memset_zeros(x), &mut x[..2]) } }?)?;
        assert_eq!(x.to_vec()?, [0, 0, 3, 3]);
        Ok(())
    });
}

/// Ordinary stream code, with a fork and a join.
fn spread(
    stream: &Arc<CudaStream>,
    from: &CudaSlice<u32>,
    [a, b]: &mut [CudaSlice<u32>; 2],
) -> Result<(), DriverError> {
    let side = stream.fork()?;
    stream.memcpy_dtod(from, a)?;
    side.memcpy_dtod(from, b)?;
    stream.join(&side)
}

#[test]
#[ignore = "needs a GPU"]
fn stream_code_becomes_a_graph_to_launch_update_and_nest() {
    each_on_gpu(|it| {
        let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
        let sources = [1, 2].map(|value| stream.clone_htod(&[value; 8]).unwrap());
        let mut copies = [(); 2].map(|()| stream.alloc_zeros::<u32>(8).unwrap());
        stream.synchronize().unwrap();
        // SAFETY: the slices outlive the executables, and each launch is waited for.
        let [first, second] = sources
            .each_ref()
            .map(|from| unsafe { Graph::capture(&stream, |stream| spread(stream, from, &mut copies)) });
        let (first, second) = (first?, second?);
        let read = || copies.each_ref().map(|copy| stream.clone_dtoh(copy).unwrap());
        assert_eq!(read(), [[0; 8]; 2]);

        let mut executable = it.instantiate(&first)?;
        executable.launch()?.wait()?;
        assert_eq!(read(), [[1; 8]; 2]);
        assert_eq!(executable.update(&second)?, Update::InPlace);
        executable.launch()?.wait()?;
        assert_eq!(read(), [[2; 8]; 2]);
        it.run(&cuda_graph! { graph(&second); repeat _i in 0..2 { graph(&first); } }?)?;
        assert_eq!(read(), [[1; 8]; 2]);

        // SAFETY: the work uses no memory.
        assert_mentions(
            &message(unsafe { Graph::capture(&stream, |stream| stream.synchronize()) }),
            &["could not be captured"],
        );
        assert_eq!(read(), [[1; 8]; 2]);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_captured_graph_can_allocate_if_it_stands_alone() {
    each_on_gpu(|it| {
        let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
        let mut x = stream.clone_htod(&[5_u32; 8]).unwrap();
        stream.synchronize().unwrap();
        // SAFETY: the slice outlives the executable, and the launch is waited for.
        let graph =
            unsafe { Graph::capture(&stream, |stream| stream.memcpy_dtod(&stream.alloc_zeros::<u32>(8)?, &mut x)) }?;
        it.run(&graph)?;
        assert_eq!(stream.clone_dtoh(&x).unwrap(), [0; 8]);
        Ok(())
    });
}

#[test]
fn a_foreign_kernel_runs_with_checked_arguments() {
    each_of(Device::gpu(0).into_iter().chain(simulated_gpus(0)), |it| {
        let (mut x, add) = (it.device.zeros::<u32>(5)?, Foreign::new(ADD, "add"));
        let (threads, amount) = (Param::new(4_u32), Param::new(1_u32));
        let mut executable = it.instantiate(
            &cuda_graph! { repeat _i in 0..3 { unsafe { foreign(add<<<1, threads>>>(&mut x[1..], amount)) } } }?,
        )?;
        executable.launch()?;
        executable.set(&threads, 2)?;
        executable.set(&amount, 10)?;
        executable.launch()?;
        assert_eq!(x.to_vec()?, [0, 33, 33, 3, 3]);

        let wide = cuda_graph! { unsafe { foreign(add<<<1, 4>>>(&mut x, 1_u64)) } }?;
        assert_mentions(&message(it.run(&wide)), &["[8, 4]", "[8, 8]", file!()]);
        for (kernel, cause) in [
            (Foreign::new(ADD, "sub"), "no kernel named `sub`"),
            (Foreign::new(ADD.replace("], %amount;", "], rad;"), "add"), "rad"),
        ] {
            assert_mentions(
                &message(it.run(&cuda_graph! { unsafe { foreign(kernel<<<1, 4>>>(&mut x, 1_u32)) } }?)),
                &[cause],
            );
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU and ptxas"]
fn a_foreign_kernel_can_be_a_cubin() {
    let (major, minor) = Device::gpu(0).unwrap().abilities().compute;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("add.ptx"), ADD).unwrap();
    let arguments = [&format!("-arch=sm_{major}{minor}"), "add.ptx", "-o", "add.cubin"];
    assert!(std::process::Command::new("ptxas").args(arguments).current_dir(&folder).status().unwrap().success());
    let add = Foreign::new(std::fs::read(folder.path().join("add.cubin")).unwrap(), "add");
    each_on_gpu(|it| {
        let mut x = it.device.zeros::<u32>(4)?;
        it.run(&cuda_graph! { unsafe { foreign(add<<<2, 4>>>(&mut x, 3_u32)) } }?)?;
        assert_eq!(x.to_vec()?, [6; 4]);
        Ok(())
    });
}

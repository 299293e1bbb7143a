//! Memory stays flat.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

use cuda_graph::Result;
use cuda_graph::cudarc::driver::CudaContext;
use cuda_graph::kernels::{affine, axpy, sum};
use cuda_graph::prelude::*;

use crate::alone;

static HEAP_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from the caller.
        let memory = unsafe { System.alloc(layout) };
        HEAP_BYTES.fetch_add(if memory.is_null() { 0 } else { layout.size() as isize }, Relaxed);
        memory
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// KiB of our heap, of the whole process, which has the driver's, and of the GPU.
fn in_use(device: &Device) -> Result<[isize; 3]> {
    device.synchronize()?;
    // Lets the threads of channels end.
    std::thread::sleep(std::time::Duration::from_millis(50));
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let resident = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    let free = if device.is_gpu() { CudaContext::new(0).unwrap().mem_get_info().unwrap().0 } else { 0 };
    Ok([HEAP_BYTES.load(Relaxed) >> 10, resident, -(free as isize >> 10)])
}

/// Takes `rounds` steps after a tenth as many, which fill the caches.
fn assert_flat(device: &Device, what: &str, rounds: u32, mut step: impl FnMut(u32) -> Result<()>) -> Result<()> {
    (0..rounds / 10).try_for_each(&mut step)?;
    let before = in_use(device)?;
    (0..rounds).try_for_each(&mut step)?;
    let after = in_use(device)?;
    let [heap, process, gpu] = [0, 1, 2].map(|at| after[at] - before[at]);
    println!("{rounds} {what}: {heap} KiB more heap, {process} in the process, {gpu} on the GPU");
    assert!(heap < 16 && process < 8 << 10 && gpu <= 0);
    Ok(())
}

fn soak(device: &Device, launches: u32, cycles: u32) -> Result<()> {
    let _alone = alone();
    for schedule in Schedule::ALL {
        let (mut count, step) = (device.zeros::<u32>(100)?, Param::new(1_u32));
        let mut executable = cuda_graph! { affine(1, step, &mut count); }?.instantiate_with(device, schedule)?;
        assert_flat(device, &format!("{schedule} launches"), launches, |round| {
            executable.set(&step, round % 2)?;
            let launch = executable.launch()?;
            if round % 100 == 0 { launch.wait() } else { Ok(()) }
        })?;
        assert_eq!(count.to_vec()?, [launches / 20 + launches / 2; 100]);
    }
    assert_flat(device, "cycles", cycles, |round| {
        let (mut x, mut total, (sender, receiver)) =
            (device.zeros::<f32>(3000)?, device.scalar(0.0)?, device.channel()?);
        let (mut pinned, event) = (device.host_zeros::<f32>(3000)?, device.event()?);
        let graph = cuda_graph! {
            let t = alloc::<f32>(3000);
            host(|values| values.fill(1.0), &mut pinned);
            copy(&pinned, &mut t);
            while total < 5000.0 { axpy(1.0, &t, &mut x); sum(&x, &mut total); }
            send(&sender, total);
            record(&event);
        }?;
        graph.instantiate_with(device, Schedule::ALL[round as usize % 3])?.launch()?.wait()?;
        assert_eq!(receiver.try_recv(), Some(6000.0_f32));
        Ok(())
    })
}

#[test]
#[cfg(target_os = "linux")]
fn on_the_cpu_device() -> Result<()> {
    soak(&Device::cpu(), 20_000, 1000)
}

#[test]
#[ignore = "needs a GPU to itself"]
fn a_million_launches_and_ten_thousand_graphs() -> Result<()> {
    soak(&Device::gpu(0)?, 1_000_000, 10_000)
}

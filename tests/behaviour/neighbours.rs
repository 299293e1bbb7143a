//! Living beside other code: threads, executors and cudarc.

use cuda_graph::cudarc::driver::CudaContext;
use cuda_graph::kernels::affine;
use cuda_graph::prelude::*;
use cuda_graph::{Error, Result};
use futures_lite::future::{block_on, poll_fn, poll_once};
use test_kernels::{pick, slowly};

use crate::setup::{assert_mentions, each, message};

const _: () = {
    const fn shared<T: Send + Sync>() {}
    const fn sent<T: Send>() {}
    shared::<(Device, Buffer<f32>, HostBuffer<f32>, Scalar<f32>, Param<f32>, Event, Graph, Error)>();
    shared::<(cuda_graph::Canceller, cuda_graph::Foreign, cuda_graph::Profile, cuda_graph::Sender<u32>)>();
    shared::<Executable>();
    sent::<(cuda_graph::Launch, cuda_graph::Receiver<u32>, cuda_graph::GraphBuilder)>();
    sent::<<cuda_graph::Launch as IntoFuture>::IntoFuture>();
};

#[test]
fn an_awaited_launch_wakes_its_task_when_it_ends() {
    each(|setup| {
        let mut x = setup.device.zeros::<u32>(100)?;
        let mut executable = setup.instantiate(&cuda_graph! { repeat _i in 0..500 { affine(1, 1, &mut x); } }?)?;
        let (mut future, mut polls) = (Box::pin(executable.launch()?.into_future()), 0);
        block_on(poll_fn(|context| {
            polls += 1;
            future.as_mut().poll(context)
        }))?;
        assert!(polls <= 3, "it was polled {polls} times");
        assert_eq!(x.to_vec()?, [500; 100]);
        Ok(())
    });
}

#[test]
fn an_awaited_launch_reports_its_failure_and_can_be_given_up() {
    each(|setup| {
        let (mut index, x, mut y) =
            (setup.device.upload(&[9_u32])?, setup.device.upload(&[7.0])?, setup.device.zeros(1)?);
        let mut executable = setup.instantiate(&cuda_graph! { pick(&index, &x, &mut y); }?)?;
        assert_mentions(&message(block_on(async { executable.launch()?.await })), &["`pick`", "failed"]);
        index.write(&[0])?;
        block_on(poll_once(executable.launch()?.into_future())).transpose()?;
        assert_eq!(y.to_vec()?, [7.0]);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn memory_goes_to_cudarc_and_back_in_order_and_with_no_copy() -> Result<(), Box<dyn std::error::Error>> {
    use cuda_graph::cudarc::driver::DevicePtr;
    const LEN: usize = 1 << 22;
    let context = CudaContext::new(0)?;
    let (ours, theirs) = (context.new_stream()?, context.new_stream()?);
    let devices = [Device::from_stream(&ours)?, Device::gpu(0)?];
    for (device, schedule) in devices.iter().flat_map(|device| Schedule::ALL.map(|schedule| (device.clone(), schedule)))
    {
        let (ones, mut slice) = (theirs.clone_htod(&vec![1.0_f32; LEN])?, theirs.alloc_zeros::<f32>(LEN)?);
        let address = slice.device_ptr(&theirs).0;
        // These keep their stream busy, so that work which did not wait would come first.
        let mut scratch = theirs.alloc_zeros::<f32>(LEN)?;
        let mut delay = || (0..200).try_for_each(|_| theirs.memcpy_dtod(&ones, &mut scratch));
        delay()?;
        theirs.memcpy_dtod(&ones, &mut slice)?;

        let (mut x, mut late) = (device.adopt(slice)?, device.zeros::<f32>(LEN)?);
        let graph = cuda_graph! { slowly(2000, 2.0, &mut late); cuda_graph::kernels::axpy(1.0, &late, &mut x); }?;
        let mut executable = graph.instantiate_with(&device, schedule)?;
        executable.launch()?;
        assert_eq!(x.with_cuda_view(&theirs, |view| theirs.clone_dtoh(&view))??, vec![3.0; LEN]);
        x.with_cuda_view_mut(&theirs, |mut view| delay().and_then(|()| theirs.memset_zeros(&mut view)))??;
        executable.launch()?;

        let refused = x.into_cuda_slice(&theirs).unwrap_err();
        assert_mentions(&refused.to_string(), &["still uses the buffer"]);
        drop((graph, executable));
        let slice = refused.memory.into_cuda_slice(&theirs)?;
        assert_eq!((slice.device_ptr(&theirs).0, theirs.clone_dtoh(&slice)?), (address, vec![2.0; LEN]));

        let refused = Device::cpu().adopt(slice).unwrap_err();
        assert_eq!(theirs.clone_dtoh(&refused.memory)?[0], 2.0);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn threads_capture_and_launch_while_another_allocates_and_cudarc_tracks_events()
-> Result<(), Box<dyn std::error::Error>> {
    let context = CudaContext::new(0)?;
    let (ours, theirs) = (context.new_stream()?, context.new_stream()?);
    let device = Device::from_stream(&ours)?;
    for round in 0..20 {
        let mut x = device.adopt(theirs.clone_htod(&[round; 100])?)?;
        cuda_graph! { affine(1, 1, &mut x); }?.instantiate(&device)?.launch()?;
        assert_eq!(theirs.clone_dtoh(&x.into_cuda_slice(&theirs)?)?, [round + 1_u32; 100]);
    }

    let device = Device::gpu(0)?;
    let build = |value: u32| {
        for _ in 0..20 {
            let (x, mut y) = (device.upload(&[value; 100])?, device.zeros(100)?);
            // SAFETY: the copy touches only its views.
            let graph = cuda_graph! { unsafe { capture(|stream, x, y| stream.memcpy_dtod(x, y), &x, &mut y) } affine(2, 0, &mut y); }?;
            graph.instantiate(&device)?.launch()?;
            assert_eq!(y.to_vec()?, [2 * value; 100]);
        }
        Result::<()>::Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|value| scope.spawn(move || build(value))).collect();
        while !threads.iter().all(|thread| thread.is_finished()) {
            assert_eq!(
                (theirs.clone_dtoh(&theirs.clone_htod(&[5_u8; 9])?)?, device.host_buffer(&[6_u8])?.to_vec()?),
                (vec![5; 9], vec![6])
            );
        }
        threads.into_iter().try_for_each(|thread| Ok(thread.join().unwrap()?))
    })
}

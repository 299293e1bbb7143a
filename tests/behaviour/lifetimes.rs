//! Nothing that a launch uses goes away under it.

use std::sync::mpsc;

use cuda_graph::kernels::*;
use cuda_graph::prelude::*;

use crate::setup::each;

#[test]
fn an_executable_keeps_its_buffers() {
    each(|it| {
        let mut out = it.device.zeros::<u32>(5000)?;
        let mut executable = {
            let (source, mut staged) = (it.device.host_buffer(&[7_u32; 5000])?, it.device.zeros::<u32>(5000)?);
            it.instantiate(&cuda_graph! { copy(&source, &mut staged); scale(3, &staged, &mut out); }?)?
        };
        for churn in 0..100 {
            executable.launch()?;
            drop((it.device.upload(&[churn; 5000])?, vec![churn; 5000]));
            assert_eq!(out.to_vec()?, [21; 5000]);
        }
        Ok(())
    });
}

#[test]
fn a_closure_is_dropped_once_after_its_last_call() {
    struct Reporter(mpsc::Sender<&'static str>);
    impl Reporter {
        fn call(&self) {
            std::thread::sleep(std::time::Duration::from_millis(3));
            self.0.send("call").unwrap();
        }
    }
    impl Drop for Reporter {
        fn drop(&mut self) {
            self.0.send("drop").unwrap();
        }
    }
    each(|it| {
        let (sender, receiver) = mpsc::channel();
        let reporter = Reporter(sender);
        let mut executable = it.instantiate(&cuda_graph! { host(move || reporter.call()); }?)?;
        for _ in 0..3 {
            executable.launch()?;
        }
        drop(executable);
        assert_eq!(receiver.iter().collect::<Vec<_>>(), ["call", "call", "call", "drop"]);
        Ok(())
    });
}

#[test]
fn threads_can_share_a_device() {
    each(|it| {
        let work = |thread: u32| {
            for round in 0..5 {
                let (mut x, mut total) = (it.device.upload(&vec![thread; 6000])?, it.device.scalar(0)?);
                it.run(&cuda_graph! { repeat _i in 0..round { affine(1, 1, &mut x); sum(&x, &mut total); } }?)?;
                assert_eq!(total.get()?, if round == 0 { 0 } else { 6000 * (thread + round) });
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..8).map(|thread| scope.spawn(move || work(thread))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}

#[test]
fn the_public_types_can_cross_threads() {
    let device = Device::best().unwrap();
    let (mut x, value) = (device.scalar(0).unwrap(), Param::new(3));
    let graph = cuda_graph! { x = value; }.unwrap();
    let mut executable = std::thread::spawn(move || graph.instantiate(&device)).join().unwrap().unwrap();
    std::thread::spawn(move || executable.launch()?.wait()).join().unwrap().unwrap();
    assert_eq!(std::thread::spawn(move || x.get()).join().unwrap().unwrap(), 3);
}

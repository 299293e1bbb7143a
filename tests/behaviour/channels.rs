//! `send`.

use cuda_graph::kernels::{affine, sum};
use cuda_graph::prelude::*;
use cuda_graph::{Error, GraphBuilder};

use crate::setup::{assert_mentions, each, message};

#[test]
fn values_arrive_in_order_from_loops_branches_and_later_launches() {
    each(|it| {
        let ((sender, receiver), mut x) = (it.device.channel::<f64>()?, it.device.zeros::<f64>(5000)?);
        let mut executable = it.instantiate(&cuda_graph! {
            let total = scalar(0.0);
            send(&sender, -1.0);
            repeat i in 0..3 {
                affine(1.0, 1.0, &mut x);
                sum(&x, &mut total);
                send(&sender, total);
                if i == 1 {
                    send(&sender, 0.5);
                }
            }
        }?)?;
        executable.launch()?;
        executable.launch()?.wait()?;
        let wanted = [-1.0, 5000.0, 10_000.0, 0.5, 15_000.0, -1.0, 20_000.0, 25_000.0, 0.5, 30_000.0];
        assert_eq!(receiver.try_iter().collect::<Vec<_>>(), wanted);
        Ok(())
    });
}

#[test]
fn values_of_any_size_arrive_intact() {
    each(|it| {
        let (bytes, flags, wide) = (it.device.channel()?, it.device.channel()?, it.device.channel()?);
        let (three, many) = (it.device.scalar([1_u8, 2, 255])?, Param::new([u64::MAX, 2, 3, 4, 5]));
        it.run(
            &cuda_graph! { repeat i in 0..2 { send(&bytes.0, three); send(&flags.0, i > 0); send(&wide.0, many); } }?,
        )?;
        assert_eq!(bytes.1.try_iter().collect::<Vec<_>>(), [[1, 2, 255]; 2]);
        assert_eq!(flags.1.try_iter().collect::<Vec<_>>(), [false, true]);
        assert_eq!(wide.1.try_iter().collect::<Vec<_>>(), [[u64::MAX, 2, 3, 4, 5]; 2]);
        Ok(())
    });
}

#[test]
fn values_arrive_while_the_graph_runs_and_none_is_lost_to_cancelling() {
    each(|it| {
        let ((sender, receiver), mut count) = (it.device.channel::<u64>()?, it.device.scalar(0_u64)?);
        let limit = Param::new(u64::MAX);
        let mut executable =
            it.instantiate(&cuda_graph! { count = 0; while count < limit { send(&sender, count); count += 1; } }?)?;
        let launch = executable.launch()?;
        assert!(launch.receive(&receiver).take(100).eq(0..100));
        launch.cancel();
        assert!(launch.receive(&receiver).zip(100..).all(|(found, wanted)| found == wanted));
        assert!(matches!(launch.wait(), Err(Error::Cancelled)));

        executable.set(&limit, 3)?;
        assert!(executable.launch()?.receive(&receiver).eq(0..3));
        Ok(())
    });
}

/// A GPU's ring holds 512 such values.
#[test]
fn a_late_reader_loses_nothing_and_a_dropped_one_stops_nothing() {
    each(|it| {
        let ((sender, receiver), mut block) = (it.device.channel::<[u32; 64]>()?, it.device.scalar([0_u32; 64])?);
        let table = it.device.upload(&(0..2000).map(|at| [at; 64]).collect::<Vec<_>>())?;
        let mut executable =
            it.instantiate(&cuda_graph! { repeat i in 0..2000 { block = table[i]; send(&sender, block); } }?)?;
        executable.launch()?.wait()?;
        assert!(receiver.try_iter().eq((0..2000).map(|at| [at; 64])));
        drop(receiver);
        block.set([0; 64])?;
        executable.launch()?.wait()?;
        assert_eq!(block.get()?, [1999; 64]);
        Ok(())
    });
}

#[test]
fn a_reading_thread_ends_when_nothing_can_send_any_more() {
    each(|it| {
        let (sender, receiver) = it.device.channel::<u32>()?;
        let reader = std::thread::spawn(move || receiver.iter().collect::<Vec<_>>());
        let mut executable = it.instantiate(&cuda_graph! { repeat i in 0..50_u32 { send(&sender, i); } }?)?;
        drop(sender);
        executable.launch()?;
        executable.update(&GraphBuilder::new().build()?)?;
        assert!(reader.join().unwrap().into_iter().eq(0..50));
        Ok(())
    });
}

#[test]
fn nothing_is_sent_after_a_failure() {
    each(|it| {
        let ((sender, receiver), x) = (it.device.channel::<u32>()?, it.device.upload(&[7_u32, 8])?);
        assert_mentions(
            &message(it.run(&cuda_graph! { repeat i in 0..4 { send(&sender, x[i]); } }?)),
            &["send", "index"],
        );
        assert_eq!(receiver.try_iter().collect::<Vec<_>>(), [7, 8]);
        Ok(())
    });
}

#[test]
fn unordered_sends_and_the_channel_of_another_device_are_refused() {
    let device = Device::cpu();
    let (sender, _receiver) = device.channel::<u32>().unwrap();
    let twin = sender.clone();
    assert_mentions(
        &message(cuda_graph! { node a = send(&sender, 1); node b = send(&twin, 2); }),
        &["race", "channel"],
    );
    assert_mentions(
        &message(cuda_graph! { send(&sender, 1); }.unwrap().instantiate(&Device::cpu())),
        &["another `Device`"],
    );
}

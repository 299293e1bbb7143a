//! Each interface beside the same job in plain cudarc or plain Rust, on a small and a large input that no other case uses.

mod captured;
mod cpu;
mod graphs;
mod memory;

use std::hint::black_box;

use anyhow::Result;
use cuda_graph::Device;
use cuda_graph::cudarc::driver::CudaContext;
use serde_json::json;

use crate::timing::{Times, timed};

pub fn report(device: &Device, seconds: f64) -> Result<()> {
    if device.is_gpu() {
        let context = CudaContext::new(0)?;
        // SAFETY: the peer has one stream, and its memory is used on no other. This spares it cudarc's events.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream()?;
        for len in [1777, 30_000_001] {
            memory::compare(Table { size: format!("{len} values"), seconds }, device, &stream, len)?;
        }
        memory::compare_fixed(Table { size: "1 value".into(), seconds }, device, &stream)?;
        for (stages, len) in [(8, 1777), (302, 700_001)] {
            graphs::compare(Table { size: format!("{stages} x {len}"), seconds }, device, &stream, stages, len)?;
        }
    }
    for (rows, width) in [(29, 61), (1013, 1741)] {
        cpu::compare(Table { size: format!("{} values", rows * width), seconds }, rows, width)?;
    }
    Ok(())
}

struct Table {
    size: String,
    seconds: f64,
}

impl Table {
    /// Times both ways to do a job, with dropping what they make. Each is told how often it has run before.
    fn row<A, B>(
        &self,
        job: &str,
        ours: impl FnMut(usize) -> Result<A>,
        plain: impl FnMut(usize) -> Result<B>,
    ) -> Result<()> {
        let (ours, plain) = (self.median(ours)?, self.median(plain)?);
        let line = json!({ "job": job, "size": self.size, "ours_us": ours, "plain_us": plain, "ratio": ours / plain });
        println!("{line}");
        Ok(())
    }

    fn median<T>(&self, mut work: impl FnMut(usize) -> Result<T>) -> Result<f64> {
        let mut turns = 0..;
        let times = Times::sample(self.seconds, || {
            let turn = turns.next().unwrap_or_default();
            timed(|| work(turn).map(|made| drop(black_box(made)))).map(|((), us)| us)
        });
        Ok(times?.median())
    }
}

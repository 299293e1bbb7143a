//! The stock attention kernel beside three separate ones, in the shape of GPT-2 small.

use anyhow::{Result, ensure};
use bench_kernels::{HEAD, score, weigh};
use cuda_graph::kernels::{attention, softmax};
use cuda_graph::prelude::*;
use cuda_graph::{Stored, f16};
use serde_json::json;

use crate::data::input;
use crate::timing::{Times, through_completion};

const HEADS: usize = 12;
const WIDTH: usize = HEADS * HEAD;
/// Each layer's result is the next one's query.
const LAYERS: usize = 12;

pub fn report(device: &Device, schedule: Schedule, seconds: f64) -> Result<()> {
    for positions in [64, 256, 1024] {
        let cache = |seed| {
            device.upload(&input::<f32>(positions * WIDTH, seed).into_iter().map(f16::narrow).collect::<Vec<_>>())
        };
        let caches = (0..LAYERS as u32)
            .map(|layer| Ok((cache(2 * layer)?, cache(2 * layer + 1)?)))
            .collect::<Result<Vec<_>>>()?;
        let (first, mut q) = (device.upload(&input::<f32>(WIDTH, 99))?, device.zeros::<f32>(WIDTH)?);
        let fused = cuda_graph! {
            let y = alloc::<f32>(WIDTH);
            copy(&first, &mut q);
            for (keys, values) in &caches {
                attention(1_usize, WIDTH, &q.rows(HEAD), &keys, &values, &mut y.rows(HEAD));
                swap(&mut q, &mut y);
            }
        }?;
        let separate = cuda_graph! {
            let scores = alloc::<f32>(HEADS * positions);
            let weights = alloc::<f32>(HEADS * positions);
            copy(&first, &mut q);
            for (keys, values) in &caches {
                score(HEADS, positions, &q, &keys, &mut scores);
                softmax(&scores.rows(positions), &mut weights.rows(positions));
                weigh(HEADS, positions, &weights, &values, &mut q.rows(8));
            }
        }?;
        let measure = |graph: Graph| -> Result<_> {
            let mut executable = graph.instantiate_with(device, schedule)?;
            let times = Times::sample(seconds, || through_completion(&mut executable, 10))?;
            Ok((times.median() / (10 * LAYERS) as f64, q.to_vec()?))
        };
        let ((fused_us, ours), (separate_us, theirs)) = (measure(fused)?, measure(separate)?);
        ensure!(ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-5), "the two ways of attention disagree");
        let line = json!({ "system": schedule.to_string(), "positions": positions, "fused_us": fused_us, "separate_us": separate_us });
        println!("{line}");
    }
    Ok(())
}

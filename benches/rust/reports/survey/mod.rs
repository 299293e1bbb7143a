//! Generated programs that look like users', each under `optimized` and `as-written`. No plan has been tuned to them.

mod motifs;

use anyhow::{Result, ensure};
use bench_kernels::scramble;
use cuda_graph::prelude::*;
use fastrand::Rng;
use motifs::{Motif, State};
use serde_json::json;

use crate::data::Outcome;
use crate::options::Options;
use crate::timing;

const PROGRAMS: usize = 100;

pub fn report(device: &Device, options: &Options) -> Result<()> {
    for number in (1..=PROGRAMS).filter(|number| options.selects_size(*number)) {
        let mut random = Rng::with_seed(u64::from(options.seed) << 32 | number as u64);
        // From 1 Ki to 16 Mi, evenly in the logarithm.
        let len = (2_f64.powf(10.0 + 14.0 * random.f64()) as usize).next_multiple_of(1024);
        let mut state = State::new(device, len)?;
        let (graph, text) = program(&mut state, &mut random, 2)?;
        let reset = cuda_graph! { scramble(1, 1.0, &mut state.u); scramble(2, 1.0, &mut state.v); }?;
        let (mut reset, mut bits) = (reset.instantiate_with(device, Schedule::AsWritten)?, Vec::new());
        for schedule in options.schedules().filter(|&schedule| schedule != Schedule::Eager) {
            if options.explain {
                crate::print_plan(
                    format!("survey {number}, {len} elements, {text}"),
                    &graph,
                    device,
                    schedule,
                    options,
                )?;
                continue;
            }
            let mut executable = graph.instantiate_with(device, schedule)?;
            let times = timing::launches(&mut executable, &mut reset, 1, options.seconds)?;
            let values = state.u.to_vec()?;
            ensure!(values.iter().all(|value| value.is_finite()), "program {number} of the survey overflows");
            bits.push(Outcome::of(&values).bits());
            let line = json!({
                "workload": "survey",
                "size": number,
                "system": schedule.to_string(),
                "median_us": times.median(),
                "p99_us": times.p99(),
                "elements": len,
                "program": text,
            });
            println!("{line}");
            if options.profile {
                println!("{}", executable.profile()?);
            }
        }
        ensure!(
            bits.windows(2).all(|pair| pair[0] == pair[1]),
            "the schedules disagree on program {number} of the survey"
        );
    }
    Ok(())
}

/// A few motifs in a loop, with loops inside it to this `depth`, and a line that describes them.
fn program(state: &mut State, random: &mut Rng, depth: u32) -> Result<(Graph, String)> {
    let count = random.usize(1..=3);
    let part = |_| match random.u32(..4) {
        0 if depth > 1 => program(state, random, depth - 1),
        _ => Motif::choose(random).build(state, random),
    };
    let (parts, texts): (Vec<_>, Vec<_>) = (0..count).map(part).collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let (times, body) = (random.u32(3..=6 * depth), cuda_graph! { for part in &parts { graph(part); } }?);
    let (keyword, graph) = match random.u32(..4) {
        0 => ("for", cuda_graph! { for _ in 0..times { graph(&body); } }?),
        1 => ("repeat", cuda_graph! { repeat _ in 0..times { graph(&body); } }?),
        2 => ("if", cuda_graph! { repeat i in 0..2 * times { if i % 2 == 0 { graph(&body); } } }?),
        _ => (
            "while",
            cuda_graph! {
                let size = 1.0_f32;
                let count = 0_u32;
                while size > 0.0 && count < times {
                    graph(&body);
                    cuda_graph::kernels::norm_max(&state.u, &mut size);
                    count += 1;
                }
            }?,
        ),
    };
    Ok((graph, format!("{keyword} {times} [{}]", texts.join(", "))))
}

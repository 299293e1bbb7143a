//! What is particular to the simulated GPU. With `CUDA_GRAPH_DEVICE=simulated`, all the other tests run on it too.

use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Foreign, Result, Simulation};

use crate::setup::{assert_mentions, each_of, message, noise, ordered_sum, simulated_gpus};

/// Each thread stores its number at that many `step`s into a buffer, on line 8.
fn scatter(header: &str, step: u32) -> Foreign {
    let text = format!(
        "{header} .address_size 64
        .visible .entry scatter(.param .u64 values) {{
            .reg .b64 %address;
            .reg .b32 %thread;
            ld.param.u64 %address, [values];
            mov.u32 %thread, %tid.x;
            mad.wide.u32 %address, %thread, {step}, %address;
            st.global.b32 [%address], %thread;
        }}"
    );
    Foreign::new(text, "scatter")
}

const OLD: &str = ".version 8.0 .target sm_75";

fn run(device: &Device, schedule: Schedule, kernel: Foreign, shared: u32) -> Result<Vec<u32>> {
    let mut x = device.zeros::<u32>(4)?;
    // SAFETY: the simulated GPU stops any access outside the buffer.
    let graph = cuda_graph! { unsafe { foreign(kernel<<<1, 4, shared>>>(&mut x)) } }?;
    graph.instantiate_with(device, schedule)?.launch()?.wait()?;
    x.to_vec()
}

#[test]
fn it_runs_loops_branches_and_reductions_with_the_bits_of_the_manual() {
    each_of(simulated_gpus(0), |it| {
        let (values, mut total) = (noise(5000, 1), it.device.scalar(0.0)?);
        let mut x = it.device.upload(&values)?;
        it.run(&cuda_graph! {
            repeat i in 0..3 {
                if i != 1 { affine(2.0, 0.0, &mut x); }
                sum(&x, &mut total);
            }
        }?)?;
        assert_eq!(total.get()?, ordered_sum(values.iter().map(|value| 4.0 * value)));
        Ok(())
    });
}

#[test]
fn a_report_is_an_error_with_kernel_and_line_that_ends_the_device() {
    for schedule in Schedule::ALL {
        for (step, fault) in [(0, "data race"), (8, "out of bounds"), (2, "misaligned")] {
            let device = Device::simulated(Abilities::OLDEST);
            assert_eq!(run(&device, schedule, scatter(OLD, 4), 0).unwrap(), [0, 1, 2, 3]);
            let report = message(run(&device, schedule, scatter(OLD, step), 0));
            assert_mentions(&report, &[fault, "`scatter` at PTX line 8", "st.global.b32 [%address], %thread;"]);
            assert_mentions(&message(device.zeros::<u8>(1)), &[fault]);
        }
    }
}

#[test]
fn the_checks_for_races_can_be_turned_off() {
    let mut simulation = Simulation::default();
    simulation.checks_races = false;
    let device = Device::simulated_with(Abilities::OLDEST, simulation);
    assert_eq!(run(&device, Schedule::Optimized, scatter(OLD, 0), 0).unwrap()[1..], [0; 3]);
}

#[test]
fn it_refuses_what_the_driver_of_its_abilities_would_and_lives_on() {
    let [hopper, _, turing] = simulated_gpus(0);
    let cases = [
        (OLD, 100 << 10, "102400 bytes of shared memory"),
        (".version 8.0 .target sm_90", 0, "is for sm_90"),
        (".version 8.6 .target sm_75", 0, "PTX 8.6, and the driver knows 8.4"),
    ];
    for (header, shared, cause) in cases {
        assert_mentions(&message(run(&turing, Schedule::Optimized, scatter(header, 4), shared)), &[cause]);
        run(&hopper, Schedule::Optimized, scatter(header, 4), shared).unwrap();
    }
    run(&turing, Schedule::Optimized, scatter(OLD, 4), 0).unwrap();
    assert_mentions(&message(run(&hopper, Schedule::Eager, Foreign::new(b"\x7fELF", "scatter"), 0)), &["only PTX"]);
}

#[test]
fn it_has_no_streams_for_cudarc() {
    each_of([Device::simulated(Abilities::H100)], |it| {
        let mut x = it.device.zeros::<u32>(4)?;
        assert!(it.instantiate(&cuda_graph! { fill(&mut x, 1); }?)?.driver_graph().is_none());
        // SAFETY: the closure touches only the view that it is given.
        let captures = cuda_graph! { unsafe { capture(|stream, x| stream.memset_zeros(x), &mut x) } }?;
        let outcome = it.run(&captures);
        assert!(matches!(outcome, Err(cuda_graph::Error::Unsupported(_))));
        assert_mentions(&message(outcome), &["need a real GPU"]);
        Ok(())
    });
}

//! Each instruction means on the simulated GPU what it does on a real one.

mod forms;
mod values;

use cuda_graph::prelude::*;
use cuda_graph::{Abilities, Foreign, Result};
use forms::{Form, register};
use ptx_ir::Type;
use values::CASES;

/// A kernel in which each thread runs the form on one set of inputs.
fn kernel(form: &Form) -> String {
    let input = |(name, at): (char, usize)| {
        format!(
            "ld.global.b64 %d{name}, [%at+{}]; cvt.u32.u64 %w{name}, %d{name}; cvt.u16.u64 %h{name}, %d{name};
            setp.ne.u64 %p{name}, %d{name}, 0;",
            8 * at
        )
    };
    let registers = |class: char| "abcdrt".chars().map(|name| format!("%{class}{name}")).collect::<Vec<_>>().join(", ");
    let widened = match (form.result.bits(), register(form.result, 'r')) {
        (1, result) => format!("selp.b64 %dr, 1, 0, {result}"),
        (bits, result) => format!("cvt.u64.u{bits} %dr, {result}"),
    };
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64
        .visible .entry form(.param .b64 inputs, .param .b64 results) {{
            .shared .align 8 .b8 words[2048]; .reg .b64 %at, %own, %shared;
            .reg .pred {}; .reg .b16 {}; .reg .b32 {}; .reg .b64 {};
            mov.u32 %wt, %tid.x; cvta.shared.u64 %shared, words; mad.wide.u32 %shared, %wt, 8, %shared;
            mov.u32 %wr, %ctaid.x; mad.lo.u32 %wt, %wr, 256, %wt;
            ld.param.b64 %at, [inputs]; mad.wide.u32 %at, %wt, 32, %at;
            ld.param.b64 %own, [results]; mad.wide.u32 %own, %wt, 8, %own;
            {}
            {};
            {widened}; st.global.b64 [%own], %dr; ret;
        }}",
        registers('p'),
        registers('h'),
        registers('w'),
        registers('d'),
        ('a'..='d').zip(0..).map(input).collect::<String>(),
        form.code,
    )
}

fn results(device: &Device, form: &Form, cases: &[[u64; 4]]) -> Result<Vec<u64>> {
    let (inputs, mut results) = (device.upload(cases.as_flattened())?, device.zeros::<u64>(CASES)?);
    let (kernel, blocks) = (Foreign::new(kernel(form), "form"), CASES / 256);
    // SAFETY: each thread reads its own inputs, and writes its own result.
    let graph = cuda_graph! { unsafe { foreign(kernel<<<blocks, 256>>>(&inputs, &mut results)) } }?;
    graph.instantiate(device)?.launch()?.wait()?;
    results.to_vec()
}

#[test]
#[ignore = "needs an sm_90 GPU"]
fn dump() {
    let (gpu, mut all) = (Device::gpu(0).unwrap(), Vec::<u64>::new());
    for form in forms::all() {
        all.extend(results(&gpu, &form, &values::cases(&form.inputs)).unwrap_or_else(|e| { println!("{}: {e}", form.code); vec![0; CASES] }));
    }
    std::fs::write(std::env::var("DUMP").unwrap(), bytemuck::cast_slice(&all)).unwrap();
}

#[test]
#[ignore]
fn texts() {
    for (at, form) in forms::all().iter().enumerate() {
        std::fs::write(format!("/tmp/wt/sim-ptx/forms/{at}.ptx"), kernel(form)).unwrap();
        let cases = values::cases(&form.inputs);
        std::fs::write(format!("/tmp/wt/sim-ptx/forms/{at}.in"), bytemuck::cast_slice(&cases)).unwrap();
        std::fs::write(format!("/tmp/wt/sim-ptx/forms/{at}.code"), &form.code).unwrap();
        let _ = Type::B8;
        match results(&Device::simulated(Abilities::H100), form, &cases) {
            Ok(it) => std::fs::write(format!("/tmp/wt/sim-ptx/forms/{at}.sim"), bytemuck::cast_slice(&it)).unwrap(),
            Err(e) => println!("{}: {e}", form.code),
        }
    }
}

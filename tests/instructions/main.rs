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

/// The relative and the absolute error that an approximate form may have. Any other must give the same bits.
fn tolerance(form: &Form) -> Option<[f64; 2]> {
    let powers = match form.code.split('.').next()? {
        _ if !form.code.contains(".approx") && !form.code.contains(".full") => return None,
        _ if form.result == Type::F64 => [-51, -1074],
        "sin" | "cos" => [-21, -20],
        "lg2" => [-21, -22],
        "tanh" => [-11, -148],
        _ => [-21, -148],
    };
    Some(powers.map(|power| f64::from(power).exp2()))
}

fn agree(form: &Form, inputs: [u64; 4], simulated: u64, real: u64) -> bool {
    let Some([relative, absolute]) = tolerance(form).filter(|_| simulated != real) else { return simulated == real };
    let value =
        |bits: u64| if form.result == Type::F64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
    let is_periodic = form.code.starts_with("sin") || form.code.starts_with("cos");
    is_periodic && value(inputs[0]).abs() > std::f64::consts::PI
        || (value(simulated) - value(real)).abs() <= relative * value(simulated).abs() + absolute
}

/// A hash of the results of all the exact forms.
fn checksum(results: impl Iterator<Item = Vec<u64>>) -> String {
    format!("{:016x}", twox_hash::XxHash64::oneshot(0, bytemuck::cast_slice(&results.flatten().collect::<Vec<_>>())))
}

/// What an H100 gives. The first test below prints it.
const CHECKSUM: &str = "463c17b08a878cc8";

#[test]
#[ignore = "needs an sm_90 GPU"]
fn each_form_gives_what_a_gpu_does() {
    let (devices, mut exact) = ([Device::simulated(Abilities::H100), Device::gpu(0).unwrap()], Vec::new());
    let (forms, mut differences) = (forms::all(), Vec::new());
    for form in &forms {
        let cases = values::cases(&form.inputs);
        let [simulated, real] = devices.each_ref().map(|device| results(device, form, &cases).unwrap());
        if let Some(at) = (0..CASES).find(|&at| !agree(form, cases[at], simulated[at], real[at])) {
            differences.push(format!("`{}` of {:x?} is {:x}, not {:x}", form.code, cases[at], real[at], simulated[at]));
        }
        exact.extend(tolerance(form).is_none().then_some(real));
    }
    println!("{} forms; the {} exact ones have the checksum {}", forms.len(), exact.len(), checksum(exact.into_iter()));
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn the_exact_forms_give_what_an_h100_did() {
    let (device, forms) = (Device::simulated(Abilities::H100), forms::all());
    let exact = forms.iter().filter(|form| tolerance(form).is_none());
    assert_eq!(checksum(exact.map(|form| results(&device, form, &values::cases(&form.inputs)).unwrap())), CHECKSUM);
}

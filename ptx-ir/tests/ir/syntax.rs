//! The parser and the printer.

use ptx_ir::{Function, Item, Module};

use crate::{HEADER, body, function, module};

const LLVM: &str = include_str!("llvm.ptx");

#[test]
fn what_llvm_prints_is_read_and_printed_again() {
    let module = Module::parse(LLVM).unwrap();
    module.verify().unwrap();
    let printed = include_str!("printed.ptx");
    assert_eq!(module.to_string(), printed);
    assert_eq!(Module::parse(printed).unwrap().to_string(), printed);
}

#[test]
fn statements_are_printed_as_they_are_read() {
    for text in [
        "@!%p1 setp.lt.and.s32 %p2|%p3, %r1, -5, !%p4;",
        "mov.b64 {_, %r1}, %rd0;",
        "ld.shared::cta.v2.f32 {%r0, %r1}, [%rd0+-8];",
        "ld.b32 %r0, [table+4];",
        "ld.local.b32 %r0, [16];",
        "selp.f32 %r0, 0f7FC00001, 0f80000000, %p0;",
        "mov.f64 %rd0, 0dFFF0000000000000;",
        "mov.b64 %rd0, -9223372036854775808;",
        "mov.u32 %r0, %ctaid.y;",
        "mov.u32 %r0, %clusterid.x;",
        "call.uni (%r0), helper, ();",
        "ld.global.L1::no_allocate.v8.b32 {%r0, %r1, %r2, %r3, %r4, %r5, %r6, _}, [%rd0];",
        "ld.weak.weak.weak.weak.weak.weak.weak.weak.b32 %r0, [%rd0];",
        "@%p0 // graph.in %rs0, 3, 1",
        "// graph.panic %rd0, %r0, %r1, %r2",
        r#".pragma "used_bytes_mask 0xf", "nounroll";"#,
    ] {
        assert_eq!(body(text).to_string(), format!("    {text}\n"));
    }
}

#[test]
fn every_way_to_write_a_constant_has_its_value() {
    for (constant, printed) in [
        ("0", "0"),
        ("0x1e", "30"),
        ("0x1e+1", "31"),
        ("017", "15"),
        ("0b101", "5"),
        ("7U", "7"),
        ("18446744073709551615", "-1"),
        ("1 + 2 * 3 - 4 * -2", "15"),
        ("-0f3F800000", "0fBF800000"),
        ("-1.5", "0dBFF8000000000000"),
        ("2.5e-1", "0d3FD0000000000000"),
        ("1E+1", "0d4024000000000000"),
    ] {
        assert_eq!(body(&format!("mov.b64 %rd0, {constant};")).to_string(), format!("    mov.b64 %rd0, {printed};\n"));
    }
}

#[test]
fn a_name_means_its_innermost_declaration() {
    for (text, printed) in [
        ("{ .reg .b32 %r1; neg.s32 %r1, %r2; } neg.s32 %r1, %r2;", "neg.s32 %r10, %r2; neg.s32 %r1, %r2;"),
        (
            "{ .reg .b32 t<2>; neg.s32 t1, t0; } { .reg .b64 t1; neg.s64 t1, 1; }",
            "neg.s32 %r11, %r10; neg.s64 %rd10, 1;",
        ),
        ("A: { bra A; A: } { bra A; }", "$L0: bra $L1; $L1: bra $L0;"),
        (
            ".reg .v2 .b32 v; ld.v2.b32 v, [%rd0]; neg.s32 v.y, v.r;",
            "ld.v2.b32 {%r10, %r11}, [%rd0]; neg.s32 %r11, %r10;",
        ),
        ("{ .local .b32 x; mov.b64 %rd0, x; } mov.b64 %rd0, x;", "mov.b64 %rd0, $V0; mov.b64 %rd0, x;"),
        ("/* exit;\n */ ret; // graph.input is no marker", "ret;"),
    ] {
        assert_eq!(body(text).to_string().split_whitespace().collect::<Vec<_>>().join(" "), printed);
    }
}

#[test]
fn a_register_that_is_a_parameter_is_declared_once() {
    let function = Function::parse(".func (.reg .b32 y) f(.reg .b32 x) { .reg .b32 t; neg.s32 t, x; }").unwrap();
    let printed = ".func (.reg .b32 %r0) f(.reg .b32 %r1)\n{\n    .reg .b32 %r2;\n    neg.s32 %r2, %r1;\n}\n";
    assert_eq!(function.to_string(), printed);
}

#[test]
fn a_large_initializer_keeps_every_value() {
    let values: Vec<_> = (0..100_000).map(|at| (at % 251).to_string()).collect();
    let item = format!(".global .align 1 .b8 table[100000] = {{{}}};\n", values.join(", "));
    let module = module(&item);
    assert!(matches!(&module.items[..], [Item::Variable(table)] if table.values.len() == 100_000));
    assert!(module.to_string().ends_with(&item));
}

#[test]
fn a_bad_statement_is_reported_with_its_line_and_cause() {
    for (text, message) in [
        ("ret }", "expected a name, and found `}`"),
        ("neg.s32 %r0 %r1;", "expected `;`, and found `%r1`"),
        ("neg.s32 %r0, é;", "expected a name, and found `é`"),
        ("neg.s32 %r0, 99999999999999999999;", "expected a name, and found `99999999999999999999`"),
        ("neg.s32 %r0, -%r1;", "expected a number, and found `%r1`"),
        ("ld.b32 %r0, [%rd0+%rd1];", "expected an integer, and found `%rd1`"),
        ("@%r0 ret;", "expected a predicate register, and found `%r0`"),
        (".reg .b7 x;", "expected a type, and found `.b7`"),
        (".texture .b32 x;", "expected a declaration, and found `.texture`"),
        (".local .b8 x[-1];", "expected a count, and found `-`"),
        (".pragma nounroll;", "expected a string, and found `nounroll`"),
        ("P: .callprototype () f ();", "expected `_`, and found `f`"),
        ("T: .branchtargets A; brx.idx %r0, T;", "`T` has an unknown label"),
        ("A: ret; A: ret;", "`A` is defined twice in one scope"),
        ("neg.s32 %r0, %r10;", "`%r10` is not a declared register, or a lane of one"),
        ("vadd.u32.u32.u32 %r0, %r1.b0, %r2;", "`%r1.b0` is not a declared register, or a lane of one"),
        (".reg .v2 .b32 v; call f, (v);", "expected a scalar, and found `v`"),
        (".reg .b32 x<4294967296>;", "a function can have at most 16777216 registers of one width"),
        (&"{".repeat(100_000), "expected no more nested blocks, and found `{`"),
    ] {
        let error = Function::parse(&function(&format!("/*\n*/\n{text}"))).unwrap_err();
        assert_eq!(error.to_string(), format!("line 3: {message}"));
    }
}

#[test]
fn a_bad_module_is_reported_with_its_line_and_cause() {
    for (text, message) in [
        ("", "line 1: expected `.version`, and found the end"),
        (".version 8", "line 1: expected a version, and found `8`"),
        (&HEADER.replace("64", "32"), "line 3: expected `64`, and found `32`"),
        (&format!("{HEADER}.func f() {{"), "line 4: expected a name, and found the end"),
        (&format!("{HEADER}.global .u8 x = {{1, 2}};"), "line 4: expected a name, and found `{`"),
        (&format!("{HEADER}.global .u8 x[1] = {{0(x)}};"), "line 4: 0x0 is not the mask of one byte"),
    ] {
        assert_eq!(Module::parse(text).unwrap_err().to_string(), message);
    }
    for text in [".func f();", ".global .u32 x;", ".func f() {} .func g() {}"] {
        let message = Function::parse(text).unwrap_err().message;
        assert!(message.starts_with("expected only the definition of one function"), "{message}");
    }
}

#[test]
fn damaged_text_is_refused_or_printed_in_a_form_that_can_be_read() {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..2000 {
        let (mut text, at, from) = (LLVM.to_owned(), random.usize(..LLVM.len() - 8), random.usize(..LLVM.len() - 8));
        text.replace_range(at..at + random.usize(..8), &LLVM[from..from + random.usize(..8)]);
        if let Some(module) = Module::parse(&text).ok().filter(|module| module.verify().is_ok()) {
            Module::parse(&module.to_string()).unwrap_or_else(|error| panic!("{error} in\n{module}"));
            accepted += 1;
        }
    }
    assert!((100..1900).contains(&accepted), "{accepted} were accepted");
}

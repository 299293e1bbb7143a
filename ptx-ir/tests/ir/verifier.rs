//! Each rule of the verifier, broken once.

use ptx_ir::{Body, Class, Label, Reg, Type, VariableId, op};

use crate::{body, module};

#[test]
fn registers_have_the_widths_of_their_types() {
    let text = "ld.s8 %rd0, [%rd1]; cvt.s8.u16 %r0, %rd0; shl.b64 %rd0, %rd0, %r0; mad.wide.u32 %rd0, %r0, %r1, %rd1;
                popc.b64 %r0, %rd0; selp.b16 %rs0, %rs1, 0, %p0; bfi.b64 %rd0, %rd1, %rd2, %r0, %r1;
                set.lt.u32.f64 %r0, %rd0, %rd1; mov.b64 {_, %r0}, %rd0; mul24.lo.u32 1, %rd0;";
    body(text).verify().unwrap();
    for text in [
        "add.s32 %rd0, %r0, 1;",
        "add.s32 %r0, %r0, %rd0;",
        "addc.u32 %r0, %rs0, 1;",
        "ld.b64 %r0, [%rd0];",
        "cvt.u32.u64 %r0, %r1;",
        "shl.b64 %rd0, %rd0, %rd1;",
        "mul.wide.u32 %r0, %r1, %r2;",
        "setp.eq.b32 %r0, %r1, 0;",
    ] {
        assert_eq!(body(text).verify().unwrap_err().to_string(), format!("`{text}` has a register of the wrong width"));
    }
}

#[test]
fn operands_fit_the_table() {
    for (text, fault) in [
        ("add.s32 %r0, %r1;", "has the wrong number of operands"),
        ("mov.b32;", "has the wrong number of operands"),
        ("ret 1;", "has the wrong number of operands"),
        ("mov.b32 1, %r0;", "has a result that is no register"),
        ("mov.b64 {%r0, 1}, %rd0;", "has a result that is no register"),
        ("ld.b32 [%rd0], %r0;", "has a result that is no register"),
        ("bra nowhere;", "names no label"),
    ] {
        assert_eq!(body(text).verify().unwrap_err().to_string(), format!("`{text}` {fault}"));
    }
}

/// The parser cannot make these bodies, but the builder can.
#[test]
fn a_body_uses_only_what_it_declares() {
    let fault = |build: fn(&mut Body)| {
        let mut body = body("A: ret;");
        build(&mut body);
        body.verify().unwrap_err().to_string()
    };
    const BEYOND: Reg = Reg { class: Class::Pred, number: 10 };
    assert_eq!(fault(|it| it.assign(BEYOND, 1)), "`mov.pred %p10, 1;` has an undeclared register");
    assert_eq!(fault(|it| it.jump_if(BEYOND, Label(0))), "`@%p10 bra $L0;` has an undeclared register");
    assert_eq!(fault(|it| _ = it.copy(Type::B64, VariableId(0))), "`mov.b64 %rd10, $V0;` has an undeclared variable");
    assert_eq!(fault(|it| it.mark(Label(0))), "`$L0` is unknown, or is placed twice");
    assert_eq!(fault(|it| it.mark(Label(1))), "`$L1` is unknown, or is placed twice");
    let unplaced = |body: &mut Body| {
        let label = body.label();
        body.jump(label);
    };
    assert_eq!(fault(unplaced), "`bra $L1;` goes to a label that is not placed");
    let number = |body: &mut Body| body.emit_if(Reg { class: Class::B32, number: 0 }, op!(ret), ());
    assert_eq!(fault(number), "`@%r0 ret;` has a guard that is no predicate");
}

#[test]
fn items_refer_to_each_other_rightly() {
    module(".func f() { .reg .b32 x; add.u32 x, WARP_SZ, 1; mov.u32 x, %smid; call g, (x); } .func g(.reg .b32 x) {}")
        .verify()
        .unwrap();
    for (items, fault) in [
        (".global .u32 f; .func f() {}", "`f` is defined twice"),
        (".global .u64 x = generic(y);", "in `x`: `y` is not defined"),
        (".func f() { st.b32 [y+4], 1; }", "in `f`: `y` is not defined"),
        (".func g(); .func f() { call g; }", "in `f`: `g` is not defined"),
        (".func f() { call f, (1); }", "in `f`: `call f, (1);` does not fit its callee"),
        (".global .u32 x; .func f() { call x; }", "in `f`: `call x;` does not fit its callee"),
        (".func f() { ret 1; }", "in `f`: `ret 1;` has the wrong number of operands"),
    ] {
        assert_eq!(module(items).verify().unwrap_err().to_string(), fault);
    }
}

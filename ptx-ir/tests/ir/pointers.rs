//! Pointer provenance, in bodies that get two pointers and a number.

use ptx_ir::analysis::Pointers;

use crate::body;

/// `%rd0` and `%rd1` are the pointers of parameters 0 and 1, and `%rd2` is a length. Each case has statements, the
/// parameter that a load from `%rd3` goes through after them, and the parameters that escape.
#[track_caller]
fn check(cases: &[(&str, Option<usize>, &[usize])]) {
    for &(text, through, escaped) in cases {
        let ports = "// graph.in %rd0, 0, 0\n // graph.in %rd1, 1, 0\n // graph.in %rd2, 0, 1\n";
        let body = body(&format!("{ports} {text} ld.b8 %rs0, [%rd3];"));
        let pointers = Pointers::of(&body, |port| port.word == 0);
        assert_eq!(pointers.through(body.instructions().last().unwrap()), through, "{text}");
        assert_eq!((0..2).filter(|&it| pointers.escapes(it)).collect::<Vec<_>>(), escaped, "{text}");
    }
}

#[test]
fn a_pointer_plus_a_number_is_traced() {
    check(&[
        ("mov.b64 %rd3, %rd1;", Some(1), &[]),
        ("shl.b64 %rd4, %rd2, 2; add.s64 %rd3, %rd4, %rd0;", Some(0), &[]),
        ("sub.s64 %rd3, %rd0, %rd2;", Some(0), &[]),
        ("ld.b32 %r0, [%rd0]; mad.wide.u32 %rd3, %r0, 4, %rd1;", Some(1), &[]),
        ("add.s64 %rd4, %rd0, 4; selp.b64 %rd3, %rd0, %rd4, %p0;", Some(0), &[]),
        ("bra B; A: add.s64 %rd3, %rd4, 4; B: mov.b64 %rd4, %rd0; @%p0 bra A;", Some(0), &[]),
        ("ld.b64 %rd4, [%rd0]; st.b64 [%rd1], %rd4; mov.b64 %rd3, %rd0;", Some(0), &[]),
    ]);
}

#[test]
fn anything_else_that_is_made_of_a_pointer_is_not() {
    check(&[
        ("selp.b64 %rd3, %rd0, %rd1, %p0;", None, &[0, 1]),
        ("selp.b64 %rd3, %rd0, 0, %p0;", None, &[0]),
        ("mov.b64 %rd3, %rd0; @%p0 mov.b64 %rd3, %rd1;", None, &[0, 1]),
        ("sub.s64 %rd3, %rd2, %rd0;", None, &[0]),
        ("sub.s64 %rd4, %rd1, %rd0; add.s64 %rd3, %rd0, %rd4;", None, &[0, 1]),
        ("and.b64 %rd3, %rd0, -16;", None, &[0]),
        ("mad.hi.u64 %rd3, %rd2, %rd2, %rd0;", None, &[0]),
        ("add.cc.u64 %rd3, %rd0, 1;", None, &[0]),
        ("mov.b64 {%r0, %r1}, %rd0; mov.b64 %rd3, {%r0, %r1};", None, &[0]),
        ("mov.b64 %rd4, table; add.s64 %rd3, %rd0, %rd4;", None, &[0]),
        ("add.s64 %rd3, %rd0, %rd9;", None, &[0]),
        ("// graph.in %rd3, 0, 0\n // graph.in %rd3, 1, 0\n", None, &[0, 1]),
    ]);
}

#[test]
fn a_pointer_that_escapes_into_registers_is_still_traced() {
    check(&[
        ("setp.eq.b64 %p0, %rd0, 0; selp.b32 %r0, 1, 0, %p0; st.b32 [%rd1], %r0; mov.b64 %rd3, %rd0;", Some(0), &[0]),
        ("ld.global.b32 %r0, [%rd0]; mov.b64 %rd3, %rd0;", Some(0), &[0]),
        ("// graph.out %rd0, 2, 0\n mov.b64 %rd3, %rd0;", Some(0), &[0]),
    ]);
}

/// What comes back in `%rd5` may be the pointer itself, and then `%rd3` is no pointer but a distance.
#[test]
fn a_pointer_that_may_come_back_as_a_number_is_not_traced() {
    let call = ".param .b64 a, b; st.param.b64 [a], %rd0; call (b), helper, (a); ld.param.b64 %rd5, [b];";
    for (leak, escaped) in [
        ("st.b64 [%rd9], %rd0; ld.b64 %rd5, [%rd9];", &[0][..]),
        ("atom.exch.b64 %rd5, [%rd9], %rd0;", &[0]),
        ("selp.b64 %rd4, %rd0, %rd1, %p0; st.b64 [%rd9], %rd4; ld.b64 %rd5, [%rd9];", &[0, 1]),
        ("mov.b64 {%r0, %r1}, %rd0; st.v2.b32 [%rd9], {%r0, %r1}; ld.b64 %rd5, [%rd9];", &[0]),
        (call, &[0]),
        ("prefetchu.L1 [%rd9]; ld.b64 %rd5, [%rd9];", &[0, 1]),
    ] {
        check(&[(&format!("{leak} sub.s64 %rd3, %rd0, %rd5;"), None, escaped)]);
    }
}

//! The stores that a body is sure to make.

use ptx_ir::Port;
use ptx_ir::analysis::{Interval, Pointers, certain_stores};

use crate::body;

#[test]
fn a_store_is_certain_if_every_return_follows_it() {
    // `%rd0` is the pointer, and `%rd2` is that of one of its first 32 words.
    let start = "// graph.in %rd0, 0, 0\n // graph.in %rd1, 1, 0\n mul.lo.u64 %rd3, %rd1, 4; add.s64 %rd2, %rd0, %rd3;";
    let ranks = [(Port { parameter: 1, word: 0 }, Interval::new(0_u64, 31))];
    for (text, wanted) in [
        ("st.b32 [%rd2], 0; st.f32 [%rd2+128], %r0; ret;", &[[0, 124], [128, 252]][..]),
        ("@%p0 bra A; st.b32 [%rd0], 0; A: st.b32 [%rd0+4], 0; ret;", &[[4, 4]]),
        ("@%p0 bra A; st.b32 [%rd0], 0; ret; A: exit;", &[[0, 0]]),
        ("@%p0 bra A; st.b32 [%rd0], 0; ret; A: ret;", &[]),
        ("@%p0 bra A; ret; A: st.b32 [%rd0], 0; ret;", &[]),
        ("@%p0 st.b32 [%rd0], 0; ret;", &[]),
        ("st.b16 [%rd0], 0; st.b32 [%rd4], 0; ret;", &[]),
        ("A: st.b32 [%rd0], 0; @%p0 bra A; ret;", &[]),
    ] {
        let body = body(&format!("{start} {text}"));
        let found = certain_stores(&body, &Pointers::of(&body, |port| port.parameter == 0), 0, 4, &ranks);
        assert_eq!(Vec::from_iter(found.iter().map(|it| [it.low, it.high])), wanted, "{text}");
    }
}

#[test]
fn an_address_that_a_branch_changes_can_be_anywhere() {
    let body = body("// graph.in %rd0, 0, 0\n @%p0 bra A; add.s64 %rd0, %rd0, 64; A: st.b32 [%rd0], 0; ret;");
    let found = certain_stores(&body, &Pointers::of(&body, |_| true), 0, 4, &[]);
    assert!(matches!(found[..], [it] if it.low <= 0 && 64 <= it.high));
}

//! Control-flow graphs, and the table of effects that they rest on.

use ptx_ir::analysis::Flow;
use ptx_ir::{Effects, Operand, Reg};

use crate::body;

#[test]
fn blocks_end_at_labels_and_branches() {
    for (text, expected) in [
        ("", "[[]]"),
        ("add.s32 %r0, %r0, 1;", "[[1], []]"),
        ("A: B: ret;", "[[1], []]"),
        ("@%p0 bra A; trap; A: exit;", "[[2, 1], [], []]"),
        ("A: @%p0 bra A;", "[[0, 1], []]"),
        ("T: .branchtargets B, A, B; brx.idx %r0, T; A: bra B; B: ret;", "[[2, 1, 2], [2], []]"),
    ] {
        let successors: Vec<_> = Flow::of(&body(text)).unwrap().blocks.iter().map(|it| it.successors()).collect();
        assert_eq!(format!("{successors:?}"), expected, "{text}");
    }
}

#[test]
fn what_llvm_does_not_write_has_no_graph() {
    let table = "T: .branchtargets A; @%p0 brx.idx %r0, T; A: ret;";
    for text in ["@%p0 ret;", "@%p0 exit;", "bra nowhere;", "mul24.lo.u32 %r0, %r0, 1; ret;", table] {
        assert!(Flow::of(&body(text)).is_none(), "{text}");
    }
}

#[test]
fn orders_follow_the_edges_and_not_the_text() {
    let body = body("bra B; A: ret; B: @%p0 bra A; exit; bra A;");
    let flow = Flow::of(&body).unwrap();
    let (reached, hot) = (flow.reverse_postorder(), flow.topological_order().unwrap());
    assert!(reached == [0, 2, 1, 3] || reached == [0, 2, 3, 1], "{reached:?}");
    assert_eq!((hot.len(), hot.last()), (4, Some(&1)));
    assert_eq!(hot.into_iter().filter(|&block| block != 4).collect::<Vec<_>>(), [0, 2, 1]);
}

#[test]
fn loops_are_found_by_their_headers() {
    for (text, expected) in [
        ("@%p0 bra A; A: ret;", "Some([])"),
        ("A: bra A;", "Some([(0, [0])])"),
        ("A: mov.b32 %r0, 0; B: @%p0 bra B; @%p1 bra A; ret;", "Some([(0, [0, 1, 2]), (1, [1])])"),
        ("A: @%p0 bra B; bra A; B: @%p1 bra A; ret;", "Some([(0, [0, 1, 2])])"),
        ("@%p0 bra B; A: mov.b32 %r0, 0; B: @%p1 bra A; ret;", "None"),
    ] {
        let body = body(text);
        let flow = Flow::of(&body).unwrap();
        let loops = flow.loops().map(|loops| sorted(loops.into_iter().map(|(header, all)| (header, sorted(all)))));
        assert_eq!(format!("{loops:?}"), expected, "{text}");
        assert_eq!(flow.has_loop(), expected != "Some([])", "{text}");
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect::<std::collections::BinaryHeap<_>>().into_sorted_vec()
}

#[test]
fn markers_and_panics_add_nothing_to_the_length() {
    let body = body("// graph.in %r0, 0, 0\n @%p0 bra A; neg.s32 %r0, %r0; ret; A: call.uni panic, (); exit;");
    assert_eq!(Flow::of(&body).unwrap().hot_length(), 3);
}

#[test]
fn a_harmless_body_ends_and_writes_only_its_own() {
    for (text, expected) in [
        ("ld.b32 %r0, [%rd0]; st.local.b32 [%rd1], %r0; add.cc.u32 %r0, %r0, 1;", true),
        ("@%p0 bra A; ret; A: st.b32 [%rd0], 1; call.uni panic, (); exit;", true),
        ("st.b32 [%rd0], 1;", false),
        ("st.shared.b32 [%rd0], 1;", false),
        ("atom.add.u32 %r0, [%rd0], 1;", false),
        ("ld.acquire.gpu.b32 %r0, [%rd0];", false),
        ("call.uni helper, ();", false),
        ("barrier.sync 0;", false),
        ("A: @%p0 bra A;", false),
        ("T: .branchtargets A; brx.idx %r0, T; A: ret;", false),
    ] {
        assert_eq!(Flow::of(&body(text)).unwrap().is_harmless(), expected, "{text}");
    }
}

#[test]
fn instructions_read_write_and_do_what_the_table_says() {
    let (memory, meets) = (Effects::LOADS | Effects::STORES, Effects::MEETS | Effects::ORDERS);
    for (text, writes, reads, effects) in [
        ("@!%p0 add.s32 %r0, %r1, 1;", "%r0", "%r1 %p0", Effects::NONE),
        ("mov.b64 {%r0, %r1}, %rd0;", "%r0 %r1", "%rd0", Effects::NONE),
        ("setp.lt.and.u32 %p0|%p1, %r0, 1, !%p2;", "%p0 %p1", "%r0 %p2", Effects::NONE),
        ("add.cc.u32 %r0, %r1, 1;", "%r0", "%r1", Effects::CARRIES),
        ("mov.u32 %r0, %smid;", "%r0", "", Effects::ORDERS),
        ("st.v2.b32 [%rd0], {%r0, %r1};", "", "%rd0 %r0 %r1", Effects::STORES),
        ("atom.cas.b32 %r0, [%rd0], %r1, %r2;", "%r0", "%rd0 %r1 %r2", memory),
        ("bar.sync %r0;", "", "%r0", meets),
        ("barrier.red.or.pred %p0, 1, %p1;", "%p0", "%p1", meets),
        ("call (%r0), helper, (%r1);", "%r0", "%r1", memory | Effects::CALLS | Effects::ORDERS),
        ("// graph.in %r0, 0, 0", "%r0", "", Effects::TRANSFERS),
        ("// graph.out %r0, 0, 0", "", "%r0", Effects::TRANSFERS),
        ("mul24.lo.u32 %r0, %r1, 1;", "%r0 %r1", "%r0 %r1", Effects::ALL),
        ("add.novel.u32 %r0, %r1, 1;", "%r0 %r1", "%r0 %r1", Effects::ALL),
    ] {
        let body = body(text);
        let it = body.instructions().next().unwrap();
        let names =
            |all: Vec<Reg>| all.into_iter().map(|it| Operand::from(it).to_string()).collect::<Vec<_>>().join(" ");
        let found = (&*names(it.writes().collect()), &*names(it.reads().collect()), it.effects());
        assert_eq!(found, (writes, reads, effects), "{text}");
    }
}

#[test]
fn a_latch_is_where_a_loop_goes_round_and_not_where_its_text_goes_back() {
    // The loop starts at B, and goes on to A, which runs into B again.
    let body = body("bra B; A: add.u32 %r0, %r0, 1; B: @%p0 bra A; ret;");
    assert_eq!(Vec::from_iter(Flow::of(&body).unwrap().latches().map(|it| it.end)), [3]);
}

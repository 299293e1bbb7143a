//! Deadlocks, divergence and stacks.

use ptx_simulator::Kind;

use crate::{Case, SEEDS, case, with_items};

#[test]
fn an_exit_releases_only_a_barrier_of_the_whole_block() {
    let after_exits = |from, barrier| {
        case(1, 64, &format!("setp.ge.u32 %p, %t, {from}; @%p exit;\n{barrier} // here\nst.b32 [%own], 1;"))
    };
    after_exits(32, "barrier.sync 1;").gives(&[1; 32]);
    after_exits(33, "barrier.sync 1, 64;").gives(&[1; 33]);
    after_exits(32, "barrier.sync 1, 64;").reports(Kind::Deadlock, "waits at barrier 1");
}

#[test]
fn a_reducing_barrier_counts_the_threads_that_are_left() {
    let body = "setp.ge.u32 %p, %t, 40; @%p exit; setp.ge.u32 %p, %t, 3; bar.red.popc.u32 %r0, 0, %p;
        barrier.red.and.pred %q, 1, %p; selp.b32 %r1, 100, 0, %q; barrier.red.or.pred %q, 1, !%p; selp.b32 %r2, 1000, 0, %q;
        add.u32 %r0, %r0, %r1; add.u32 %r0, %r0, %r2; st.global.b32 [%own], %r0;";
    case(1, 96, body).gives(&[1037; 40]);
}

#[test]
fn a_warp_that_arrives_does_not_wait() {
    let body = "setp.ge.u32 %p, %t, 32; @%p bra TAKE; st.global.b32 [%own+128], 6; bar.arrive 2, 64; exit;
        TAKE: bar.sync 2, 64; ld.global.b32 %r0, [%own]; st.global.b32 [%own+-128], %r0;";
    case(1, 64, body).gives(&[6; 64]);
}

#[test]
fn the_halves_of_a_warp_meet_at_different_instructions_of_one_kind() {
    let halves = |other| {
        let body = format!(
            "setp.lt.u32 %p, %t, 16; mov.b32 %r0, 0; @%p bra LOW;
            {other} bra END; // here
            LOW: shfl.sync.bfly.b32 %r0, %t, 16, 31, -1; // here
            END: st.global.b32 [%own], %r0;"
        );
        case(1, 32, &body)
    };
    halves("shfl.sync.bfly.b32 %r0, %t, 16, 31, -1;").gives(&[16, 17, 18]);
    halves("barrier.sync 0;").reports(Kind::Deadlock, "waits for the lanes 0xffffffff");
}

#[test]
fn a_warp_need_not_reconverge_by_itself() {
    let body = "setp.lt.u32 %p, %t, 16; @%p bra JOIN; mov.b32 %r1, 0; JOIN: activemask.b32 %r0;
        setp.ne.u32 %p, %r0, -1; @%p red.global.max.u32 [%x], 1;";
    assert!((0..SEEDS).any(|seed| case(4, 256, body).run(seed).unwrap()[0] == 1));
}

#[test]
fn a_lock_passes_between_the_threads_of_a_warp() {
    let body = "LOCK: atom.acquire.gpu.global.cas.b32 %r0, [%x+4], 0, 1; setp.ne.u32 %p, %r0, 0; @%p bra LOCK;
        ld.global.b32 %r1, [%x]; add.u32 %r1, %r1, 1; st.global.b32 [%x], %r1; st.release.gpu.global.b32 [%x+4], 0;";
    case(2, 40, body).gives(&[80, 0]);
}

#[test]
fn blocks_that_wait_for_each_other_must_all_be_resident() {
    let body = "setp.ne.u32 %p, %t, 0; @%p exit; red.global.add.u32 [%x], 1; mov.u32 %r1, %nctaid.x;
        POLL: ld.relaxed.gpu.global.b32 %r0, [%x]; setp.lt.u32 %p, %r0, %r1; @%p bra POLL; // here";
    case(4, 1024, body).gives(&[4]);
    case(5, 1024, body).reports(Kind::Deadlock, "1 blocks have no processor");
}

/// A function with 100 bytes of variables, which returns the sum of 1 to `n`.
const TRIANGLE: &str = ".func (.param .b32 sum) triangle(.param .b32 n) {
    .local .align 4 .b8 depot[100]; .reg .pred %p; .reg .b32 %n, %sum;
    ld.param.b32 %n, [n]; st.local.b32 [depot], %n; mov.b32 %sum, 0; setp.eq.u32 %p, %n, 0; @%p bra DONE;
    sub.u32 %n, %n, 1; { .param .b32 a; .param .b32 r; st.param.b32 [a], %n;
    call (r), triangle, (a); // here
    ld.param.b32 %sum, [r]; } ld.local.b32 %n, [depot]; add.u32 %sum, %sum, %n;
    DONE: st.param.b32 [sum], %sum; ret; }";

#[test]
fn recursion_has_the_stack_that_was_set() {
    let body = "{ .param .b32 a; .param .b32 r; st.param.b32 [a], %t; call (r), triangle, (a); ld.param.b32 %r0, [r]; }
        st.global.b32 [%own], %r0;";
    let sums: Vec<_> = (0..32).map(|n| n * (n + 1) / 2).collect();
    with_items(TRIANGLE, 1, 8, body).gives(&sums[..8]);
    with_items(TRIANGLE, 1, 32, body).reports(Kind::StackOverflow, "a thread has 1024");
    Case { stack_size: 4096, ..with_items(TRIANGLE, 1, 32, body) }.gives(&sums);
}

#[test]
fn direct_calls_get_the_stack_that_they_need_and_indirect_ones_do_not() {
    let large = ".func large() { .local .align 4 .b8 depot[5000]; st.local.b32 [depot+4996], 1; ret; }";
    with_items(large, 1, 1, "call large; st.b32 [%x], 1;").gives(&[1]);
    with_items(large, 1, 1, "mov.u64 %d0, large; shape: .callprototype _ ();\ncall %d0, shape; // here")
        .reports(Kind::StackOverflow, "`large`");
}

#[test]
fn every_block_that_fits_starts_while_the_others_are_busy() {
    let body = "setp.eq.u32 %p, %b, 0; @%p st.relaxed.gpu.global.b32 [%x], 1;
        BUSY: red.global.add.u32 [%x+4], 1; ld.relaxed.gpu.global.b32 %r0, [%x]; setp.eq.u32 %p, %r0, 0; @%p bra BUSY;";
    case(200, 1, body).gives(&[1]);
}

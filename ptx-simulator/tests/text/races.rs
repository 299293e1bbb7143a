//! Accesses within one kernel, and what orders them.

use ptx_simulator::Kind;

use crate::{Case, case};

/// Each thread stores its number in shared memory, and after `between` reads that of the thread `apart` from it.
fn exchange(apart: u32, between: &str) -> Case {
    let body = format!(
        "mad.lo.u32 %r0, %t, 4, %s; xor.b32 %r1, %t, {apart}; mad.lo.u32 %r1, %r1, 4, %s;
        st.shared.b32 [%r0], %t; // here
        {between}
        ld.shared.b32 %r2, [%r1]; // here
        st.global.b32 [%own], %r2;"
    );
    case(1, 64, &body)
}

#[test]
fn warps_need_a_barrier_of_the_block() {
    for barrier in ["bar.sync 0;", "barrier.sync 3, 64;", "setp.eq.u32 %p, 0, 0; bar.red.popc.u32 %r3, 0, %p;"] {
        exchange(32, barrier).gives(&[32, 33, 34]);
    }
    for too_little in ["", "bar.warp.sync -1;", "membar.cta;", "shr.u32 %r3, %t, 5; barrier.sync %r3, 32;"] {
        exchange(32, too_little).reports(Kind::Race, "nothing orders this");
    }
}

#[test]
fn the_threads_of_a_warp_are_not_in_step() {
    exchange(0, "").gives(&[0, 1, 2]);
    exchange(1, "bar.warp.sync -1;").gives(&[1, 0, 3]);
    exchange(1, "").reports(Kind::Race, "the write by thread");
    exchange(1, "shfl.sync.idx.b32 %r3, %t, 0, 31, -1;").reports(Kind::Race, "the write by thread");
}

#[test]
fn a_write_must_follow_every_read() {
    let body = |between| {
        format!("ld.global.b32 %r0, [%x]; // here\n{between} setp.eq.u32 %p, %t, 0; @%p st.global.b32 [%x], 1; // here")
    };
    case(1, 96, &body("bar.sync 0;")).gives(&[1]);
    case(1, 96, &body("bar.warp.sync -1;")).reports(Kind::Race, "read");
    case(3, 96, &body("bar.sync 0;")).reports(Kind::Race, "of `test` at line");
}

#[test]
fn neighbouring_bytes_are_apart() {
    let body = |width| {
        format!(
            "cvt.u64.u32 %d0, %t; add.u64 %d0, %d0, %x; and.b64 %d0, %d0, -{}; st.global.b{width} [%d0], 1; // here",
            width / 8
        )
    };
    case(1, 4, &body(8)).gives(&[0x0101_0101]);
    case(1, 4, &body(16)).reports(Kind::Race, "this write and the write");
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let body = |load| format!("red.global.add.u32 [%x], 1; // here\n{load}.global.b32 %r0, [%x]; // here");
    case(3, 64, &body("ld.relaxed.gpu")).gives(&[192]);
    case(3, 64, &body("ld")).reports(Kind::Race, "atomic write");
}

#[test]
fn volatile_stores_to_shared_memory_must_agree() {
    let body = |value| {
        format!(
            "st.volatile.shared.b32 [tile], {value}; // here\nld.volatile.shared.b32 %r0, [tile]; st.b32 [%own], %r0;"
        )
    };
    case(1, 64, &body("7")).gives(&[7; 64]);
    case(1, 64, &body("%t")).reports(Kind::Race, "write");
}

/// Block 0 does `first` in its second warp, and sets a flag with `post`. Block 1 polls that, and does `then`.
fn message(first: &str, post: &str, [poll, seen]: [&str; 2], then: &str) -> Case {
    let body = format!(
        "setp.eq.u32 %p, %t, 0; setp.eq.u32 %q, %b, 1; @%q bra TAKE;
        setp.eq.u32 %q, %t, 40; @%q {first}; // here
        bar.sync 0; @!%p exit; {post}.global.b32 [%x+8], 1; exit;
        TAKE: @!%p bra TAKEN;
        POLL: {poll}.global.b32 %r0, [%x+8]; setp.eq.u32 %q, %r0, 0; @%q bra POLL; {seen}
        TAKEN: bar.sync 0; setp.ne.u32 %q, %t, 50; @%q exit;
        {then}; // here"
    );
    case(2, 64, &body)
}

#[test]
fn a_release_and_an_acquire_order_two_blocks() {
    let passing =
        |post, poll| message("st.global.b32 [%x], 5", post, poll, "ld.global.b32 %r0, [%x]; st.global.b32 [%x+4], %r0");
    let (acquire, relaxed) = (["ld.acquire.gpu", ""], ["ld.relaxed.gpu", ""]);
    passing("st.release.gpu", acquire).gives(&[5, 5, 1]);
    passing("membar.gl; st.volatile", ["ld.volatile", "fence.acq_rel.gpu;"]).gives(&[5, 5, 1]);
    for (post, poll) in [("st.relaxed.gpu", acquire), ("st.release.gpu", relaxed), ("st.release.cta", acquire)] {
        passing(post, poll).reports(Kind::Race, "the write by thread 40 of block 0");
    }
}

#[test]
fn a_relaxed_flag_after_a_barrier_orders_reads_alone() {
    let after = |first| message(first, "st.relaxed.gpu", ["ld.relaxed.gpu", ""], "st.global.b32 [%x], 6");
    after("ld.global.b32 %r1, [%x]").gives(&[6]);
    after("st.global.b32 [%x], 5").reports(Kind::Race, "this write and the write");
}

#[test]
fn a_non_coherent_load_of_what_the_kernel_writes() {
    let (store, load) =
        ("st.global.b32 [%own], 3; // here\n", |at| format!("ld.global.nc.b32 %r0, [%own+{at}]; // here\n"));
    case(1, 32, &format!("{store} bar.sync 0; {}", load(128))).gives(&[3; 32]);
    case(1, 32, &format!("{store} bar.sync 0; {}", load(0))).reports(Kind::NonCoherent, "overlaps the write");
    case(1, 32, &format!("{} bar.sync 0; {store}", load(0)))
        .reports(Kind::NonCoherent, "overlaps the non-coherent read");
}

#[test]
fn an_asynchronous_copy_ends_only_when_it_is_awaited() {
    let copy = |wait| {
        let body = format!(
            "st.global.b32 [%own], %t; mad.lo.u32 %r0, %t, 4, %s; cp.async.ca.shared.global [%r0], [%own], 4; {wait}
            ld.shared.b32 %r1, [%r0]; // here
            add.u32 %r1, %r1, 10; st.global.b32 [%own], %r1;"
        );
        case(1, 64, &body)
    };
    copy("cp.async.wait_all;").gives(&[10, 11, 12]);
    copy("cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1;").gives(&[10, 11, 12]);
    copy("cp.async.commit_group; cp.async.wait_group 1;").reports(Kind::Race, "an unfinished copy");
    copy("bar.sync 0;").reports(Kind::Race, "an unfinished copy");
}

#[test]
fn a_bulk_copy_ends_at_its_mbarrier() {
    let copy = |space, expected, wait: &str| {
        let body = format!(
            "st.global.b32 [%own], %t; setp.eq.u32 %p, %t, 0; @%p mbarrier.init.shared.b64 [tile+128], 1; bar.sync 0;
            @%p mbarrier.arrive.expect_tx.shared.b64 _, [tile+128], {expected};
            @%p cp.async.bulk.{space}.global.mbarrier::complete_tx::bytes [tile], [%x+16], 32, [tile+128];
            {wait}
            ld.shared.b32 %r0, [tile+4]; // here
            bar.sync 0; st.global.b32 [%own], %r0;"
        );
        case(1, 64, &body)
    };
    let wait = "AGAIN: mbarrier.try_wait.parity.shared.b64 %q, [tile+128], 0; @!%q bra AGAIN; // here";
    copy("shared::cta", 32, wait).gives(&[5; 64]);
    copy("shared::cluster", 32, wait).gives(&[5; 64]);
    copy("shared::cta", 32, "bar.sync 0;").reports(Kind::Race, "an unfinished copy");
    copy("shared::cta", 48, wait).reports(Kind::Deadlock, "polls");
}

//! Stray accesses, unwritten registers and unknown instructions.

use ptx_simulator::{Kind, Launch};

use crate::{case, kernel, machine, with_items};

#[test]
fn an_access_outside_an_allocation() {
    let store = |threads, offset| case(1, threads, &format!("st.global.b32 [%own+{offset}], 7; // here"));
    store(256, 0).gives(&[7; 256]);
    store(257, 0).reports(Kind::OutOfBounds, "thread 256 of block 0: 4 bytes at offset 1024 are outside 1024 bytes");
    store(1, -4).reports(Kind::OutOfBounds, "offset -4");
    case(1, 1, "mov.b64 %d0, 0; ld.b32 %r0, [%d0]; // here").reports(Kind::OutOfBounds, "no allocation");
}

#[test]
fn an_access_outside_shared_local_or_constant_memory() {
    for (declared, space) in [
        ("", "shared.b32 %r0, [tile"),
        (".local .align 4 .b8 a[256];", "local.b32 %r0, [a"),
        ("", "global.b32 %r0, [table"),
    ] {
        let load = |at| with_items(".global .b32 table[64];", 1, 1, &format!("{declared} ld.{space}+{at}]; // here"));
        load(252).gives(&[0]);
        load(256).reports(Kind::OutOfBounds, "offset 256");
    }
}

#[test]
fn memory_that_has_been_freed() {
    let (mut machine, buffer) = machine(0);
    let launch = Launch::new(kernel("st.global.b32 [%x], 1;"), 1, 1, buffer.to_le_bytes().into());
    machine.run(&launch).unwrap();
    machine.unmap(buffer);
    assert_eq!(machine.run(&launch).unwrap_err().kind, Kind::OutOfBounds);
}

#[test]
fn a_misaligned_access() {
    let store = |offset| case(1, 1, &format!("st.global.v2.b32 [%x+{offset}], {{1, 2}}; // here"));
    store(8).gives(&[0, 0, 1, 2]);
    store(4).reports(Kind::Misaligned, "8 bytes are at offset 4");
}

#[test]
fn an_address_of_another_space() {
    let through = |made: &str, space: &str| {
        case(1, 1, &format!("{made}\nst{space}.b32 [%d0], 5; // here\nld.shared.b32 %r0, [tile]; st.b32 [%x], %r0;"))
    };
    let (shared, generic) = ("mov.u64 %d0, tile;", "cvta.shared.u64 %d0, tile;");
    through(shared, ".shared").gives(&[5]);
    through(generic, "").gives(&[5]);
    through(shared, "").reports(Kind::WrongSpace, "shared address 0x400 is used as a generic one");
    through(shared, ".global").reports(Kind::WrongSpace, "used as a global one");
    through(shared, ".local").reports(Kind::WrongSpace, "used as a local one");
    through(generic, ".shared").reports(Kind::WrongSpace, "generic address of shared memory");
    through(generic, ".global").reports(Kind::WrongSpace, "generic address of shared memory");
    through("mov.b64 %d0, %x;", ".shared").reports(Kind::WrongSpace, "global address");
}

#[test]
fn an_unwritten_register_that_reaches_memory_or_a_branch() {
    let uses = [
        ("add.u32 %r1, %r0, 1; st.global.b32 [%own], %r1;", "the value"),
        ("mad.wide.u32 %d0, %r0, 4, %x; ld.global.b32 %r1, [%d0];", "the address"),
        ("setp.eq.u32 %q, %r0, 0; @%q bra END; END:", "the guard"),
        ("setp.eq.u32 %q, %r0, 0; mov.b32 %r1, 1; @%q mov.b32 %r1, 2; st.global.b32 [%own], %r1;", "the value"),
        ("shfl.sync.idx.b32 %r1, %r0, 31, 31, -1; st.global.b32 [%own], %r1;", "the value"),
    ];
    for (used, what) in uses {
        let written_in =
            |lanes| case(1, 32, &format!("setp.lt.u32 %p, %t, {lanes}; @%p mov.b32 %r0, 0;\n{used} // here"));
        written_in(32).gives(&[]);
        written_in(31).reports(Kind::Unwritten, what);
    }
}

#[test]
fn an_unwritten_register_that_has_no_effect() {
    let dropped = [
        "setp.eq.u32 %p, %t, 0; selp.b32 %r1, 9, %r0, %p;",
        "shl.b32 %r1, %r0, 8; or.b32 %r1, %r1, 9; and.b32 %r1, %r1, 255;",
        "mov.b64 %d0, {9, %r0}; cvt.u32.u64 %r1, %d0;",
        "setp.ne.u32 %p, %t, 0; and.pred %p, %p, %q; mov.b32 %r1, 9; @%p exit;",
        ".local .align 8 .b8 padded[8]; st.local.v2.b32 [padded], {9, %r0}; ld.local.b32 %r1, [padded];",
    ];
    dropped.iter().for_each(|code| case(1, 1, &format!("{code} st.global.b32 [%x], %r1;")).gives(&[9]));
}

#[test]
fn an_unknown_instruction_or_function_is_reported_if_it_is_reached() {
    for (code, mentions) in [("frobnicate.b32 %r0, %t;", "`frobnicate.b32`"), ("call elsewhere;", "`elsewhere`")] {
        let body = format!("setp.eq.u32 %p, %t, 1;\n@%p {code} // here");
        let with_threads = |threads| with_items(".extern .func elsewhere();", 1, threads, &body);
        with_threads(1).gives(&[0]);
        with_threads(2).reports(Kind::Unknown, mentions);
    }
}

#[test]
fn a_trap() {
    let with_threads = |threads| case(1, threads, "setp.eq.u32 %p, %t, 40;\n@%p trap; // here");
    with_threads(40).gives(&[0]);
    with_threads(41).reports(Kind::Trap, "thread 40");
}

//! Kernels and copies that edges order, or do not.

use ptx_simulator::{Kind, Launch, Order, Report};

use crate::{SEEDS, kernel, machine, words};

const PRODUCER: &str = "griddepcontrol.launch_dependents; st.global.b32 [%own], 4;";

/// Runs kernels of one warp, each with a programmatic edge from the one before.
fn chain(bodies: &[&str], checks_races: bool, seed: u64) -> Result<u32, Report> {
    let (mut machine, buffer) = machine(seed);
    machine.checks_races = checks_races;
    let launches: Vec<_> =
        bodies.iter().map(|body| Launch::new(kernel(body), 1, 32, buffer.to_le_bytes().into())).collect();
    let chained: Vec<_> = launches.iter().zip(0_usize..).map(|(launch, at)| (launch, at.saturating_sub(1))).collect();
    machine.run_after(&Order::default(), &chained).map(|_| words(&mut machine, buffer)[32])
}

fn outcome(bodies: &[&str]) -> Result<u32, Kind> {
    chain(bodies, true, 0).map_err(|report| report.kind)
}

fn consumer(wait: &str, load: &str) -> String {
    format!("{wait} {load}.b32 %r0, [%own]; st.global.b32 [%own+128], %r0;")
}

#[test]
fn a_dependent_kernel_must_wait_before_it_reads() {
    assert_eq!(outcome(&[PRODUCER, &consumer("griddepcontrol.wait;", "ld.global")]), Ok(4));
    assert_eq!(outcome(&[PRODUCER, &consumer("", "ld.global")]), Err(Kind::Race));
    assert_eq!(outcome(&[PRODUCER, &consumer("griddepcontrol.wait;", "ld.global.nc")]), Err(Kind::NonCoherent));
}

#[test]
fn a_kernel_that_does_not_wait_orders_nothing_for_the_next() {
    let last = consumer("griddepcontrol.wait;", "ld.global");
    assert_eq!(outcome(&[PRODUCER, "griddepcontrol.launch_dependents; griddepcontrol.wait;", &last]), Ok(4));
    assert_eq!(outcome(&[PRODUCER, "griddepcontrol.launch_dependents;", &last]), Err(Kind::Race));
}

#[test]
fn a_dependent_kernel_starts_early() {
    let slow = "griddepcontrol.launch_dependents; mov.b32 %r0, 0;
        AGAIN: add.u32 %r0, %r0, 1; setp.lt.u32 %p, %r0, 5000; @%p bra AGAIN; st.global.b32 [%own], 4;";
    (0..SEEDS).for_each(|seed| assert_eq!(chain(&[slow, &consumer("", "ld.global")], false, seed).unwrap(), 0));
}

#[test]
fn only_edges_order_operations() {
    for has_edge in [true, false] {
        let (mut machine, buffer) = machine(0);
        let filled = machine.fill(&Order::default(), buffer, &[1, 2], 6).unwrap();
        let after = if has_edge { filled } else { Order::default() };
        let launch = Launch::new(
            kernel("ld.global.b8 %h, [%x+11]; st.global.b8 [%x+12], %h;"),
            1,
            1,
            buffer.to_le_bytes().into(),
        );
        match machine.run_after(&after, &[(&launch, 0)]) {
            Ok(_) => assert!(has_edge && words(&mut machine, buffer)[2..4] == [0x0201_0201, 2]),
            Err(report) => assert!(!has_edge && report.to_string().contains("the write by a memset"), "{report}"),
        }
    }
}

#[test]
fn the_seed_chooses_the_order_of_blocks_and_warps() {
    let first_to_come = |seed| {
        let (mut machine, buffer) = machine(seed);
        let body = "mad.lo.u32 %r0, %b, 1000, %t; add.u32 %r0, %r0, 1; atom.global.cas.b32 %r1, [%x], 0, %r0;";
        machine.run(&Launch::new(kernel(body), 6, 128, buffer.to_le_bytes().into())).unwrap();
        words(&mut machine, buffer)[0]
    };
    let firsts: Vec<_> = (0..SEEDS).map(first_to_come).collect();
    assert_eq!(firsts, (0..SEEDS).map(first_to_come).collect::<Vec<_>>());
    assert!(
        firsts.iter().any(|it| it / 1000 != firsts[0] / 1000) && firsts.iter().any(|it| it % 1000 != firsts[0] % 1000)
    );
}

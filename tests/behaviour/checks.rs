//! The faults that only the real buffers show. Each is reported once, with its file and line.

use cuda_graph::builder::Lend;
use cuda_graph::kernels::*;
use cuda_graph::prelude::*;
use cuda_graph::{Error, Expr, GraphBuilder, Result};

use crate::setup::{assert_mentions, message};

/// Expects one fault, in the statement of this file that starts with `statement`.
#[track_caller]
fn refused(graph: Result<Graph>, statement: &str, parts: &[&str]) {
    let Err(Error::Invalid(faults)) = graph else { panic!("the graph should have been refused") };
    assert_eq!(faults.len(), 1, "{faults:#?}");
    let (line, column) = (faults[0].site.location().line(), faults[0].site.location().column());
    let source = &include_str!("checks.rs").lines().nth(line as usize - 1).unwrap()[column as usize - 1..];
    assert!(source.starts_with(statement), "the fault is at {source:?}");
    assert_mentions(&faults[0].to_string(), &[&[format!("{}:{line}:", file!()).as_str()], parts].concat());
}

fn buffers<const N: usize>(len: usize) -> [Buffer<f32>; N] {
    let device = Device::cpu();
    [(); N].map(|()| device.zeros(len).unwrap())
}

#[test]
fn views_race_only_where_they_overlap() {
    let [mut x] = buffers(10);
    let mut halves = |cut: usize| cuda_graph! { node a = fill(&mut x[..5], 1.0); node b = fill(&mut x[cut..], 2.0); };
    refused(halves(4), "fill(&mut x[cut", &["`a` and `b` race on `x`", "edge a -> b"]);
    halves(5).unwrap();
}

#[test]
fn a_moving_view_conflicts_with_all_that_it_could_reach() {
    let ([mut x], at) = (buffers(10), Param::new(8_usize));
    let (low, high) = (0_usize, 2_usize);
    refused(cuda_graph! { copy(&x[low..high], &mut x[at..at + 2]); }, "copy", &["gets `x` twice"]);
}

#[test]
fn iterations_of_a_for_and_child_graphs_can_race() {
    let [mut x, mut y] = buffers(4);
    refused(cuda_graph! { for k in 0..5 { node a = fill(&mut x, k as f32); } }, "fill", &["race on `x`"]);
    let child = cuda_graph! { copy(&x, &mut y); }.unwrap();
    refused(
        cuda_graph! { node a = graph(&child); node b = fill(&mut x, 0.0); },
        "fill",
        &["`a` reads it, `b` writes it"],
    );
}

#[test]
fn a_cycle_can_close_through_a_child() {
    let [mut x] = buffers(4);
    let child = cuda_graph! { fill(&mut x, 0.0); }.unwrap();
    let graph = cuda_graph! { node a = fill(&mut x, 1.0); graph(&child); node b = fill(&mut x, 2.0); edge b -> a; };
    refused(graph, "fill", &["cycle", "implicit: both use `x`"]);
}

#[test]
fn lengths_bounds_and_rows_must_fit() {
    let ([x], [mut y], n) = (buffers(6), buffers(4), 7_usize);
    refused(cuda_graph! { axpy(1.0, &x, &mut y); }, "axpy", &["`x` has 6", "`y` has 4"]);
    refused(cuda_graph! { fill(&mut y[1..n], 0.0); }, "fill", &["1..7", "length is 4"]);
    refused(cuda_graph! { y[0] = x[n]; }, "y[0]", &["index 7", "length 6"]);
    refused(cuda_graph! { matvec(&x.rows(4), &x, &mut y); }, "matvec", &["`x` does not divide into rows of 4"]);
    refused(cuda_graph! { sum(&x, &mut y); }, "sum", &["needs a scalar"]);
    let mut total = Device::cpu().scalar(0).unwrap();
    refused(cuda_graph! { test_kernels::count_indices(&mut total); }, "count_indices", &["count_indices<<<n>>>"]);
}

#[test]
fn each_kind_of_memory_goes_only_where_it_can() {
    let ([x], mut pinned) = (buffers(4), Device::cpu().host_zeros(4).unwrap());
    refused(cuda_graph! { scale(1.0, &x, &mut pinned); }, "scale", &["needs a `Buffer`", "`pinned`"]);
    refused(cuda_graph! { host(|_: &[f32]| {}, &x); }, "host", &["needs a `HostBuffer`", "`x`"]);
}

#[test]
fn a_loop_must_be_able_to_end() {
    let ([mut x], i) = (buffers(4), 1_usize);
    refused(cuda_graph! { while x[0] < 1.0 { x[i] += 1.0; } }, "while", &["cannot end"]);
}

#[test]
fn a_child_cannot_bring_a_host_node_into_a_body() {
    let child = cuda_graph! { host(|| {}); }.unwrap();
    refused(cuda_graph! { repeat _i in 0..2 { graph(&child); } }, "host", &["`host` node inside"]);
}

#[test]
fn the_builder_checks_what_the_macro_would() {
    let (mut outer, mut inner) = (GraphBuilder::new(), GraphBuilder::new());
    let (a, b) = (outer.empty(), inner.empty());
    outer.edge(a, b);
    refused(outer.build(), "edge", &["another block"]);

    let mut builder = GraphBuilder::new();
    builder.break_loop();
    refused(builder.build(), "break_loop", &["not inside a loop"]);

    let mut builder = GraphBuilder::new();
    let (_, mut t) = builder.alloc::<f32>(3);
    builder.free(&t);
    builder.fill(t.view_mut(), 1.0);
    refused(builder.build(), "fill", &["after its `free`"]);
    assert_mentions(&message(t.to_vec()), &["temporary"]);

    let (mut outer, mut inner) = (GraphBuilder::new(), GraphBuilder::new());
    let (_, mut t) = inner.alloc::<f32>(3);
    outer.if_else([(Expr::of(true), inner)], None);
    outer.fill(t.view_mut(), 1.0);
    refused(outer.build(), "fill", &["outside the block"]);

    let mut builder = GraphBuilder::new();
    let (pinned, n) = (Device::cpu().host_zeros::<u8>(3).unwrap(), Device::cpu().scalar(1_u32).unwrap());
    builder.host(Lend((pinned.view().end(&n),)).to_host(|_| {}));
    refused(builder.build(), "host", &["cannot depend on device memory"]);
}

#[test]
fn every_fault_is_reported_at_once() {
    let ([x], [mut y], n) = (buffers(6), buffers(4), 7_usize);
    let graph = cuda_graph! { copy(&x, &mut y); y[n] = 0.0; };
    assert!(matches!(graph, Err(Error::Invalid(faults)) if faults.len() == 2));
}

#[test]
fn nesting_has_a_limit() {
    let nest = |depth| (0..depth).try_fold(GraphBuilder::new().build()?, |child, _| cuda_graph! { graph(&child); });
    nest(64).unwrap();
    assert_mentions(&message(nest(65)), &["more than 64 deep"]);
}

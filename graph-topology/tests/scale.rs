//! Blocks of 100,000 statements need a linear number of edges and no deep stack.

use graph_topology::{Access, Problem, Statement, order, reduce};

const N: usize = 100_000;

fn access(resource: usize, writes: bool) -> Access<usize> {
    Access { resource, range: 0..u64::MAX, writes }
}

fn block(statement: impl Fn(usize) -> (bool, Vec<Access<usize>>)) -> Vec<Statement<usize>> {
    (0..N).map(statement).map(|(named, accesses)| Statement { named, fence: false, accesses }).collect()
}

fn chain(length: usize) -> Vec<(usize, usize)> {
    (1..length).map(|to| (to - 1, to)).collect()
}

/// The number of edges left after `reduce`.
fn essential_edges(statements: &[Statement<usize>], explicit: &[(usize, usize)]) -> usize {
    let order = order(statements, explicit).unwrap();
    assert!(order.edges.len() < 4 * N);
    let mut rank = vec![0; N];
    order.sequence.iter().enumerate().for_each(|(index, &statement)| rank[statement] = index);
    let mut predecessors = vec![Vec::new(); N];
    order.edges.iter().for_each(|edge| predecessors[rank[edge.to]].push(rank[edge.from]));
    reduce(&mut predecessors);
    predecessors.iter().map(Vec::len).sum()
}

#[test]
fn a_chain_that_reads_what_its_head_wrote() {
    for (named, explicit) in [(false, Vec::new()), (true, chain(N))] {
        let statements = block(|i| (named, vec![access(0, true), access(1, i == 0)]));
        assert_eq!(essential_edges(&statements, &explicit), N - 1);
    }
}

#[test]
fn a_named_chain_whose_second_half_reads_the_first_in_reverse() {
    let statements = block(|i| (true, vec![access(i.min(N - 1 - i), i < N / 2)]));
    assert_eq!(essential_edges(&statements, &chain(N)), N - 1);
}

#[test]
fn a_wide_fan() {
    let edges: Vec<_> = (1..N - 1).flat_map(|i| [(0, i), (i, N - 1)]).collect();
    for (named, explicit) in [(false, &[][..]), (true, &edges)] {
        let statements = block(|i| (named, vec![access(0, i == 0 || i == N - 1)]));
        assert_eq!(essential_edges(&statements, explicit), 2 * (N - 2));
    }
}

#[test]
fn disjoint_ranges_of_one_resource() {
    let part = |i| Access { resource: 0, range: i as u64..i as u64 + 1, writes: true };
    let statements = block(|i| (false, vec![if i == N - 1 { access(0, false) } else { part(i) }]));
    assert_eq!(essential_edges(&statements, &[]), N - 1);
}

#[test]
fn named_writers_chained_backwards_then_unnamed_readers() {
    let statements = block(|i| (i < N / 2, vec![access(0, i < N / 2)]));
    let backwards: Vec<_> = chain(N / 2).into_iter().map(|(from, to)| (to, from)).collect();
    assert_eq!(essential_edges(&statements, &backwards), N - 1);
}

#[test]
fn one_long_cycle_is_one_problem() {
    let problems = order(&block(|_| (false, vec![access(0, true)])), &[(N - 1, 0)]).unwrap_err();
    assert!(matches!(&problems[..], [Problem::Cycle(edges)] if edges.len() == N));
}

#[test]
fn one_missing_edge_is_one_problem() {
    let problems = order(&block(|i| (true, vec![access(0, i == 0)])), &chain(N)[1..]).unwrap_err();
    assert!(matches!(problems[..], [Problem::Race(a, b)] if (a.statement, b.statement) == (0, 1)));
}

#[test]
fn many_reads_of_all_that_many_have_written_and_then_as_many_writes() {
    let part = |i| Access { resource: 0, range: i as u64..i as u64 + 1, writes: true };
    let (third, is_read) = (N / 3, |i| i / (N / 3) == 1);
    let statements = block(|i| (false, vec![if is_read(i) { access(0, false) } else { part(i % third) }]));
    let order = order(&statements, &[]).unwrap();
    assert!(order.edges.len() < 4 * N);
    let edges: std::collections::HashSet<_> = order.edges.iter().map(|edge| (edge.from, edge.to)).collect();
    let (first, last) = (third, 2 * third - 1);
    assert!((0..third).all(|at| edges.contains(&(at, first)) && edges.contains(&(last, 2 * third + at))));
    assert!((first + 1..last).all(|read| edges.contains(&(first, read)) && edges.contains(&(read, last))));
}

//! The crate against its definition, computed pair by pair.

use std::collections::HashSet;

use graph_topology::{Access, Cause, Edge, Problem, Statement, aliases, order, reduce};
use proptest::collection::vec;
use proptest::prelude::*;

type Block = (Vec<Statement<u8>>, Vec<(usize, usize)>);

fn access() -> impl Strategy<Value = Access<u8>> {
    (0..2u8, 0..5u64, 0..7u64, any::<bool>()).prop_map(|(resource, start, end, writes)| Access {
        resource,
        range: start..end,
        writes,
    })
}

/// Most edges follow one random order, so that many blocks with backward edges have no cycle.
fn block() -> impl Strategy<Value = Block> {
    let statement = (prop::bool::weighted(0.7), prop::bool::weighted(0.04), vec(access(), 0..4))
        .prop_map(|(named, fence, accesses)| Statement { named, fence, accesses });
    vec((statement, 0..3u8), 1..10).prop_flat_map(|ranked| {
        let (statements, ranks): (Vec<_>, Vec<_>) = ranked.into_iter().unzip();
        let edge = (0..ranks.len(), 0..ranks.len(), prop::bool::weighted(0.03));
        vec(edge, 0..12).prop_map(move |edges| {
            let kept = edges.into_iter().filter(|&(a, b, wild)| wild || (ranks[a], a) < (ranks[b], b));
            (statements.clone(), kept.map(|(a, b, _)| (a, b)).collect())
        })
    })
}

fn clash(a: &Access<u8>, b: &Access<u8>) -> bool {
    a.resource == b.resource && (a.writes || b.writes) && a.range.clone().any(|index| b.range.contains(&index))
}

fn conflict(a: &Statement<u8>, b: &Statement<u8>) -> bool {
    a.accesses.iter().any(|a| b.accesses.iter().any(|b| clash(a, b)))
}

fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|second| (0..second).map(move |first| (first, second)))
}

fn closure(count: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Vec<Vec<bool>> {
    let mut path = vec![vec![false; count]; count];
    edges.into_iter().for_each(|(from, to)| path[from][to] = true);
    for via in 0..count {
        for (from, to) in (0..count * count).map(|cell| (cell / count, cell % count)) {
            path[from][to] |= path[from][via] && path[via][to];
        }
    }
    path
}

fn defined_paths((statements, explicit): &Block) -> Vec<Vec<bool>> {
    let implicit = pairs(statements.len()).filter(|&(a, b)| {
        let (a, b) = (&statements[a], &statements[b]);
        a.fence || b.fence || (!(a.named && b.named) && conflict(a, b))
    });
    closure(statements.len(), implicit.chain(explicit.iter().copied()))
}

fn has_its_cause(edge: &Edge, (statements, explicit): &Block) -> bool {
    let (from, to) = (&statements[edge.from], &statements[edge.to]);
    match edge.cause {
        Cause::Explicit => explicit.contains(&(edge.from, edge.to)),
        Cause::Fence => edge.from < edge.to && (from.fence || to.fence),
        Cause::Conflict(access) => {
            let other = if access.statement == edge.from { to } else { from };
            edge.from < edge.to
                && !(from.named && to.named)
                && [edge.from, edge.to].contains(&access.statement)
                && other.accesses.iter().any(|other| clash(other, access.of(statements)))
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(10_000))]

    #[test]
    fn order_follows_the_definition(block in block()) {
        let (statements, explicit) = &block;
        let count = statements.len();
        let path = defined_paths(&block);
        let cyclic = (0..count).any(|node| path[node][node]);
        let races = |a: usize, b: usize| conflict(&statements[a], &statements[b]) && !path[a][b] && !path[b][a];

        match order(statements, explicit) {
            Ok(order) => {
                prop_assert!(!cyclic && !pairs(count).any(|(a, b)| races(a, b)));
                let joined: HashSet<_> = order.edges.iter().map(|edge| (edge.from, edge.to)).collect();
                prop_assert_eq!(joined.len(), order.edges.len());
                prop_assert_eq!(&closure(count, joined), &path);
                prop_assert!(order.edges.iter().all(|edge| has_its_cause(edge, &block)));
                for &(from, to) in explicit {
                    let edge = Edge { from, to, cause: Cause::Explicit };
                    prop_assert!(order.edges.contains(&edge));
                }
                let mut left: Vec<usize> = (0..count).collect();
                for next in order.sequence {
                    let first_ready = left.iter().position(|&to| left.iter().all(|&from| !path[from][to]));
                    prop_assert_eq!(left.remove(first_ready.unwrap()), next);
                }
                prop_assert!(left.is_empty());
            }
            Err(problems) => {
                prop_assert!(!problems.is_empty());
                for problem in problems {
                    match problem {
                        Problem::Cycle(edges) => {
                            prop_assert!(edges.iter().all(|edge| has_its_cause(edge, &block)));
                            prop_assert!(edges.iter().zip(edges.iter().cycle().skip(1)).all(|(a, b)| a.to == b.from));
                            prop_assert_eq!(edges.last().unwrap().cause, Cause::Explicit);
                        }
                        Problem::Race(a, b) => {
                            prop_assert!(!cyclic && a.statement < b.statement && races(a.statement, b.statement));
                            prop_assert!(clash(a.of(statements), b.of(statements)));
                        }
                    }
                }
            }
        }
    }

    #[test]
    fn aliases_are_the_clashing_pairs(accesses in vec(access(), 0..6)) {
        let expected: Vec<_> = pairs(accesses.len()).filter(|&(a, b)| clash(&accesses[a], &accesses[b])).collect();
        prop_assert_eq!(aliases(&accesses), expected);
    }

    #[test]
    fn a_small_graph_reduces_to_exactly_the_edges_with_no_detour(edges in vec((0..12usize, 0..12usize), 0..50)) {
        let edges: Vec<_> = edges.into_iter().filter(|(from, to)| from < to).collect();
        let path = closure(12, edges.iter().copied());
        let mut predecessors = vec![Vec::new(); 12];
        edges.iter().for_each(|&(from, to)| predecessors[to].push(from));
        reduce(&mut predecessors);
        for (from, to) in pairs(12) {
            let detour = (0..12).any(|via| path[from][via] && path[via][to]);
            prop_assert_eq!(predecessors[to].contains(&from), path[from][to] && !detour);
        }
    }
}

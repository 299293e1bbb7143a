//! Reading the logs of a launch, and giving each of its nanoseconds to the rows that took it.

use std::collections::BTreeSet;
use std::time::Duration;

use graph_compiler::abi::MARK_BITS;
use graph_compiler::plan::Stamp;
use graph_compiler::stamps::{Activity, Logged};
use indexmap::IndexMap;

use super::{Profile, ProfileRow, Span};
use crate::Site;

/// What tells one row from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'a> {
    Statements(&'a [Site], Option<u64>),
    /// A barrier, with the statements that ran last before it.
    Barrier(&'a [Site]),
    Overhead(&'static str, Site),
}

impl Key<'_> {
    fn row(self) -> ProfileRow {
        let titles = |sites: &[Site]| sites.iter().map(|it| it.title()).collect::<Vec<_>>().join(", ");
        let (name, sites, elements) = match self {
            Self::Statements(sites, elements) => (titles(sites), sites.to_vec(), elements),
            Self::Barrier(sites) => (format!("barrier after {}", titles(sites)), sites.to_vec(), None),
            Self::Overhead(kind, site) => (format!("{kind} before {}", site.title()), vec![site], None),
        };
        ProfileRow { name, sites, elements, runs: 0, total: Duration::ZERO }
    }
}

#[derive(Default)]
struct Rows<'a>(IndexMap<Key<'a>, ProfileRow>);

impl<'a> Rows<'a> {
    /// Counts a run of the row.
    fn span(&mut self, key: Key<'a>, start: u64, end: u64) -> Span {
        let entry = self.0.entry(key);
        let row = entry.index();
        entry.or_insert_with(|| key.row()).runs += 1;
        Span { row, start, end }
    }

    /// Shares each stretch of time among the statements that were running, or else among the waits. A stretch in which
    /// nothing was running is the launch of the next node, and becomes a run of its own.
    fn share_out(&mut self, runs: &mut Vec<Vec<Span>>) {
        let spans: Vec<_> = runs.iter().flatten().copied().collect();
        // A span that ends as it starts is never open.
        let ends = spans.iter().zip(0..).flat_map(|(span, at)| [(span.start, false, at), (span.end, true, at)]);
        let mut events: Vec<(u64, bool, usize)> = ends.collect();
        events.sort_unstable();
        let (mut now, mut working, mut waiting) = (0, BTreeSet::<usize>::new(), BTreeSet::new());
        for (time, is_end, at) in events {
            let open = if working.is_empty() { &waiting } else { &working };
            let mut takers: Vec<_> = open.iter().filter(|_| time > now).map(|&at| spans[at].row).collect();
            if takers.is_empty() && time > now {
                let gap = self.span(Key::Overhead("launch", self.0[spans[at].row].sites[0]), now, time);
                takers.push(gap.row);
                runs.push(vec![gap]);
            }
            for (number, &row) in (0..).zip(&takers) {
                self.0[row].total += Duration::from_nanos((time - now + number) / takers.len() as u64);
            }
            let is_work = matches!(self.0.get_index(spans[at].row), Some((Key::Statements(..), _)));
            let open = if is_work { &mut working } else { &mut waiting };
            let _ = if is_end { open.remove(&at) } else { open.insert(at) };
            now = time;
        }
    }
}

impl Profile {
    pub(crate) fn read(nodes: &[Logged], words: &[u64]) -> Self {
        let count = |stamp: &Stamp| words[stamp.counts.reach.start as usize];
        let log = |it: &Stamp| &words[it.log.reach.start as usize..][..count(it).min(it.log.capacity()) as usize];
        // The clock's bits wrap around, so times count from shortly before one of them.
        let some = nodes.iter().find_map(|node| log(&node.first).first()).unwrap_or(&0) >> MARK_BITS << MARK_BITS;
        let time = |word: u64| word.wrapping_sub(some).wrapping_add(1 << 63) >> MARK_BITS;

        let (mut rows, mut runs) = (Rows::default(), Vec::new());
        for node in nodes {
            let (stamps, own_site) = (log(&node.first), std::slice::from_ref(&node.site));
            let mut latest = own_site;
            for (&start, &end) in stamps.iter().zip(node.end.as_ref().map_or(stamps.get(1..).unwrap_or_default(), log))
            {
                let mark = (start % (1 << MARK_BITS)) as usize;
                let key = match node.activities.get(mark) {
                    Some(Activity::Statements(sites, elements)) => {
                        latest = if sites.is_empty() { own_site } else { sites };
                        Key::Statements(latest, *elements)
                    }
                    Some(Activity::Barrier) => Key::Barrier(latest),
                    Some(&Activity::Overhead(kind, site)) => Key::Overhead(kind, site),
                    None => continue,
                };
                let span = rows.span(key, time(start), time(end).max(time(start)));
                match runs.last_mut().filter(|_| mark > 0) {
                    Some(run) => Vec::push(run, span),
                    None => runs.push(vec![span]),
                }
            }
        }
        let first = runs.iter().flatten().map(|span| span.start).min().unwrap_or(0);
        runs.iter_mut().flatten().for_each(|span| (span.start, span.end) = (span.start - first, span.end - first));
        rows.share_out(&mut runs);
        runs.sort_by_key(|run| run[0].start);
        let is_complete = nodes.iter().all(|node| count(&node.first) <= node.first.log.capacity());
        Self { rows: rows.0.into_values().collect(), runs, is_complete }
    }
}

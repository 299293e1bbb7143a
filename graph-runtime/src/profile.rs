//! The times of one launch, from the logs of its [stamps](graph_compiler::stamps).

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use indexmap::IndexMap;
use miniserde::Serialize;

use crate::Site;
use graph_compiler::abi::MARK_BITS;
use graph_compiler::graph::View;
use graph_compiler::stamps::{Activity, Logged};

/// Where the time of one launch went. It prints as a table.
#[derive(Clone, Debug)]
pub struct Profile {
    rows: Vec<ProfileRow>,
    /// Each run of a node.
    runs: Vec<Vec<Span>>,
    is_complete: bool,
}

/// The time of one statement, or of several that run as one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfileRow {
    /// The statements' names, or what the kernel does first, such as `barrier before …`.
    pub name: String,
    /// The statements.
    pub sites: Vec<Site>,
    /// How often it ran.
    pub runs: u64,
    /// The time of all its runs.
    pub total: Duration,
}

/// Nanoseconds from the first stamp.
#[derive(Clone, Copy, Debug)]
struct Span {
    row: usize,
    start: u64,
    end: u64,
}

/// A span in the Chrome trace format. Its category is its file and line.
#[derive(Serialize)]
struct TraceEvent<'a> {
    name: &'a String,
    cat: String,
    ph: &'a str,
    ts: f64,
    dur: f64,
    pid: u32,
    tid: usize,
}

impl ProfileRow {
    fn new(activity: &Activity) -> Self {
        let titles = |sites: &[Site]| sites.iter().map(|it| it.title()).collect::<Vec<_>>().join(", ");
        let (name, sites) = match activity {
            Activity::Statements(sites) => (titles(sites), sites.clone()),
            Activity::Awaiting(sites) => (format!("barrier, waiting for {}", titles(sites)), sites.clone()),
            Activity::Overhead(kind, site) => (format!("{kind} before {}", site.title()), vec![*site]),
        };
        Self { name, sites, runs: 0, total: Duration::ZERO }
    }

    fn location(&self) -> String {
        self.sites.first().map(|site| site.location().to_string()).unwrap_or_default()
    }
}

impl Profile {
    pub(crate) fn read(nodes: &[Logged], words: &[u64]) -> Self {
        let log = |view: &View| {
            let (count, stamps) =
                words[view.reach.start as usize..view.reach.end as usize].split_first().expect("it has a count");
            (&stamps[..stamps.len().min(*count as usize)], *count as usize <= stamps.len())
        };
        // The clock's bits wrap around, so times count from shortly before one of them.
        let some = nodes.iter().find_map(|node| log(&node.log).0.first()).unwrap_or(&0) >> MARK_BITS << MARK_BITS;
        let time = |word: u64| word.wrapping_sub(some).wrapping_add(1 << 63) >> MARK_BITS;

        let (mut rows, mut runs) = (IndexMap::new(), Vec::new());
        for node in nodes {
            let stamps = log(&node.log).0;
            let ends = node.ends.as_ref().map_or(stamps.get(1..).unwrap_or_default(), |ends| log(ends).0);
            for (&start, &end) in stamps.iter().zip(ends) {
                let mark = (start % (1 << MARK_BITS)) as usize;
                let Some(activity) = node.activities.get(mark) else { continue };
                let entry = rows.entry(activity);
                let span = Span { row: entry.index(), start: time(start), end: time(end).max(time(start)) };
                let row = entry.or_insert_with(|| ProfileRow::new(activity));
                (row.runs, row.total) = (row.runs + 1, row.total + Duration::from_nanos(span.end - span.start));
                match runs.last_mut().filter(|_| mark > 0) {
                    Some(run) => Vec::push(run, span),
                    None => runs.push(vec![span]),
                }
            }
        }
        runs.sort_by_key(|run| run[0].start);
        let first = runs.first().map_or(0, |run| run[0].start);
        runs.iter_mut().flatten().for_each(|span| (span.start, span.end) = (span.start - first, span.end - first));
        Self { rows: rows.into_values().collect(), runs, is_complete: nodes.iter().all(|node| log(&node.log).1) }
    }

    /// One for each statement that ran, or each group of fused ones, and for the waits between them.
    pub fn rows(&self) -> &[ProfileRow] {
        &self.rows
    }

    /// From the start of the first node to the end of the last.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.runs.iter().flatten().map(|span| span.end).max().unwrap_or(0))
    }

    /// Whether there was room to log every run. If not, the last ones of some nodes are missing.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// Every run, as JSON in the Chrome trace format, which <https://ui.perfetto.dev> opens. Nodes that overlap are on
    /// different tracks.
    pub fn to_trace(&self) -> String {
        let (mut tracks, mut events) = (Vec::new(), Vec::new());
        for run in &self.runs {
            let track = tracks.iter().position(|&free| free <= run[0].start).unwrap_or(tracks.len());
            tracks.resize(tracks.len().max(track + 1), 0);
            tracks[track] = run[run.len() - 1].end;
            events.extend(run.iter().map(|span| {
                let (row, [ts, dur]) =
                    (&self.rows[span.row], [span.start, span.end - span.start].map(|it| it as f64 / 1e3));
                let (name, cat) = (&row.name, row.location());
                miniserde::json::to_string(&TraceEvent { name, cat, ph: "X", ts, dur, pid: 1, tid: track + 1 })
            }));
        }
        format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
    }
}

impl Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let micros = |time: Duration| time.as_secs_f64() * 1e6;
        writeln!(f, "{:>12} {:>10} {:>8}  statements", "total µs", "mean µs", "runs")?;
        for row @ ProfileRow { name, runs, total, .. } in &self.rows {
            let total = micros(*total);
            writeln!(
                f,
                "{total:12.1} {:10.2} {runs:8}  {} ({})",
                total / *runs as f64,
                name.escape_debug(),
                row.location()
            )?;
        }
        let what = if self.is_complete { "the launch" } else { "the launch, as far as there was room to log it" };
        writeln!(f, "{:12.1} {:19}  {what}", micros(self.elapsed()), "")
    }
}

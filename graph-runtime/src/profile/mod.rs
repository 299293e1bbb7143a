//! The times of one launch, from the logs of its [stamps](graph_compiler::stamps).

mod read;

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use miniserde::Serialize;

use crate::Site;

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
    /// The statements' names, or what happens between statements, such as `wait before …`.
    pub name: String,
    /// The statements.
    pub sites: Vec<Site>,
    /// The most elements that they have, if they are calls. Statements that run at several sizes have a row for each.
    pub elements: Option<u64>,
    /// How often it ran.
    pub runs: u64,
    /// The time of all its runs. Statements that run side by side share that time equally.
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
    fn location(&self) -> String {
        self.sites.first().map(|site| site.location().to_string()).unwrap_or_default()
    }
}

impl Profile {
    /// One for each statement that ran, or each group of fused ones, and for the waits between them. Their totals
    /// add up to [`elapsed`](Self::elapsed).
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
        writeln!(f, "{:>12} {:>10} {:>8} {:>10}  statements", "total µs", "mean µs", "runs", "elements")?;
        for row @ ProfileRow { name, elements, runs, total, .. } in &self.rows {
            let total = micros(*total);
            writeln!(
                f,
                "{total:12.1} {:10.2} {runs:8} {:>10}  {} ({})",
                total / *runs as f64,
                elements.map(|it| it.to_string()).unwrap_or_default(),
                name.escape_debug(),
                row.location()
            )?;
        }
        let what = if self.is_complete { "the launch" } else { "the launch, as far as there was room to log it" };
        writeln!(f, "{:12.1} {:30}  {what}", micros(self.elapsed()), "")
    }
}

//! The schedule of a window that moves through the planes of its grid.
//!
//! In each turn the block loads one plane, and each call of each step works on a plane that is some way behind it: far
//! enough for its inputs to be there. What a call writes is a new *version* of its field, of which the block keeps as many
//! planes as later calls read. A plane is read from another warp no sooner than the turn after it was made, so one
//! exchange serves a whole turn.

use super::{Geometry, Sweep, TileStep, Variety, Y, Z};

pub struct Pipeline {
    pub stages: Vec<Stage>,
    pub versions: Vec<Version>,
    /// For each field, the version that is loaded, and the one that it ends as.
    pub first: Vec<Option<usize>>,
    pub last: Vec<Option<usize>>,
}

pub struct Stage {
    /// Its step, and its position among the sweep's.
    pub step: u64,
    pub at: usize,
    /// How many planes it is behind the one that is loaded.
    pub lag: i64,
    /// For each field, the version that it reads. Those that it makes are numbered in the order of the stages.
    pub sources: Vec<Option<usize>>,
}

pub struct Version {
    pub field: usize,
    pub lag: i64,
    /// For how many turns each of its planes is kept.
    pub kept: i64,
}

impl Stage {
    /// The first turn in which it has sound inputs.
    pub fn first_turn(&self, sweep: &Sweep, geometry: &Geometry) -> u64 {
        let depth = sweep.steps[self.at].stencil().expect("a stage is a call").depth[Z][0];
        self.lag as u64 + if geometry.holds_all(sweep, Z) { 0 } else { self.step * sweep.growth[Z][0] + depth }
    }
}

impl Pipeline {
    pub fn new(sweep: &Sweep, steps: u64, variety: Variety) -> Self {
        let (mut versions, mut stages) = (Vec::new(), Vec::new());
        let add = |versions: &mut Vec<Version>, field, lag| {
            versions.push(Version { field, lag, kept: 0 });
            versions.len() - 1
        };
        let loaded =
            |(at, it): (usize, &super::Field)| it.is_loaded[variety as usize].then(|| add(&mut versions, at, 0));
        let first: Vec<_> = sweep.fields.iter().enumerate().map(loaded).collect();
        let mut last = first.clone();
        for (step, (at, it)) in (0..steps).flat_map(|step| sweep.steps.iter().enumerate().map(move |it| (step, it))) {
            let stencil = match it {
                TileStep::Swap([a, b]) => {
                    last.swap(*a, *b);
                    continue;
                }
                TileStep::Apply(stencil) if stencil.runs_in(variety, sweep.grid) => stencil,
                TileStep::Apply(_) | TileStep::Assign { .. } => continue,
            };
            let mut reads = Vec::new();
            for it in stencil.uses() {
                let old = (it.writes && !stencil.covers(variety, sweep.grid)).then_some([0; 3]);
                let offsets = it.taps(1).into_iter().map(|tap| tap.0).chain(old);
                reads.extend(offsets.filter_map(|offset| Some((last[it.field]?, offset))));
            }
            let least =
                |&(version, offset): &(usize, [i64; 3])| versions[version].lag + offset[Z] + i64::from(offset[Y] != 0);
            let lag = reads.iter().map(least).fold(0, i64::max);
            for (version, offset) in reads {
                let version = &mut versions[version];
                version.kept = version.kept.max(lag - version.lag - offset[Z]);
            }
            stages.push(Stage { step, at, lag, sources: last.clone() });
            for written in stencil.uses().filter(|it| it.writes) {
                last[written.field] = Some(add(&mut versions, written.field, lag));
            }
        }
        Self { stages, versions, first, last }
    }

    /// How many turns pass between the load of a plane and the last work on it.
    pub fn lag(&self) -> u64 {
        self.stages.iter().map(|it| it.lag as u64).max().unwrap_or(0)
    }
}

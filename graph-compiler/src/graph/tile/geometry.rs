//! How a grid is cut into tiles, and a tile into the patches of its threads.
//!
//! The threads of a warp lie side by side along the last axis, and get each other's cells by shuffles. The warps lie
//! along the axis before it, and get each other's rows through shared memory. Along the first of three axes each thread
//! has the whole window, or else the window *moves* through the planes. On a grid of one axis each warp has a window of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::{Margin, Stencil, Sweep, X, Y, Z};
use crate::abi::{ALIGNMENT, WARP, word};

/// The most bytes that one access moves.
const WIDEST: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    /// The cells of a thread. The last is a power of two, as is the number of `warps`.
    pub patch: [u64; 3],
    pub warps: u64,
    /// The most steps that the rim is enough for.
    pub steps: u64,
    /// It is zero along an axis that one window holds all of.
    pub rim: Margin,
    /// The cells that a window owns.
    pub pitch: [u64; 3],
    /// Whether the window goes through its planes one at a time, with each step a few planes behind the one before.
    pub moves: bool,
    /// Whether all tiles run at once, and keep their windows for any number of steps. After each *round* of `steps`, they
    /// get their rims from each other by [mail](super::Mail), of which a thread waits for this many `letters` at a time.
    pub is_resident: bool,
    pub letters: u64,
    /// Whether it has code of the [interior](super::Variety::Interior) variety.
    pub has_interior: bool,
    /// How many steps, or planes, one trip of its loop has.
    pub unroll: u64,
    /// How many blocks a processor is to have room for.
    pub blocks: u64,
    /// The shared memory of one exchange between the warps. Two take turns.
    pub exchange_bytes: u64,
}

/// The words of one plane that each thread takes from the same lane of another warp, in one access.
#[derive(Clone)]
pub struct Parcel {
    pub field: usize,
    /// How far along the first axis the plane is from the element's, and how far the warp is from this one.
    pub planes: i64,
    pub warps: i64,
    /// The row, the column and the word of each, counted in the patch of the thread that takes them.
    pub words: Vec<(i64, u64, usize)>,
    pub bytes: u64,
}

impl Stencil {
    /// What it needs of other warps, where each thread has this `patch`.
    pub fn parcels(&self, sweep: &Sweep, patch: [u64; 3]) -> Vec<Parcel> {
        let (rows, mut wanted) = (patch[Y] as i64, BTreeMap::<_, BTreeSet<_>>::new());
        for it in self.uses() {
            for (offset, word) in it.taps(sweep.fields[it.field].words()) {
                for row in (offset[Y]..offset[Y] + rows).filter(|row| !(0..rows).contains(row)) {
                    let words = wanted.entry((it.field, offset[Z], row.div_euclid(rows))).or_default();
                    words.extend((0..patch[X]).map(|column| (row, column, word)));
                }
            }
        }
        let mut parcels = Vec::new();
        for ((field, planes, warps), words) in wanted {
            let each = word(sweep.fields[field].size);
            for words in Vec::from_iter(words).chunks((WIDEST / each) as usize) {
                let bytes = words.len().next_power_of_two() as u64 * each;
                parcels.push(Parcel { field, planes, warps, words: words.to_vec(), bytes });
            }
        }
        parcels
    }
}

impl Geometry {
    pub fn threads(&self) -> u64 {
        WARP * self.warps
    }

    /// How many varieties it has code for.
    pub fn varieties(&self) -> u64 {
        1 + u64::from(self.has_interior)
    }

    pub fn window(&self, axis: usize) -> u64 {
        self.rim[axis][0] + self.pitch[axis] + self.rim[axis][1]
    }

    /// How many warps lie along `axis` with windows of their own.
    pub fn windows(&self, sweep: &Sweep, axis: usize) -> u64 {
        if sweep.rank == 1 && axis == X { self.warps } else { 1 }
    }

    /// How many tiles there are along each axis.
    pub fn counts(&self, sweep: &Sweep) -> [u64; 3] {
        std::array::from_fn(|axis| sweep.grid[axis].div_ceil(self.pitch[axis] * self.windows(sweep, axis)))
    }

    pub fn tiles(&self, sweep: &Sweep) -> u64 {
        self.counts(sweep).iter().product()
    }

    /// Whether no tile could overwrite what another has yet to load.
    pub fn is_in_place(&self, sweep: &Sweep) -> bool {
        self.is_resident || !self.moves && self.tiles(sweep) == 1
    }

    /// How many cells of a row of a patch are always on one side of the grid's edge.
    pub fn cells_together(&self, sweep: &Sweep) -> u64 {
        if sweep.grid[X].is_multiple_of(self.patch[X]) { self.patch[X] } else { 1 }
    }

    /// Whether each step is worth code of its own, in which it leaves out the planes that those before it have spoilt.
    pub fn narrows(&self, sweep: &Sweep) -> bool {
        self.unroll > 1 && !self.is_resident && !self.holds_all(sweep, Z)
    }

    /// Whether one window holds all of `axis`, and so has no rim there that could be spoilt.
    pub fn holds_all(&self, sweep: &Sweep, axis: usize) -> bool {
        !sweep.wraps[axis] && self.rim[axis] == [0; 2] && self.pitch[axis] >= sweep.grid[axis]
    }

    /// Whether a cell's coordinate along `axis` equals its position in its patch, modulo `period`.
    pub fn repeats(&self, sweep: &Sweep, axis: usize, period: u64) -> bool {
        let lengths =
            [self.patch[axis], self.rim[axis][0], self.pitch[axis], sweep.grid[axis] * u64::from(sweep.wraps[axis])];
        !sweep.axes().contains(&axis)
            || !(self.moves && axis == Z) && lengths.iter().all(|it| it.is_multiple_of(period))
    }

    /// The bytes of each access, if a warp moves its rows of values of this `size` through shared memory. It does where
    /// the accesses of neighbouring threads would otherwise be far apart.
    pub fn staging_unit(&self, sweep: &Sweep, size: u64) -> Option<u64> {
        let (run, row) = (self.patch[X] * size, sweep.grid[X] * size);
        let unit = 1 << (WIDEST | run | row).trailing_zeros();
        let direct = if row.is_multiple_of(run) { unit } else { 1 << (WIDEST | size).trailing_zeros() };
        (run > 2 * direct).then_some(unit)
    }

    /// The shared memory that each warp has for that.
    pub fn staging_bytes(&self, sweep: &Sweep) -> u64 {
        let staged = sweep.fields.iter().filter(|it| self.staging_unit(sweep, it.size).is_some());
        staged.map(|it| (WARP * self.patch[X] * it.size).next_multiple_of(ALIGNMENT)).max().unwrap_or(0)
    }

    pub fn shared_bytes(&self, sweep: &Sweep) -> u64 {
        2 * self.exchange_bytes + self.warps * self.staging_bytes(sweep)
    }
}

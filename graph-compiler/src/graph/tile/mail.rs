//! Where [resident](Geometry::is_resident) tiles leave the cells that lie in each other's rims.
//!
//! A *letter* is 8 bytes: 4 of a value, and the number of the round that has made it. Reading the right number *is* the wait
//! for the value, so no fence or barrier comes between two rounds. Odd and even rounds use different halves of the mail, since a tile
//! can be one round ahead of its neighbour.

use super::{Geometry, Sweep, X};
use crate::abi::ALIGNMENT;

pub struct Mail {
    pub routes: Vec<Route>,
    /// The bytes of one half.
    pub half: u64,
}

/// The letters of one field. Each pair has an array over the grid, so that a warp's accesses lie side by side.
pub struct Route {
    pub field: usize,
    /// How many neighbouring cells travel together, and in how many letters.
    pub cells: u64,
    pub letters: u64,
    /// Where its first array starts, and how many entries each has.
    pub start: u64,
    pub entries: u64,
}

impl Mail {
    pub const LETTER: u64 = 8;

    pub fn of(sweep: &Sweep, geometry: &Geometry) -> Self {
        let (cells, mut half) = (geometry.cells_together(sweep), 0);
        let entries = sweep.grid.iter().product::<u64>() / cells;
        let changing = sweep.fields.iter().enumerate().filter(|it| it.1.is_replaced());
        let routes = Vec::from_iter(changing.map(|(field, it)| {
            let (letters, start) = ((cells * it.size).div_ceil(4), half);
            half += (entries * letters * Self::LETTER).next_multiple_of(ALIGNMENT);
            Route { field, cells, letters, start, entries }
        }));
        Self { routes, half }
    }
}

impl Route {
    /// For each array, where it starts and how many letters an entry has.
    pub fn arrays(&self) -> impl Iterator<Item = (u64, u64)> {
        let array = |first: u64| (self.start + first * self.entries * Mail::LETTER, (self.letters - first).min(2));
        (0..self.letters).step_by(2).map(array)
    }

    /// How many entries a thread has in one row of its patch.
    pub fn pieces(&self, geometry: &Geometry) -> u64 {
        geometry.patch[X] / self.cells
    }
}

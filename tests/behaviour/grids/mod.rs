//! Grids: their views, the rules between those, and tiling.

mod checks;
mod model;
mod random;
mod resident;
mod tiles;
mod views;

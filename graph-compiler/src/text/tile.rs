//! The details of a tile.

use super::names::{Names, list};
use crate::graph::Call;
use crate::graph::tile::{Tile, TileStep, Z};

/// `[a, b]` for the axes that the grid has.
fn along(tile: &Tile, value: impl Fn(usize) -> String) -> String {
    format!("[{}]", list(tile.sweep.axes().map(value)))
}

/// What its pass does, in one line.
pub(super) fn brief(names: &Names, call: &Call, tile: &Tile) -> String {
    let steps = names.term(call.operands[tile.steps].value().expect("the steps are a value"));
    let (window, grid) =
        (along(tile, |at| tile.geometry.window(at).to_string()), along(tile, |at| tile.sweep.grid[at].to_string()));
    let titles = list(tile.statements().map(|site| site.title()));
    format!("tiles of {window} over {grid}, {steps} {} of {titles}", if steps == "1" { "step" } else { "steps" })
}

pub(super) fn details(names: &Names, call: &Call, tile @ Tile { sweep, geometry, .. }: &Tile) -> Vec<String> {
    let rim = along(tile, |at| format!("{} + {}", geometry.rim[at][0], geometry.rim[at][1]));
    let traits = [
        Some(format!("rim {rim}, for {} steps", geometry.steps)),
        Some(format!("a thread has {}", along(tile, |at| geometry.patch[at].to_string()))),
        geometry.moves.then(|| format!("moves through {} planes", geometry.pitch[Z])),
        geometry.is_resident.then(|| format!("resident, and waits for {} letters at a time", geometry.letters)),
        geometry.has_interior.then(|| "no tests in the interior".to_owned()),
        (geometry.unroll > 1).then(|| format!("unrolled {} times", geometry.unroll)),
        Some(format!("blocks for each processor: {}", geometry.blocks)),
    ];
    let home = |at: usize| call.operands[at].reference().map(|it| names.slot(it.view.slot)).unwrap_or_default();
    let fields = sweep.fields.iter().zip(&tile.homes).enumerate().map(|(number, (field, homes))| {
        let ends = [("from", field.is_loaded), ("to", field.is_stored)].into_iter().zip(homes);
        let ends = ends.filter_map(|((word, in_variety), &at)| {
            Some(format!(
                "{word} {}{}",
                home(at?),
                if geometry.has_interior && !in_variety[1] { " near edges" } else { "" }
            ))
        });
        let is_staged = geometry.staging_unit(sweep, field.size).is_some() && homes.iter().any(Option::is_some);
        list(
            [format!("field {number} in registers")]
                .into_iter()
                .chain(ends)
                .chain(is_staged.then(|| "through shared memory".to_owned())),
        )
    });
    let steps = sweep.steps.iter().map(|step| match step {
        TileStep::Apply(it) => {
            let fields = it.uses().map(|it| format!("{}field {}", if it.writes { "mut " } else { "" }, it.field));
            format!("each step: {}({})", it.site.title(), list(fields))
        }
        TileStep::Swap([a, b]) => format!("each step: exchange fields {a} and {b}"),
        TileStep::Assign { operand, .. } => format!("each step: assign its copy of operand {operand}"),
    });
    [list(traits.into_iter().flatten())].into_iter().chain(fields).chain(steps).collect()
}

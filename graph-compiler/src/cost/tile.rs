//! Choosing the geometry of tiles, and whether they beat a pass for each call. Times are in nanoseconds.

use super::figures::*;
use super::pass::bandwidth;
use super::time::cached_bytes;
use crate::Abilities;
use crate::abi::{CONTEXT_BYTES, WARP};
use crate::graph::tile::{Argument, Geometry, Mail, Pipeline, Stencil, Sweep, Tile, Variety, X, Y, Z};
use crate::graph::{Call, Usage};
use crate::hash::IndexSet;
use crate::plan::Slots;

/// How often the steps of a sweep are to run.
#[derive(Clone, Copy)]
pub enum Repetition {
    Once,
    /// This many times, in tiles that follow each other.
    Counted(u64),
    /// About this many times, in a loop around one tile, which leaves the last few to the calls as written.
    Open(u64),
}

/// A geometry, with the time of all the repetitions.
#[derive(Clone, Copy)]
pub struct Choice {
    pub geometry: Geometry,
    pub time: f64,
}

/// How many tiles make `count` steps, and how many of those they make. Each tile goes from one home of its fields to the
/// other, so the number is even, unless those are the same.
pub fn tiles_for(count: u64, geometry: &Geometry, sweep: &Sweep) -> (u64, u64) {
    let multiple = if geometry.is_in_place(sweep) { 1 } else { 2 };
    let most = most_steps(geometry);
    if geometry.moves || count < multiple {
        let tiles = count / geometry.steps / multiple * multiple;
        return (tiles, tiles * geometry.steps);
    }
    let tiles = count.div_ceil(most).next_multiple_of(multiple).min(count / multiple * multiple);
    (tiles, count.min(tiles * most))
}

/// The most steps of one call.
pub fn most_steps(geometry: &Geometry) -> u64 {
    if geometry.is_resident { MOST_RESIDENT_STEPS } else { geometry.steps }
}

/// The time of `calls` with a pass for each that reads neighbours.
pub fn untiled<'a>(calls: impl IntoIterator<Item = &'a Call>, slots: &Slots, abilities: Abilities) -> f64 {
    let calls: Vec<_> = calls.into_iter().filter(|call| slots.whole_swap(call).is_none()).collect();
    let touched: IndexSet<_> = calls.iter().flat_map(|call| call.data()).map(|it| it.view.slot).collect();
    let rate = memory_rate(touched.into_iter().map(|slot| slots.info(slot).bytes() as f64).sum(), abilities);
    let length = |call: &Call| {
        let cells = call.data().filter_map(|it| it.footprint.cells());
        (call.body().map_or(1, |body| body.length) + CELL_INSTRUCTIONS * cells.count()) as f64
    };
    let alone = |call: &Call| call.extent.capacity as f64 * length(call) / PROCESSOR_INSTRUCTIONS;
    let is_small = calls.iter().all(|call| call.extent.capacity <= SMALL_THREADS && alone(call) <= SMALL_TIME);
    let processors = if is_small { 1.0 } else { f64::from(abilities.processors) };
    let mut before = None;
    let time = |call: &&'a Call| {
        let (elements, cells) = (call.extent.capacity as f64, || call.data().filter_map(|it| it.footprint.cells()));
        let reads = cells().filter(|it| it.usage == Usage::Near).count() > 0;
        let moved = |it: &crate::graph::Reference| {
            let size = slots.size(it.view.slot);
            (size * if size > VECTOR_BYTES || it.writes && call.has_colour() { 2 } else { 1 }) as f64 * elements
        };
        let work = (alone(call) / processors).hypot(length(call) * DEPENDENT_INSTRUCTION);
        let fuses = before.replace(&call.extent) == Some(&call.extent) && !reads && cells().next().is_none();
        let meeting = if is_small { BLOCK_BARRIER + LOAD } else { GRID_BARRIER };
        work.hypot(call.data().map(moved).sum::<f64>() / rate) + if fuses { 0.0 } else { meeting }
    };
    calls.iter().map(time).sum()
}

/// The time of a copy of this many bytes.
pub fn of_copy(bytes: u64, abilities: Abilities) -> f64 {
    NODE + 2.0 * bytes as f64 / memory_rate(2.0 * bytes as f64, abilities)
}

/// The bytes that the GPU moves in a nanosecond, when this many are in use.
fn memory_rate(in_use: f64, abilities: Abilities) -> f64 {
    let from_cache = TILE_BYTES * f64::from(abilities.processors);
    if in_use > 2.0 * cached_bytes(abilities) { from_cache.min(bandwidth(abilities)) } else { from_cache }
}

/// The fastest geometry for `sweep`, if any fits. One step as written takes the time `plain`.
pub fn choose(sweep: &Sweep, repetition: Repetition, plain: f64, abilities: Abilities) -> Option<Choice> {
    let steps = match repetition {
        Repetition::Once => vec![1],
        Repetition::Counted(count) => {
            // The steps are shared evenly among the tiles, so the rim need be no wider than that.
            let even = |most: u64| count.div_ceil(count.div_ceil(most).next_multiple_of(2));
            TILE_STEPS
                .iter()
                .flat_map(|&most| [most.min(count), even(most)])
                .chain([count.min(MOST_TILE_STEPS)])
                .collect()
        }
        Repetition::Open(_) => {
            let most = MOST_OPEN_STEPS / sweep.reductions().len().max(1) as u64;
            TILE_STEPS.into_iter().filter(|&it| it <= most).collect()
        }
    };
    let steps = std::collections::BTreeSet::from_iter(steps);
    let mut best = if let Repetition::Counted(count) = repetition { resident(sweep, count, abilities) } else { None };
    let is_large = sweep.grid.iter().product::<u64>() > LARGE_GRID_CELLS * u64::from(abilities.processors);
    for (patch, moves) in patches(sweep, is_large) {
        let demand = Patch::of(sweep, patch);
        for (&steps, &warps) in steps.iter().flat_map(|steps| warps(sweep).iter().map(move |it| (steps, it))) {
            for geometry in demand.geometries(warps, steps, [moves, false], abilities) {
                let each = demand.time(&geometry, abilities);
                let time = match repetition {
                    Repetition::Once => each,
                    Repetition::Counted(count) => {
                        let (tiles, made) = tiles_for(count, &geometry, sweep);
                        if tiles == 0 { continue } else { tiles as f64 * each + (count - made) as f64 * plain }
                    }
                    Repetition::Open(count) => {
                        let each = each + looping(sweep, &geometry, abilities);
                        (count as f64 / steps as f64 + 1.0) * each + (steps + 2) as f64 / 2.0 * plain
                    }
                };
                best = best.filter(|it| it.time <= time).or(Some(Choice { geometry, time }));
            }
        }
    }
    best
}

/// The fastest geometry of resident tiles for `count` steps, if the GPU can hold all of `sweep` at once.
fn resident(sweep: &Sweep, count: u64, abilities: Abilities) -> Option<Choice> {
    let processors = u64::from(abilities.processors).min(MOST_MEETING_BLOCKS);
    let fits = sweep.grid.iter().product::<u64>() * sweep.registers <= processors * PROCESSOR_REGISTERS;
    // Only a field that changes everywhere is sure to keep neighbours in step.
    let changing: u64 = sweep.fields.iter().filter(|it| sweep.changes_core(it)).map(|it| it.size).sum();
    if !(fits && changing > LIGHT_CELL_BYTES && sweep.rank > 1 && abilities.has_resident_tiles()) {
        return None;
    }
    let mut all = Vec::new();
    for (patch, _) in patches(sweep, true).into_iter().filter(|it| !it.1) {
        let demand = Patch::of(sweep, patch);
        for (steps, &warps) in TILE_STEPS.into_iter().flat_map(|steps| warps(sweep).iter().map(move |it| (steps, it))) {
            let runs_at_once = |it: &Geometry| (2..=processors.min(it.threads())).contains(&it.tiles(sweep));
            let geometries = demand.geometries(warps, steps, [false, true], abilities).into_iter().filter(runs_at_once);
            all.extend(
                geometries.map(|geometry| Choice { geometry, time: demand.resident_time(&geometry, count, abilities) }),
            );
        }
    }
    all.into_iter().min_by(|a, b| a.time.total_cmp(&b.time))
}

/// What an iteration of a loop around a tile takes besides. Only a kernel whose blocks all run at once can hold the loop.
fn looping(sweep: &Sweep, geometry: &Geometry, abilities: Abilities) -> f64 {
    let (tiles, landings) = (geometry.tiles(sweep), geometry.steps as f64 * sweep.reductions().len() as f64 * LANDING);
    match tiles {
        1 => landings,
        _ if tiles <= geometry.threads().min(1 << abilities.processors.ilog2()) => GRID_BARRIER - NODE + landings,
        _ => CONDITIONAL + NODE + landings,
    }
}

/// The patches that are worth trying, each with whether its window moves. Their rows are a power of two unless `any_rows`.
fn patches(sweep: &Sweep, any_rows: bool) -> Vec<([u64; 3], bool)> {
    let widest = sweep.fields.iter().map(|it| it.size).max().unwrap_or(1);
    let (depths, rows, columns): (&[u64], &[u64], &[u64]) = match sweep.rank {
        1 => (&[1], &[1], &[2, 4, 8, 16, 32]),
        2 => (&[1], if any_rows { &[1, 2, 3, 4, 5, 6, 7, 8] } else { &[1, 2, 4, 8] }, &[1, 2, 4, 8]),
        _ => (&[1, 4, 6, 8, 12, 16], if any_rows { &[1, 2, 3, 4, 5, 6] } else { &[1, 2, 4] }, &[1, 2, 4]),
    };
    let columns = columns.iter().filter(|&&it| sweep.rank == 1 || it <= 2 || it * widest <= VECTOR_BYTES);
    let planes = columns.flat_map(|&columns| rows.iter().map(move |&rows| (rows, columns)));
    let patches = planes.flat_map(|(rows, columns)| depths.iter().map(move |&depth| [depth, rows, columns]));
    patches.map(|patch| (patch, sweep.rank == 3 && patch[Z] == 1)).collect()
}

fn warps(sweep: &Sweep) -> &'static [u64] {
    if sweep.rank == 1 { &[1, 4] } else { &[4, 8, 16, 32] }
}

/// What one step asks of a thread for one plane of a patch.
struct Patch<'a> {
    sweep: &'a Sweep,
    patch: [u64; 3],
    /// For each call, the bytes that it takes from other warps, and the instructions that it spends on neighbours.
    exchanges: Vec<(u64, f64)>,
}

impl<'a> Patch<'a> {
    fn of(sweep: &'a Sweep, patch: [u64; 3]) -> Self {
        let exchange = |stencil: &Stencil| {
            let (parcels, mut shuffles) = (stencil.parcels(sweep, patch), std::collections::BTreeMap::new());
            for it in stencil.uses() {
                for ([z, _, x], word) in it.taps(sweep.fields[it.field].words()) {
                    let most = shuffles.entry((it.field, z, x.signum(), word)).or_insert(0);
                    *most = x.unsigned_abs().max(*most);
                }
            }
            let moves = 2 * parcels.len() as u64 + shuffles.into_values().sum::<u64>() * patch[Y];
            (parcels.iter().map(|it| it.bytes).sum(), moves as f64 * EXCHANGE_INSTRUCTIONS)
        };
        Self { sweep, patch, exchanges: sweep.stencils().map(exchange).collect() }
    }

    /// Those with this many `warps` and `steps` that fit a processor: one, or for a window that `moves`, several depths.
    fn geometries(
        &self,
        warps: u64,
        steps: u64,
        [moves, is_resident]: [bool; 2],
        abilities: Abilities,
    ) -> Vec<Geometry> {
        let (&Self { sweep, patch, .. }, mut rim, mut pitch) = (self, [[0; 2]; 3], [1; 3]);
        let is_periodic =
            |axis: usize| sweep.stencils().any(|it| it.area.colour.is_some() || it.area.spans[axis].step > 1);
        for axis in sweep.axes() {
            let window = patch[axis] * [1, warps, WARP][axis];
            let multiple =
                if axis == X { patch[X] } else { 1 + u64::from(is_periodic(axis) && window.is_multiple_of(2)) };
            if sweep.wraps[axis] || window < sweep.grid[axis] {
                let needed = |end: usize| (steps - 1) * sweep.growth[axis][end] + sweep.reach[axis][end];
                rim[axis] = [0, 1].map(|end| needed(end).next_multiple_of(multiple));
                if is_resident {
                    rim[axis] = [rim[axis][0].max(rim[axis][1]); 2];
                }
            }
            pitch[axis] = if moves && axis == Z { 1 } else { window.saturating_sub(rim[axis][0] + rim[axis][1]) };
        }
        if pitch.contains(&0) || moves && steps > MOST_MOVING_STEPS {
            return Vec::new();
        }
        let bytes = self.exchanges.iter().map(|it| it.0);
        let each = if moves { steps * bytes.sum::<u64>() } else { patch[Z] * bytes.max().unwrap_or(0) };
        let exchange_bytes = each * WARP * warps;
        let plain = Geometry {
            patch,
            warps,
            steps,
            rim,
            pitch,
            moves,
            is_resident,
            letters: 0,
            has_interior: false,
            unroll: 1,
            blocks: 1,
            exchange_bytes,
        };
        let fitting = |registers: u64| PROCESSOR_REGISTERS / (registers.next_multiple_of(8) * plain.threads());
        let room = [
            // One block can make do without the registers that speed up a long body.
            fitting(self.registers(&plain)).max(fitting(self.registers(&plain) - self.body_registers()).min(1)),
            abilities.processor_threads() / plain.threads(),
            u64::from(abilities.shared_memory) / (plain.shared_bytes(sweep) + CONTEXT_BYTES + TILE_SPARE_SHARED),
            MOST_PROCESSOR_BLOCKS,
        ];
        let (room, processors) = (room.into_iter().min().unwrap_or(0), u64::from(abilities.processors));
        if room == 0 || self.registers(&plain) > THREAD_REGISTERS || self.code(&plain) > TILE_INSTRUCTIONS {
            return Vec::new();
        }
        let depth = |waves: u64| {
            let across: u64 = plain.counts(sweep)[Y..].iter().product();
            sweep.grid[Z].div_ceil((waves * processors / across).max(1))
        };
        let depths = if moves { vec![depth(1), depth(room), depth(3 * room)] } else { vec![pitch[Z]] };
        let finish = |depth: u64| {
            let mut geometry = Geometry { pitch: [depth, pitch[Y], pitch[X]], ..plain };
            let tiles = geometry.tiles(sweep);
            geometry.blocks = room.min(tiles.div_ceil(processors));
            if is_resident {
                let most = (PROCESSOR_REGISTERS / plain.threads()).min(THREAD_REGISTERS);
                let spare = most.saturating_sub(self.registers(&plain) - self.body_registers());
                geometry.letters = (spare / 2).clamp(LEAST_LETTERS, MOST_LETTERS);
            }
            geometry.has_interior = tiles > processors && self.interior_share(&geometry) > LEAST_INTERIOR_SHARE;
            geometry.unroll = match geometry.varieties() as f64 * self.code(&geometry) <= UNROLLED_TILE_INSTRUCTIONS {
                // A plane passes through three sets of registers, and a field trades places with one other.
                true if moves => 3,
                true if steps > 1 => 2,
                _ => 1,
            };
            geometry
        };
        depths.into_iter().map(finish).collect()
    }

    /// About what part of the tiles could do without the tests for edges.
    fn interior_share(&self, geometry: &Geometry) -> f64 {
        let (sweep, counts) = (self.sweep, geometry.counts(self.sweep));
        let share = |axis: usize| match sweep.has_edge(axis) || !sweep.wraps[axis] {
            true => counts[axis].saturating_sub(2) as f64 / counts[axis] as f64,
            false => 1.0,
        };
        if sweep.axes().any(|axis| sweep.has_edge(axis)) { sweep.axes().map(share).product() } else { 0.0 }
    }

    fn registers(&self, geometry: &Geometry) -> u64 {
        let (sweep, [planes, rows, columns]) = (self.sweep, self.patch);
        let held = if geometry.moves {
            let pipeline = Pipeline::new(sweep, geometry.steps, Variety::General);
            let kept = pipeline.versions.iter().map(|it| it.kept as u64 * sweep.fields[it.field].registers());
            let loaded = sweep.fields.iter().filter(|it| it.is_loaded[0]).map(|it| it.registers());
            kept.sum::<u64>() + loaded.sum::<u64>() + sweep.registers
        } else {
            planes * sweep.registers
        };
        let taken = self.exchanges.iter().map(|it| it.0 / 4).max().unwrap_or(0)
            * if geometry.moves { geometry.steps } else { planes };
        let lanes = sweep
            .reductions()
            .iter()
            .map(|(kernel, at)| kernel.reducer(*at).identity.len().div_ceil(4) as u64)
            .sum::<u64>();
        // A moving window has counted the plane that it is making.
        let cells = held * rows * columns;
        cells
            + if geometry.moves { 0 } else { cells / 8 }
            + taken
            + lanes * geometry.steps
            + self.body_registers()
            + TILE_REGISTERS
    }

    fn body_registers(&self) -> u64 {
        let lengths = self.sweep.stencils().filter_map(|it| Some(it.body.as_ref()?.0.length as u64));
        (lengths.max().unwrap_or(0) / 6).min(BODY_REGISTERS)
    }

    /// The instructions of one variety's steps.
    fn code(&self, geometry: &Geometry) -> f64 {
        self.issued(geometry, Variety::General) * if geometry.moves { geometry.steps } else { self.patch[Z] } as f64
    }

    /// The instructions that a thread runs in one step for one plane.
    fn issued(&self, geometry: &Geometry, variety: Variety) -> f64 {
        let (sweep, cells) = (self.sweep, (self.patch[Y] * self.patch[X]) as f64);
        let each = |(stencil, &(_, exchange)): (&Stencil, &(u64, f64))| {
            let skips =
                |axis: usize, period: u64| if geometry.repeats(sweep, axis, period) { period as f64 } else { 1.0 };
            let mut thinning: f64 = (0..3).map(|axis| skips(axis, stencil.area.spans[axis].step)).product();
            if stencil.area.colour.as_ref().is_some_and(|it| it.as_word().is_some()) {
                thinning *= (0..3).map(|axis| skips(axis, 2)).fold(2.0, f64::min);
            }
            if stencil.is_narrow(sweep.grid) {
                thinning *= self.patch[X] as f64;
            }
            let has_edge =
                variety == Variety::General && sweep.axes().any(|axis| stencil.has_edge(axis, sweep.grid[axis]));
            let in_memory = stencil.arguments.iter().filter(|it| matches!(it, Argument::Memory { .. })).count();
            let is_wide = stencil.uses().any(|it| sweep.fields[it.field].size.is_multiple_of(8));
            let length = stencil.body.as_ref().map_or(0, |body| body.0.length - 1) as f64
                * if is_wide { WIDE_INSTRUCTION } else { 1.0 };
            let tests = if has_edge { EDGE_INSTRUCTIONS } else { 0.0 };
            (length + tests + (in_memory * CELL_INSTRUCTIONS) as f64) * cells / thinning + exchange
        };
        sweep.stencils().zip(&self.exchanges).filter(|it| it.0.runs_in(variety, sweep.grid)).map(each).sum::<f64>()
            + TILE_STEP_INSTRUCTIONS
    }

    /// The instructions that a thread runs for one tile, and how often the block waits for its warps.
    fn work(&self, geometry: &Geometry) -> (f64, f64) {
        let share = if geometry.has_interior { self.interior_share(geometry) } else { 0.0 };
        let each =
            share * self.issued(geometry, Variety::Interior) + (1.0 - share) * self.issued(geometry, Variety::General);
        let (planes, steps) = (geometry.window(Z) as f64, geometry.steps as f64);
        let waits =
            if geometry.moves { planes } else { steps * self.exchanges.iter().filter(|it| it.1 > 0.0).count() as f64 };
        let moved =
            self.sweep.fields.iter().map(|it| (it.registers() * self.patch[Y] * self.patch[X]) as f64).sum::<f64>();
        // Each step of a window that narrows leaves out more planes at both ends.
        let growth = if !geometry.moves && geometry.narrows(self.sweep) { self.sweep.growth[Z] } else { [0; 2] };
        let sound = planes - (growth[0] + growth[1]) as f64 * (steps + 1.0) / 2.0;
        (sound * steps * each + planes * moved * MOVING_INSTRUCTIONS + TILE_START_INSTRUCTIONS, waits)
    }

    /// The time of a kernel of resident tiles that makes `count` steps.
    fn resident_time(&self, geometry: &Geometry, count: u64, abilities: Abilities) -> f64 {
        let (sweep, mail) = (self.sweep, Mail::of(self.sweep, geometry));
        let warps = (geometry.warps as f64 / SCHEDULERS).max(LEAST_BUSY_WARPS);
        let waits = self.exchanges.iter().filter(|it| it.1 > 0.0).count() as f64;
        let issued = self.patch[Z] as f64 * self.issued(geometry, Variety::General);
        let step = (warps * issued * ISSUE).hypot(waits * TILE_WAIT);

        let cells = |len: &dyn Fn(usize) -> u64| (0..3).map(len).product::<u64>() as f64;
        let inner = cells(&|axis| geometry.pitch[axis].saturating_sub(2 * geometry.rim[axis][0]));
        let moved = (cells(&|axis| geometry.window(axis)) - inner) / cells(&|axis| geometry.window(axis));
        let whole = mail.routes.iter().filter(|it| sweep.changes_core(&sweep.fields[it.field]));
        let letters =
            (whole.map(|it| it.letters * it.pieces(geometry)).sum::<u64>() * self.patch[Z] * self.patch[Y]) as f64;
        let bytes = moved * letters * (Mail::LETTER * geometry.threads()) as f64;
        let trips = (letters / geometry.letters as f64).ceil();
        let delivery =
            DELIVERY + trips * LOAD + (warps * letters * LETTER_INSTRUCTIONS * ISSUE).hypot(bytes / TILE_BYTES);

        let once = self.time(&Geometry { steps: 0, ..*geometry }, abilities) + NODE + GRID_BARRIER;
        once + count as f64 * step + (count.div_ceil(geometry.steps) - 1) as f64 * delivery
    }

    /// The time of one kernel over all tiles.
    fn time(&self, geometry: &Geometry, abilities: Abilities) -> f64 {
        let (sweep, (work, waits)) = (self.sweep, self.work(geometry));
        let tiles = geometry.tiles(sweep);
        let each = tiles.div_ceil(abilities.processors.into());
        let (together, rounds) = (geometry.blocks as f64, each.div_ceil(geometry.blocks) as f64);
        let warps = (together * geometry.warps as f64 / SCHEDULERS).max(LEAST_BUSY_WARPS);
        let loads = if geometry.moves { waits * LOAD } else { TILE_START };
        let issuing = (each as f64 / together * warps * work * ISSUE).hypot(rounds * waits * TILE_WAIT);

        let bytes = |count: fn(&crate::graph::tile::Field) -> [bool; 2]| {
            let moves =
                |varieties: [bool; 2]| if geometry.has_interior { varieties[1] } else { sweep.moves_core(varieties) };
            sweep.fields.iter().filter(|it| moves(count(it))).map(|it| it.size).sum::<u64>() as f64
        };
        let (loaded, stored) = (bytes(|it| it.is_loaded), bytes(|it| it.is_stored));
        let cells = |len: &dyn Fn(usize) -> u64| {
            let along = |axis: usize| {
                (len(axis) * geometry.windows(sweep, axis)).min(if sweep.wraps[axis] {
                    u64::MAX
                } else {
                    sweep.grid[axis]
                })
            };
            (0..3).map(along).product::<u64>() as f64
        };
        let own = loaded * cells(&|axis| geometry.window(axis)) + stored * cells(&|axis| geometry.pitch[axis]);
        let all = (loaded + stored) * sweep.grid.iter().product::<u64>() as f64;
        let moving = (each as f64 * own / TILE_BYTES).max(all / memory_rate(all, abilities));
        // Only another block, or the next plane, can compute while this one waits for memory.
        let overlap = if geometry.moves || geometry.blocks > 1 && rounds > 1.0 { TILE_OVERLAP } else { 0.0 };
        NODE + (rounds * loads).hypot(moving).max(TILE_START) + issuing - overlap * issuing.min(moving)
    }
}

/// The instructions that each thread runs for one tile.
pub(super) fn work(tile: &Tile) -> f64 {
    Patch::of(&tile.sweep, tile.geometry.patch).work(&tile.geometry).0
}

/// The length of its code.
pub(super) fn instructions(Tile { sweep, geometry, .. }: &Tile) -> usize {
    let copies = (2 * geometry.unroll - 1) * geometry.varieties();
    (Patch::of(sweep, geometry.patch).code(geometry) * copies as f64 + TILE_START_INSTRUCTIONS) as usize
}

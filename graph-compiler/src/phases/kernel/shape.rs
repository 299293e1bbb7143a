//! Shaping: choosing a kernel's blocks and threads, and with them the owner of each element and the scope of each barrier.
//!
//! ```text
//! pass over 65536; barrier; pass over 65536    =>    128 x 512 threads, one element each; a barrier across the grid
//! ```

use super::{balance, tally};
use crate::Abilities;
use crate::abi::{LANES, WARP};
use crate::cost::{self, BLOCK_THREADS, IN_FLIGHT, MOST_MEETING_BLOCKS, USUAL_THREADS, VECTOR_BYTES};
use crate::graph::{Call, Extent, View};
use crate::hash::HashMap;
use crate::plan::{
    Barrier, Draft, DraftBarrier, DraftStep, Home, Pass, Program, Scope, Slots, Step, TiledPass, Tiling, accesses, any,
    for_each_pass, has_loop, passes, stand_ins,
};

/// What some passes need. Those of one capacity and team size share their width and groups, so that each element keeps
/// its thread.
#[derive(Clone, Copy)]
struct Class {
    threads: u64,
    /// Whether a reduction has to keep to the lanes.
    is_ordered: bool,
    /// Whether a call reads slices or rows, which it does best if neighbouring threads have neighbouring elements.
    gathers: bool,
    /// Whether a body has a loop or waits, so that the elements of a thread cannot overlap.
    is_serial: bool,
    /// How many elements a thread can take at a time before the code grows too large.
    unroll: u64,
    /// How many neighbouring elements make a full access.
    vector: u64,
}

/// Shapes the kernel of `steps`, whose blocks each run `repeated` first. If they meet, that is in the scope `widest`.
pub(super) fn choose(
    steps: Draft,
    repeated: Option<Pass>,
    widest: Scope,
    slots: &Slots,
    abilities: Abilities,
) -> Program {
    let stand_ins = stand_ins(&steps);
    let tiled: Vec<_> = passes(&steps).into_iter().filter(|pass| pass.is_tiled()).chain(&stand_ins).collect();
    let own: Vec<_> = tiled.iter().map(|pass| Class::of(pass, slots)).collect();
    let mut classes = HashMap::<(u64, u64), Class>::default();
    for (pass, &own) in tiled.iter().zip(&own) {
        classes.entry((own.threads, pass.team())).and_modify(|class| *class = class.with(own)).or_insert(own);
    }

    let meets =
        any(&steps, Step::is_barrier) || accesses(&steps).iter().any(|it| slots.home(it.resource) == Home::Shared);
    let is_resident = meets && (widest == Scope::Cluster || !ends_in_one_block(&steps));
    let streams = tiled.iter().all(|pass| pass.has_warp_rows());
    let has_long_rows = streams && tiled.iter().any(|pass| cost::has_long_rows(pass, slots));
    let is_batching = !meets && !tiled.is_empty() && tiled.iter().all(|pass| cost::loads_in_batches(pass));
    // One team can leave the rest of a larger block idle.
    let is_free = |pass: &&Pass| {
        let can_be_partial = pass.calls.iter().filter_map(Call::kernel).all(|kernel| !kernel.body.has_hidden_barrier());
        pass.extent().capacity == 1 && pass.team() > WARP && can_be_partial && streams
    };
    let (free, bound): (Vec<_>, Vec<_>) = repeated.iter().partition(is_free);
    let team = tiled.iter().copied().chain(bound).find_map(Pass::block_size);
    let (blocks, threads) = classes.iter().max_by_key(|(key, _)| **key).map_or((1, 1), |(_, &largest)| {
        let needs = Needs { passes: &tiled, largest, team, slots, processors: abilities.processors.into(), abilities };
        match (meets, widest) {
            (false, _) if team.is_none() && streams => {
                needs.streaming(free.first().map_or(WARP, |pass| pass.team()), has_long_rows)
            }
            (false, _) if is_batching => needs.batching(),
            (false, _) => needs.apart(),
            (true, Scope::Block) => (1, needs.in_one_block()),
            (true, Scope::Cluster) => needs.in_cluster(),
            (true, _) => needs.meeting(is_resident),
        }
    });
    let has_mail = tiled.iter().any(|pass| pass.has_mail());
    let is_evened = !meets && !has_mail && matches!(tiled[..], [pass] if pass.tile().is_some());
    let blocks = if is_evened { evenly(blocks, abilities) } else { blocks };
    let scope = match (blocks, is_resident) {
        (1, _) => Scope::Block,
        _ if has_mail => Scope::Grid,
        (_, true) => widest,
        (_, false) => Scope::LastBlock,
    };

    let (mut own, mut next_scope) = (own.into_iter(), scope);
    let mut tile = |pass: Pass| {
        let class = pass.is_tiled().then(|| own.next()).flatten();
        let tiling =
            class.map_or(Tiling::PLAIN, |own| classes[&(pass.threads(), pass.team())].tiling(own, blocks * threads));
        TiledPass::new(pass, tiling)
    };
    let mut scoped = |DraftBarrier { publishes }| {
        let scope = std::mem::replace(&mut next_scope, if scope.is_resident() { scope } else { Scope::Block });
        Barrier::new(scope, publishes)
    };
    // Left to itself, the driver aims at a full processor, and spills the loads of long rows to get there.
    let is_crowded = threads == BLOCK_THREADS || blocks > abilities.processors.into();
    let takes_registers = scope != Scope::LastBlock && has_loop(&steps)
        || 2 * blocks <= abilities.processors.into()
        || has_long_rows && (is_crowded || !meets)
        || is_batching;
    // It also makes a thread's loads wait for each other, even where there are too few threads to fill a processor.
    let waits = !classes.is_empty() && classes.iter().all(|(&(_, team), it)| team == 1 && it.is_serial && it.gathers);
    let each = blocks.div_ceil(abilities.processors.into()).max(1);
    let is_sparse = !takes_registers && waits && each * threads <= cost::RESIDENT_THREADS;
    let takes_registers = takes_registers || is_sparse;
    // A kernel that overlaps this one needs registers too. But calls that share a row keep it in theirs.
    let sharing_threads =
        if tiled.iter().all(|pass| pass.rows().count() == 1) { cost::BATCHING_THREADS } else { USUAL_THREADS };
    let resident_blocks = match () {
        _ if is_sparse => each,
        _ if is_batching => cost::BATCHING_THREADS.div_ceil(threads),
        _ if has_long_rows && !is_crowded && !meets && threads <= sharing_threads => 2,
        _ => 1,
    };
    let shares_panics = cost::is_slow_to_compile(&steps);
    let steps = steps.into_iter().map(|step| step.map(&mut tile, &mut scoped)).collect();
    let mut program =
        Program { blocks, threads, scope, takes_registers, resident_blocks, shares_panics, ..Program::new(steps) };
    for_each_pass(&mut program.steps, |pass| {
        if is_evened && pass.tile().is_some() && pass.extent().capacity < blocks {
            pass.pass.calls[0].extent = Extent::fixed(blocks);
        }
    });
    if scope == Scope::Grid && blocks.is_power_of_two() {
        balance::blocks(&mut program, abilities);
    }
    if let Some(pass) = repeated {
        let class = Class::of(&pass, slots);
        // Scalars load while it runs.
        let loads = program.steps.iter().take_while(|step| matches!(step, Step::Assign(_))).count();
        program.steps.insert(loads, Step::Pass(TiledPass::new(pass, class.tiling(class, threads))));
    }
    program
}

/// Adds tiles past the end of the grid, so that each processor has as many, and is busy for as long. The blocks of an
/// overlapping kernel go wherever there is room. Once two are on a processor that another kernel has left empty, two of each
/// later kernel take their places. That matters for tiles, which are bound by their instructions.
fn evenly(blocks: u64, abilities: Abilities) -> u64 {
    let processors = u64::from(abilities.processors);
    if (processors / 2..cost::EVENED_BLOCKS * processors).contains(&(blocks - 1)) {
        blocks.next_multiple_of(processors)
    } else {
        blocks
    }
}

/// What decides a kernel's numbers of blocks and threads.
#[derive(Clone, Copy)]
struct Needs<'a> {
    passes: &'a [&'a Pass],
    largest: Class,
    /// The size of block that a team needs.
    team: Option<u64>,
    slots: &'a Slots,
    processors: u64,
    abilities: Abilities,
}

impl Needs<'_> {
    fn threads(&self) -> u64 {
        self.largest.threads.max(1)
    }

    /// For warps that take rows: one wave, so that the kernel can overlap its neighbours, and as few blocks as use every
    /// processor, since each fetches the same vector. A block has `least` threads or more.
    ///
    /// If there are many rows and they are long, the blocks are small instead, so that a thread has the registers to keep
    /// its loads in flight. Many rows that share no vector need no shape of their own.
    fn streaming(&self, least: u64, has_long_rows: bool) -> (u64, u64) {
        let (need, processors) = (self.threads(), self.processors);
        let each = need.div_ceil(processors * BLOCK_THREADS);
        if each > 1 && has_long_rows {
            let threads = USUAL_THREADS.max(least);
            return (need.div_ceil(threads).min(cost::MOST_BLOCKS), threads);
        }
        if each * BLOCK_THREADS > self.abilities.processor_threads() {
            let has_vector = self.passes.iter().flat_map(|pass| pass.data()).any(|it| it.footprint.is_shared());
            return if has_vector { (processors, BLOCK_THREADS) } else { self.apart() };
        }
        let threads = need.div_ceil(processors * each).next_multiple_of(USUAL_THREADS).max(least);
        (need.div_ceil(threads), threads)
    }

    /// For blocks that load their rows in large batches: just enough of them to keep memory busy, with equal shares. All start
    /// together, so each can preload, and what every block repeats is done few times.
    fn batching(&self) -> (u64, u64) {
        let threads = self.team.expect("these teams are blocks");
        let (teams, most) = (self.threads() / threads, self.processors * cost::BATCHING_THREADS.div_ceil(threads));
        (teams.div_ceil(teams.div_ceil(most).max(1)).max(1), threads)
    }

    /// For other blocks that never meet.
    fn apart(&self) -> (u64, u64) {
        let (Self { passes, largest, team, slots, processors, .. }, need) = (*self, self.threads());
        // Fewer blocks have more to count for each of the counts that they hand on.
        let most = need.div_ceil(BLOCK_THREADS).min(cost::TALLYING_BLOCKS * processors);
        let mut counts =
            (0..=IN_FLIGHT.ilog2()).map(|halvings| most >> halvings).filter(|&it| it >= cost::FEWEST_TALLYING_BLOCKS);
        let tallies = |&blocks: &u64| {
            passes.iter().any(|pass| !tally::candidates(pass, tally::paying(pass, blocks), slots).is_empty())
        };
        if let Some(blocks) = counts.find(tallies).filter(|_| team.is_none()) {
            return (blocks, BLOCK_THREADS);
        }
        let most = if need <= processors * cost::FEW_THREADS { cost::FEW_THREADS } else { USUAL_THREADS };
        let threads = team.unwrap_or(need.next_power_of_two().clamp(WARP, most));
        let each = if need > processors * BLOCK_THREADS { largest.at_a_time() } else { 1 };
        let is_fixed = passes.iter().all(|pass| pass.extent().len.as_word().is_some());
        (
            need.div_ceil(threads * each).min(if is_fixed {
                cost::MOST_BLOCKS
            } else {
                cost::OPEN_ENDED_BLOCKS * processors
            }),
            threads,
        )
    }

    fn in_one_block(&self) -> u64 {
        let need = self.threads().next_power_of_two();
        let most = match (self.largest.gathers, self.largest.is_serial) {
            (_, true) => BLOCK_THREADS,
            (true, false) => cost::RESIDENT_THREADS,
            (false, false) => (need / IN_FLIGHT).clamp(USUAL_THREADS, BLOCK_THREADS),
        };
        self.team.unwrap_or(need.clamp(WARP, most))
    }

    /// Fewer warps meet sooner, so a thread takes several elements before a block is full. Teams cannot do that.
    fn in_cluster(&self) -> (u64, u64) {
        let blocks = self.abilities.cluster_blocks();
        let has_teams = self.passes.iter().any(|pass| pass.team() > 1);
        let most = if has_teams { BLOCK_THREADS } else { cost::RESIDENT_THREADS };
        (blocks, self.team.unwrap_or(self.threads().div_ceil(blocks).next_power_of_two().clamp(WARP, most)))
    }

    /// For blocks that exchange results: again and again if they are `resident`, and otherwise once.
    fn meeting(&self, resident: bool) -> (u64, u64) {
        let (Self { passes, largest, team, slots, processors, .. }, need) = (*self, self.threads());
        let (most, usual) = match resident {
            true => (
                (1 << processors.ilog2()).min(MOST_MEETING_BLOCKS),
                if largest.is_ordered { cost::RESIDENT_THREADS } else { USUAL_THREADS },
            ),
            false => (MOST_MEETING_BLOCKS, USUAL_THREADS * largest.at_a_time()),
        };
        let (lanes, busy) =
            (need.min(LANES), passes.iter().map(|pass| cost::blocks_wanted(pass, slots)).fold(1, u64::max));
        let wanted = lanes.div_ceil(usual).max(busy.min(lanes.div_ceil(2 * WARP))).min(most);
        let each = if resident || largest.gathers { 1 } else { largest.vector.min(largest.unroll).min(IN_FLIGHT) };
        let share = if largest.is_ordered { lanes } else { need }.div_ceil(wanted * each).next_power_of_two();
        let loads =
            |call: &Call| call.kernel().map_or(0, |it| (0..call.operands.len()).map(|at| it.body.loads(at)).sum());
        let spills = passes.iter().flat_map(|pass| &pass.calls).any(|call| loads(call) > cost::MANY_LOADS);
        let widest = if resident && spills { cost::RESIDENT_THREADS } else { BLOCK_THREADS };
        let threads = team.unwrap_or(share.clamp(wanted.next_power_of_two().max(WARP), widest));
        let blocks = lanes.div_ceil(threads).min(wanted).next_power_of_two().max(if need > LANES { most } else { 1 });
        // One thread reads each block's result.
        (blocks.min(threads), threads)
    }
}

impl Class {
    fn of(pass: &Pass, slots: &Slots) -> Self {
        let elements = pass.data().filter(|it| it.footprint.is_by_value()).map(|it| &it.view);
        let sizes: HashMap<_, _> =
            elements.map(|view| ((view.slot, view.reach.start), slots.size(view.slot))).collect();
        let by_code = cost::UNROLLED_INSTRUCTIONS / cost::instructions(&pass.calls).max(1) as u64;
        let by_registers = cost::UNROLLED_BYTES / sizes.values().sum::<u64>().max(1);
        let is_serial = |call: &Call| call.body().is_some_and(|body| !body.is_harmless);
        // The bus moves a warp's access in full packets only if it has no gaps.
        let is_ragged =
            |it: &View| !it.start.alignment().wrapping_mul(slots.size(it.slot)).is_multiple_of(VECTOR_BYTES);
        let widest =
            if pass.data().any(|it| slots.is_pinned(it.view.slot) && is_ragged(&it.view)) { 1 } else { VECTOR_BYTES };
        Self {
            threads: pass.threads(),
            is_ordered: pass.is_ordered(),
            gathers: pass.data().any(|it| it.footprint.is_by_address()),
            is_serial: pass.team() > 1 || pass.calls.iter().any(is_serial),
            unroll: if pass.team() > 1 {
                1
            } else {
                1 << by_code.min(by_registers).clamp(1, cost::MOST_UNROLLED).ilog2()
            },
            vector: (widest / sizes.into_values().max().unwrap_or(VECTOR_BYTES).next_power_of_two()).max(1),
        }
    }

    fn with(self, other: Self) -> Self {
        Self {
            is_ordered: self.is_ordered || other.is_ordered,
            gathers: self.gathers || other.gathers,
            is_serial: self.is_serial || other.is_serial,
            unroll: self.unroll.min(other.unroll),
            vector: self.vector.max(other.vector),
            ..self
        }
    }

    /// How many elements a thread should have in flight when there are plenty.
    fn at_a_time(self) -> u64 {
        match (self.gathers, self.is_serial) {
            (true, true) => 1,
            (true, false) => self.unroll.min(IN_FLIGHT),
            (false, _) => self.unroll.min(self.vector),
        }
    }

    /// Spreads `pass`, which is of this class, over the `present` threads.
    fn tiling(self, pass: Self, present: u64) -> Tiling {
        let lanes = if self.is_ordered { self.threads.min(LANES) } else { self.threads };
        let each = lanes.div_ceil(present).max(1).next_power_of_two();
        let widest = match (self.is_ordered, self.gathers) {
            // A thread's lanes all at once, so that its elements can stay in registers.
            (true, gathers) if !gathers || self.threads <= LANES => IN_FLIGHT,
            (_, true) => 1,
            (_, false) => self.vector,
        };
        let width = each.min(self.unroll).min(widest);
        let groups = if self.is_ordered { each / width } else { 1 };
        let rounds = self.threads.div_ceil(present * width * groups).max(1);
        let depth = match self.is_ordered {
            _ if rounds * width <= self.unroll => rounds,
            true if pass.is_serial => 1,
            true => rounds.min(pass.unroll / width).min(IN_FLIGHT),
            false => self.unroll / width,
        };
        Tiling { width, groups, depth, is_packed: !self.is_ordered, ..Tiling::PLAIN }
    }
}

/// Whether the first barrier is outside all control flow, and only scalar work follows it.
fn ends_in_one_block(steps: &[DraftStep]) -> bool {
    let Some(at) = steps.iter().position(Step::is_barrier) else { return false };
    !any(&steps[..at], Step::is_barrier)
        && passes(&steps[at..]).iter().all(|pass| !pass.is_tiled())
        && stand_ins(&steps[at..]).is_empty()
}

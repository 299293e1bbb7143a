//! The time of one pass, in nanoseconds.
//!
//! A pass is bound by the instructions that its processors can issue, by the bytes that they can move, or by latency: a
//! thread takes its elements in rounds, and each round waits for its own loads and for its own chain of instructions.

use std::sync::Arc;

use ptx_ir::Port;

use super::figures::*;
use super::size::bytes;
use crate::Abilities;
use crate::abi::WARP;
use crate::graph::{Call, Operand, Passing, View};
use crate::hash::IndexMap;
use crate::kernel::{CountedLoop, KernelBody, Limit};
use crate::plan::{Home, Pass, Program, Scope, Slots, TiledPass};

/// What a pass asks of a GPU, whatever its shape.
#[derive(Clone, Copy)]
pub struct Demand {
    threads: u64,
    /// How many of them cannot be parted among processors.
    team: u64,
    /// The instructions that each of those runs.
    work: f64,
    bytes: f64,
    /// How many loads of one element wait for each other.
    dependent_loads: f64,
    /// Whether a thread cannot overlap its elements.
    is_serial: bool,
}

impl Demand {
    pub fn of(pass: &Pass, slots: &Slots) -> Self {
        let has_loop = pass.calls.iter().filter_map(Call::body).any(|body| body.has_loop);
        let gathers = pass.data().any(|it| it.footprint.is_shared());
        Self {
            threads: pass.threads().max(1),
            team: pass.team(),
            work: pass.calls.iter().map(|call| work(call, slots)).sum(),
            bytes: bytes(&pass.calls, slots),
            dependent_loads: f64::from(1 + u8::from(gathers) + u8::from(has_loop)),
            is_serial: has_loop || pass.team() > 1,
        }
    }

    /// The same in a kernel of this `scope`.
    pub fn within(scope: Scope, pass: &Pass, slots: &Slots) -> Self {
        let demand = Self::of(pass, slots);
        let accesses = pass.calls.iter().filter(|_| scope == Scope::Cluster).map(|call| shared_accesses(call, slots));
        Self { work: demand.work + CLUSTER_ACCESS_INSTRUCTIONS * accesses.sum::<f64>(), ..demand }
    }

    /// The time that one processor would take, if it had threads enough to hide all latency.
    pub fn alone(self) -> f64 {
        self.issuing().max(self.bytes / PROCESSOR_BYTES)
    }

    /// The same for its instructions alone.
    fn issuing(self) -> f64 {
        self.work * self.threads as f64 / PROCESSOR_INSTRUCTIONS
    }

    /// Whether its bytes hold it up, and not its instructions.
    pub fn waits_for_memory(self) -> bool {
        self.issuing() < MEMORY_SLOWDOWN * self.bytes / PROCESSOR_BYTES
    }

    /// The time when the busiest processor has this `share` of the elements, and takes them in this many `rounds`.
    ///
    /// The first round's first load is part of what a node or a barrier costs.
    fn time(self, share: f64, rounds: f64, abilities: Abilities) -> f64 {
        let throughput = (self.alone() * share).max(self.bytes / bandwidth(abilities));
        throughput.hypot(rounds * self.round() - LOAD)
    }

    fn round(self) -> f64 {
        self.dependent_loads * LOAD + self.work * DEPENDENT_INSTRUCTION
    }

    /// Each processor's share and rounds when it is spread evenly over `processors` that run up to `threads` at once.
    fn spread(self, processors: u64, threads: u64) -> (f64, f64) {
        let processors = processors.min(self.threads.div_ceil(WARP));
        let at_once = processors * threads * if self.is_serial { 1 } else { IN_FLIGHT };
        (1.0 / processors as f64, (self.threads as f64 / at_once as f64).max(1.0))
    }

    /// The part of its time, when it is spread so, that more processors would shorten.
    pub fn beyond_one_round(self, processors: u64, threads: u64) -> f64 {
        let (share, rounds) = self.spread(processors.min(self.threads.div_ceil(self.team)), threads);
        let likely = Self { work: RUN_SHARE * self.work, ..self };
        likely.alone() * share + (rounds.ceil() - 1.0) * likely.round()
    }

    /// The time in a kernel of its own.
    pub fn as_node(self, abilities: Abilities) -> f64 {
        let (share, rounds) = self.spread(abilities.processors.into(), abilities.processor_threads());
        self.time(share, rounds, abilities)
    }

    /// Whether a reduction `next` takes less time in this pass than in a kernel of its own.
    pub fn gains_by_reducing(self, next: Self, abilities: Abilities) -> bool {
        !self.is_serial || REDUCING_LOSS * self.as_node(abilities) < NODE + next.as_node(abilities)
    }
}

/// The bytes that the whole GPU moves in a nanosecond.
pub(super) fn bandwidth(abilities: Abilities) -> f64 {
    BANDWIDTH_SHARE * f64::from(abilities.bandwidth)
}

/// The time of a pass in the shape that it has in `program`.
pub(super) fn shaped(pass: &TiledPass, program: &Program, slots: &Slots, abilities: Abilities) -> f64 {
    let (demand, tiling) = (Demand::within(program.scope, pass, slots), pass.tiling);
    if !pass.is_tiled() {
        return demand.work * DEPENDENT_INSTRUCTION;
    }
    let each_block = program.threads * tiling.width * tiling.groups * tiling.depth;
    let turns = demand.threads.div_ceil(each_block * program.blocks);
    let blocks = program.blocks.min(demand.threads.div_ceil(each_block)).div_ceil(abilities.processors.into());
    let waves = (blocks * program.threads).div_ceil(abilities.processor_threads());
    let rounds = turns * waves * tiling.groups * if demand.is_serial { tiling.width * tiling.depth } else { 1 };
    let share = ((turns * blocks * each_block) as f64 / demand.threads as f64).min(1.0);
    demand.time(if program.blocks > 1 { RESIDENT_MARGIN * share } else { share }, rounds as f64, abilities)
}

/// The instructions that one thread runs for an element. A loop that no argument counts is taken to run once.
fn work(call: &Call, slots: &Slots) -> f64 {
    let Some(body) = call.body() else { return call.tile.as_deref().map_or(1.0, super::tile::work) };
    let repeated = counted_loops(call, &body, slots).map(|(it, iterations)| it.length as f64 * (iterations - 1.0));
    body.length as f64 + repeated.fold(0.0, f64::max)
}

/// Whether the arguments of `call` make a loop of its body go round often enough to fill a batch.
pub fn fills_batches(call: &Call, slots: &Slots) -> bool {
    call.body()
        .is_some_and(|body| body.has_batches && counted_loops(call, &body, slots).any(|it| it.1 >= BATCHED_ITERATIONS))
}

/// Whether all threads of `pass` go through the same values of `view` in a loop, which is long enough for a block of this
/// many `threads` to read each several times.
pub fn loops_over(pass: &Pass, view: &View, threads: u64, slots: &Slots) -> bool {
    let least = (slots.bytes(view) as f64 / threads as f64).max(BATCHED_ITERATIONS);
    let does = |call: &Call| {
        let operand = |port: &Port| call.operands.get(port.parameter);
        let slice = |port: &Port| operand(port)?.data().filter(|it| it.footprint.is_shared() && !it.writes);
        let is_common = |address: &Vec<Port>| {
            address.iter().any(|port| port.word == 0 && slice(port).is_some_and(|it| it.view == *view))
                && address.iter().all(|port| slice(port).is_some() || operand(port).and_then(Operand::value).is_some())
        };
        let is_long = |(it, iterations): (&CountedLoop, f64)| iterations >= least && it.addresses.iter().any(is_common);
        call.body().is_some_and(|body| counted_loops(call, &body, slots).any(is_long))
    };
    pass.team() == 1 && pass.calls.iter().filter(|call| call.kernel().is_some_and(|it| !it.loops.is_empty())).any(does)
}

/// Each loop that the arguments of `call` count, with its iterations, unless unrolling has left its `body` with none.
fn counted_loops(call: &Call, body: &KernelBody, slots: &Slots) -> impl Iterator<Item = (&'static CountedLoop, f64)> {
    let loops = call.kernel().filter(|_| body.has_loop).into_iter().flat_map(|it| &it.loops);
    loops.map(|it| (it, iterations(it, call, slots)))
}

/// How many of its instructions reach shared memory.
fn shared_accesses(call: &Call, slots: &Slots) -> f64 {
    let count = |(parameter, operand): (usize, &Operand)| {
        let reference = operand.data().filter(|it| slots.home(it.view.slot) == Home::Shared)?;
        let body = call.body().filter(|_| reference.footprint.is_by_address());
        let share = |body: Arc<KernelBody>| body.accesses(parameter).count() as f64 / body.length as f64;
        Some(body.map_or(1.0, |body| (share(body) * work(call, slots)).max(1.0)))
    };
    call.operands.iter().enumerate().filter_map(count).sum()
}

fn iterations(counted: &CountedLoop, call: &Call, slots: &Slots) -> f64 {
    let by_port =
        |&Limit { port: Port { parameter, word }, loaded, step }: &Limit| match call.operands.get(parameter)? {
            Operand::Value(term) if term.is_integer() => {
                let steps = |count: u64| count as f64 / step as f64;
                let likely = || term.most(&IndexMap::default()).map_or(ITERATIONS, |most| steps(most).min(ITERATIONS));
                Some(term.as_word().map_or_else(likely, steps))
            }
            Operand::Reference(reference) if word == 1 && loaded > 0 => {
                let len = match reference.footprint.passing() {
                    Passing::Row(width) => {
                        width.as_word().unwrap_or(reference.view.capacity() / call.extent.capacity.max(1))
                    }
                    _ => reference.view.capacity(),
                };
                Some(len as f64 * slots.size(reference.view.slot) as f64 / (loaded * call.team()) as f64)
            }
            _ => None,
        };
    // A limit that comes from an element is data, as one that is loaded is.
    let reference = |it: &Limit| call.operands.get(it.port.parameter)?.reference();
    if counted.limits.iter().filter_map(reference).any(|it| it.footprint.is_by_value()) {
        return 1.0;
    }
    counted.limits.iter().filter_map(by_port).reduce(f64::min).unwrap_or(1.0).min(MOST_ITERATIONS)
}

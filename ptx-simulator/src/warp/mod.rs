//! A warp, and its turn at running.
//!
//! The threads of a warp that are at the same instruction of the same call form a *path*, which runs each instruction
//! for all of them at once. A branch splits a path. The one that is furthest behind mostly runs first, and paths that
//! meet are merged, which keeps the simulation fast. Nothing may rely on that: some turns let a path run ahead, and
//! to the race detector each thread is on its own.

mod access;
mod call;
mod copy;
mod external;
mod registers;
mod sync;

use call::{Frame, Stack};
pub(crate) use copy::Mbarrier;
pub(crate) use registers::Registers;

use crate::block::BlockState;
use crate::code::{Action, Kernel, LANES, Lanes, Op, Row, Source, Special, first, select};
use crate::grid::GridState;
use crate::memory::Space;
use crate::race::{Actor, Observer};
use crate::report::{Checked, Kind, fault};
use crate::{Machine, Report};

/// The most instructions in a turn.
const LONGEST_TURN: u32 = 4096;
/// In one of this many turns, paths do not wait for each other.
const UNRULY_TURNS: u32 = 16;
/// How far `%clock` advances with each instruction of any warp.
const CYCLES_PER_INSTRUCTION: u64 = 16;

/// What became of a turn, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Blocked,
    /// All that it did was to read again what it had read before.
    Polled,
    Advanced,
}

#[derive(Clone, Copy)]
struct Path {
    frame: usize,
    /// The next instruction, or the one that it waits at.
    pc: u32,
    lanes: Lanes,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    /// It has polled memory, and rests until the next turn.
    Polling,
    /// For the rest of its warp to reach the barrier of this number.
    Arriving(u8),
    /// For the other warps.
    AtBarrier(u8),
    /// For these lanes to reach a shuffle, vote or the like.
    Collecting(Lanes),
    AwaitingPrerequisite,
}

pub(crate) struct Warp {
    number: usize,
    /// The threads that have not exited.
    live: Lanes,
    paths: Vec<Path>,
    frames: Vec<Frame>,
    stack: Stack,
    copies: copy::Copies,
    /// The lines and addresses of its latest atomic reads.
    polled: Vec<(u32, u64)>,
    /// Whether this turn has done anything that another thread could notice, or that the host could end.
    has_effect: bool,
    pub observer: Observer,
    /// Whether it has passed `griddepcontrol.wait`.
    pub has_waited: bool,
}

/// A warp, a lane, its line, and what it waits for.
pub(crate) type Stuck = (usize, usize, u32, String);

impl Warp {
    pub fn new(actor: Actor, threads: usize, kernel: &Kernel, machine: &mut Machine) -> Self {
        let live = Lanes::MAX >> (LANES - threads);
        let frame = Frame::new(kernel, kernel.entry, live, None, machine);
        let mut stack = Stack::default();
        stack.reach(frame.top);
        Self {
            number: actor.warp.into(),
            live,
            paths: vec![Path { frame: 0, pc: 0, lanes: live, state: State::Ready }],
            frames: vec![frame],
            stack,
            copies: copy::Copies::default(),
            polled: Vec::new(),
            has_effect: false,
            observer: Observer::new(actor),
            has_waited: false,
        }
    }

    /// Readies the paths that wait for no other warp, and returns whether it has anything to run.
    pub fn wake(&mut self, has_prerequisite_finished: bool) -> bool {
        for path in &mut self.paths {
            if path.state == State::Polling || path.state == State::AwaitingPrerequisite && has_prerequisite_finished {
                path.state = State::Ready;
            }
        }
        self.paths.iter().any(|path| path.state == State::Ready)
    }

    fn op<'k>(&self, path: &Path, kernel: &'k Kernel) -> &'k Op {
        &kernel.functions[self.frames[path.frame].function].ops[path.pc as usize]
    }

    pub fn stuck(&self, kernel: &Kernel) -> Option<Stuck> {
        let path = self.paths.iter().min_by_key(|path| (path.state != State::Polling, first(path.lanes)))?;
        let (line, what) = match path.state {
            State::Arriving(barrier) => (None, format!("waits for the rest of its warp at barrier {barrier}")),
            State::AtBarrier(barrier) => (None, format!("waits at barrier {barrier}")),
            State::Collecting(members) => (None, format!("waits for the lanes {members:#x} of its warp")),
            State::AwaitingPrerequisite => (None, "waits for the kernel before it".to_owned()),
            State::Ready | State::Polling => (self.polled.last(), "polls memory that nothing changes".to_owned()),
        };
        Some((self.number, first(path.lanes), line.map_or(self.op(path, kernel).line, |it| it.0), what))
    }

    /// Takes out the path to run next, merged with those at the same place. Returns where it is to stop for another too.
    fn pick(&mut self, is_unruly: bool) -> Option<(Path, u32)> {
        let ready = self.paths.iter().filter(|path| path.state == State::Ready);
        let lag = |path: &&Path| (std::cmp::Reverse(self.frames[path.frame].top), path.pc);
        let mut picked = *if is_unruly { ready.max_by_key(lag) } else { ready.min_by_key(lag) }?;
        let mut stop = u32::MAX;
        self.paths.retain(|path| {
            let is_beside = path.state == State::Ready && path.frame == picked.frame;
            if is_beside && path.pc > picked.pc {
                stop = stop.min(path.pc);
            }
            let is_merged = is_beside && path.pc == picked.pc;
            picked.lanes |= if is_merged { path.lanes } else { 0 };
            !is_merged
        });
        Some((picked, stop))
    }

    /// Puts a path back, if it has any threads.
    fn park(&mut self, path: Path) {
        self.paths.extend((path.lanes != 0).then_some(path));
    }
}

/// A warp with all that it can reach.
pub(crate) struct Turn<'a, 'k> {
    pub warp: &'a mut Warp,
    pub block: &'a mut BlockState,
    pub grid: &'a mut GridState<'k>,
    pub machine: &'a mut Machine,
    pub kernel: &'k Kernel,
    /// That of the present instruction.
    pub line: u32,
}

/// What the threads that ran an instruction do next.
enum Flow {
    Next,
    Jump(u32),
    /// Go on to the next instruction in another turn.
    Rest,
    /// The instruction has parked or ended them.
    Left,
}

impl Turn<'_, '_> {
    pub fn run(mut self) -> Result<Progress, Report> {
        let mut budget = self.machine.random.u32(1..=LONGEST_TURN);
        let is_unruly = self.machine.random.u32(..UNRULY_TURNS) == 0;
        self.warp.has_effect = false;
        // Polling warps would look busy if a turn could end in the middle of one round of their loop.
        budget = if self.warp.polled.is_empty() { budget } else { LONGEST_TURN };
        while let Some((path, stop)) = self.warp.pick(is_unruly) {
            if let Err(fault) = self.follow(path, stop, &mut budget) {
                return Err(self.grid.report(*fault, self.line, self.block.number, self.warp.number));
            }
            if budget == 0 {
                return Ok(Progress::Advanced);
            }
        }
        let polls = self.warp.paths.iter().any(|path| path.state == State::Polling);
        Ok(if polls && !self.warp.has_effect { Progress::Polled } else { Progress::Advanced })
    }

    /// Runs `path` until it splits, waits, gets to `stop` or has used up the `budget`.
    fn follow(&mut self, mut path: Path, stop: u32, budget: &mut u32) -> Checked {
        let kernel = self.kernel;
        let (ops, threads) = (&kernel.functions[self.warp.frames[path.frame].function].ops, path.lanes.count_ones());
        while path.pc < stop && *budget > 0 {
            *budget -= 1;
            self.machine.warp_instructions += 1;
            self.machine.thread_instructions += u64::from(threads);
            let (op, registers) = (&ops[path.pc as usize], &mut self.warp.frames[path.frame].registers);
            let guarded @ [lanes, twin_lanes] = registers.guarded(op.guard, path.lanes);
            let next = Path { pc: path.pc + 1, ..path };
            let flow = match &op.action {
                _ if lanes | twin_lanes == 0 => Flow::Next,
                Action::Compute { to, from, compute } => {
                    registers.compute((*to, from, compute), guarded, &kernel.constants, &mut self.machine.scratch);
                    Flow::Next
                }
                action => {
                    self.line = op.line;
                    if lanes != twin_lanes {
                        let lane = first(lanes ^ twin_lanes);
                        return fault(Kind::Unwritten, lane, "the guard depends on an unwritten register");
                    }
                    self.act(action, Path { lanes, ..path })?
                }
            };
            match flow {
                Flow::Next => {
                    path = next;
                    continue;
                }
                Flow::Jump(pc) if lanes == path.lanes => {
                    path.pc = pc;
                    continue;
                }
                Flow::Jump(pc) => self.warp.park(Path { pc, lanes, ..path }),
                Flow::Rest => self.warp.park(Path { lanes, state: State::Polling, ..next }),
                Flow::Left => {}
            }
            path = Path { lanes: path.lanes & !lanes, ..next };
            break;
        }
        self.warp.park(path);
        Ok(())
    }

    fn act(&mut self, action: &Action, path: Path) -> Checked<Flow> {
        let lane = first(path.lanes);
        match action {
            Action::Compute { .. } => unreachable!("`follow` computes"),
            Action::Special { to, special } => {
                let value = self.special(*special, path);
                self.registers(path).set(*to, path.lanes, |lane| value[lane]);
            }
            Action::Load { to, is_signed, access } => return self.load(path, to, *is_signed, access),
            Action::Store { from, access } => self.store(path, from, access)?,
            Action::Atomic { to, from, update, access } => return self.update(path, *to, *from, update, access),
            Action::Fence { is_for_block } => self.warp.observer.fence(&self.machine.history, *is_for_block),
            Action::Branch(target) => return Ok(Flow::Jump(*target)),
            Action::BranchTable { index, targets } => {
                return self.split(path, *index, 32, "the index", |turn, path, index| {
                    match targets.get(index as usize) {
                        Some(&pc) => {
                            turn.warp.park(Path { pc, ..path });
                            Ok(())
                        }
                        None => fault(Kind::OutOfBounds, first(path.lanes), format!("the table has no entry {index}")),
                    }
                });
            }
            Action::Call(call) => {
                return self.split(path, call.callee, 64, "the callee", |turn, path, to| turn.call(path, call, to));
            }
            Action::Return => return self.leave(path).map(|()| Flow::Left),
            Action::Exit => return self.exit(path).map(|()| Flow::Left),
            Action::Trap => return fault(Kind::Trap, lane, "the thread ends the kernel"),
            Action::Barrier(barrier) => {
                return self.split(path, barrier.number, 32, "the barrier", |turn, path, it| turn.arrive(path, it));
            }
            Action::Collective(collective) => {
                return self
                    .split(path, collective.members, 32, "the mask", |turn, path, it| turn.collect(path, it as u32));
            }
            Action::Async(action) => return self.asynchronous(path, action),
            Action::LaunchDependents => self.block.release(self.grid, self.warp.has_waited),
            Action::AwaitPrerequisite if self.grid.prerequisite.is_none() => {
                self.warp.park(Path { state: State::AwaitingPrerequisite, ..path });
                return Ok(Flow::Left);
            }
            Action::AwaitPrerequisite => (self.warp.has_waited, self.grid.has_waited) = (true, true),
            Action::Unknown(why) => return fault(Kind::Unknown, lane, why),
        }
        Ok(Flow::Next)
    }

    fn registers(&mut self, path: Path) -> &mut Registers {
        &mut self.warp.frames[path.frame].registers
    }

    /// The low `bits` of an operand, which must be defined.
    fn operand(&self, path: Path, source: Source, bits: usize, what: &str) -> Checked<Row> {
        let registers = &self.warp.frames[path.frame].registers;
        let row = registers.defined(source, &self.kernel.constants, (path.lanes, bits), what)?;
        let mut values = *row;
        values.iter_mut().for_each(|value| *value &= u64::MAX >> (64 - bits));
        Ok(values)
    }

    /// Lets `send` park each part of `path` that has one value of `source`.
    fn split(
        &mut self,
        mut path: Path,
        source: Source,
        bits: usize,
        what: &str,
        mut send: impl FnMut(&mut Self, Path, u64) -> Checked,
    ) -> Checked<Flow> {
        let values = self.operand(path, source, bits, what)?;
        while path.lanes != 0 {
            let value = values[first(path.lanes)];
            let lanes = select(path.lanes, |lane| values[lane] == value);
            send(self, Path { lanes, ..path }, value)?;
            path.lanes &= !lanes;
        }
        Ok(Flow::Left)
    }

    fn special(&self, special: Special, path: Path) -> Row {
        let launch = self.grid.launch;
        let along = |number: u64, axes: [u32; 3], axis: usize| {
            axes[..axis].iter().fold(number, |number, &len| number / u64::from(len)) % u64::from(axes[axis])
        };
        let thread = |lane| (LANES * self.warp.number + lane) as u64;
        let uniform = match special {
            Special::Thread(0) if launch.block[1..] == [1, 1] => return std::array::from_fn(thread),
            Special::Thread(axis) if launch.block[axis] == 1 => 0,
            Special::Thread(axis) => return std::array::from_fn(|lane| along(thread(lane), launch.block, axis)),
            Special::Lane => return std::array::from_fn(|lane| lane as u64),
            Special::BlockSize(axis) => launch.block[axis].into(),
            Special::Block(axis) => along(self.block.number, launch.grid, axis),
            Special::GridSize(axis) => launch.grid[axis].into(),
            Special::Warp => self.warp.number as u64,
            Special::ActiveLanes => path.lanes.into(),
            Special::DynamicShared => launch.shared.into(),
            Special::Clock => self.machine.warp_instructions * CYCLES_PER_INSTRUCTION,
            Special::Timer => self.machine.booted.elapsed().as_nanos() as u64,
            Special::Frame(offset) => Space::Local.start() + u64::from(self.warp.frames[path.frame].base + offset),
        };
        [uniform; LANES]
    }
}

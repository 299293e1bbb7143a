//! The simulated GPU: its memory, and the turns that it gives to kernels that overlap.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use crate::code::Row;
use crate::grid::Grid;
use crate::memory::{Memory, Window};
use crate::race::{Actor, Checker, History, Observer, Use};
use crate::report::{Checked, fault};
use crate::warp::{Progress, Registers};
use crate::{Allocation, Hardware, Kernel, Kind, Launch, Order, Report};

/// The most kernels that run at once.
const OVERLAP: usize = 3;
/// After this many rounds in which all that any warp did was to poll unchanged memory, they are deadlocked.
const PATIENCE: u32 = 1 << 18;

/// A GPU.
pub struct Machine {
    /// Whether accesses are checked for races and non-coherent loads, as they are at first.
    pub checks_races: bool,
    /// The function through which a kernel gives up. Once a thread has called it, the results are taken to be
    /// unspecified, and no race is reported until the machine [settles](Self::settle).
    pub failure_handler: Option<&'static str>,
    pub(crate) has_given_up: bool,
    /// The bytes of stack for each thread of a kernel whose call graph gives no bound: 1 KiB at first.
    pub stack_size: u32,
    /// The values that kernels have given to `cudaGraphSetConditional`, by handle.
    pub conditions: HashMap<u64, u32>,
    pub(crate) hardware: Hardware,
    pub(crate) memory: Memory,
    pub(crate) history: History,
    pub(crate) random: fastrand::Rng,
    pub(crate) booted: Instant,
    pub(crate) warp_instructions: u64,
    pub(crate) thread_instructions: u64,
    pub(crate) scratch: [Row; 2],
    /// Those of calls that have returned.
    pub(crate) spare_registers: Vec<Registers>,
}

impl Machine {
    /// A GPU with no memory, whose warps and blocks run in an order drawn from `seed`.
    pub fn new(hardware: Hardware, seed: u64) -> Self {
        Self {
            checks_races: true,
            failure_handler: None,
            has_given_up: false,
            stack_size: 1 << 10,
            conditions: HashMap::new(),
            hardware,
            memory: Memory::default(),
            history: History::default(),
            random: fastrand::Rng::with_seed(seed),
            booted: Instant::now(),
            warp_instructions: 0,
            thread_instructions: 0,
            scratch: [[0; _]; 2],
            spare_registers: Vec::new(),
        }
    }

    /// About how many instructions its threads have executed, in sum. One with several results counts for each.
    pub fn thread_instructions(&self) -> u64 {
        self.thread_instructions
    }

    /// One of `count` numbers, drawn from the machine's seed, for a caller that has choices of its own.
    pub fn choose(&mut self, count: usize) -> usize {
        self.random.usize(..count)
    }

    /// Lets kernels reach `allocation`, and returns its address.
    pub fn map(&mut self, allocation: Allocation) -> u64 {
        let address = allocation.address();
        self.memory.0.insert(address, allocation);
        address
    }

    /// Takes back the allocation that starts at `address`.
    pub fn unmap(&mut self, address: u64) -> Option<Allocation> {
        self.memory.0.remove(&address)
    }

    /// Frees the global variables of `kernel`, which its first launch made.
    pub fn unload(&mut self, kernel: &Kernel) {
        kernel.globals.iter().for_each(|(address, _)| drop(self.unmap(*address)));
    }

    /// Orders all operations so far before all later ones, as a stream does.
    pub fn settle(&mut self) {
        self.history.settle();
        self.has_given_up = false;
    }

    pub(crate) fn looks_for_races(&self) -> bool {
        self.checks_races && !self.has_given_up
    }

    /// Runs a kernel after all earlier operations, and before all later ones.
    pub fn run(&mut self, launch: &Launch) -> Result<(), Report> {
        self.settle();
        let outcome = self.run_after(&Order::default(), &[(launch, 0)]);
        self.settle();
        outcome.map(drop)
    }

    /// Runs kernels that programmatic edges join, and returns what is ordered before the end of each.
    ///
    /// The first follows `after`. Each other one comes with the position of its prerequisite, which is earlier in the
    /// list, and starts as soon as that allows.
    pub fn run_after(&mut self, after: &Order, launches: &[(&Launch, usize)]) -> Result<Vec<Order>, Report> {
        let (mut grids, mut running, mut idle) = (Vec::<Grid>::new(), Vec::new(), 0);
        loop {
            while let Some(&(launch, earlier)) = launches.get(grids.len()).filter(|_| running.len() < OVERLAP) {
                let known = if grids.is_empty() { Some(after) } else { grids[earlier].released() };
                let Some(known) = known.cloned() else { break };
                running.push(grids.len());
                grids.push(Grid::new(launch, known, self));
            }
            if running.is_empty() {
                return Ok(grids.iter().filter_map(Grid::finished).collect());
            }
            let mut progress = Progress::Blocked;
            for &at in running.iter().rev() {
                if grids[at].awaits_prerequisite() {
                    let finished = if at == 0 { Some(after.clone()) } else { grids[launches[at].1].finished() };
                    finished.into_iter().for_each(|order| grids[at].prerequisite_finished(order));
                }
                progress = progress.max(grids[at].round(self)?);
            }
            running.retain(|&at| !grids[at].is_finished());
            idle = if progress == Progress::Advanced { 0 } else { idle + 1 };
            if idle > PATIENCE || idle > 0 && progress == Progress::Blocked {
                return Err(grids[running[0]].deadlock());
            }
        }
    }

    /// Copies `len` bytes after the operations in `after`, and returns what is ordered before the end of that.
    pub fn copy(&mut self, after: &Order, to: u64, from: u64, len: usize) -> Result<Order, Report> {
        self.transfer("memcpy", after, |machine, observer| {
            let bytes =
                machine.range(from, len, Some((observer, after, Use::Read)), |it, at| it.bytes.read(at, len))?;
            machine.range(to, len, Some((observer, after, Use::Write)), |it, at| it.bytes.write(at, &bytes))
        })
    }

    /// The same for `count` repetitions of `pattern`.
    pub fn fill(&mut self, after: &Order, to: u64, pattern: &[u8], count: usize) -> Result<Order, Report> {
        self.transfer("memset", after, |machine, observer| {
            let (len, checked) = (pattern.len().saturating_mul(count), Some((observer, after, Use::Write)));
            machine.range(to, len, checked, |it, at| it.bytes.write(at, &pattern.repeat(count)))
        })
    }

    /// Reads memory while nothing runs.
    pub fn read(&mut self, from: u64, len: usize) -> Result<Vec<u8>, Report> {
        in_transfer("memcpy", self.range(from, len, None, |it, at| it.bytes.read(at, len)))
    }

    /// Writes memory while nothing runs.
    pub fn write(&mut self, to: u64, bytes: &[u8]) -> Result<(), Report> {
        in_transfer("memcpy", self.range(to, bytes.len(), None, |it, at| it.bytes.write(at, bytes)))
    }

    fn transfer(
        &mut self,
        name: &str,
        after: &Order,
        work: impl FnOnce(&mut Self, &mut Observer) -> Checked,
    ) -> Result<Order, Report> {
        let operation = self.history.begin(&Arc::from(name), after);
        in_transfer(name, work(self, &mut Observer::new(Actor { operation, block: 0, warp: 0 })))?;
        Ok(after.with(operation))
    }

    /// Visits a range of global memory, with its offset in its allocation.
    fn range<R: Default>(
        &mut self,
        address: u64,
        len: usize,
        checked: Option<(&mut Observer, &Order, Use)>,
        visit: impl FnOnce(&mut Window, usize) -> R,
    ) -> Checked<R> {
        let checked = checked.filter(|_| self.looks_for_races());
        let mut window = match self.memory.near(address) {
            _ if len == 0 => return Ok(R::default()),
            Some(window) if window.holds(address, len as u64) => window,
            Some(window) => return fault(Kind::OutOfBounds, 0, window.miss(address, len as u64)),
            None => return fault(Kind::OutOfBounds, 0, format!("{address:#x} is in no allocation")),
        };
        let offset = window.offset(address, 0);
        if let Some(((observer, after, used), shadow)) = checked.zip(window.shadow.take()) {
            Checker::new(&mut self.history, observer, [after; 2], 0, used).range(shadow, offset, len, 0)?;
        }
        Ok(visit(&mut window, offset))
    }
}

fn in_transfer<T>(name: &str, outcome: Checked<T>) -> Result<T, Report> {
    outcome.map_err(|fault| Report { kind: fault.kind, kernel: name.to_owned(), line: None, detail: fault.detail })
}

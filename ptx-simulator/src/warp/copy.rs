//! Asynchronous copies, and the mbarriers that count their bytes.
//!
//! A copy moves its bytes as late as it may: when a thread waits for it. Until then its target is marked as written by
//! the block's copy engine, which no barrier orders, so any access to it is a race.

use super::{Flow, Path, Turn};
use crate::code::{Address, Async, LANES, Row, Source, each, first};
use crate::memory::Space;
use crate::race::{Checker, Clock, Use};
use crate::report::{Checked, Kind, fault};

/// Bulk copies move whole units of this many bytes.
const BULK_UNIT: u64 = 16;

#[derive(Clone, Copy)]
struct Copy {
    to: u64,
    from: u64,
    bytes: usize,
    /// How many of them are read. The rest are zeros.
    read: usize,
    lane: usize,
    line: u32,
    is_bulk: bool,
}

/// The copies that a warp's threads have under way.
#[derive(Default)]
pub(super) struct Copies {
    /// Each with the number of its thread's group.
    pending: Vec<(Copy, u32)>,
    committed: [u32; LANES],
}

#[derive(Default)]
pub(crate) struct Mbarrier {
    count: i64,
    missing_arrivals: i64,
    missing_bytes: i64,
    phase: u64,
    copies: Vec<Copy>,
    /// What the arrivals of this phase knew, and those of the phases that are over.
    arriving: Clock,
    arrived: Clock,
}

impl Mbarrier {
    fn advance(&mut self) {
        if self.missing_arrivals == 0 && self.missing_bytes == 0 {
            (self.phase, self.missing_arrivals, self.arrived) = (self.phase + 1, self.count, self.arriving.clone());
        }
    }
}

/// Who makes an access of a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Issuing,
    UnderWay,
    Finishing,
}

impl Turn<'_, '_> {
    pub(super) fn asynchronous(&mut self, path: Path, action: &Async) -> Checked<Flow> {
        let number = |turn: &Self, source: Source| turn.operand(path, source, 32, "the count");
        match *action {
            Async::Copy { to, from, bytes, read, mbarrier } => {
                let (to, from) = (self.addresses(path, &to)?, self.addresses(path, &from)?);
                let (bytes, read) = (number(self, bytes)?, number(self, read)?);
                let mbarriers = mbarrier.map(|it| self.mbarrier_addresses(path, &it)).transpose()?;
                for lane in each(path.lanes) {
                    let (to, from, bytes, line) = (to[lane], from[lane], bytes[lane], self.line);
                    let is_bulk = mbarrier.is_some();
                    let unit = if is_bulk { BULK_UNIT } else { bytes };
                    if [to, from, bytes].iter().any(|it| !it.is_multiple_of(unit)) {
                        let detail = format!("{bytes} bytes from {from:#x} to {to:#x} are not in units of {unit}");
                        return fault(Kind::Misaligned, lane, detail);
                    }
                    let copy = Copy {
                        to,
                        from,
                        bytes: bytes as usize,
                        read: read[lane].min(bytes) as usize,
                        lane,
                        line,
                        is_bulk,
                    };
                    self.transfer(path, copy, Stage::Issuing)?;
                    self.transfer(path, copy, Stage::UnderWay)?;
                    match mbarriers {
                        Some(addresses) => self.mbarrier(addresses[lane], lane)?.copies.push(copy),
                        None => self.warp.copies.pending.push((copy, self.warp.copies.committed[lane])),
                    }
                }
            }
            Async::Commit => each(path.lanes).for_each(|lane| self.warp.copies.committed[lane] += 1),
            Async::Wait(newest) => {
                let Copies { pending, committed } = &mut self.warp.copies;
                let is_due = |(copy, group): &mut (Copy, u32)| {
                    path.lanes >> copy.lane & 1 == 1 && newest.is_none_or(|it| committed[copy.lane] - *group > it)
                };
                for (copy, _) in pending.extract_if(.., is_due).collect::<Vec<_>>() {
                    self.transfer(path, copy, Stage::Finishing)?;
                }
            }
            Async::Init { mbarrier, count } => {
                let (addresses, counts) = (self.mbarrier_addresses(path, &mbarrier)?, number(self, count)?);
                for lane in each(path.lanes) {
                    let count = counts[lane] as i64;
                    self.block
                        .mbarriers
                        .insert(addresses[lane], Mbarrier { count, missing_arrivals: count, ..Mbarrier::default() });
                }
            }
            Async::Arrive { mbarrier, bytes, count, phase } => {
                let (addresses, bytes) = (self.mbarrier_addresses(path, &mbarrier)?, number(self, bytes)?);
                let (counts, known) = (number(self, count)?, self.warp.observer.publish(&self.machine.history));
                for lane in each(path.lanes) {
                    let mbarrier = self.mbarrier(addresses[lane], lane)?;
                    let before = mbarrier.phase;
                    mbarrier.missing_bytes += bytes[lane] as i64;
                    if counts[lane] > 0 {
                        mbarrier.missing_arrivals -= counts[lane] as i64;
                        mbarrier.arriving = mbarrier.arriving.join(&known);
                        mbarrier.advance();
                    }
                    self.registers(path).define(phase, 1 << lane)[lane] = before;
                }
            }
            Async::Test { mbarrier, phase, to } => {
                let (addresses, phases) =
                    (self.mbarrier_addresses(path, &mbarrier)?, self.operand(path, phase, 1, "the phase")?);
                let mut is_waiting = false;
                for lane in each(path.lanes) {
                    let is_over = self.test(path, addresses[lane], phases[lane], lane)?;
                    self.registers(path).define(to, 1 << lane)[lane] = is_over.into();
                    is_waiting |= !is_over;
                }
                return Ok(if is_waiting { self.poll(addresses[first(path.lanes)]) } else { Flow::Next });
            }
        }
        self.warp.has_effect = true;
        Ok(Flow::Next)
    }

    /// Whether the phase of this parity is over. If it is not, and needs only its copies, they finish now.
    fn test(&mut self, path: Path, address: u64, parity: u64, lane: usize) -> Checked<bool> {
        let mbarrier = self.mbarrier(address, lane)?;
        if mbarrier.phase & 1 != parity {
            let known = mbarrier.arrived.clone();
            self.warp.observer.learn(&known);
            return Ok(true);
        }
        if mbarrier.missing_arrivals == 0 && !mbarrier.copies.is_empty() {
            let (copies, known) = (std::mem::take(&mut mbarrier.copies), mbarrier.arriving.clone());
            self.warp.observer.learn(&known);
            copies.iter().try_for_each(|&copy| self.transfer(path, Copy { lane, ..copy }, Stage::Finishing))?;
            let known = self.warp.observer.publish(&self.machine.history);
            let mbarrier = self.mbarrier(address, lane)?;
            mbarrier.missing_bytes -= copies.iter().map(|copy| copy.bytes as i64).sum::<i64>();
            mbarrier.arriving = known;
            mbarrier.advance();
            self.warp.has_effect = true;
        }
        Ok(false)
    }

    /// The shared addresses of mbarriers.
    fn mbarrier_addresses(&mut self, path: Path, address: &Address) -> Checked<Row> {
        let mut addresses = self.addresses(path, address)?;
        for lane in each(path.lanes) {
            if self.spaces(path).find(address.space, addresses[lane], 8, lane)?.space != Space::Shared {
                return fault(Kind::WrongSpace, lane, "an mbarrier must be in shared memory");
            }
            if !addresses[lane].is_multiple_of(8) {
                return fault(Kind::Misaligned, lane, "an mbarrier must be aligned to 8 bytes");
            }
            addresses[lane] &= u64::from(u32::MAX);
        }
        Ok(addresses)
    }

    fn mbarrier(&mut self, address: u64, lane: usize) -> Checked<&mut Mbarrier> {
        match self.block.mbarriers.get_mut(&address) {
            Some(mbarrier) => Ok(mbarrier),
            None => fault(Kind::Race, lane, "nothing orders this after an `mbarrier.init`"),
        }
    }

    /// Checks the accesses of a copy, and at its last stage makes them.
    fn transfer(
        &mut self,
        path: Path,
        Copy { to, from, bytes, read, lane, line, is_bulk }: Copy,
        stage: Stage,
    ) -> Checked {
        let (mut values, mut engine) = (Vec::new(), self.warp.observer.engine());
        let checks_races = self.machine.looks_for_races();
        // A thread's own copy is one access, which gets the old or the new value of a relaxed store.
        let reads = if is_bulk { Use::Read } else { Use::AtomicRead };
        for (space, address, len, used) in [(Space::Global, from, read, reads), (Space::Shared, to, bytes, Use::Write)]
        {
            if len == 0 || stage == Stage::UnderWay && space == Space::Global {
                continue;
            }
            self.spaces(path).find(Some(space), address, len as u64, lane)?;
            let shared = self.block.shared.window(Space::Shared);
            let mut window = self.machine.memory.near(address).filter(|_| space == Space::Global).unwrap_or(shared);
            let offset = window.offset(address, 0);
            if let Some(shadow) = window.shadow.take().filter(|_| checks_races) {
                if stage != Stage::Issuing && space == Space::Shared {
                    shadow.forget_write(offset, len);
                }
                let observer = if stage == Stage::UnderWay { &mut engine } else { &mut self.warp.observer };
                let orders = [&self.grid.at_start, self.grid.known(self.warp.has_waited)];
                Checker::new(&mut self.machine.history, observer, orders, line, used)
                    .range(shadow, offset, len, lane)?;
            }
            match (stage, space) {
                (Stage::Finishing, Space::Global) => values = window.bytes.read(offset, len),
                (Stage::Finishing, _) => {
                    values.resize(len, 0);
                    window.bytes.write(offset, &values);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

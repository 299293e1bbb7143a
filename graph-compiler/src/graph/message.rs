//! Moving the values of a view through a channel. The layouts that both sides share are in [`abi`](crate::abi).
//!
//! A short view travels in tagged words, which cost no fence. A long one moves in pieces through an untagged ring,
//! by a loop of three messages with barriers between them:
//!
//! ```text
//! while done < len { count = reserve(x[done..]); write(x[done..done + count]); publish(the same); done += count }
//! do { count = expect(x[done..]); read(x[done..done + count]); acknowledge(the same); done += count } while 0 < done < len
//! ```

use super::{Access, View};
use crate::Site;
use crate::term::{Slot, Term};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    pub site: Site,
    /// The [cursor](crate::abi::Cursor) of one end of the channel, which every message counts as writing.
    pub channel: Slot,
    pub transfer: Transfer,
    pub view: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transfer {
    /// One block fills the view, and leaves a [`Receipt`] in this `u32`.
    Receive(Slot),
    /// One block appends the view.
    Send,
    /// One thread finds how many of the view's first values the bulk ring has room for, and leaves that in this `usize`.
    /// It waits only briefly, so the number can be zero.
    Reserve(Slot),
    /// All threads copy the view to the room that was reserved.
    Write,
    /// One thread lets the host read what was written.
    Publish,
    /// One thread finds how many of the view's first values the bulk ring has, and leaves that in this `usize`. It waits only
    /// briefly, so the number can be zero. Once none can come any more, it is [`NO_MORE`](Self::NO_MORE).
    Expect(Slot),
    /// All threads copy the values that were found to the view.
    Read,
    /// One thread gives their room back to the host.
    Acknowledge,
}

impl Transfer {
    pub const NO_MORE: u64 = u64::MAX;
}

/// How a [`Transfer::Receive`] ended. Only `Filled` has changed the view.
#[derive(Clone, Copy)]
pub enum Receipt {
    Filled,
    /// No request has come for a while. The loop tries again, so no kernel has to outlast a watchdog.
    Idle,
    /// No request will come any more.
    Closed,
}

impl Message {
    /// The scalar that it sets.
    pub fn result(&self) -> Option<Slot> {
        match self.transfer {
            Transfer::Receive(slot) | Transfer::Reserve(slot) | Transfer::Expect(slot) => Some(slot),
            Transfer::Send | Transfer::Write | Transfer::Publish | Transfer::Read | Transfer::Acknowledge => None,
        }
    }

    /// The most values that it moves.
    pub fn capacity(&self) -> u64 {
        self.view.len.as_word().unwrap_or(self.view.capacity())
    }

    /// The slots that it reaches by address, other than its channel's.
    pub fn memory(&self) -> impl Iterator<Item = Slot> {
        self.result().into_iter().chain([self.view.slot])
    }

    pub fn terms(&self) -> [&Term; 2] {
        [&self.view.start, &self.view.len]
    }

    /// What it touches, without what its terms read.
    pub fn operands(&self) -> impl Iterator<Item = Access> {
        let written = |resource| Access { resource, range: 0..1, writes: true };
        let data = self.view.access(matches!(self.transfer, Transfer::Receive(_) | Transfer::Read));
        [written(self.channel), data].into_iter().chain(self.result().map(written))
    }

    pub fn accesses(&self, into: &mut Vec<Access>) {
        self.terms().into_iter().for_each(|term| term.accesses(into));
        into.extend(self.operands());
    }

    pub fn rename(&mut self, to: &impl Fn(Slot) -> Slot) {
        self.channel = to(self.channel);
        self.view.rename(to);
        if let Transfer::Receive(slot) | Transfer::Reserve(slot) | Transfer::Expect(slot) = &mut self.transfer {
            *slot = to(*slot);
        }
    }
}

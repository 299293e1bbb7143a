//! Code for [stamps](crate::plan::stamps), which the first thread of the last block makes.

use super::Emitter;
use super::code::{When, emit};
use crate::checked::View;
use crate::plan::stamps::MARK_BITS;

impl Emitter<'_> {
    pub(super) fn stamp(&mut self, log: &View, mark: u64) {
        let first = self.view(log);
        // A kernel's first stamp is outside its loops, and the count then stays in a register.
        let count = self.stamps.unwrap_or_else(|| self.load(first, 8)[0]);
        self.stamps = Some(count);
        let time = self.code.compute(8, "mov.u64", "%globaltimer");
        let word = self.code.compute(8, "mad.lo.u64", format_args!("{time}, {}, {mark}", 1_u64 << MARK_BITS));
        emit!(self, "add.u64 {count}, {count}, 1");

        let stamps = self.code.test("eq.u32", self.thread, 0);
        emit!(self, "setp.eq.and.u32 {stamps}, {}, {}, {stamps}", self.block, self.program.blocks - 1);
        self.store(first, &[count], 8, When(Some(stamps)));
        emit!(self, "setp.lt.and.u64 {stamps}, {count}, {}, {stamps}", log.capacity());
        let place = self.advance(first, count, 8);
        self.store(place, &[word], 8, When(Some(stamps)));
    }
}

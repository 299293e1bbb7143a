//! Code for `send`, which writes to a channel's [ring](crate::channel::Ring).

use std::mem::offset_of;

use super::Emitter;
use super::code::{When, emit, word};
use crate::channel::{Cursor, Ring};
use crate::checked::Assign;

impl Emitter<'_> {
    /// One thread must run this.
    pub(super) fn send(&mut self, send: &Assign) {
        let (size, value) = (send.value.ty.size() as u64, self.term(&send.value));
        let (ring, cursor) = (Ring::of(size as usize), self.element(send.slot, &send.index));
        let fields = [offset_of!(Cursor, sent), offset_of!(Cursor, limit), offset_of!(Cursor, ring)];
        let fields = fields.map(|offset| cursor.plus(offset as u64));
        let [sent, limit, address] = fields.map(|field| self.load(field, 8)[0]);

        // The host always empties the ring in the end, so this cannot hang.
        let (look, has_room) = (self.code.label(), self.code.label());
        self.code.mark(look);
        let fits = self.code.test("lt.u64", sent, limit);
        emit!(self, "@{fits} bra {has_room}");
        emit!(self, "ld.acquire.sys.global.b64 {limit}, [{address}]");
        self.store(fields[1], &[limit], 8, When(None));
        emit!(self, "bra {look}");
        self.code.mark(has_room);

        let lap = self.code.compute(8, "shr.u64", format_args!("{sent}, {}", ring.capacity.ilog2()));
        let lap = self.code.resize(lap, 32);
        let tag = self.code.add(lap, 1);
        let position = self.code.compute(8, "and.b64", format_args!("{sent}, {}", ring.capacity - 1));
        let entry = self.code.compute(8, "mad.lo.u64", format_args!("{position}, {}, {address}", 8 * ring.words));
        for (part, at) in self.code.pack(&value, word(size)).into_iter().zip(Ring::HEADER..) {
            let tagged = self.code.compute(8, "mov.b64", format_args!("{{{part}, {tag}}}"));
            emit!(self, "st.relaxed.sys.global.b64 [{entry}+{}], {tagged}", 8 * at);
        }
        let next = self.code.add(sent, 1);
        self.store(fields[0], &[next], 8, When(None));
    }
}

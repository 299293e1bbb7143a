//! Failing and cancelling without `trap`, which would cost the whole context.
//!
//! A thread that fails records why and exits. Exiting is always safe: every barrier waits for the whole block, which an
//! exit releases; the barriers between steps count the block's threads, and end the block if one is missing; a block
//! that waits for another watches the record; and later kernels skip their work.

use std::mem::offset_of;

use ptx_ir::Comparison::{Eq, Ge, Ne};
use ptx_ir::{Guard, Label, Modifier, Operand, Reg, Special, Type, op};

use super::arguments::Argument;
use super::code::Code;
use super::support;
use crate::Site;
use crate::abi::{Cause, Signals, Status};

/// How often a loop looks whether it has been cancelled: in nanoseconds, and in clock cycles.
const POLL_TIME: u64 = 2_000_000;
const POLL_CYCLES: u64 = 4_000_000;

/// What a kernel knows of the launch's health. It is empty in a plan that cannot fail.
#[derive(Default)]
pub(super) struct Watch {
    /// Whether the launch had failed when the kernel started, for as long as some thread has not acted on that.
    had_failed: Option<Reg>,
    /// Where a thread goes in that case.
    pub skip: Option<Label>,
    /// When a kernel last looked for a cancellation, by the GPU's timer; and when this thread did, by its clock.
    polled: Option<Reg>,
    clock: Option<Reg>,
}

impl Watch {
    /// Starts to read whether the launch has failed. The answer is needed only at [`heed`](Self::heed).
    pub fn start(code: &mut Code, status: Reg, ends_while_node: bool) -> Self {
        // Only earlier kernels matter here, so the processor's cache may answer. All warps would queue up for the GPU's.
        let (had_failed, skip) = (Some(read_failed(code, status, Modifier::Cta)), Some(code.label()));
        let (clock, polled) =
            (Some(code.copy(Type::U32, Special::Clock)), Operand::address(status, offset_of!(Status, polled)));
        Self {
            had_failed,
            skip,
            clock,
            polled: ends_while_node.then(|| code.compute(op!(ld.relaxed.gpu.global.b64), polled)),
        }
    }

    /// The threads that come here skip the rest of the kernel if the launch had failed.
    pub fn heed(&self, code: &mut Code) {
        if let Some((had_failed, skip)) = self.had_failed.zip(self.skip) {
            let skips = code.test(had_failed, Ne, 0);
            code.jump_if(skips, skip);
        }
    }

    /// The same at a point that every thread passes, so that no later code needs the test.
    pub fn settle(&mut self, code: &mut Code) {
        self.heed(code);
        self.had_failed = None;
    }

    /// `when`, and only if the launch had not failed. A branch here would make the loads before it wait for the status.
    pub fn unless_failed(&self, code: &mut Code, when: Option<Guard>) -> Option<Guard> {
        let Some(had_failed) = self.had_failed else { return when };
        let is_healthy = code.test(had_failed, Eq, 0);
        when.inspect(|&when| code.emit(op!(and.pred), (is_healthy, is_healthy, when)));
        Some(is_healthy.into())
    }

    pub fn can_fail(&self) -> bool {
        self.skip.is_some()
    }

    /// Waits for the block, and exits if any of its threads has.
    pub fn block_barrier(&self, code: &mut Code) {
        if !self.can_fail() {
            return code.emit(op!(bar.sync), 0);
        }
        let (always, threads) = (code.copy(Type::Pred, 1), code.threads);
        let present = code.compute(op!(bar.red.popc.u32), (0, always));
        let is_incomplete = code.test(present, Ne, threads);
        code.emit_if(is_incomplete, op!(exit), ());
    }

    /// Ends an iteration of a loop in a kernel. The `first` thread asks the host. The others follow it out at the loop's
    /// next barrier, or if it has none, watch for themselves.
    pub fn poll_in_loop(&self, code: &mut Code, site: Site, first: Reg, has_barrier: bool) {
        let is_due = is_due(code, self.clock.expect("a plan with a loop can fail"), Special::Clock, POLL_CYCLES);
        if has_barrier {
            code.emit(op!(and.pred), (is_due, is_due, first));
        }
        let done = code.skip_if(!is_due);
        exit_on_failure(code);
        code.jump_if(!first, done);
        poll(code, site);
        code.mark(done);
    }

    /// Ends an iteration of a WHILE node, in the one thread that sets its condition.
    pub fn poll_in_node(&self, code: &mut Code, site: Site) {
        let polled = self.polled.expect("a plan with a loop can fail");
        let is_due = is_due(code, polled, Special::Globaltimer, POLL_TIME);
        let (done, status) = (code.skip_if(!is_due), code.argument(Argument::Status));
        code.emit(op!(st.relaxed.gpu.global.b64), (Operand::address(status, offset_of!(Status, polled)), polled));
        poll(code, site);
        code.mark(done);
    }
}

fn read_failed(code: &mut Code, status: Reg, scope: Modifier) -> Reg {
    code.compute(op!(ld.relaxed.{scope}.global.b32), Operand::address(status, offset_of!(Status, failed)))
}

/// Exits if the launch has failed by now.
pub(super) fn exit_on_failure(code: &mut Code) {
    let status = code.argument(Argument::Status);
    let failed = read_failed(code, status, Modifier::Gpu);
    let has_failed = code.test(failed, Ne, 0);
    code.emit_if(has_failed, op!(exit), ());
}

/// Fails at `site` unless `holds`, and then reports the values that were `compared`.
pub(super) fn require(code: &mut Code, holds: Reg, site: Site, cause: Cause, compared: Option<[Reg; 2]>) {
    let broken = code.skip_if(!holds);
    code.in_cold_path(broken, |code| {
        let [status, site] = [Argument::Status, Argument::Site(site)].map(|it| code.argument(it));
        let details = compared.map_or(vec![Operand::Integer(0); 4], |pair| {
            let [value, limit] = pair.map(|word| code.resize(word, 64));
            let halves = code.pack(&[limit], 8);
            vec![value.into(), 0.into(), halves[0].into(), halves[1].into()]
        });
        support::fail(code, status, cause, site, details);
    });
}

/// Whether `timer` is a `period` past `last`, which is then set to it.
fn is_due(code: &mut Code, last: Reg, timer: Special, period: u64) -> Reg {
    let now = code.copy(last.unsigned(), timer);
    let since = code.compute(op!(sub.{last.unsigned()}), (now, last));
    let is_due = code.test(since, Ge, period);
    code.emit_if(is_due, op!(mov.{last.ty()}), (last, now));
    is_due
}

/// Reads the host's request to stop, which is slow.
pub(super) fn poll(code: &mut Code, site: Site) {
    let stop = signal(code, offset_of!(Signals, stop));
    let stop = code.compute(op!(ld.volatile.global.b32), stop);
    let goes_on = code.test(stop, Eq, 0);
    require(code, goes_on, site, Cause::Stopped, None);
}

/// The address of the field of the launch's [`Signals`] at `offset`.
pub(super) fn signal(code: &mut Code, offset: usize) -> Operand {
    let status = code.argument(Argument::Status);
    Operand::address(code.compute(op!(ld.global.b64), Operand::address(status, offset_of!(Status, signals))), offset)
}

//! Failing and cancelling without `trap`, which would cost the whole context.
//!
//! A thread that fails records why and exits. Exiting is always safe: a barrier counts the block's threads and ends
//! the block if one is missing, a block that waits for another watches the record, and later kernels skip their work.

use std::fmt::Write;
use std::mem::offset_of;

use super::code::{Label, Reg, When, emit};
use super::{Argument, Emitter};
use crate::Rule;
use crate::checked::Work;
use crate::health::{Code, FILE_CAPACITY, Signals, Status};
use crate::image::Item;
use crate::plan::program::{Step, any, walk};
use crate::plan::{Plan, Task};
use crate::term::Term;

/// The most static shared memory in which threads leave their statement for the panic handler.
pub(super) const CONTEXT_BYTES: u64 = 32 + 4 * 1024;
/// How often a loop looks whether it has been cancelled: in nanoseconds, and in clock cycles.
const POLL_TIME: u64 = 2_000_000;
const POLL_CYCLES: u64 = 4_000_000;

/// The calling thread's number in its block, into `%rank`.
const RANK: &str = "{ .reg .b32 %a, %b;
mov.u32 %rank, %tid.z; mov.u32 %a, %ntid.y; mov.u32 %b, %tid.y; mad.lo.u32 %rank, %rank, %a, %b;
mov.u32 %a, %ntid.x; mov.u32 %b, %tid.x; mad.lo.u32 %rank, %rank, %a, %b; }";

#[derive(Default)]
pub(super) struct State {
    /// Whether the launch had failed when the kernel started, and where to go then, until every thread has gone.
    unheeded: Option<Reg>,
    skip: Option<Label>,
    /// When a kernel last looked for a cancellation, by the GPU's timer; and when this thread did, by its clock.
    polled: Option<Reg>,
    clock: Option<Reg>,
    records: bool,
    panics: bool,
    pub sets_conditions: bool,
}

/// Whether a kernel of `plan` can fail or be cancelled.
pub(super) fn can_fail(plan: &Plan) -> bool {
    let mut can_fail = false;
    plan.walk(|node| {
        let Task::Kernel(program) = &node.task else { return };
        walk(&program.steps, &mut |step| {
            can_fail |= step.terms().into_iter().any(Term::can_fail);
            match step {
                Step::Loop { passes: None, .. } | Step::Decide { repeats: true, .. } => can_fail = true,
                Step::Pass(pass) => {
                    let kernels = pass.calls.iter().map(|call| (call, None)).chain(pass.reductions().map(|it| (it.0, Some(it.1))));
                    for (call, reduction) in kernels {
                        can_fail |= matches!(call.work, Work::Kernel(it) if crate::image::body(it, reduction).is_ok_and(|it| it.can_panic));
                    }
                }
                _ => {}
            }
        });
    });
    can_fail
}

/// What replaces a panic marker, in a body or in a function that it calls.
pub(super) fn panic(operands: &str) -> String {
    format!(
        "{{ .reg .b32 %rank, %site; .reg .b64 %status;\n{RANK}
mov.u32 %site, graph_sites; mad.lo.u32 %rank, %rank, 4, %site; ld.shared.b32 %site, [%rank];
ld.shared.b64 %status, [graph_status];
call graph_fail, (%status, {}, %site, {operands}); }}\n",
        Code::Panic.number()
    )
}

impl Emitter<'_> {
    /// Starts to read whether the launch has failed. The answer is needed only at [`heed_failure`](Self::heed_failure).
    pub(super) fn watch_for_failure(&mut self) {
        if !self.writer.can_fail {
            return;
        }
        let status = self.argument(Argument::Status);
        // Only earlier kernels matter here, so the processor's cache may answer. All warps would queue up for the GPU's.
        self.failure.unheeded = Some(self.read_failed(status, "cta"));
        self.failure.skip = Some(self.code.label());
        self.failure.clock = Some(self.code.compute(4, "mov.u32", "%clock"));
        let polls = any(&self.program.steps, |step| matches!(step, Step::Decide { repeats: true, .. }));
        let polled = format_args!("[{status}+{}]", offset_of!(Status, polled));
        self.failure.polled = polls.then(|| self.code.compute(8, "ld.relaxed.gpu.global.b64", polled));
    }

    fn read_failed(&mut self, status: Reg, scope: &str) -> Reg {
        let address = format_args!("[{status}+{}]", offset_of!(Status, failed));
        self.code.compute(4, format_args!("ld.relaxed.{scope}.global.b32"), address)
    }

    /// Skips the rest of the kernel if the launch had failed. If `everyone` comes by here, that is then settled.
    pub(super) fn heed_failure(&mut self, everyone: bool) {
        if let Some((failed, skip)) = self.failure.unheeded.zip(self.failure.skip) {
            let skips = self.code.test("ne.u32", failed, 0);
            emit!(self, "@{skips} bra {skip}");
            self.failure.unheeded = Some(failed).filter(|_| !everyone);
        }
    }

    /// What a kernel does in place of its work: it makes its conditions false.
    pub(super) fn skipped(&mut self) {
        let Some(skip) = self.failure.skip else { return };
        self.code.mark(skip);
        self.sync.alone = self.program.blocks == 1;
        let mut decisions = Vec::new();
        walk(&self.program.steps, &mut |step| {
            if let Step::Decide { decisions: own, .. } = step {
                decisions.extend(own.iter().copied());
            }
        });
        if !decisions.is_empty() {
            let first = self.is_first();
            emit!(self, "@!{first} exit");
            let none = self.code.compute(4, "mov.b32", -1);
            self.set_conditions(none, &decisions);
        }
        emit!(self, "exit");
    }

    /// `when`, and only if the launch had not failed. A branch here would make the loads before it wait for the status.
    pub(super) fn unless_failed(&mut self, when: When) -> When {
        let Some(failed) = self.failure.unheeded else { return when };
        let healthy = self.code.test("eq.u32", failed, 0);
        when.0.inspect(|when| emit!(self, "and.pred {healthy}, {healthy}, {when}"));
        When(Some(healthy))
    }

    /// Exits if the launch has failed by now.
    pub(super) fn exit_on_failure(&mut self) {
        let status = self.argument(Argument::Status);
        let failed = self.read_failed(status, "gpu");
        let failed = self.code.test("ne.u32", failed, 0);
        emit!(self, "@{failed} exit");
    }

    /// Fails unless `holds`, and then reports the values that were `compared`.
    pub(super) fn require(&mut self, holds: Reg, rule: Rule, compared: Option<[Reg; 2]>) {
        self.fail_unless(holds, Code::Broke(rule), compared);
    }

    fn fail_unless(&mut self, holds: Reg, code: Code, compared: Option<[Reg; 2]>) {
        let broken = self.code.label();
        emit!(self, "@!{holds} bra {broken}");
        self.in_cold_path(broken, |this| {
            let (status, site) = (this.argument(Argument::Status), this.site_number());
            let values = compared.map_or("0, 0, 0, 0".to_owned(), |pair| {
                let [value, limit] = pair.map(|word| this.code.resize(word, 64));
                let halves = this.code.pack(&[limit], 8);
                format!("{value}, 0, {}, {}", halves[0], halves[1])
            });
            emit!(this, "call graph_fail, ({status}, {}, {site}, {values})", code.number());
        });
        self.failure.records = true;
    }

    /// Writes code that starts at `label` and ends the thread, out of the way of the rest.
    pub(super) fn in_cold_path(&mut self, label: Label, write: impl FnOnce(&mut Self)) {
        let hot = std::mem::take(&mut self.code.text);
        self.code.mark(label);
        write(self);
        emit!(self, "exit");
        self.code.cold += &std::mem::replace(&mut self.code.text, hot);
    }

    fn site_number(&mut self) -> Reg {
        self.argument(Argument::Site(self.site.expect("code that can fail belongs to a statement")))
    }

    /// Leaves in shared memory what the panic handler needs, since a body's functions have no parameter for it.
    pub(super) fn prepare_for_panic(&mut self) {
        (self.failure.records, self.failure.panics) = (true, true);
        let (status, site) = (self.argument(Argument::Status), self.site_number());
        self.code.text += &format!(
            "{{ .reg .b32 %rank, %sites;\n{RANK}
mov.u32 %sites, graph_sites; mad.lo.u32 %rank, %rank, 4, %sites; st.shared.b32 [%rank], {site};
st.volatile.shared.b64 [graph_status], {status}; }}\n"
        );
    }

    /// Ends a pass of a loop in a kernel. If that has no barrier to end the other threads, they watch for themselves.
    pub(super) fn poll_in_loop(&mut self, has_barrier: bool) {
        let clock = self.failure.clock.expect("a plan with a loop can fail");
        let (first, done) = (self.is_first(), self.code.label());
        let due = self.is_due(clock, "%clock", POLL_CYCLES);
        if has_barrier {
            emit!(self, "and.pred {due}, {due}, {first}");
        }
        emit!(self, "@!{due} bra {done}");
        self.exit_on_failure();
        emit!(self, "@!{first} bra {done}");
        self.poll();
        self.code.mark(done);
    }

    /// Ends a pass of a WHILE node, in the one thread that sets its condition.
    pub(super) fn poll_in_node(&mut self) {
        let polled = self.failure.polled.expect("a plan with a loop can fail");
        let (due, done) = (self.is_due(polled, "%globaltimer", POLL_TIME), self.code.label());
        emit!(self, "@!{due} bra {done}");
        let status = self.argument(Argument::Status);
        emit!(self, "st.relaxed.gpu.global.b64 [{status}+{}], {polled}", offset_of!(Status, polled));
        self.poll();
        self.code.mark(done);
    }

    /// Whether `timer` is a `period` past `last`, which is then set to it.
    fn is_due(&mut self, last: Reg, timer: &str, period: u64) -> Reg {
        let bits = last.bits();
        let now = self.code.compute(bits / 8, format_args!("mov.u{bits}"), timer);
        let since = self.code.compute(bits / 8, format_args!("sub.u{bits}"), format_args!("{now}, {last}"));
        let due = self.code.test(format_args!("ge.u{bits}"), since, period);
        emit!(self, "@{due} mov.b{bits} {last}, {now}");
        due
    }

    /// Reads the host's request to stop, which is slow.
    fn poll(&mut self) {
        let signals = self.signals();
        let stop =
            self.code.compute(4, "ld.volatile.global.b32", format_args!("[{signals}+{}]", offset_of!(Signals, stop)));
        let goes_on = self.code.test("eq.u32", stop, 0);
        self.fail_unless(goes_on, Code::Stopped, None);
    }

    pub(super) fn signals(&mut self) -> Reg {
        let status = self.argument(Argument::Status);
        self.code.compute(8, "ld.global.b64", format_args!("[{status}+{}]", offset_of!(Status, signals)))
    }

    /// Writes the function that records the first failure. A broken rule has a value in place of a file.
    pub(super) fn failure_support(&self, text: &mut String) -> std::fmt::Result {
        // A function stays even if constants have removed its calls.
        let panics = self.failure.panics || self.items.iter().any(|item| matches!(item, Item::Function { .. }));
        if panics {
            let threads = if self.program.shaped().is_some() { 1024 } else { self.program.threads };
            writeln!(text, ".shared .align 8 .b64 graph_status;\n.shared .align 4 .b32 graph_sites[{threads}];")?;
        }
        if !self.failure.records && !panics {
            return Ok(());
        }
        let [failed, signals] = [offset_of!(Status, failed), offset_of!(Status, signals)];
        let [code, site, line, column] = [
            offset_of!(Signals, code),
            offset_of!(Signals, site),
            offset_of!(Signals, line),
            offset_of!(Signals, column),
        ];
        let [file_len, file, value] =
            [offset_of!(Signals, file_len), offset_of!(Signals, file), offset_of!(Signals, value)];
        writeln!(
            text,
            ".func graph_fail(.reg .b64 %status, .reg .b32 %code, .reg .b32 %site, .reg .b64 %file, .reg .b32 %length, \
.reg .b32 %line, .reg .b32 %column)
{{
.reg .pred %p; .reg .b16 %byte; .reg .b32 %claimed, %kept; .reg .b64 %signals, %from, %to;
atom.global.exch.b32 %claimed, [%status+{failed}], 1;
setp.ne.u32 %p, %claimed, 0;
@%p ret;
ld.global.b64 %signals, [%status+{signals}];
min.u32 %kept, %length, {FILE_CAPACITY};
st.global.b64 [%signals+{value}], %file;
st.global.b32 [%signals+{site}], %site;
st.global.b32 [%signals+{line}], %line;
st.global.b32 [%signals+{column}], %column;
st.global.b32 [%signals+{file_len}], %kept;
mad.wide.u32 %from, %length, 1, %file;
mad.wide.u32 %to, %kept, 1, %signals;
COPY:
.pragma \"nounroll\";
setp.eq.u64 %p, %to, %signals;
@%p bra PUBLISH;
sub.u64 %from, %from, 1;
sub.u64 %to, %to, 1;
ld.b8 %byte, [%from];
st.global.b8 [%to+{file}], %byte;
bra COPY;
PUBLISH:
st.release.sys.global.b32 [%signals+{code}], %code;
ret;
}}"
        )
    }
}

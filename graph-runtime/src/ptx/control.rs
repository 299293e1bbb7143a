//! Code for steps: assignments, branches, loops and conditions.

use std::mem::offset_of;

use super::code::{Reg, When, emit};
use super::{Argument, Emitter};
use crate::Result;
use crate::checked::Assign;
use crate::health::Signals;
use crate::plan::program::{Decision, Step};
use crate::plan::{Home, Schedule};
use crate::term::Term;

impl<'a> Emitter<'a> {
    pub(super) fn steps(&mut self, steps: &'a [Step]) -> Result<()> {
        for step in steps {
            self.site = step.site().or(self.site);
            // Loads overlap the read of the status, and the fetches. Anything else waits for them.
            let only_loads = matches!(step, Step::Assign(it) if self.slots.home(it.slot) == Home::Uniform);
            if !matches!(step, Step::Fetch(_)) && (!only_loads || step.terms().into_iter().any(Term::can_fail)) {
                self.await_fetches();
            }
            if !matches!(step, Step::Pass(_) | Step::Fetch(_) | Step::Stamp { .. }) && !only_loads {
                self.heed_failure(true);
            }
            match step {
                Step::Pass(pass) => self.pass(pass)?,
                Step::Assign(send) if send.sends => self.in_first_thread(|this| this.send(send)),
                Step::Assign(assign) => self.assign(assign),
                Step::Sync(sync) => self.sync(*sync)?,
                Step::Rename(pair) => self.rename(*pair),
                Step::Pick { row, columns } => self.pick(row, columns),
                Step::Stamp { log, mark } => self.stamp(log, *mark),
                Step::Fetch(fetches) => self.fetch(fetches, self.is_early),
                Step::Wait => {
                    emit!(self, "griddepcontrol.wait");
                    self.is_early = false;
                }
                Step::Branch { selector, arms, .. } => self.branch(selector, arms)?,
                Step::Loop { site, enter, again, body, passes } => {
                    let [top, end] = [self.code.label(), self.code.label()];
                    let enters = self.predicate(enter);
                    emit!(self, "@!{enters} bra {end}");
                    self.code.mark(top);
                    let outer = std::mem::replace(&mut self.in_loop, true);
                    self.steps(body)?;
                    self.in_loop = outer;
                    self.site = Some(*site);
                    if passes.is_none() {
                        self.poll_in_loop(body.iter().any(|step| matches!(step, Step::Sync(_))));
                    }
                    let repeats = self.predicate(again);
                    emit!(self, "@{repeats} bra {top}");
                    self.code.mark(end);
                }
                Step::Decide { selector, decisions, repeats, .. } => self.in_first_thread(|this| {
                    let selector = this.number(selector);
                    if *repeats {
                        this.poll_in_node();
                    }
                    this.set_conditions(selector, decisions);
                }),
            }
        }
        Ok(())
    }

    fn assign(&mut self, assign: &Assign) {
        if self.slots.home(assign.slot) == Home::Uniform {
            if assign.index.can_fail() {
                self.term(&assign.index);
            }
            let (value, target) = (self.term(&assign.value), self.uniform(assign.slot));
            return self.code.copy(&target, &value);
        }
        self.in_first_thread(|this| {
            let (place, value) = (this.element(assign.slot, &assign.index), this.term(&assign.value));
            this.store(place, &value, this.slots.size(assign.slot), When(None));
        });
    }

    fn branch(&mut self, selector: &Term, arms: &'a [Vec<Step>]) -> Result<()> {
        let (selector, end) = (self.number(selector), self.code.label());
        for (number, arm) in arms.iter().enumerate() {
            let (next, chosen) = (self.code.label(), self.code.test("eq.u32", selector, number));
            emit!(self, "@!{chosen} bra {next}");
            self.steps(arm)?;
            emit!(self, "bra {end}");
            self.code.mark(next);
        }
        self.code.mark(end);
        Ok(())
    }

    /// Whether this is the first thread of the blocks that are still running.
    pub(super) fn is_first(&mut self) -> Reg {
        let (thread, block) = (self.thread, self.block);
        let number =
            if self.sync.alone { thread } else { self.code.compute(4, "or.b32", format_args!("{thread}, {block}")) };
        self.code.test("eq.u32", number, 0)
    }

    fn in_first_thread(&mut self, work: impl FnOnce(&mut Self)) {
        let (first, done) = (self.is_first(), self.code.label());
        emit!(self, "@!{first} bra {done}");
        work(self);
        self.code.mark(done);
    }

    /// One thread must run this.
    pub(super) fn set_conditions(&mut self, selector: Reg, decisions: &[Decision]) {
        self.failure.sets_conditions = true;
        for decision in decisions {
            let value = decision.when.map_or(selector, |number| {
                let equal = self.code.test("eq.u32", selector, number);
                self.code.compute(4, "selp.b32", format_args!("1, 0, {equal}"))
            });
            if self.writer.schedule == Schedule::Eager {
                let signals = self.signals();
                emit!(self, "st.global.b32 [{signals}+{}], {value}", offset_of!(Signals, condition));
            } else {
                let handle = self.argument(Argument::Condition(decision.condition));
                self.code.text += &format!(
                    "{{ .param .b64 handle; .param .b32 value; st.param.b64 [handle], {handle}; st.param.b32 [value], {value};
call cudaGraphSetConditional, (handle, value); }}\n"
                );
            }
        }
    }
}

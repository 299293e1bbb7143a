//! Lowering one statement, with the blocks inside it.

use super::block::Fragment;
use super::lower::{Lowering, Scope};
use super::{Action, Assign, Call, EffectKind, Node, Operand, Origin, View, Work};
use crate::graph::source::{Kind, Nested, Statement};
use crate::site::Site;
use crate::term::{Binary, Bits, Comparison, Slot, Term, Type, Unary};

impl Lowering<'_> {
    pub(super) fn statement(&mut self, statement: &Statement, scope: Scope) -> (Site, Fragment) {
        let site = Site::new(statement.name.clone(), statement.kind.action(), statement.location);
        let mut fragment = self.lower(&statement.kind, site, scope);
        let declares = matches!(statement.kind, Kind::Alloc(_) | Kind::Scalar(..) | Kind::Free(_));
        if let Some(name) = statement.name.as_ref().filter(|_| !declares) {
            self.names.insert(name.clone());
            if self.disabled.contains(name) {
                fragment.nodes.iter_mut().for_each(disable);
            }
        }
        (site, fragment)
    }

    fn lower(&mut self, kind: &Kind, site: Site, scope: Scope) -> Fragment {
        let slot = |slot: &Slot| scope.slots[slot.0];
        match kind {
            Kind::Call { kernel, arguments, shape } => self.kernel_call(kernel, arguments, shape, site, scope),
            Kind::Copy { from, to } => {
                let operands = [self.element(from, false, site, scope), self.element(to, true, site, scope)];
                self.call(Work::Copy, operands.into(), None, site)
            }
            Kind::Fill { to, value } => {
                let operands = [Operand::Value(self.term(value, scope)), self.element(to, true, site, scope)];
                self.call(Work::Copy, operands.into(), None, site)
            }
            Kind::Swap(a, b) => {
                let operands = [a, b].map(|span| self.element(span, true, site, scope));
                self.call(Work::Swap, operands.into(), None, site)
            }
            Kind::Assign { target, value } => {
                let index = self.index(slot(&target.input), self.term(&target.start, scope));
                self.assign(Assign {
                    site,
                    slot: slot(&target.input),
                    index,
                    value: self.term(value, scope),
                    sends: false,
                })
            }
            Kind::Send(channel, value) => {
                self.assign(Assign { sends: true, ..Assign::scalar(site, slot(channel), self.term(value, scope)) })
            }
            Kind::Scalar(target, value) => self.assign(Assign::scalar(site, slot(target), self.term(value, scope))),
            Kind::Alloc(temporary) => self.alloc(slot(temporary), site),
            Kind::Free(temporary) => Fragment::chain(site, [Action::Free(slot(temporary))]),
            Kind::Empty => Fragment::chain(site, [Action::Empty]),
            Kind::Group(body) => self.nested(body, scope),
            Kind::Child(child) => self.nested(child, Scope { broke: None, ..scope }),
            Kind::Branch { selector, arms, .. } => self.branch(selector, arms, site, scope),
            Kind::While { condition, body, tests_first } => self.while_loop(condition, body, *tests_first, site, scope),
            Kind::Repeat { counter, start, end, is_inclusive, body } => {
                self.repeat(slot(counter), ([start, end], *is_inclusive), body, site, scope)
            }
            Kind::Break => self.break_loop(site, scope),
            Kind::Host(closure, views) => self.lend(EffectKind::Host(closure.clone()), views, site, scope),
            Kind::Capture(closure, views) => self.lend(EffectKind::Capture(closure.clone()), views, site, scope),
            Kind::Record(event) => self.lend(EffectKind::Record(event.clone()), &[], site, scope),
            Kind::Wait(event) => self.lend(EffectKind::Wait(event.clone()), &[], site, scope),
            Kind::Recorded(recording) => self.lend(EffectKind::Recorded(recording.clone()), &[], site, scope),
            Kind::Foreign { kernel, shape, arguments } => self.foreign(kernel, shape, arguments, site, scope),
        }
    }

    fn assign(&mut self, assign: Assign) -> Fragment {
        self.refuse_certain_failure(&assign.index, assign.site);
        self.refuse_certain_failure(&assign.value, assign.site);
        Fragment::chain(assign.site, [Action::Assign(assign)])
    }

    fn alloc(&mut self, slot: Slot, site: Site) -> Fragment {
        let info = self.slots[slot.0];
        debug_assert_eq!(info.origin, Origin::Temporary);
        let zero = Operand::Value(Term::constant(info.ty, Bits::zero(info.ty.size())));
        let whole = Operand::Element { view: View::fixed(slot, 0..info.len), writes: true };
        Fragment::chain(
            site,
            [Action::Alloc(slot), Action::Call(Call::fixed(site, Work::Copy, info.len, [zero, whole]))],
        )
    }

    fn nested(&mut self, nested: &Nested, scope: Scope) -> Fragment {
        let slots: Vec<_> = nested.slots.iter().map(|slot| scope.slots[slot.0]).collect();
        self.block(&nested.block, Scope { slots: &slots, ..scope })
    }

    fn condition(&mut self, term: &Term, site: Site, scope: Scope) -> Term {
        let term = self.term(term, scope);
        self.refuse_certain_failure(&term, site);
        term
    }

    fn branch(&mut self, selector: &Term, arms: &[Nested], site: Site, scope: Scope) -> Fragment {
        let selector = self.condition(selector, site, scope);
        let mut fragment = Fragment::default();
        fragment.read(site, &selector);
        let inside = Scope { conditional: true, ..scope };
        let arms = arms.iter().map(|arm| fragment.absorb(self.nested(arm, inside))).collect();
        fragment.push(site, Action::Branch { selector, arms });
        fragment
    }

    fn while_loop(&mut self, condition: &Term, body: &Nested, tests_first: bool, site: Site, scope: Scope) -> Fragment {
        let again = self.condition(condition, site, scope);
        let (body, broke) = self.loop_body(body, scope);
        let mut reads = Vec::new();
        again.accesses(&mut reads);
        let changes_condition = body.accesses.iter().any(|access| reads.iter().any(|read| read.conflicts_with(access)));
        if !changes_condition && !body.breaks && again.as_word() != Some(0) {
            let message = "this loop cannot end: its body neither writes what its condition reads nor has a `break`";
            self.report(site, message, "change the condition in the body, or add a `break`");
        }
        let enter = if tests_first { again.clone() } else { Term::truth(true) };
        finish_loop(Fragment::default(), [enter, again], body, broke, site)
    }

    fn repeat(
        &mut self,
        counter: Slot,
        (bounds, is_inclusive): ([&Term; 2], bool),
        body: &Nested,
        site: Site,
        scope: Scope,
    ) -> Fragment {
        let [start, mut end] = bounds.map(|bound| self.condition(bound, site, scope));
        let ty = start.ty;
        let mut before = vec![Action::Assign(Assign::scalar(site, counter, start))];
        if end.reads_memory() {
            let saved = self.scalar(ty, "end");
            before.push(Action::Assign(Assign::scalar(
                site,
                saved,
                std::mem::replace(&mut end, Term::scalar(ty, saved)),
            )));
        }
        let (mut body, broke) = self.loop_body(body, scope);
        let count = Term::scalar(ty, counter);
        let next = Assign::scalar(site, counter, count.clone().binary(Binary::Add, Term::integer(ty, 1)));
        let everything = (0..body.nodes.len()).collect();
        body.nodes.push(Node::new(site, everything, Action::Assign(next)));
        let tests = match is_inclusive {
            false => [(); 2].map(|()| count.clone().compare(Comparison::Less, end.clone())),
            // The count wraps around after the greatest value of its type.
            true => {
                let previous = count.clone().binary(Binary::Subtract, Term::integer(ty, 1));
                [count.compare(Comparison::AtMost, end.clone()), previous.compare(Comparison::Less, end)]
            }
        };
        let mut fragment = finish_loop(Fragment::chain(site, before), tests, body, broke, site);
        fragment.summarize(|slot| slot == counter);
        fragment
    }

    fn loop_body(&mut self, body: &Nested, scope: Scope) -> (Fragment, Slot) {
        let broke = self.scalar(Type::Bool, "broke");
        (self.nested(body, Scope { conditional: true, broke: Some(broke), ..scope }), broke)
    }

    fn break_loop(&mut self, site: Site, scope: Scope) -> Fragment {
        let Some(flag) = scope.broke else {
            self.report(site, "this `break` is not inside a loop of its graph", "remove it");
            return Fragment::default();
        };
        Fragment { breaks: true, ..self.assign(Assign::scalar(site, flag, Term::truth(true))) }
    }
}

/// Adds the loop after `fragment`, with the flag `broke` in its condition if its body can `break`.
fn finish_loop(
    mut fragment: Fragment,
    [enter, mut again]: [Term; 2],
    body: Fragment,
    broke: Slot,
    site: Site,
) -> Fragment {
    if body.breaks {
        fragment.push(site, Action::Assign(Assign::scalar(site, broke, Term::truth(false))));
        again = Term::scalar(Type::Bool, broke).unary(Unary::Not).and(again);
    }
    fragment.read(site, &again);
    let body = fragment.absorb(body);
    fragment.push(site, Action::Loop { enter, again, body });
    fragment.summarize(|slot| slot == broke);
    Fragment { breaks: false, ..fragment }
}

/// Makes a node do nothing, with as little change to its form as CUDA's in-place update needs.
fn disable(node: &mut Node) {
    match &mut node.action {
        Action::Branch { selector, .. } => *selector = Term::integer(Type::U32, u64::MAX),
        Action::Loop { enter, .. } => *enter = Term::truth(false),
        Action::Effect(effect) if !matches!(effect.kind, EffectKind::Foreign(..)) => node.action = Action::Empty,
        Action::Alloc(_) | Action::Free(_) | Action::Empty => return,
        Action::Call(_) | Action::Assign(_) | Action::Effect(_) => {}
    }
    node.enabled = false;
}

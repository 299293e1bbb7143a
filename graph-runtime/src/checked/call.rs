//! Lowering a call: its operands, its extent, and the rules between them.

use graph_device::abi::{Kernel, Role};

use super::block::Fragment;
use super::lower::{Lowering, Scope};
use super::{Action, Assign, Call, Extent, Operand, Origin, View, Work};
use crate::Rule;
use crate::graph::source::{Argument, LaunchShape, Shape, Span};
use crate::site::Site;
use crate::term::{Binary, Comparison, Term};

/// The most elements that a call can have, which leaves room to number the threads of its teams.
const MAX_EXTENT: u64 = 1 << 48;

/// What one argument says of a call's extent.
struct Count<'a> {
    /// `None` for the stated extent.
    view: Option<&'a View>,
    unit: &'static str,
    len: Term,
    /// The most that `len` can be.
    most: u64,
}

impl Lowering<'_> {
    pub(super) fn kernel_call(
        &mut self,
        kernel: &'static Kernel,
        arguments: &[Argument],
        shape: &Shape,
        site: Site,
        scope: Scope,
    ) -> Fragment {
        let mut arguments = arguments.iter();
        let operands: Vec<_> = (kernel.parameters.iter())
            .map(|parameter| match parameter.role {
                Role::Index | Role::Warp | Role::Block { .. } | Role::Shared | Role::Thread => Operand::Supplied,
                role => self.operand(role, arguments.next().expect("a call has each argument"), site, scope),
            })
            .collect();
        self.expect_origin(&operands, false, site);
        let work = Work::Kernel(kernel);
        match shape {
            Shape::Inferred => self.call(work, operands, None, site),
            Shape::Extent(len) => self.call(work, operands, Some(self.term(len, scope)), site),
            Shape::Launch(shape) => {
                let shape = Some(self.launch_shape(shape, site, scope));
                self.finish_call(Call { site, work, extent: Extent::fixed(1), shape, checks: Vec::new(), operands })
            }
        }
    }

    pub(super) fn element(&mut self, span: &Span, writes: bool, site: Site, scope: Scope) -> Operand {
        Operand::Element { view: self.view(span, site, scope), writes }
    }

    pub(super) fn operand(&mut self, role: Role, argument: &Argument, site: Site, scope: Scope) -> Operand {
        match (role, argument) {
            (_, Argument::Value(term)) => Operand::Value(self.term(term, scope)),
            (Role::Element { writes }, Argument::Span(span)) => self.element(span, writes, site, scope),
            (Role::Slice { writes }, Argument::Span(span)) => {
                Operand::Slice { view: self.view(span, site, scope), writes }
            }
            (Role::Row { writes }, Argument::Rows(span, width)) => {
                Operand::Row { view: self.view(span, site, scope), width: self.term(width, scope), writes }
            }
            (Role::Reduce(_), Argument::Span(span)) => {
                let view = self.view(span, site, scope);
                if self.slots[view.slot.0].len != 1 || view.as_fixed() != Some(0..1) {
                    let message = format!("a reduction needs a scalar, and {} is a buffer", self.name(view.slot));
                    self.report(site, message, "reduce into a scalar, then assign it: `buffer[i] = total;`");
                }
                Operand::Reduce(view.slot)
            }
            _ => unreachable!("the types of a call's arguments match its parameters"),
        }
    }

    /// A call over the `stated` extent, or else over the common length of its element and row operands.
    pub(super) fn call(&mut self, work: Work, operands: Vec<Operand>, stated: Option<Term>, site: Site) -> Fragment {
        let mut checks = Vec::new();
        let stated = stated.map(|len| Count {
            view: None,
            unit: "elements",
            len: len.check(Comparison::AtMost, Term::size(MAX_EXTENT), Rule::Shape),
            most: MAX_EXTENT,
        });
        let counted = operands.iter().filter_map(|operand| self.count(operand, &mut checks, site));
        let counts: Vec<_> = stated.into_iter().chain(counted).collect();
        let Some(first) = counts.iter().find(|count| count.len.as_word().is_some()).or(counts.first()) else {
            let message = format!("`{}` has no element argument to take its extent from", site.action());
            self.report(site, message, format!("state the extent: `{}<<<n>>>(…)`", site.action()));
            return Fragment::default();
        };
        for other in counts.iter().filter(|other| other.len != first.len) {
            match first.len.as_word().zip(other.len.as_word()) {
                Some(_) if self.just_reported(site) => {}
                Some((a, b)) => self.report(
                    site,
                    format!(
                        "the lengths differ: {} has {a} {}, and {} has {b} {}",
                        self.counted(first),
                        first.unit,
                        self.counted(other),
                        other.unit
                    ),
                    "pass views of one length, such as `&x[..n]`",
                ),
                None => checks.push(other.len.clone().check(Comparison::Equal, first.len.clone(), Rule::Lengths)),
            }
        }
        let capacity = first.len.as_word().or(counts.iter().map(|count| count.most).min()).unwrap_or_default();
        let extent = Extent { len: first.len.clone(), capacity };
        self.finish_call(Call { site, work, extent, shape: None, checks, operands })
    }

    /// What a message calls the argument.
    fn counted(&self, count: &Count) -> String {
        match count.view {
            None => "the stated extent".to_owned(),
            Some(view) if view.as_fixed() == Some(0..self.slots[view.slot.0].len) => self.name(view.slot),
            Some(view) => format!("`{}[{}]`", self.label(view.slot), view.bounds()),
        }
    }

    fn count<'a>(&mut self, operand: &'a Operand, checks: &mut Vec<Term>, site: Site) -> Option<Count<'a>> {
        let (view, width) = match operand {
            Operand::Element { view, .. } => (view, None),
            Operand::Row { view, width, .. } => (view, Some(width)),
            _ => return None,
        };
        let count = Count { view: Some(view), unit: "elements", len: view.len.clone(), most: view.capacity() };
        let Some(width) = width else { return Some(count) };
        match (view.len.as_word(), width.as_word()) {
            (len, Some(width)) if width == 0 || len.is_some_and(|len| len % width != 0) => {
                let message = format!("{} does not divide into rows of {width}", self.counted(&count));
                self.report(site, message, "use a width above zero that divides its length");
                return Some(Count { len: Term::size(0), most: 0, ..count });
            }
            (Some(_), Some(_)) => {}
            _ => {
                let rest = view.len.clone().binary(Binary::Remainder, width.clone());
                checks.push(rest.check(Comparison::Equal, Term::size(0), Rule::Rows));
            }
        }
        let (len, most) = (count.len.binary(Binary::Divide, width.clone()), count.most / width.as_word().unwrap_or(1));
        Some(Count { view: Some(view), unit: "rows", len, most })
    }

    fn finish_call(&mut self, mut call: Call) -> Fragment {
        let site = call.site;
        call.terms().for_each(|term| self.refuse_certain_failure(term, site));
        self.refuse_aliases(&call.operands, site);

        // Arguments are evaluated before the call. Each thread evaluates its own, so one that reads what other threads
        // write has to be saved first.
        let passed: Vec<_> =
            call.operands.iter().filter(|it| it.view().is_some()).filter_map(Operand::access).collect();
        let mut saved: Vec<Assign> = Vec::new();
        for term in call.terms_mut() {
            let mut reads = Vec::new();
            term.accesses(&mut reads);
            if reads.iter().any(|read| passed.iter().any(|access| access.conflicts_with(read))) {
                let known = saved.iter().find(|assign| assign.value == *term).map(|assign| assign.slot);
                let slot = known.unwrap_or_else(|| {
                    saved.push(Assign::scalar(site, self.scalar(term.ty, "argument"), term.clone()));
                    saved[saved.len() - 1].slot
                });
                *term = Term::scalar(term.ty, slot);
            }
        }
        Fragment::chain(site, saved.into_iter().map(Action::Assign).chain([Action::Call(call)]))
    }

    pub(super) fn refuse_aliases(&mut self, operands: &[Operand], site: Site) {
        let passed: Vec<_> = operands.iter().filter_map(Operand::access).collect();
        for (first, _) in graph_topology::aliases(&passed) {
            let name = self.name(passed[first].resource);
            let message = format!("`{}` gets {name} twice, and writes it", site.action());
            self.report(site, message, "pass views with fixed bounds that do not overlap, or write to another buffer");
        }
    }

    /// Reports each operand that is in device memory if `pinned`, and each that is in host memory if not.
    pub(super) fn expect_origin(&mut self, operands: &[Operand], pinned: bool, site: Site) {
        for access in operands.iter().filter_map(Operand::access) {
            if (self.slots[access.resource.0].origin == Origin::Pinned) != pinned {
                let wanted = if pinned { "a `HostBuffer`" } else { "a `Buffer`" };
                let message =
                    format!("`{}` needs {wanted}, and {} is not one", site.action(), self.name(access.resource));
                self.report(site, message, format!("`copy` it to {wanted} first"));
            }
        }
    }

    pub(super) fn launch_shape(&mut self, shape: &LaunchShape, site: Site, scope: Scope) -> Box<LaunchShape> {
        let shape = shape.map(|term| self.term(term, scope));
        if shape.terms().any(Term::reads_memory) {
            self.report(site, "a launch shape cannot depend on device memory", "use host values and params");
        }
        Box::new(shape)
    }
}

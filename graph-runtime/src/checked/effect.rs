//! Lowering the statements whose work the planner cannot see into.

use super::block::Fragment;
use super::lower::{Lowering, Nesting};
use crate::source::{Argument, Foreign, Payload, Span};
use graph_compiler::Site;
use graph_compiler::graph::{Action, Effect, EffectKind, Footprint, LaunchShape, Operand};
use graph_compiler::term::Term;

impl Lowering<'_> {
    pub(super) fn lend(
        &mut self,
        kind: EffectKind,
        payload: Payload,
        views: &[(Span, bool)],
        site: Site,
        nesting: Nesting,
    ) -> Fragment {
        let slice =
            |(span, writes): &(Span, bool)| Operand::new(self.view(span, site, nesting), Footprint::Anywhere, *writes);
        let operands: Vec<_> = views.iter().map(slice).collect();
        if matches!(kind, EffectKind::Host) {
            self.expect_origin(&operands, true, site);
        }
        self.effect((kind, payload), operands, site, nesting)
    }

    pub(super) fn foreign(
        &mut self,
        kernel: &Foreign,
        shape: &LaunchShape,
        arguments: &[(Argument, bool)],
        site: Site,
        nesting: Nesting,
    ) -> Fragment {
        let kind = EffectKind::Foreign(self.launch_shape(shape, site, nesting));
        let operand = |(argument, writes): &(Argument, bool)| match argument {
            Argument::Value(term) => Operand::Value(self.term(term, nesting)),
            Argument::Span(span) | Argument::Rows(span, _) => {
                Operand::new(self.view(span, site, nesting), Footprint::Anywhere, *writes)
            }
        };
        let operands = arguments.iter().map(operand).collect();
        self.effect((kind, Payload::Foreign(kernel.clone())), operands, site, nesting)
    }

    fn effect(
        &mut self,
        (kind, payload): (EffectKind, Payload),
        operands: Vec<Operand>,
        site: Site,
        nesting: Nesting,
    ) -> Fragment {
        let effect = Effect { kind, id: self.payloads.len(), operands };
        self.payloads.push(payload);
        let action = site.action();
        if nesting.conditional && matches!(effect.kind, EffectKind::Host | EffectKind::Record | EffectKind::Wait) {
            let message = format!("CUDA does not allow a `{action}` node inside an `if`, a `match` or a loop");
            self.report(site, message, "move it before or after the body");
        }
        if effect.operands.iter().flat_map(Operand::terms).any(Term::reads_memory) {
            let message = format!(
                "the arguments of `{action}` are fixed before a launch, so they cannot depend on device memory"
            );
            self.report(site, message, "use host values and params, or pass the scalar itself as `&scalar`");
        }
        effect.terms().for_each(|term| self.refuse_certain_failure(term, site));
        self.refuse_aliases(&effect.operands, site);
        let opaque = effect.operands.iter().all(|operand| operand.access().is_none());
        Fragment { opaque, ..Fragment::chain(site, [Action::Effect(effect)]) }
    }
}

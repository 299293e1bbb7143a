//! Lowering the statements whose work the planner cannot see into.

use graph_device::abi::Role;

use super::block::Fragment;
use super::lower::{Lowering, Scope};
use super::{Action, Effect, EffectKind, Operand};
use crate::graph::Foreign;
use crate::graph::source::{Argument, LaunchShape, Span};
use crate::site::Site;
use crate::term::Term;

impl Lowering<'_> {
    pub(super) fn lend(&mut self, kind: EffectKind, views: &[(Span, bool)], site: Site, scope: Scope) -> Fragment {
        let slice =
            |(span, writes): &(Span, bool)| Operand::Slice { view: self.view(span, site, scope), writes: *writes };
        let operands: Vec<_> = views.iter().map(slice).collect();
        if matches!(kind, EffectKind::Host(_)) {
            self.expect_origin(&operands, true, site);
        }
        self.effect(Effect { kind, operands }, site, scope)
    }

    pub(super) fn foreign(
        &mut self,
        kernel: &Foreign,
        shape: &LaunchShape,
        arguments: &[(Argument, bool)],
        site: Site,
        scope: Scope,
    ) -> Fragment {
        let kind = EffectKind::Foreign(kernel.clone(), self.launch_shape(shape, site, scope));
        let operand = |(argument, writes): &(Argument, bool)| {
            self.operand(Role::Slice { writes: *writes }, argument, site, scope)
        };
        let operands = arguments.iter().map(operand).collect();
        self.effect(Effect { kind, operands }, site, scope)
    }

    fn effect(&mut self, effect: Effect, site: Site, scope: Scope) -> Fragment {
        let action = site.action();
        if scope.conditional && matches!(effect.kind, EffectKind::Host(_) | EffectKind::Record(_) | EffectKind::Wait(_))
        {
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

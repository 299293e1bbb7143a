//! Remembering which blocks of a flat body run, where that is the same in every pass of a loop.
//!
//! A stencil's tests of its index take more instructions than its arithmetic, and the driver repeats them in each pass
//! because it has only seven predicate registers. A *route* holds their outcome, with one bit for each block.

use std::collections::HashSet;

use super::flow::{ACTIVE, BLOCK, BROKEN, EDGE, is_declaration};
use super::line::{Line, Port};

/// The 32-bit register that holds a route.
pub(crate) const ROUTE: &str = "%route";

fn steers(line: &Line) -> bool {
    line.targets().iter().any(|target| target.starts_with(BLOCK) || [EDGE, BROKEN].contains(target))
}

/// The blocks whose predicates guard something, each with its bit.
fn guards(flat: &[Line]) -> Vec<(&str, u64)> {
    let guards = flat.iter().filter_map(|line| match line {
        Line::Code(code) => code.guard.trim().strip_prefix('@'),
        Line::Out(_, _, guard) => guard.trim().strip_prefix('@'),
        _ => None,
    });
    let distinct: indexmap::IndexSet<_> = guards.filter(|guard| guard.starts_with(BLOCK)).collect();
    distinct.into_iter().zip((0..64).map(|bit| 1 << bit)).collect()
}

/// Whether the route of `flat` follows from the `fixed` ports alone.
pub(super) fn follows_from(flat: &[Line], fixed: impl Fn(Port) -> bool) -> bool {
    let mut settled = HashSet::from([ACTIVE]);
    for line in flat {
        let is_settled = match line {
            Line::In(_, port) => fixed(*port),
            Line::Code(code) => {
                let operands = code.sources().into_iter().chain([code.guard.trim()]);
                let mut registers =
                    operands.map(|it| it.trim_start_matches(['@', '!'])).filter(|it| it.starts_with('%'));
                // A guarded write also keeps the old value.
                let keeps = !code.guard.is_empty() && line.targets().iter().any(|it| !settled.contains(it));
                code.operation != "ld" && !keeps && registers.all(|it| settled.contains(it))
            }
            Line::Other(_) if !is_declaration(line) => return false,
            _ => continue,
        };
        if steers(line) && !is_settled {
            return false;
        }
        for target in line.targets() {
            let _ = if is_settled { settled.insert(target) } else { settled.remove(target) };
        }
    }
    guards(flat).len() <= 32
}

/// `flat`, which then also sets [`ROUTE`].
pub(super) fn learning(flat: &[Line]) -> Vec<Line> {
    let bits = guards(flat).into_iter().map(|(block, bit)| format!("@{block} or.b32 {ROUTE}, {ROUTE}, {bit};"));
    let code = [format!("mov.b32 {ROUTE}, 0;")].into_iter().chain(bits);
    flat.iter().cloned().chain(code.map(|code| Line::of(&code))).collect()
}

/// `flat`, which takes a [`ROUTE`] that does not panic.
pub(super) fn following(flat: &[Line]) -> Vec<Line> {
    let (mut lines, rest): (Vec<_>, Vec<_>) =
        flat.iter().filter(|line| !steers(line)).cloned().partition(is_declaration);
    lines.push(Line::of(".reg .b32 %bit;"));
    for (block, bit) in guards(flat) {
        lines.push(Line::of(&format!("and.b32 %bit, {ROUTE}, {bit};")));
        lines.push(Line::of(&format!("setp.ne.u32 {block}, %bit, 0;")));
    }
    lines.extend(rest);
    lines
}

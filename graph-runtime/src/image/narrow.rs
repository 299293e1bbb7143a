//! Doing a body's `usize` arithmetic in 32 bits, which takes half the instructions, where its values are small.

use std::collections::HashMap;

use super::flow::bits;
use super::line::{Instruction, Line, Port};

/// The most that a small index, length or value can be. It leaves room to add a few of them up.
pub(crate) const SMALL: u64 = 1 << 28;

/// What is known of an integer that a body is given.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Known {
    /// It is at most [`SMALL`].
    Small,
    Exactly(u64),
}

/// The least and the greatest value of a register, as a signed number for one of 64 bits.
type Bounds = [i128; 2];

const SIGNED: Bounds = [i32::MIN as i128, i32::MAX as i128];
const UNSIGNED: Bounds = [0, u32::MAX as i128];

fn within(outer: Bounds, inner: Bounds) -> bool {
    outer[0] <= inner[0] && inner[1] <= outer[1]
}

fn hull(a: Bounds, b: Bounds) -> Bounds {
    [a[0].min(b[0]), a[1].max(b[1])]
}

/// What is known of the writes of one register. It has bounds only once all of them have been seen.
#[derive(Default)]
struct Writes {
    unseen: usize,
    bounds: Option<Bounds>,
    is_unbounded: bool,
}

pub(super) fn integers(lines: &[Line], known: &[(Port, Known)]) -> Vec<Line> {
    let mut registers = HashMap::<&str, Writes>::new();
    lines.iter().flat_map(Line::targets).for_each(|target| registers.entry(target).or_default().unseen += 1);
    let mut narrowed = Vec::new();
    for line in lines {
        let of_operand = |operand: &str| match registers.get(operand) {
            Some(writes) => writes.bounds.filter(|_| writes.unseen == 0 && !writes.is_unbounded),
            None => operand.parse().ok().map(|value| [value; 2]),
        };
        let (bounds, replacement) = match line {
            Line::In(_, port) => match known.iter().find(|known| known.0 == *port) {
                Some((_, Known::Small)) => (Some([0, SMALL.into()]), None),
                Some((_, Known::Exactly(value))) => (Some([(*value).into(); 2]), None),
                None => (None, None),
            },
            Line::Code(code) => {
                let sources: Vec<_> = code.sources().into_iter().map(of_operand).collect();
                let bounds = result(code, &sources).filter(|_| line.targets().len() == 1);
                (bounds, by_constant(code, &sources).or_else(|| in_32_bits(code, &sources, bounds)))
            }
            _ => (None, None),
        };
        narrowed.extend(replacement.unwrap_or_else(|| vec![line.clone()]));
        for target in line.targets() {
            let writes = registers.entry(target).or_default();
            let bounds =
                bounds.filter(|&it| within(if bits(target) == 64 { hull(SIGNED, UNSIGNED) } else { UNSIGNED }, it));
            writes.unseen -= 1;
            writes.is_unbounded |= bounds.is_none();
            writes.bounds = bounds.map(|bounds| hull(writes.bounds.unwrap_or(bounds), bounds));
        }
    }
    narrowed
}

fn result(code: &Instruction, sources: &[Option<Bounds>]) -> Option<Bounds> {
    let natural = |at: usize| sources.get(at).copied().flatten().filter(|bounds| bounds[0] >= 0);
    let is_wide = code.qualifiers.ends_with("64") && !code.qualifiers.contains(".f");
    match (&*code.operation, &*code.qualifiers, sources) {
        ("ld", ".b32" | ".u32", _) => Some(UNSIGNED),
        ("cvt", ".u64.u32", _) => natural(0).filter(|&it| within(UNSIGNED, it)).or(Some(UNSIGNED)),
        ("cvt", ".u32.u64", _) | ("mov", ".b32", [_]) => natural(0),
        ("rem", ".u32" | ".u64", _) | ("div", ".u32" | ".u64", _) | ("shr", ".u64", _) => {
            natural(0).map(|[_, most]| [0, most])
        }
        _ if !is_wide => None,
        ("mov", _, [only]) => *only,
        ("add", ".s64", [Some(a), Some(b)]) => Some([a[0] + b[0], a[1] + b[1]]),
        ("sub", ".s64", [Some(a), Some(b)]) => Some([a[0] - b[1], a[1] - b[0]]),
        ("min" | "max", _, [Some(a), Some(b)]) | ("selp", _, [Some(a), Some(b), _]) => Some(hull(*a, *b)),
        ("mul", ".lo.s64", _) => natural(0).zip(natural(1)).map(|(a, b)| [a[0] * b[0], a[1] * b[1]]),
        ("and", ..) => natural(0).or(natural(1)).map(|[_, most]| [0, most]),
        ("or", ..) => natural(0).zip(natural(1)).map(|(a, b)| [0, a[1] + b[1]]),
        _ => None,
    }
}

/// A division of a small number by a constant as a multiplication, which the driver would not make of it.
fn by_constant(code: &Instruction, sources: &[Option<Bounds>]) -> Option<Vec<Line>> {
    let ("div" | "rem", ".u32" | ".u64", &[Some(dividend), Some([divisor, most])]) =
        (&*code.operation, &*code.qualifiers, sources)
    else {
        return None;
    };
    let divisor =
        u32::try_from(divisor).ok().filter(|&it| it > 0 && divisor == most && within([0, SIGNED[1]], dividend))?;
    let (Instruction { guard, operands, qualifiers, .. }, shift) = (code, divisor.ilog2());
    // Rounding the factor up errs by less than the divisor, which a dividend of 31 bits cannot raise to a whole step.
    let scaled = match divisor.is_power_of_two() {
        true => "mov.u32 %low1, %low0;".to_owned(),
        false => format!("mul.hi.u32 %low1, %low0, {};", (1_u64 << (32 + shift)).div_ceil(divisor.into())),
    };
    Some(scoped([
        format!("cvt.u32{qualifiers} %low0, {};", operands[1]),
        scaled,
        format!("shr.u32 %low1, %low1, {shift};"),
        format!("mad.lo.s32 %low2, %low1, -{divisor}, %low0;"),
        format!("{guard}cvt{qualifiers}.u32 {}, %low{};", operands[0], if code.operation == "div" { 1 } else { 2 }),
    ]))
}

fn scoped(code: impl IntoIterator<Item = String>) -> Vec<Line> {
    let start = ["{", ".reg .b32 %low<3>;"].map(Line::of);
    start.into_iter().chain(code.into_iter().map(|code| Line::of(&code))).chain([Line::of("}")]).collect()
}

/// The same as `code` on the low halves of its operands. Extending a sign keeps both signed and unsigned order.
fn in_32_bits(code: &Instruction, sources: &[Option<Bounds>], result: Option<Bounds>) -> Option<Vec<Line>> {
    let qualifiers = code.qualifiers.strip_suffix("64").filter(|it| it.ends_with(['s', 'u', 'b']))?;
    let operands = hull((*sources.first()?)?, (*sources.get(1)?)?);
    let extension = match &*code.operation {
        "setp" if within(SIGNED, operands) || within(UNSIGNED, operands) && !qualifiers.ends_with('s') => None,
        "add" | "sub" | "mul" | "min" | "max" | "selp" | "div" | "rem" if within(SIGNED, hull(operands, result?)) => {
            if matches!(&*code.operation, "div" | "rem") && operands[0] < 0 {
                return None;
            }
            Some(if result?[0] < 0 { "s64.s32" } else { "u64.u32" })
        }
        _ => return None,
    };
    let Instruction { guard, operation, operands, .. } = code;
    let mut text = Vec::new();
    let mut narrow = operands.clone();
    for at in [1, 2].into_iter().filter(|&at| operands[at].starts_with('%')) {
        text.push(format!("cvt.u32.u64 %low{at}, {};", operands[at]));
        narrow[at] = format!("%low{at}");
    }
    match extension {
        Some(extension) => text.extend([
            format!("{operation}{qualifiers}32 %low0, {};", narrow[1..].join(", ")),
            format!("{guard}cvt.{extension} {}, %low0;", operands[0]),
        ]),
        None => text.push(format!("{guard}{operation}{qualifiers}32 {};", narrow.join(", "))),
    }
    Some(scoped(text))
}

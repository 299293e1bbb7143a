//! Running a body's integer instructions on ranges of values, to learn which branches it takes.

use std::collections::HashMap;

use super::line::{Instruction, Line, Port};

/// The least and the greatest value of a register, as unsigned numbers. A predicate is 0 or 1.
pub(super) type Range = [u64; 2];

/// What is known of the registers at one point.
#[derive(Clone, Default)]
pub(super) struct Ranges<'a>(HashMap<&'a str, Range>);

impl<'a> Ranges<'a> {
    /// The value of a register, or of a negated predicate, if it has only one.
    pub fn value(&self, register: &str) -> Option<u64> {
        let [least, most] = *self.0.get(register.trim_start_matches('!'))?;
        (least == most).then_some(least ^ u64::from(register.starts_with('!')))
    }

    /// Widens these to cover what is known on another path too.
    pub fn join(&mut self, other: &Self) {
        self.0.retain(|register, range| other.0.get(register).inspect(|&&it| *range = hull(*range, it)).is_some());
    }

    /// Forgets the registers that `line` could write.
    pub fn forget(&mut self, line: &Line) {
        match line {
            Line::Other(text) => self.0.retain(|register, _| !text.contains(register)),
            _ => line.targets().into_iter().for_each(|target| _ = self.0.remove(target)),
        }
    }

    pub fn run(&mut self, line: &'a Line, constants: &[(Port, Range)]) {
        let range = match line {
            Line::In(_, port) => constants.iter().find(|it| it.0 == *port).map(|it| it.1),
            Line::Code(code) if code.guard.is_empty() => {
                self.result(code).or_else(|| self.real(code).map(|it| [it; 2]))
            }
            _ => None,
        };
        self.forget(line);
        if let (Some(range), [target]) = (range, &line.targets()[..]) {
            self.0.insert(target, range);
        }
    }

    /// The bits of one of the slow operations on constants of `f32`, such as the inverse of a width.
    fn real(&self, code: &Instruction) -> Option<u64> {
        let source = self.value(code.sources().first()?)?;
        let single = |value: f32| value.is_finite().then(|| value.to_bits().into());

        match (&*code.operation, &*code.qualifiers) {
            ("cvt", ".rn.f32.u32" | ".rn.f32.u64") => single(source as f32),
            ("rcp", ".rn.f32") => single(1.0 / f32::from_bits(source as u32)),
            ("sqrt", ".rn.f32") => single(f32::from_bits(source as u32).sqrt()),
            _ => None,
        }
    }

    fn result(&self, code: &Instruction) -> Option<Range> {
        let qualifiers: Vec<_> = code.qualifiers.split('.').skip(1).collect();
        let ty = qualifiers.last()?;
        let (mask, sources) = (mask(ty)?, code.sources());
        let source = |at: usize| {
            let text = sources.get(at)?;
            let literal = || text.parse::<i128>().ok().map(|value| [value as u64 & mask; 2]);
            Some(self.0.get(text).copied().or_else(literal).filter(|range| range[1] <= mask).unwrap_or([0, mask]))
        };
        // Where a sign could matter, it has to be clear.
        let natural = |at| source(at).filter(|range| !ty.starts_with('s') || range[1] <= mask / 2);
        let shift =
            |amount: Range| (amount[0] == amount[1] && amount[0] < mask.count_ones().into()).then_some(amount[0]);
        let within =
            |least: u64, span: u64| Some([least & mask, (least & mask).checked_add(span).filter(|&it| it <= mask)?]);
        let span = |a: Range, b: Range| (a[1] - a[0]).checked_add(b[1] - b[0]);
        let product =
            |a: Range, b: Range| Some([a[0].checked_mul(b[0])?, a[1].checked_mul(b[1]).filter(|&it| it <= mask)?]);

        let range = match (&*code.operation, &qualifiers[..], source(0)?, source(1)) {
            ("mov", [_], a, None) => a,
            ("cvt", [to, _], ..) => natural(0).filter(|range| self::mask(to).is_some_and(|it| range[1] <= it / 2))?,
            ("clz", _, [a, most], _) if a == most => [(a.leading_zeros() - mask.leading_zeros()).into(); 2],
            ("popc", _, [a, most], _) if a == most => [a.count_ones().into(); 2],
            ("neg", [_], [a, most], _) if a == most => [a.wrapping_neg() & mask; 2],
            ("rem", _, [a, _], Some([b, _])) if natural(0)? == [a; 2] && natural(1)? == [b; 2] => {
                [a.checked_rem(b)?; 2]
            }
            ("not", [_], a, _) => [mask - a[1], mask - a[0]],
            ("add", [_], a, Some(b)) => within(a[0].wrapping_add(b[0]), span(a, b)?)?,
            ("sub", [_], a, Some(b)) => within(a[0].wrapping_sub(b[1]), span(a, b)?)?,
            ("mul", ["lo", _], a, Some(b)) => product(a, b)?,
            ("shl", _, a, Some(b)) => product(a, [1 << shift(b)?; 2])?,
            ("shr", _, _, Some(b)) => shift(b).zip(natural(0)).map(|(shift, a)| a.map(|it| it >> shift))?,
            ("and" | "or" | "xor", _, a, Some(b)) => bitwise(&code.operation, a, b, mask),
            ("min", [_], ..) => natural(0).zip(natural(1)).map(|(a, b)| [a[0].min(b[0]), a[1].min(b[1])])?,
            ("max", [_], ..) => natural(0).zip(natural(1)).map(|(a, b)| [a[0].max(b[0]), a[1].max(b[1])])?,
            ("div", ..) => natural(0)
                .zip(natural(1))
                .and_then(|(a, b)| Some([a[0].checked_div(b[1])?, a[1].checked_div(b[0])?]))?,
            ("selp", _, a, Some(b)) => {
                self.value(sources[2]).map_or(hull(a, b), |holds| if holds == 1 { a } else { b })
            }
            ("setp", [comparison, _], ..) => [compare(comparison, natural(0)?, natural(1)?)?.into(); 2],
            _ => return None,
        };
        Some(range)
    }
}

/// The bits of an integer type.
fn mask(ty: &str) -> Option<u64> {
    let bits: u32 = if ty == "pred" { 1 } else { ty.strip_prefix(['b', 's', 'u'])?.parse().ok()? };
    u64::MAX.checked_shr(64_u32.checked_sub(bits)?)
}

fn hull(a: Range, b: Range) -> Range {
    [a[0].min(b[0]), a[1].max(b[1])]
}

fn bitwise(operation: &str, a: Range, b: Range, mask: u64) -> Range {
    let most = a[1].saturating_add(b[1]).min(mask);
    match (operation, a[0] == a[1] && b[0] == b[1]) {
        ("and", true) => [a[0] & b[0]; 2],
        ("or", true) => [a[0] | b[0]; 2],
        (_, true) => [a[0] ^ b[0]; 2],
        ("and", false) => [0, a[1].min(b[1])],
        ("or", false) => [a[0].max(b[0]), most],
        (_, false) => [0, most],
    }
}

fn compare(comparison: &str, a: Range, b: Range) -> Option<bool> {
    let less = |a: Range, b: Range| if a[1] < b[0] { Some(true) } else { (a[0] >= b[1]).then_some(false) };
    let unequal = || if a[1] < b[0] || b[1] < a[0] { Some(true) } else { (a == b && a[0] == a[1]).then_some(false) };
    match comparison {
        "lt" => less(a, b),
        "gt" => less(b, a),
        "ge" => less(a, b).map(|it| !it),
        "le" => less(b, a).map(|it| !it),
        "ne" => unequal(),
        "eq" => unequal().map(|it| !it),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::{Line, Ranges};

    type Operation = fn(u16, u16) -> Option<u16>;

    /// Each instruction of two operands, with its meaning.
    const INSTRUCTIONS: [(&str, Operation); 19] = [
        ("add.s16", |a, b| Some(a.wrapping_add(b))),
        ("sub.s16", |a, b| Some(a.wrapping_sub(b))),
        ("mul.lo.s16", |a, b| Some(a.wrapping_mul(b))),
        ("div.u16", u16::checked_div),
        ("rem.u16", u16::checked_rem),
        ("div.s16", |a, b| (a as i16).checked_div(b as i16).map(|it| it as u16)),
        ("shl.b16", |a, b| Some(a.unbounded_shl(b.into()))),
        ("shr.u16", |a, b| Some(a.unbounded_shr(b.into()))),
        ("shr.s16", |a, b| Some((a as i16).unbounded_shr(b.into()) as u16)),
        ("and.b16", |a, b| Some(a & b)),
        ("or.b16", |a, b| Some(a | b)),
        ("xor.b16", |a, b| Some(a ^ b)),
        ("min.u16", |a, b| Some(a.min(b))),
        ("max.s16", |a, b| Some((a as i16).max(b as i16) as u16)),
        ("setp.lt.s16", |a, b| Some(((a as i16) < b as i16).into())),
        ("setp.le.u16", |a, b| Some((a <= b).into())),
        ("setp.gt.u16", |a, b| Some((a > b).into())),
        ("setp.ge.u16", |a, b| Some((a >= b).into())),
        ("setp.eq.b16", |a, b| Some((a == b).into())),
    ];

    #[test]
    fn a_range_holds_every_result() {
        let mut random = fastrand::Rng::with_seed(1);
        for (name, operation) in INSTRUCTIONS {
            let (line, mut known) = (Line::of(&format!("{name} %c, %a, %b;")), 0);
            for _ in 0..2000 {
                let [a, b] = [(); 2].map(|()| {
                    let least = random.choice([0, 0, 32_760, 65_520]).unwrap() + random.u16(..12);
                    least..=least + random.u16(..4) * random.u16(..2)
                });
                let range = |it: &std::ops::RangeInclusive<u16>| [u64::from(*it.start()), u64::from(*it.end())];
                let mut ranges = Ranges([("%a", range(&a)), ("%b", range(&b))].into());
                ranges.run(&line, &[]);
                let Some(&[least, most]) = ranges.0.get("%c") else { continue };
                let mut results = a.clone().flat_map(|a| b.clone().filter_map(move |b| operation(a, b)));
                assert!(results.all(|it| (least..=most).contains(&it.into())), "{name} of {a:?} and {b:?}");
                known += 1;
            }
            assert!(known > 100, "{name}");
        }
    }
}

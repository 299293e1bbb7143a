//! Finding which argument each memory access of a body goes through.
//!
//! Rust's pointers come out generic, which is slower than naming global or shared memory. Once an access is known to
//! be through an argument, pasting can give it that argument's address space. An access that cannot be traced stays
//! generic, which is always right.

use std::collections::{HashMap, HashSet};

use super::body::{Line, Port};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// Not computed from any pointer.
    Number,
    /// This parameter's pointer plus a number.
    Pointer(usize),
    Unknown,
}

struct Instruction<'a> {
    operation: &'a str,
    qualifiers: &'a str,
    operands: &'a str,
}

impl<'a> Instruction<'a> {
    fn read(code: &'a str) -> Option<Self> {
        let code = if code.starts_with('@') { code.split_once(char::is_whitespace)?.1.trim_start() } else { code };
        let (opcode, operands) = code.strip_suffix(';')?.split_once(char::is_whitespace)?;
        let (operation, qualifiers) = opcode.split_at(opcode.find('.').unwrap_or(opcode.len()));
        Some(Self { operation, qualifiers, operands: operands.trim() })
    }

    /// The registers that it writes, and the other operands.
    fn split(&self) -> (Vec<&'a str>, Vec<&'a str>) {
        let end = match self.operands.chars().next() {
            Some('{') => self.operands.find('}'),
            Some('%') => self.operands.find(','),
            _ => None,
        };
        let (targets, sources) = self.operands.split_at(end.unwrap_or(0));
        let words =
            |text: &'a str| text.split([',', '{', '}', '|']).map(str::trim).filter(|it| !it.is_empty()).collect();
        (words(targets), words(sources))
    }

    /// The origin of what it writes, once those of its `sources` are known.
    fn origin(&self, sources: &[Option<Origin>]) -> Option<Origin> {
        use Origin::{Number, Pointer, Unknown};
        match (self.operation, sources) {
            ("ld" | "atom" | "setp", _) => Some(Number),
            ("selp", [Some(a), Some(b), _]) => Some(if a == b { *a } else { Unknown }),
            ("selp", [a, b, _]) => a.or(*b),
            _ if sources.contains(&None) => None,
            _ if sources.iter().all(|source| *source == Some(Number)) => Some(Number),
            _ if !self.qualifiers.ends_with("64") && !self.qualifiers.starts_with(".wide") => Some(Unknown),
            ("mov", [pointer @ Some(Pointer(_))])
            | ("add" | "sub", [pointer @ Some(Pointer(_)), Some(Number)])
            | ("add", [Some(Number), pointer @ Some(Pointer(_))])
            | ("mad", [Some(Number), Some(Number), pointer @ Some(Pointer(_))]) => *pointer,
            _ => Some(Unknown),
        }
    }
}

/// Turns each access that is through one argument's pointer into a [`Line::Access`].
pub(super) fn trace(lines: &mut [Line], is_pointer: impl Fn(Port) -> bool) {
    let origins = origins(lines, is_pointer);
    for line in lines {
        if let Line::Plain(code) = line
            && let Some(access) = access(code, &origins)
        {
            *line = access;
        }
    }
}

fn origins(lines: &[Line], is_pointer: impl Fn(Port) -> bool) -> HashMap<String, usize> {
    let mut origins = HashMap::new();
    let mut instructions = Vec::new();
    for line in lines {
        match line {
            Line::In(register, port) => {
                merge(
                    &mut origins,
                    register,
                    if is_pointer(*port) { Origin::Pointer(port.parameter) } else { Origin::Number },
                );
            }
            Line::Plain(code) => instructions.extend(Instruction::read(code).map(|it| (it.split(), it))),
            _ => {}
        }
    }
    let written: HashSet<_> = instructions.iter().flat_map(|((targets, _), _)| targets).copied().collect();
    let origin = |origins: &HashMap<&str, Origin>, operand: &str| match origins.get(operand) {
        None if operand.starts_with(|it: char| it.is_ascii_digit() || it == '-') => Some(Origin::Number),
        None if !written.contains(operand) => Some(Origin::Unknown),
        known => known.copied(),
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for ((targets, sources), instruction) in &instructions {
            let sources: Vec<_> = sources.iter().map(|source| origin(&origins, source)).collect();
            if let Some(origin) = instruction.origin(&sources) {
                targets.iter().for_each(|target| changed |= merge(&mut origins, target, origin));
            }
        }
    }
    // A pointer that has been through memory would come back as a number.
    let stored = instructions.iter().filter(|(_, it)| it.operation == "st" && !it.qualifiers.starts_with(".param"));
    let escaped: Vec<_> =
        stored.flat_map(|((_, sources), _)| sources).filter_map(|source| origins.get(source).copied()).collect();
    let traced = |(register, origin): (&str, Origin)| match origin {
        Origin::Pointer(parameter) if !escaped.contains(&origin) => Some((register.to_owned(), parameter)),
        _ => None,
    };
    origins.into_iter().filter_map(traced).collect()
}

/// Returns whether that changed what is known of `register`.
fn merge<'a>(origins: &mut HashMap<&'a str, Origin>, register: &'a str, origin: Origin) -> bool {
    let merged = if origins.get(register).is_none_or(|known| *known == origin) { origin } else { Origin::Unknown };
    origins.insert(register, merged) != Some(merged)
}

fn access(code: &str, origins: &HashMap<String, usize>) -> Option<Line> {
    let Instruction { operation, qualifiers, operands } = Instruction::read(code).filter(|_| !code.starts_with('@'))?;
    let generic = ![".global", ".shared", ".local", ".param", ".const"].iter().any(|space| qualifiers.contains(space));
    let (before, address) =
        operands.split_once('[').filter(|_| generic && matches!(operation, "ld" | "st" | "atom" | "red"))?;
    let (register, after) = address.split_at(address.find(['+', ']'])?);
    Some(Line::Access {
        operation: operation.to_owned(),
        // Only this GPU touches a kernel's arguments.
        qualifiers: qualifiers.replace(".sys", ".gpu"),
        before: before.to_owned(),
        register: register.to_owned(),
        after: after.to_owned(),
        parameter: *origins.get(register)?,
    })
}

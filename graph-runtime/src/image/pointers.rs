//! Finding which argument each memory access of a body goes through.
//!
//! Rust's pointers come out generic, which is slower than naming global or shared memory. Once an access is known to
//! be through an argument, pasting can give it that argument's address space. An access that cannot be traced stays
//! generic, which is always right.

use std::collections::{HashMap, HashSet};

use super::line::{Instruction, Line, Port};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// Not computed from any pointer.
    Number,
    /// This parameter's pointer plus a number.
    Pointer(usize),
    Unknown,
}

type Origins = HashMap<String, Origin>;

/// Sets [`Instruction::through`] where it can. Returns the parameters whose pointers have other uses too.
pub(super) fn trace(lines: &mut [Line], is_pointer: impl Fn(Port) -> bool) -> Vec<usize> {
    let origins = origins(lines, &is_pointer);
    let pointer = |register: &str| {
        if let Some(Origin::Pointer(parameter)) = origins.get(register) { Some(*parameter) } else { None }
    };
    // A comparison leaks a pointer too, since an address in shared memory may be zero.
    let (mut leaked, mut stored) = (Vec::new(), Vec::new());
    for line in lines.iter() {
        let stays_traced = line.targets().into_iter().all(|target| pointer(target).is_some());
        match line {
            Line::Code(code) if code.operation == "st" || code.operation == "atom" => {
                let values = code.sources().into_iter().filter_map(pointer);
                if code.qualifiers.starts_with(".param") { &mut leaked } else { &mut stored }.extend(values);
            }
            Line::Code(code) if !stays_traced => leaked.extend(code.sources().into_iter().filter_map(pointer)),
            Line::In(_, port) if is_pointer(*port) && !stays_traced => leaked.push(port.parameter),
            _ => {}
        }
    }
    for line in lines {
        if let Line::Code(code) = line
            && let Some(parameter) = code.address().and_then(pointer)
        {
            // A pointer that has been through memory would come back as a number.
            let is_generic =
                ![".global", ".shared", ".local", ".param", ".const"].iter().any(|it| code.qualifiers.contains(it));
            code.through = Some(parameter).filter(|_| is_generic && !stored.contains(&parameter));
            leaked.extend(code.through.is_none().then_some(parameter));
        }
    }
    leaked.extend(stored);
    leaked
}

fn origins(lines: &[Line], is_pointer: impl Fn(Port) -> bool) -> Origins {
    let written: HashSet<_> = lines.iter().flat_map(Line::targets).collect();
    let mut origins = Origins::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for line in lines {
            let of_operand = |operand: &str| match origins.get(operand) {
                None if operand.starts_with(|it: char| it.is_ascii_digit() || it == '-') => Some(Origin::Number),
                None if !written.contains(operand) => Some(Origin::Unknown),
                known => known.copied(),
            };
            let origin = match line {
                Line::In(_, port) => {
                    Some(if is_pointer(*port) { Origin::Pointer(port.parameter) } else { Origin::Number })
                }
                Line::Code(code) => result(code, &code.sources().into_iter().map(of_operand).collect::<Vec<_>>()),
                _ => None,
            };
            for (target, origin) in line.targets().into_iter().filter_map(|target| Some((target, origin?))) {
                let merged =
                    if origins.get(target).is_none_or(|known| *known == origin) { origin } else { Origin::Unknown };
                changed |= origins.insert(target.to_owned(), merged) != Some(merged);
            }
        }
    }
    origins
}

/// The origin of what `instruction` writes, once those of its `sources` are known.
fn result(instruction: &Instruction, sources: &[Option<Origin>]) -> Option<Origin> {
    use Origin::{Number, Pointer, Unknown};
    match (&*instruction.operation, sources) {
        ("ld" | "atom" | "setp", _) => Some(Number),
        ("selp", [Some(a), Some(b), _]) => Some(if a == b { *a } else { Unknown }),
        ("selp", [a, b, _]) => a.or(*b),
        _ if sources.contains(&None) => None,
        _ if sources.iter().all(|source| *source == Some(Number)) => Some(Number),
        _ if !instruction.qualifiers.ends_with("64") && !instruction.qualifiers.starts_with(".wide") => Some(Unknown),
        ("mov", [pointer @ Some(Pointer(_))]) if !instruction.operands[0].starts_with('{') => *pointer,
        ("add" | "sub", [pointer @ Some(Pointer(_)), Some(Number)])
        | ("add", [Some(Number), pointer @ Some(Pointer(_))])
        | ("mad", [Some(Number), Some(Number), pointer @ Some(Pointer(_))]) => *pointer,
        _ => Some(Unknown),
    }
}

//! Pointer provenance: which parameter each memory access of a body goes through.
//!
//! The analysis ignores control flow: a register is a parameter's pointer only if every write of it makes it one. So
//! its answers stay true for the same body after any rewrite that keeps its registers.

use std::collections::{HashMap, HashSet};

use crate::{Body, Effects, Instruction, Modifier, Opcode, Operand, Port, Reg, RegisterMap};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// Not computed from any pointer.
    Number,
    /// This parameter's pointer plus a number.
    Pointer(usize),
    Unknown,
}

/// Where the pointers that a body gets from its ports go.
#[derive(Clone)]
pub struct Pointers {
    origins: RegisterMap<Option<Origin>>,
    /// The parameters whose pointer has uses other than traced accesses.
    escaped: HashSet<usize>,
    /// Those of them for which no access can be traced. A pointer that has been through memory or a call comes back as a
    /// number, so its distance from the original would pass for a pointer.
    lost: HashSet<usize>,
}

impl Pointers {
    /// Traces the ports for which `is_pointer` holds.
    pub fn of(body: &Body, is_pointer: impl Fn(Port) -> bool) -> Self {
        let mut pointers = Self { origins: origins(body, &is_pointer), escaped: HashSet::new(), lost: HashSet::new() };
        let is_understood = body.instructions().all(|it| it.opcode() != Opcode::Unknown);
        let (mut escaped, mut lost, stored) = (HashSet::new(), HashSet::new(), stored(body));
        for instruction in body.instructions() {
            let stays_traced = instruction.result().is_some_and(|result| pointers.parameter(result).is_some());
            let (addresses, values): (Vec<_>, _) =
                instruction.sources().iter().partition(|it| matches!(it, Operand::Address(..)));
            let among = |operands: Vec<&Operand>| -> Vec<_> {
                operands.into_iter().flat_map(Operand::registers).filter_map(|it| pointers.parameter(it)).collect()
            };
            match instruction.port().filter(|it| instruction.opcode() == Opcode::In && is_pointer(it.1)) {
                Some((register, port)) if !is_understood || stored.contains(&register) => {
                    _ = lost.insert(port.parameter)
                }
                Some((_, port)) => escaped.extend((!stays_traced).then_some(port.parameter)),
                // Even a comparison counts, since an address in shared memory may be zero.
                None if !stays_traced => escaped.extend(among(values)),
                None => {}
            }
            if !is_generic_access(instruction) {
                escaped.extend(among(addresses));
            }
        }
        escaped.extend(&lost);
        (pointers.escaped, pointers.lost) = (escaped, lost);
        pointers
    }

    fn parameter(&self, register: Reg) -> Option<usize> {
        if let Some(Some(Origin::Pointer(parameter))) = self.origins.get(register) { Some(*parameter) } else { None }
    }

    /// The parameter whose memory `instruction` accesses, if that is known.
    pub fn through(&self, instruction: &Instruction) -> Option<usize> {
        self.parameter(instruction.address()?.0.register()?).filter(|parameter| !self.lost.contains(parameter))
    }

    /// Whether the body uses the pointer of `parameter` in any way but the accesses that go [`through`](Self::through) it.
    pub fn escapes(&self, parameter: usize) -> bool {
        self.escaped.contains(&parameter)
    }
}

/// The registers whose values may reach memory or a callee, as they are or through any computation but a comparison.
fn stored(body: &Body) -> HashSet<Reg> {
    let (mut inputs, mut unvisited) = (HashMap::<Reg, Vec<Reg>>::new(), Vec::new());
    for instruction in body.instructions().filter(|it| it.opcode() != Opcode::Setp) {
        let values = instruction.sources().iter().filter(|it| !matches!(it, Operand::Address(..)));
        let values = || values.clone().flat_map(Operand::registers);
        if instruction.effects().any_of(Effects::STORES) {
            unvisited.extend(values());
        }
        instruction.writes().for_each(|register| inputs.entry(register).or_default().extend(values()));
    }
    let mut stored = HashSet::new();
    while let Some(register) = unvisited.pop() {
        stored.insert(register);
        unvisited.extend(inputs.remove(&register).into_iter().flatten());
    }
    stored
}

pub(crate) fn is_generic_access(instruction: &Instruction) -> bool {
    matches!(instruction.opcode(), Opcode::Ld | Opcode::St | Opcode::Atom | Opcode::Red)
        && instruction.operation.space().is_none()
}

fn origins(body: &Body, is_pointer: impl Fn(Port) -> bool) -> RegisterMap<Option<Origin>> {
    // A register that nothing writes is unknown, and the others start with no origin at all.
    let mut origins = RegisterMap::new(&body.registers, Some(Origin::Unknown));
    body.instructions().flat_map(Instruction::writes).for_each(|register| origins[register] = None);
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for instruction in body.instructions() {
            let of_operand = |operand: &Operand| match operand {
                Operand::Register(register) | Operand::Not(register) => origins[*register],
                Operand::Integer(_) | Operand::F32(_) | Operand::F64(_) => Some(Origin::Number),
                _ => Some(Origin::Unknown),
            };
            let origin = match instruction.port() {
                Some((_, port)) => {
                    Some(if is_pointer(port) { Origin::Pointer(port.parameter) } else { Origin::Number })
                }
                None => result(
                    instruction,
                    &instruction.sources().iter().flat_map(Operand::leaves).map(of_operand).collect::<Vec<_>>(),
                ),
            };
            for (register, origin) in instruction.writes().filter_map(|register| Some((register, origin?))) {
                let merged =
                    Some(if origins[register].is_none_or(|it| it == origin) { origin } else { Origin::Unknown });
                has_changed |= std::mem::replace(&mut origins[register], merged) != merged;
            }
        }
    }
    origins
}

/// The origin of what `instruction` writes, once those of its `sources` are known.
fn result(instruction: &Instruction, sources: &[Option<Origin>]) -> Option<Origin> {
    use Origin::{Number, Pointer, Unknown};
    let is_whole = instruction.result().is_some_and(|it| it.bits() == 64) && instruction.effects() == Effects::NONE;
    match (instruction.opcode(), sources) {
        (Opcode::Ld | Opcode::Atom | Opcode::Setp, _) => Some(Number),
        (Opcode::Selp, [Some(a), Some(b), _]) => Some(if a == b { *a } else { Unknown }),
        (Opcode::Selp, [a, b, _]) => a.or(*b),
        _ if sources.contains(&None) => None,
        _ if sources.iter().all(|source| *source == Some(Number)) => Some(Number),
        _ if !is_whole || instruction.operation.has(Modifier::Hi) => Some(Unknown),
        (Opcode::Mov, [pointer @ Some(Pointer(_))])
        | (Opcode::Add | Opcode::Sub, [pointer @ Some(Pointer(_)), Some(Number)])
        | (Opcode::Add, [Some(Number), pointer @ Some(Pointer(_))])
        | (Opcode::Mad, [Some(Number), Some(Number), pointer @ Some(Pointer(_))]) => *pointer,
        _ => Some(Unknown),
    }
}

//! The loops of a body whose iterations its arguments count, from which the cost model estimates its work.
//!
//! These are estimates. Nothing that decides a result may use them.

use crate::hash::{HashMap, HashSet};
use ptx_ir::analysis::{Block, Exit, Flow, Pointers};
use ptx_ir::{Effects, Instruction, Modifier, Opcode, Operand, Port, Reg};

pub struct CountedLoop {
    /// The instructions of one iteration.
    pub length: usize,
    /// It ends at the first of these. One can be a check of bounds, which is far off.
    pub limits: Vec<Limit>,
    /// For each of its loads whose address does not depend on memory, the ports that it does depend on.
    pub addresses: Vec<Vec<Port>>,
}

/// A port that a condition of a loop is computed from.
pub struct Limit {
    pub port: Port,
    /// The bytes that an iteration loads through the port's parameter.
    pub loaded: u64,
    /// The least constant by which the loop advances a register of that condition.
    pub step: u64,
}

pub(super) fn counted(flow: &Flow, pointers: &Pointers) -> Vec<CountedLoop> {
    let mut writers = HashMap::<Reg, Vec<&Instruction>>::default();
    for instruction in flow.hot_instructions() {
        instruction.writes().for_each(|register| writers.entry(register).or_default().push(instruction));
    }
    let mut loops = Vec::from_iter(flow.loops().unwrap_or_default());
    loops.sort_by_key(|(header, _)| *header);
    let describe = |(_, inside): (_, std::collections::HashSet<usize>)| {
        let blocks = Vec::from_iter((0..flow.blocks.len()).filter(|at| inside.contains(at)).map(|at| &flow.blocks[at]));
        let instructions = || blocks.iter().flat_map(|block| block.instructions());
        let ends_loop = |to: &usize| !inside.contains(to) && !flow.blocks[*to].ends_thread();
        let condition = |block: &&Block| match block.exit {
            Exit::Choice { guard, .. } if block.successors().iter().any(ends_loop) => sources(guard.register, &writers),
            _ => None,
        };
        let loaded =
            |port: Port| instructions().filter(move |it| pointers.through(it) == Some(port.parameter)).map(bytes).sum();
        let limits = |(ports, registers): (Vec<Port>, HashSet<Reg>)| {
            let advances = instructions().filter(|it| it.result().is_some_and(|it| registers.contains(&it)));
            // With no such step, as in a binary search, the arguments do not count it.
            let step = advances.filter_map(step).min()?;
            Some(ports.into_iter().map(move |port| Limit { port, loaded: loaded(port), step }))
        };
        let limits = Vec::from_iter(blocks.iter().filter_map(condition).filter_map(limits).flatten());
        let address = |load: &Instruction| Some(sources(load.address()?.0.register()?, &writers)?.0);
        (!limits.is_empty()).then(|| CountedLoop {
            length: instructions().count() + blocks.len(),
            limits,
            addresses: instructions().filter(|it| it.opcode() == Opcode::Ld).filter_map(address).collect(),
        })
    };
    loops.into_iter().filter_map(describe).collect()
}

/// The ports and the registers that `register` is computed from, unless it depends on memory.
fn sources(register: Reg, writers: &HashMap<Reg, Vec<&Instruction>>) -> Option<(Vec<Port>, HashSet<Reg>)> {
    let (mut ports, mut seen, mut unvisited) = (Vec::new(), HashSet::from_iter([register]), vec![register]);
    while let Some(register) = unvisited.pop() {
        for writer in writers.get(&register).into_iter().flatten() {
            if writer.effects().any_of(Effects::LOADS) {
                return None;
            }
            ports.extend(writer.port().map(|(_, port)| port));
            unvisited.extend(writer.reads().filter(|&it| seen.insert(it)));
        }
    }
    Some((ports, seen))
}

fn bytes(access: &Instruction) -> u64 {
    let has = |modifier| u32::from(access.operation.has(modifier));
    access.operation.ty().map_or(0, |ty| u64::from(ty.bits() / 8) << (has(Modifier::V2) + 2 * has(Modifier::V4)))
}

fn step(instruction: &Instruction) -> Option<u64> {
    match (instruction.opcode(), instruction.sources()) {
        (Opcode::Add | Opcode::Sub, [_, Operand::Integer(step)]) => Some(step.unsigned_abs()).filter(|&it| it > 0),
        _ => None,
    }
}

//! The stores that a body is sure to make.

use std::collections::HashSet;

use super::{Exit, Flow, Interval, Pointers};
use crate::{Body, Opcode, Port, RegisterMap, Type};

/// Where the analysis takes a parameter to point.
const START: u64 = 1 << 40;

/// The stores of `size` bytes through `parameter` that come before every return, each as the range in which its offset lies.
/// The ports have these `known` values. A body with a loop has none.
pub fn certain_stores(
    body: &Body,
    pointers: &Pointers,
    parameter: usize,
    size: u64,
    known: &[(Port, Interval)],
) -> Vec<Interval> {
    let Some((order, flow)) = Flow::of(body).and_then(|flow| Some((flow.topological_order()?, flow))) else {
        return Vec::new();
    };
    let (mut values, mut stores) = (RegisterMap::new(&body.registers, Interval::ANY), Vec::new());
    // The blocks that a thread may go to next, when it has left all those so far. `None` stands for having returned.
    let mut wanted = HashSet::from([Some(0)]);
    for at in order {
        let block = &flow.blocks[at];
        if !wanted.remove(&Some(at)) {
            continue;
        }
        for instruction in block.instructions() {
            let is_certain = wanted.is_empty() && instruction.guard.is_none();
            let result = match instruction.port().map(|it| it.1).filter(|_| instruction.opcode() == Opcode::In) {
                Some(port) if port == (Port { parameter, word: 0 }) => Interval::exactly(START),
                Some(port) => known.iter().find(|it| it.0 == port).map_or(Interval::ANY, |it| it.1),
                None => Interval::of_result(instruction, |register| values[register]),
            };
            let is_store = instruction.opcode() == Opcode::St && pointers.through(instruction) == Some(parameter);
            let has_size = instruction.operation.ty().is_some_and(|ty| u64::from(ty.bits()) == 8 * size);
            if let Some((base, offset)) = instruction.address().filter(|_| is_certain && is_store && has_size) {
                let base = Interval::of_operand(base, Type::U64, |register| values[register]);
                let shift = i128::from(offset) - i128::from(START);
                stores.push(Interval { low: base.low + shift, high: base.high + shift });
            }
            instruction
                .writes()
                .for_each(|register| values[register] = if is_certain { result } else { Interval::ANY });
        }
        wanted.extend(block.successors().into_iter().filter(|&to| !flow.blocks[to].ends_thread()).map(Some));
        wanted.extend(matches!(block.exit, Exit::Return).then_some(None));
    }
    stores
}

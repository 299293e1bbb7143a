//! Unrolling: a body without the branches that known ports decide, or the loops that they count.
//!
//! ```text
//!     // graph.in %rd1, 0, 1     (exactly 2)
//!     mov.b64 %rd0, 0;
//! $L: add.rn.f32 %r0, %r0, %r0;               add.rn.f32 %r0, %r0, %r0;
//!     add.s64 %rd0, %rd0, 1;            =>    mov.b64 %rd0, 1;
//!     setp.lt.u64 %p0, %rd0, %rd1;            add.rn.f32 %r0, %r0, %r0;
//!     @%p0 bra $L;                            mov.b64 %rd0, 2;
//! ```
//!
//! The driver would fold the constants too, but only after it has given up on unrolling.
//!
//! The body is run on intervals, a block at a time, and each block that can be reached is written out. A loop is
//! written once for each iteration, for as long as the intervals decide one of its exits. If they do not, it stays a loop.

use std::collections::{HashMap, HashSet};

use super::Known;
use crate::analysis::{Exit, Flow, Interval};
use crate::{Body, Class, Effects, Instruction, Label, Opcode, Operand, Reg, Statement, Type, op};

/// The most statements that one loop can become.
const LONGEST_LOOP: usize = 1000;

/// Unrolls `body` for calls in which the ports have these `known` values. `None` if its loops are not plain ones.
pub fn unroll(body: &Body, known: &Known) -> Option<Body> {
    let flow = Flow::of(body)?;
    let (loops, body) = (flow.loops()?, Body { labels: 0, ..body.emptied() });
    let mut writer = Writer {
        flow: &flow,
        loops: &loops,
        known,
        body,
        wanted: HashMap::new(),
        decided: Vec::new(),
        kept: HashSet::new(),
    };
    writer.arrive(0, &Values::default());
    writer.blocks(&flow.reverse_postorder(), None);
    Some(writer.body)
}

/// What is known of the registers at one point. One that is missing can have any value.
#[derive(Clone, Default)]
struct Values(HashMap<Reg, Interval>);

impl Values {
    fn get(&self, register: Reg) -> Interval {
        self.0.get(&register).copied().unwrap_or(Interval::ANY)
    }

    fn constant(&self, operand: &Operand, ty: Type) -> Option<u64> {
        Interval::of_operand(operand, ty, |register| self.get(register)).value(ty)
    }

    /// Widens these to cover what is known on another path too.
    fn join(&mut self, other: &Self) {
        self.0.retain(|register, values| {
            other.0.get(register).inspect(|&&it| *values = values.hull(it, register.bits())).is_some()
        });
    }

    fn run(&mut self, instruction: &Instruction, known: &Known) {
        let result = super::result(instruction, known, |register| self.get(register));
        for register in instruction.writes() {
            let is_useful =
                instruction.guard.is_none() && result.high - result.low < (1 << register.bits().min(64)) - 1;
            let _ = if is_useful { self.0.insert(register, result) } else { self.0.remove(&register) };
        }
    }
}

struct Writer<'a> {
    flow: &'a Flow<'a>,
    /// The blocks of each loop, by its header.
    loops: &'a HashMap<usize, HashSet<usize>>,
    known: &'a Known,
    body: Body,
    /// The blocks that the code so far branches to: each one's new label, and what is known there.
    wanted: HashMap<usize, (Label, Values)>,
    /// Each branch that was left out, as its block and where it would have gone.
    decided: Vec<(usize, usize)>,
    /// The headers of the loops that could not be unrolled. To try one again in each iteration of the loops around it
    /// would take time exponential in its depth.
    kept: HashSet<usize>,
}

impl Writer<'_> {
    /// Writes the wanted ones of `order`, which are the whole body or one iteration of the loop with this `header`.
    fn blocks(&mut self, order: &[usize], header: Option<usize>) {
        let mut done = HashSet::<usize>::new();
        for &block in order {
            match self.loops.get(&block).filter(|_| header != Some(block)) {
                _ if done.contains(&block) => {}
                Some(inside) => {
                    self.unrolled_loop(&order.iter().copied().filter(|it| inside.contains(it)).collect::<Vec<_>>());
                    done.extend(inside);
                }
                None => self.block(block),
            }
        }
    }

    fn unrolled_loop(&mut self, order: &[usize]) {
        let header = order[0];
        if self.kept.contains(&header) {
            return self.kept_loop(order);
        }
        let is_exit = |(from, to): &(usize, usize)| {
            order.contains(from) && !order.contains(to) && !self.flow.blocks[*to].ends_thread()
        };
        // Writing a block can take back the jump before it.
        let start = self.body.statements.len() - usize::from(!self.body.statements.is_empty());
        let before = (self.body.statements[start..].to_vec(), self.wanted.clone(), self.decided.len());
        while self.wanted.contains_key(&header) {
            let decided = self.decided.len();
            self.blocks(order, Some(header));
            let is_counted = self.decided[decided..].iter().any(is_exit) || !self.wanted.contains_key(&header);
            if !is_counted || self.body.statements.len() > start + LONGEST_LOOP {
                self.body.statements.splice(start.., before.0);
                self.wanted = before.1;
                self.decided.truncate(before.2);
                self.kept.insert(header);
                return self.kept_loop(order);
            }
        }
    }

    fn kept_loop(&mut self, order: &[usize]) {
        let Some((top, values)) = self.wanted.get_mut(&order[0]) else { return };
        let instructions = order.iter().flat_map(|&block| self.flow.blocks[block].instructions());
        instructions.flat_map(Instruction::writes).for_each(|register| _ = values.0.remove(&register));
        let top = *top;
        self.blocks(order, Some(order[0]));
        if let Some((again, _)) = self.wanted.remove(&order[0]) {
            self.body.mark(again);
            self.body.jump(top);
        }
    }

    fn block(&mut self, number: usize) {
        let Some((label, mut values)) = self.wanted.remove(&number) else { return };
        let block = &self.flow.blocks[number];
        self.body.start_block(label);
        for statement in block.statements {
            let Statement::Instruction(instruction) = statement else {
                self.body.push(statement.clone());
                continue;
            };
            values.run(instruction, self.known);
            let can_fold = instruction.effects() == Effects::NONE || instruction.opcode() == Opcode::In;
            let target =
                instruction.result().filter(|it| can_fold && it.class != Class::Pred && it.class.takes_constants());
            match target.and_then(|target| Some((target, values.get(target).value(target.ty())?))) {
                Some((target, value)) => self.body.assign(target, value),
                None => self.body.push(instruction.clone()),
            }
        }

        let chosen = match block.exit {
            Exit::Return => return self.body.emit(op!(ret), ()),
            Exit::End(end) => return self.body.push(end.clone()),
            Exit::Jump(target) => target,
            Exit::Choice { guard, taken, otherwise } => match values.constant(&guard.into(), Type::Pred) {
                Some(holds) => {
                    if holds == 1 {
                        taken
                    } else {
                        otherwise
                    }
                }
                None => {
                    let [taken, otherwise] = [taken, otherwise].map(|target| self.arrive(target, &values));
                    self.body.jump_if(guard, taken);
                    return self.body.jump(otherwise);
                }
            },
            Exit::Table { index, ref targets } => {
                match values.constant(index, Type::U32).and_then(|at| targets.get(at as usize)) {
                    Some(&target) => target,
                    None => {
                        let labels = targets.iter().map(|&target| self.arrive(target, &values)).collect();
                        return self.body.emit(op!(brx.idx), (index.clone(), Operand::Table(labels)));
                    }
                }
            }
        };
        self.decided.extend(block.successors().into_iter().filter(|&to| to != chosen).map(|to| (number, to)));
        let label = self.arrive(chosen, &values);
        self.body.jump(label);
    }

    /// Notes a branch to `block`, and returns its label.
    fn arrive(&mut self, block: usize, values: &Values) -> Label {
        let entry = self.wanted.entry(block).and_modify(|known| known.1.join(values));
        entry.or_insert_with(|| (self.body.label(), values.clone())).0
    }
}

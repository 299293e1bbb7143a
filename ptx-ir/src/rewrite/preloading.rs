//! Preloading: a body's first batches of loads are split off, so that they can be in flight before the body may start, or
//! be made once for many runs.
//!
//! ```text
//!                                  early:                            rest:
//!                                                                    // graph.in %has, 9, 0
//!                                                                    // graph.in %r9, 9, 1
//! // graph.in %rd0, 0, 0           // graph.in %rd0, 0, 0            // graph.in %rd0, 0, 0
//! ld.global.b32 %r0, [%rd0];  =>   ld.global.b32 %r9, [%rd0];        @!%has ld.global.b32 %r9, [%rd0];
//! …                                // graph.out 1, 9, 0              mov.b32 %has, 0;
//!                                  // graph.out %r9, 9, 1            mov.b32 %r0, %r9; …
//! ```
//!
//! The early part is a slice of the body. It takes the body's own branches, bounds checks included, for as long as it
//! knows their conditions and they lead forward. So if it comes to a batch, the body's first visit there will have the
//! same addresses. If it does not, the body loads the batch itself, as it does on every later visit.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::Comparison::Eq;
use crate::analysis::{Block, Exit, Flow, Pointers};
use crate::{
    Body, Effects, Guard, Instruction, Modifier, Opcode, Operand, Port, Reg, RegisterMap, Statement, Type, op,
};

/// Loads that can run before the body does.
pub struct FirstLoads<'a> {
    body: &'a Body,
    flow: Flow<'a>,
    /// The registers whose values the early part cannot compute.
    is_late: RegisterMap<bool>,
    /// The forward edges that the early part can decide, each after those that lead to it.
    edges: Vec<[usize; 2]>,
    batches: Vec<Batch<'a>>,
}

/// Which batches to take, of up to this many bytes in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Choice {
    /// As much of one as fits: the largest, and of equals the first. That keeps memory busy.
    Largest(u64),
    /// The same, and besides, the few loads that the body is sure to start with. Such a batch often needs those.
    Leading(u64),
    /// As many whole ones as fit. Each saves the body one wait.
    Many(u64),
}

/// The most bytes that [`Choice::Leading`] adds.
const FEW_BYTES: u64 = 16;

/// Loads in straight-line code.
#[derive(Clone)]
struct Batch<'a> {
    /// The block in which it ends.
    block: usize,
    loads: Vec<&'a Instruction>,
    /// Whether the body comes here at most once, and only if the early part does.
    is_sure: bool,
}

/// The registers of the parameter through which a batch is handed over.
struct Ports {
    is_there: Reg,
    /// For each load, its results.
    results: Vec<Vec<Reg>>,
}

impl Batch<'_> {
    fn bytes(&self) -> u64 {
        self.loads.iter().copied().map(bytes).sum()
    }

    /// With only its first loads, of up to `most` bytes.
    fn cut(mut self, most: u64) -> Self {
        while self.bytes() > most {
            self.loads.pop();
        }
        self
    }
}

impl<'a> FirstLoads<'a> {
    /// `is_early` says which ports have their values early. Nothing may write what an early pointer points to.
    pub fn of(body: &'a Body, pointers: &Pointers, is_early: impl Fn(Port) -> bool, choice: Choice) -> Option<Self> {
        let flow = Flow::of(body)?;
        let is_late = late_registers(body, pointers, is_early);

        let (mut edges, mut reached, mut seen) = (Vec::new(), vec![0], HashSet::new());
        for from in flow.reverse_postorder() {
            seen.insert(from);
            let is_decided = match flow.blocks[from].exit {
                Exit::Choice { guard, .. } => !is_late[guard.register],
                Exit::Jump(_) => true,
                _ => false,
            };
            if is_decided && reached.contains(&from) {
                let onward = |to: &usize| !seen.contains(to) && !flow.blocks[*to].ends_thread();
                for to in flow.blocks[from].successors().into_iter().filter(onward) {
                    edges.push([from, to]);
                    reached.extend(Some(to).filter(|to| !reached.contains(to)));
                }
            }
        }
        let mut entries = vec![0; flow.blocks.len()];
        flow.blocks.iter().flat_map(Block::successors).for_each(|to| entries[to] += 1);
        let mut sure_entries = vec![0; flow.blocks.len()];
        for &[from, to] in &edges {
            sure_entries[to] += usize::from(sure_entries[from] == entries[from]);
        }
        let follower = |&at: &usize| match flow.blocks[at].exit {
            Exit::Jump(to) if to > at && entries[to] == 1 && edges.contains(&[at, to]) => Some(to),
            _ => None,
        };
        let batch = |&first: &usize| {
            let blocks = Vec::from_iter(std::iter::successors(Some(first), follower));
            let is_free = |it: &&Instruction| {
                it.operands[0].leaves().iter().all(|leaf| leaf.register().is_some_and(|it| !is_late[it]))
            };
            let loads = blocks.iter().flat_map(|&at| flow.blocks[at].instructions());
            let loads = loads.filter(|it| it.opcode() == Opcode::Ld).filter(is_free);
            Batch {
                block: blocks[blocks.len() - 1],
                loads: loads.collect(),
                is_sure: sure_entries[first] == entries[first],
            }
        };
        let followers = HashSet::<_>::from_iter(reached.iter().filter_map(follower));
        let all = reached.iter().filter(|at| !followers.contains(at)).map(batch);
        let mut batches = match choice {
            Choice::Largest(most) | Choice::Leading(most) => {
                let mut others = Vec::from_iter(all);
                let largest = (0..others.len()).min_by_key(|&at| Reverse(others[at].clone().cut(most).bytes()))?;
                let largest = others.remove(largest).cut(most);
                others.retain(|it| it.is_sure && choice == Choice::Leading(most) && !largest.loads.is_empty());
                smallest(others, FEW_BYTES).into_iter().chain([largest]).collect()
            }
            Choice::Many(most) => smallest(all.collect(), most),
        };
        batches.retain(|it| !it.loads.is_empty());
        (!batches.is_empty()).then_some(Self { body, flow, is_late, edges, batches })
    }

    /// What a thread then holds.
    pub fn bytes(&self) -> u64 {
        self.batches.iter().map(Batch::bytes).sum()
    }

    /// The code that loads them, and gives them to the ports of `parameter`. The first of each batch's says whether it did.
    pub fn early(&self, parameter: usize) -> Body {
        let mut needed = HashSet::<_>::from_iter(self.batches.iter().map(|it| it.block));
        for &[from, to] in self.edges.iter().rev() {
            if needed.contains(&to) {
                needed.insert(from);
            }
        }
        let mut early = Body { registers: self.body.registers, ..Body::default() };
        let (labels, end) = (Vec::from_iter(self.flow.blocks.iter().map(|_| early.label())), early.label());
        let ports = self.ports(&mut early);
        words(&ports).for_each(|port| early.assign(port, 0));
        let mut left: usize = self.batches.iter().map(|it| it.loads.len()).sum();
        for at in self.flow.reverse_postorder().into_iter().filter(|at| needed.contains(at)) {
            let block = &self.flow.blocks[at];
            let is_early = |it: &&Instruction| it.writes().next().is_some() && !it.writes().any(|it| self.is_late[it]);
            early.mark(labels[at]);
            for instruction in block.instructions().filter(is_early) {
                match self.find(instruction) {
                    Some((batch, load)) => {
                        load_through(&mut early, instruction, &ports[batch].results[load], None);
                        left -= 1;
                    }
                    None if left == 0 => break,
                    None => early.push(instruction.clone()),
                }
            }
            if let Some(batch) = self.batches.iter().position(|it| it.block == at) {
                early.assign(ports[batch].is_there, 1);
            }
            let label = |to| if needed.contains(&to) && self.edges.contains(&[at, to]) { labels[to] } else { end };
            match block.exit {
                _ if block.successors().into_iter().all(|to| label(to) == end) => early.jump(end),
                Exit::Choice { guard, taken, otherwise } => {
                    early.jump_if(guard, label(taken));
                    early.jump(label(otherwise));
                }
                _ => early.jump(label(block.successors()[0])),
            }
        }
        early.mark(end);
        transfer(&mut early, Opcode::Out, &ports, parameter);
        early
    }

    /// The body, which takes each batch from the ports of `parameter` if they have it, and leaves them saying that they do not.
    ///
    /// If the early part `always_precedes` it, it needs no loads of its own where that is sure to have made them.
    pub fn rest(&self, parameter: usize, always_precedes: bool) -> Body {
        let mut rest = self.body.emptied();
        let ports = self.ports(&mut rest);
        // Zeros end the values' lives, so that a loop around the body does not need a second set of registers for them.
        let hand_back = |rest: &mut Body| {
            words(&ports).for_each(|port| rest.assign(port, 0));
            transfer(rest, Opcode::Out, &ports, parameter);
        };
        transfer(&mut rest, Opcode::In, &ports, parameter);
        let mut are_missing = vec![None; ports.len()];
        for statement in &self.body.statements {
            match statement {
                Statement::Instruction(it) if let Some((batch, load)) = self.find(it) => {
                    let Ports { is_there, ref results } = ports[batch];
                    if always_precedes && self.batches[batch].is_sure {
                        it.writes().zip(&results[load]).for_each(|(target, &port)| rest.assign(target, port));
                        continue;
                    }
                    let is_missing = *are_missing[batch].get_or_insert_with(|| {
                        let is_missing = rest.test(is_there, Eq, 0);
                        rest.assign(is_there, 0);
                        is_missing
                    });
                    load_through(&mut rest, it, &results[load], Some(is_missing.into()));
                }
                Statement::Instruction(it) if it.opcode() == Opcode::Ret => {
                    hand_back(&mut rest);
                    rest.push(it.clone());
                }
                _ => rest.push(statement.clone()),
            }
        }
        if !self.body.statements.last().and_then(Statement::instruction).is_some_and(Instruction::never_goes_on) {
            hand_back(&mut rest);
        }
        rest
    }

    /// The number of the batch that has this instruction, and its number in that.
    fn find(&self, instruction: &Instruction) -> Option<(usize, usize)> {
        let in_batch = |it: &Batch| it.loads.iter().position(|&load| std::ptr::eq(load, instruction));
        self.batches.iter().enumerate().find_map(|(batch, it)| Some((batch, in_batch(it)?)))
    }

    /// A new register for each word of the parameter.
    fn ports(&self, body: &mut Body) -> Vec<Ports> {
        let of_batch = |batch: &Batch| {
            let is_there = body.register(Type::B32);
            let results = |load: &&Instruction| load.writes().map(|it| body.register(it.ty())).collect();
            Ports { is_there, results: batch.loads.iter().map(results).collect() }
        };
        self.batches.iter().map(of_batch).collect()
    }
}

/// The smallest of `batches`, up to `most` bytes in all.
fn smallest(mut batches: Vec<Batch>, most: u64) -> Vec<Batch> {
    let mut total = 0;
    batches.sort_by_key(Batch::bytes);
    batches.retain(|it| {
        total += it.bytes();
        total <= most
    });
    batches
}

fn words(ports: &[Ports]) -> impl Iterator<Item = Reg> {
    ports.iter().flat_map(|it| [&it.is_there].into_iter().chain(it.results.iter().flatten())).copied()
}

fn transfer(body: &mut Body, opcode: Opcode, ports: &[Ports], parameter: usize) {
    words(ports).enumerate().for_each(|(word, port)| body.emit(op!({ opcode }), (port, parameter, word)));
}

/// Does `when` what `load` does, but with `ports` as its results, and copies those to its own in any case.
fn load_through(body: &mut Body, load: &Instruction, ports: &[Reg], mut when: Option<Guard>) {
    if let Some(guard) = load.guard {
        load.writes().zip(ports).for_each(|(old, &port)| body.emit_when(when, op!(mov.{port.ty()}), (port, old)));
        when = Some(when.map_or(guard, |when| body.compute(op!(and.pred), (when, guard)).into()));
    }
    let mut through = load.clone();
    through.operands[0] = Operand::vector(ports.iter().copied());
    body.push(through.when(when));
    load.writes().zip(ports).for_each(|(target, &port)| body.assign(target, port));
}

fn bytes(load: &Instruction) -> u64 {
    load.operation.ty().map_or(0, |ty| u64::from(ty.bits() / 8)) * load.writes().count() as u64
}

/// This ignores control flow, since the early part stops at any branch on a late register.
fn late_registers(body: &Body, pointers: &Pointers, is_early: impl Fn(Port) -> bool) -> RegisterMap<bool> {
    let can_run = |it: &Instruction| match it.effects() {
        _ if it.leaves().any(|leaf| matches!(leaf, Operand::Variable(_))) => false,
        Effects::TRANSFERS => it.port().is_some_and(|(_, port)| is_early(port)),
        Effects::LOADS => pointers.through(it).is_some() && !it.operation.has(Modifier::Volatile),
        effects => effects == Effects::NONE,
    };
    let mut is_late = RegisterMap::new(&body.registers, false);
    loop {
        let mut has_grown = false;
        for it in body.instructions() {
            if !can_run(it) || it.reads().chain(it.writes()).any(|register| is_late[register]) {
                it.writes().for_each(|register| has_grown |= !std::mem::replace(&mut is_late[register], true));
            }
        }
        if !has_grown {
            return is_late;
        }
    }
}

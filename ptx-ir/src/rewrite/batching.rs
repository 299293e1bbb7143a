//! Batching: a short loop that only loads and computes takes several iterations at a time, so that their loads overlap.
//!
//! ```text
//!                                  $L: the indices of 8 iterations, and their checks
//! $L: @%outside bra $PANIC;            @!%all bra $TAIL;
//!     ld.b32 %r0, [%rd0];     =>       8 loads, and 8 additions
//!     add.rn.f32 %r1, %r1, %r0;        @%more bra $L;
//!     @%more bra $L;               $TAIL: the loop as it was
//! ```
//!
//! The driver unrolls only a loop with one exit, and every check of bounds is another. Each load would then wait for the
//! one before it. A batch works on registers of its own and has no effect, so if the loop would leave during it, it is
//! dropped, and the loop as it was makes the remaining iterations, or panics.

use std::collections::{BTreeMap, HashSet};

use crate::analysis::{Block, Exit, Flow};
use crate::{Body, Effects, Guard, Instruction, Label, Opcode, Operand, Reg, Space, Statement, Type, op};

/// The most iterations of a batch, and the most instructions. A longer iteration has other work to do while it waits.
const MOST_ITERATIONS: usize = 8;
const FEWEST_ITERATIONS: usize = 4;
const LONGEST: usize = 160;

/// `body` with a batch before each loop that gains from one.
pub fn batch_loops(body: &Body) -> Body {
    let Some(flow) = Flow::of(body) else { return body.clone() };
    let paths = paths(&flow);
    if paths.is_empty() {
        return body.clone();
    }
    let mut code = Body { labels: 0, ..body.emptied() };
    let labels: Vec<_> = flow.blocks.iter().map(|_| code.label()).collect();
    let tails: BTreeMap<_, _> = paths.keys().map(|&header| (header, code.label())).collect();
    for (at, block) in flow.blocks.iter().enumerate() {
        code.start_block(labels[at]);
        if let Some(path) = paths.get(&at) {
            path.write_batch(&mut code, &labels, [labels[at], tails[&at]]);
            code.mark(tails[&at]);
        }
        code.statements.extend_from_slice(block.statements);
        let label =
            |to: usize| tails.get(&to).filter(|_| paths[&to].blocks.contains(&at)).copied().unwrap_or(labels[to]);
        match block.exit {
            Exit::Return => code.emit(op!(ret), ()),
            Exit::End(end) => code.push(end.clone()),
            Exit::Jump(to) => code.jump(label(to)),
            Exit::Choice { guard, taken, otherwise } => {
                code.jump_if(guard, label(taken));
                code.jump(label(otherwise));
            }
            Exit::Table { index, ref targets } => {
                code.emit(op!(brx.idx), (index.clone(), Operand::Table(targets.iter().map(|&to| label(to)).collect())));
            }
        }
    }
    code
}

/// Whether [`batch_loops`] would find such a loop.
pub fn has_batches(flow: &Flow) -> bool {
    !paths(flow).is_empty()
}

/// The loops that gain from a batch, by their headers.
fn paths<'a>(flow: &Flow<'a>) -> BTreeMap<usize, Path<'a>> {
    let of_loop = |(header, blocks)| Some((header, Path::of(flow, header, blocks).filter(Path::gains)?));
    flow.loops().into_iter().flatten().filter_map(of_loop).collect()
}

/// The one way round a loop.
struct Path<'a> {
    blocks: HashSet<usize>,
    steps: Vec<Step<'a>>,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Run(&'a Instruction),
    /// It goes on if this holds, and otherwise leaves for that block.
    Test(Guard, usize),
}

impl<'a> Path<'a> {
    /// `None` if the loop has several, or does more than load and compute.
    fn of(flow: &Flow<'a>, header: usize, inside: HashSet<usize>) -> Option<Self> {
        let (mut steps, mut at) = (Vec::new(), header);
        for _ in &inside {
            let Block { statements, exit, .. } = &flow.blocks[at];
            // LLVM has a pragma in the few iterations that it leaves over when it unrolls.
            for statement in statements.iter().map(Statement::instruction) {
                steps
                    .push(Step::Run(statement.filter(|it| it.guard.is_none() && it.effects().within(Effects::LOADS))?));
            }
            at = match *exit {
                Exit::Jump(next) => next,
                Exit::Choice { guard, taken, otherwise } if inside.contains(&taken) != inside.contains(&otherwise) => {
                    let (holds, next, left) =
                        if inside.contains(&taken) { (guard, taken, otherwise) } else { (!guard, otherwise, taken) };
                    steps.push(Step::Test(holds, left));
                    next
                }
                _ => return None,
            };
        }
        Some(Self { blocks: inside, steps })
    }

    fn iterations(&self) -> usize {
        1 << (LONGEST / self.steps.len().max(1)).clamp(1, MOST_ITERATIONS).ilog2()
    }

    /// Whether it is short, has several exits, and loads a value that no test or address waits for.
    fn gains(&self) -> bool {
        let tests = Vec::from_iter(self.steps.iter().filter_map(|it| it.test()));
        if tests.len() < 2 || self.iterations() < FEWEST_ITERATIONS {
            return false;
        }
        let instructions = || self.steps.iter().filter_map(|it| it.instruction());
        let loads = || instructions().filter(|it| it.opcode() == Opcode::Ld);
        let mut awaited: HashSet<_> =
            tests.iter().map(|it| it.register).chain(loads().flat_map(Instruction::reads)).collect();
        while let Some(more) = instructions()
            .filter(|it| it.writes().any(|it| awaited.contains(&it)))
            .flat_map(Instruction::reads)
            .find(|it| !awaited.contains(it))
        {
            awaited.insert(more);
        }
        loads().any(|it| it.operation.space() != Some(Space::Local) && !it.writes().any(|it| awaited.contains(&it)))
    }

    /// The loop goes `again` after a batch, or to its `tail` instead of one. Its last test is a real one, so that a count
    /// that is a multiple of the batch leaves no tail.
    fn write_batch(&self, code: &mut Body, labels: &[Label], [again, tail]: [Label; 2]) {
        let last = self.steps.iter().rposition(|it| it.test().is_some()).expect("a path that gains has tests");
        let mut batch = Batch { names: BTreeMap::new(), late: Vec::new(), loaded: HashSet::new() };
        let is_clear = code.copy(Type::Pred, 1);
        let mut has_passed = None;
        for &step in self.steps.iter().cycle().take((self.iterations() - 1) * self.steps.len() + last) {
            match step {
                Step::Run(instruction) => batch.run(code, instruction, has_passed),
                Step::Test(holds, _) => {
                    let holds = Guard { register: batch.name(holds.register), ..holds };
                    if batch.loaded.contains(&holds.register) {
                        let (before, passes) = (has_passed.unwrap_or(is_clear), code.register(Type::Pred));
                        batch.late.push(Instruction::new(op!(and.pred), (passes, before, holds)));
                        has_passed = Some(passes);
                    } else {
                        code.emit(op!(and.pred), (is_clear, is_clear, holds));
                    }
                }
            }
        }
        code.jump_if(!Guard::from(is_clear), tail);
        batch.late.into_iter().for_each(|instruction| code.push(instruction));
        has_passed.inspect(|&it| code.jump_if(!Guard::from(it), tail));
        batch.names.into_iter().for_each(|(register, name)| code.assign(register, name));
        for &step in &self.steps[last..] {
            match step {
                Step::Run(instruction) => code.push(instruction.clone()),
                Step::Test(holds, left) => code.jump_if(!holds, labels[left]),
            }
        }
        code.jump(again);
    }
}

impl<'a> Step<'a> {
    fn instruction(self) -> Option<&'a Instruction> {
        if let Self::Run(instruction) = self { Some(instruction) } else { None }
    }

    fn test(self) -> Option<Guard> {
        if let Self::Test(holds, _) = self { Some(holds) } else { None }
    }
}

/// Iterations in which each result has a new register.
struct Batch {
    /// The newest of those for each register of the loop.
    names: BTreeMap<Reg, Reg>,
    /// The loads and all that follows from them, which come after the other tests; and the registers that they write.
    late: Vec<Instruction>,
    loaded: HashSet<Reg>,
}

impl Batch {
    fn name(&self, register: Reg) -> Reg {
        self.names.get(&register).copied().unwrap_or(register)
    }

    /// A load runs only if the tests of loaded values before it have `passed`.
    fn run(&mut self, code: &mut Body, original: &Instruction, passed: Option<Reg>) {
        let (mut instruction, results) = (original.clone(), original.result_count());
        for (at, operand) in instruction.operands.iter_mut().enumerate().rev() {
            for leaf in operand.leaves_mut() {
                let (Operand::Register(register) | Operand::Not(register)) = leaf else { continue };
                if at < results {
                    self.names.insert(*register, code.register(register.ty()));
                }
                *register = self.name(*register);
            }
        }
        let loads = instruction.effects() == Effects::LOADS;
        if !loads && !instruction.reads().any(|it| self.loaded.contains(&it)) {
            return code.push(instruction);
        }
        let guard = passed.filter(|_| loads).map(Guard::from);
        // Otherwise the register would be live from the start of the kernel.
        for register in instruction.writes().filter(|it| guard.is_some() && it.class.takes_constants()) {
            code.assign(register, 0);
        }
        self.loaded.extend(instruction.writes());
        self.late.push(instruction.when(guard));
    }
}

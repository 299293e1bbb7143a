//! Load vectorization: neighbouring loads become one wide load, where their address is known to be aligned for it.
//!
//! ```text
//! // graph.in %rd0, 0, 0     (a multiple of 8)
//! ld.global.b32 %r0, [%rd0];              ld.global.v2.b32 {%r2, %r3}, [%rd0];
//! ld.global.b32 %r1, [%rd0+4];      =>    mov.b32 %r0, %r2;
//!                                         mov.b32 %r1, %r3;
//! ```
//!
//! LLVM knows only the alignment of a slice's type, and the driver often loses track of ours, above all in loops and for
//! values of 8 and 16 bits. The wide load stands where the first of its parts did, and reads no byte that they do not.

use std::collections::{BTreeMap, HashMap};

use super::Memory;
use crate::analysis::{Alignments, Residue};
use crate::{Body, Class, Effects, Guard, Instruction, Modifier, Opcode, Operand, Port, Reg, Statement, Type, op};

/// The sizes of a merged load in bytes, from the best.
const WIDTHS: [i64; 3] = [16, 8, 4];

/// A plain load of one value.
#[derive(Clone, Copy)]
struct Load {
    memory: Memory,
    base: Reg,
    offset: i64,
    ty: Type,
    target: Reg,
}

/// The load that a statement is a part of.
#[derive(Clone, Copy)]
struct Merged {
    /// The position of its first statement.
    first: usize,
    offset: i64,
    width: i64,
}

/// What loads must share to be merged: their memory, base and guard, and when those registers and memory last changed.
type Family = (Memory, Reg, Option<Guard>, usize);

impl Load {
    fn of(instruction: &Instruction) -> Option<Self> {
        let ((base, offset), ty) = (instruction.address()?, instruction.operation.ty()?);
        // The instruction does not show the chunk, and merging does not need it.
        let memories = [
            Memory::Global,
            Memory::ReadOnly,
            Memory::Streamed,
            Memory::ReadOnce,
            Memory::Shared,
            Memory::Cluster { chunk: 0 },
        ];
        let memory = memories.into_iter().find(|it| it.access(Opcode::Ld).with(ty) == instruction.operation)?;
        let target = instruction.result().filter(|it| matches!(it.class, Class::B16 | Class::B32 | Class::B64))?;
        Some(Self { memory, base: base.register()?, offset, ty, target })
    }

    fn size(self) -> i64 {
        i64::from(self.ty.bits() / 8)
    }

    /// Takes its value from the `words` of the merged load, in which it starts at byte `at`. Returns the register that has
    /// it in 16 bits, if that is its size.
    fn extract(self, body: &mut Body, guard: Option<Guard>, words: &[Reg], at: usize) -> Option<Reg> {
        let word = words[at / 4];
        let part = match self.size() {
            8 => {
                body.emit_when(guard, op!(mov.b64), (self.target, Operand::vector([word, words[at / 4 + 1]])));
                return None;
            }
            4 => word,
            2 => {
                let halves = [(); 2].map(|()| body.register(Type::B16));
                body.emit(op!(mov.b32), (Operand::vector(halves), word));
                halves[at % 4 / 2]
            }
            _ => body.compute(op!(shr.u32), (word, 8 * (at % 4))),
        };
        let integer = if self.ty.is_signed() { Type::signed } else { Type::unsigned };
        match (self.target.bits(), self.ty.bits()) {
            (to, from) if to == from => body.emit_when(guard, op!(mov.{self.target.ty()}), (self.target, part)),
            (to, from) => body.emit_when(guard, op!(cvt.{integer(to)}.{integer(from)}), (self.target, part)),
        }
        (self.size() == 2 && guard.is_none()).then_some(part)
    }
}

/// The registers that hold a 16-bit value, each with the half of a word that it came from. LLVM often loads such a value
/// into a wider register and narrows it again, and the driver would spend an instruction on that.
#[derive(Default)]
struct Halves(HashMap<Reg, Reg>);

impl Halves {
    /// `statement`, or a move of the half that it narrows a register to.
    fn forward(&mut self, statement: &Statement) -> Statement {
        let Statement::Instruction(it) = statement else {
            self.0.clear();
            return statement.clone();
        };
        let narrows = it.operation == op!(cvt.u16.u32) || it.operation == op!(cvt.u16.u64);
        let half = it.sources().first().and_then(|source| self.0.get(&source.register()?)).copied();
        it.writes().for_each(|register| _ = self.0.remove(&register));
        match it.result().zip(half).filter(|(target, _)| narrows && target.class == Class::B16) {
            Some(operands) => Instruction::new(op!(mov.b16), operands).when(it.guard).into(),
            None => statement.clone(),
        }
    }
}

/// `of_port` gives the low bits of the body's arguments. Only accesses that name their state space are merged.
pub fn merge_loads(body: &Body, of_port: impl Fn(Port) -> Residue) -> Body {
    let families: Vec<_> = families(body).into_values().filter(|loads| loads.len() > 1).collect();
    if families.is_empty() || body.instructions().any(|it| it.opcode() == Opcode::Unknown) {
        return body.clone();
    }
    let alignments = Alignments::of(body, of_port);
    let parts: HashMap<_, _> = families.into_iter().flat_map(|loads| group(loads, &alignments)).collect();

    let (mut merged, mut words, mut halves) = (body.emptied(), HashMap::new(), Halves::default());
    for (position, statement) in body.statements.iter().enumerate() {
        let forwarded = halves.forward(statement);
        let (Some(&(load, Merged { first, offset, width })), Statement::Instruction(it)) =
            (parts.get(&position), statement)
        else {
            merged.push(forwarded);
            continue;
        };
        let words = words.entry(first).or_insert_with(|| {
            let words: Vec<_> = (0..width / 4).map(|_| merged.register(Type::B32)).collect();
            // Words that a guard leaves unwritten would stay live from the kernel's start.
            words.iter().filter(|_| it.guard.is_some()).for_each(|&word| merged.assign(word, 0));
            let vector = [None, Some(Modifier::V2), Some(Modifier::V4)][words.len().ilog2() as usize];
            let operands = (Operand::vector(words.iter().copied()), Operand::address(load.base, offset));
            merged.emit_when(it.guard, load.memory.access(Opcode::Ld).with(vector).with(Type::B32), operands);
            words
        });
        let half = load.extract(&mut merged, it.guard, words, (load.offset - offset) as usize);
        halves.0.extend(half.map(|half| (load.target, half)));
    }
    merged
}

/// The body's loads, each with its position, in sets that could run at any one of their positions.
fn families(body: &Body) -> HashMap<Family, Vec<(usize, Load)>> {
    let (mut families, mut last_writes, mut last_fence) = (HashMap::<_, Vec<_>>::new(), HashMap::new(), 0);
    for (position, statement) in body.statements.iter().enumerate() {
        let is_quiet = |it: &&Instruction| it.effects().within(Effects::LOADS | Effects::TRANSFERS | Effects::CARRIES);
        let Some(instruction) = statement.instruction().filter(is_quiet) else {
            last_fence = position + 1;
            continue;
        };
        if let Some(load) = Load::of(instruction) {
            let since = instruction.reads().filter_map(|it| last_writes.get(&it).copied()).fold(last_fence, usize::max);
            families.entry((load.memory, load.base, instruction.guard, since)).or_default().push((position, load));
        }
        last_writes.extend(instruction.writes().map(|register| (register, position + 1)));
    }
    families
}

/// Chooses the widest aligned runs of bytes that several of one family's `loads` cover exactly.
fn group(loads: Vec<(usize, Load)>, alignments: &Alignments) -> Vec<(usize, (Load, Merged))> {
    let residue = alignments.get(loads[0].1.base);
    let mut left: BTreeMap<_, _> =
        loads.into_iter().rev().map(|(position, load)| (load.offset, (position, load))).collect();
    let mut parts = Vec::new();
    for width in WIDTHS {
        for offset in Vec::from_iter(left.keys().copied().filter(|&it| residue.is_aligned(it, width as u64))) {
            let run: Vec<_> = left.range(offset..offset + width).map(|(_, &part)| part).collect();
            let end = run.iter().try_fold(offset, |end, (_, load)| {
                (load.offset == end && (end - offset) % load.size() == 0).then_some(end + load.size())
            });
            if run.len() > 1 && end == Some(offset + width) {
                let first = run.iter().map(|(position, _)| *position).min().unwrap_or_default();
                for (position, load) in run {
                    left.remove(&load.offset);
                    parts.push((position, (load, Merged { first, offset, width })));
                }
            }
        }
    }
    parts
}

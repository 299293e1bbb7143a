//! Narrowing: a body's `usize` arithmetic in 32 bits, which takes half the instructions, where its values are small.
//!
//! ```text
//! // graph.in %rd0, 0, 0     (0..=1000)      cvt.u32.u64 %r0, %rd0;
//! add.s64 %rd1, %rd0, -1;              =>    add.s32 %r1, %r0, -1;
//!                                            cvt.s64.s32 %rd1, %r1;
//! ```
//!
//! The driver cancels each extension against the truncation that follows it. A division of a small number, or of one of 64
//! bits, by a constant also becomes a multiplication, which the driver would not make of it.
//!
//! The analysis is one scan that ignores control flow. A register has an interval only after its last write in the text,
//! and that covers all of its writes, so a value that a loop carries has none.

use super::Known;
use crate::analysis::Interval;
use crate::{Body, Effects, Instruction, Modifier, Opcode, Operand, Qualifier, Reg, RegisterMap, Statement, Type, op};

const SIGNED: Interval = Interval { low: i32::MIN as i128, high: i32::MAX as i128 };
const UNSIGNED: Interval = Interval { low: 0, high: u32::MAX as i128 };

#[derive(Clone, Copy, Default)]
struct Writes {
    /// How many the scan has yet to see.
    unseen: usize,
    /// What the others write.
    seen: Option<Interval>,
}

/// Narrows `body` for calls in which the ports have these `known` values.
pub fn narrow(body: &Body, known: &Known) -> Body {
    if body.instructions().any(|it| it.opcode() == Opcode::Unknown) {
        return body.clone();
    }
    let mut writes = RegisterMap::new(&body.registers, Writes::default());
    body.instructions().flat_map(Instruction::writes).for_each(|register| writes[register].unseen += 1);
    let mut narrowed = body.emptied();
    for statement in &body.statements {
        let Statement::Instruction(instruction) = statement else {
            narrowed.push(statement.clone());
            continue;
        };
        let values =
            |register: Reg| writes[register].seen.filter(|_| writes[register].unseen == 0).unwrap_or(Interval::ANY);
        let result = super::result(instruction, known, values);
        let replaced = Binary::of(instruction, values)
            .and_then(|it| it.by_constant(&mut narrowed).or_else(|| it.in_32_bits(result, &mut narrowed)));
        if replaced.is_none() {
            narrowed.push(instruction.clone());
        }
        for register in instruction.writes() {
            let Writes { unseen, seen } = writes[register];
            let seen = seen.map_or(result, |earlier| earlier.hull(result, register.bits()));
            writes[register] = Writes { unseen: unseen - 1, seen: Some(seen) };
        }
    }
    narrowed
}

/// An instruction that only computes from two integers, and perhaps a predicate.
struct Binary<'a> {
    instruction: &'a Instruction,
    target: Reg,
    ty: Type,
    operands: [Interval; 2],
}

impl<'a> Binary<'a> {
    fn of(instruction: &'a Instruction, values: impl Fn(Reg) -> Interval) -> Option<Self> {
        let ty = instruction.operation.ty().filter(|ty| !ty.is_float() && matches!(ty.bits(), 32 | 64))?;
        let is_plain =
            instruction.operation.modifiers().all(|it| it == Modifier::Lo) && instruction.effects() == Effects::NONE;
        let operand = |at: usize| Some(Interval::of_operand(instruction.sources().get(at)?, ty, &values));
        Some(Self {
            instruction,
            target: instruction.result().filter(|_| is_plain)?,
            ty,
            operands: [operand(0)?, operand(1)?],
        })
    }

    /// The low half of the operand at `position`.
    fn low(&self, position: usize, body: &mut Body) -> Operand {
        match self.instruction.operands[position] {
            Operand::Register(register) => body.resize(register, 32).into(),
            Operand::F64(bits) => bits.into(),
            ref constant => constant.clone(),
        }
    }

    fn by_constant(&self, body: &mut Body) -> Option<()> {
        let ([dividend, divisor], opcode) = (self.operands, self.instruction.opcode());
        let is_small = dividend.viewed_as(self.ty).is_within(Interval { low: 0, ..SIGNED });
        let applies = matches!(opcode, Opcode::Div | Opcode::Rem) && !self.ty.is_signed();
        let divisor = divisor.value(self.ty).filter(|&divisor| applies && divisor > 0)?;
        let dividend = match self.ty.bits() {
            bits if is_small && divisor <= u32::MAX.into() || bits == 32 && divisor.is_power_of_two() => {
                self.low(1, body)
            }
            64 => self.instruction.operands[1].register()?.into(),
            _ => return None,
        };
        let dividend = dividend.register().unwrap_or_else(|| body.copy(Type::B32, dividend));
        let result =
            if opcode == Opcode::Rem { body.remainder(dividend, divisor) } else { body.quotient(dividend, divisor) };
        body.emit_when(self.instruction.guard, op!(cvt.{self.ty}.{result.unsigned()}), (self.target, result));
        Some(())
    }

    /// The same on the low halves of its operands. Extending a sign keeps both the signed and the unsigned order.
    fn in_32_bits(&self, result: Interval, body: &mut Body) -> Option<()> {
        let Instruction { guard, operation, operands, .. } = self.instruction;
        let result = result.viewed_as(Type::S64);
        let all_within = |outer| self.operands.iter().all(|it| it.viewed_as(Type::S64).is_within(outer));
        let fits = match operation.opcode {
            _ if self.ty.bits() != 64 => false,
            Opcode::Setp => all_within(SIGNED) || all_within(UNSIGNED) && !self.ty.is_signed(),
            Opcode::Div | Opcode::Rem => all_within(Interval { low: 0, ..SIGNED }),
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Min | Opcode::Max | Opcode::Selp => {
                all_within(SIGNED) && result.is_within(SIGNED)
            }
            _ => false,
        };
        fits.then_some(())?;
        let halved = |it| if let Qualifier::Type(ty) = it { Qualifier::Type(ty.resized(32)) } else { it };
        let (narrow, sources) =
            (operation.with_only(operation.qualifiers().map(halved)), [1, 2].map(|at| self.low(at, body)));
        if operation.opcode == Opcode::Setp {
            body.emit_when(*guard, narrow, (self.target, sources));
        } else {
            let low = body.compute(narrow, (sources, operands[3..].to_vec()));
            let extension = if result.low < 0 { op!(cvt.s64.s32) } else { op!(cvt.u64.u32) };
            body.emit_when(*guard, extension, (self.target, low));
        }
        Some(())
    }
}
